"""Where the model is."""

import os
from typing import Self
from urllib.parse import urlsplit

import attrs

from loopx_core import LoopXError

DEEPSEEK = "https://api.deepseek.com"
DEFAULT_MODEL = "deepseek-flash"


@attrs.frozen
class Endpoint:
    """A server that speaks Chat Completions.

    It comes from the environment and never from settings, so that a cloned project's
    `loopx.toml` cannot send the owner's key elsewhere.
    """

    base_url: str
    key: str = attrs.field(default="", repr=False)
    model: str = DEFAULT_MODEL

    @classmethod
    def from_environment(cls) -> Self:
        """Read the `DEEPSEEK_*` variables, or raise a `LoopXError` that says what to set."""
        key, base_url, model = (
            os.environ.get(f"DEEPSEEK_{name}", "").strip()
            for name in ("API_KEY", "BASE_URL", "MODEL")
        )
        if not key and not base_url:
            raise LoopXError(
                "Agent OS has no model. Set DEEPSEEK_API_KEY, or set DEEPSEEK_BASE_URL to a "
                "compatible gateway or local server."
            )
        if not (key.isascii() and key.isprintable()):
            raise LoopXError("DEEPSEEK_API_KEY holds a character that no key has. Copy it again.")
        if base_url and not _is_http(base_url):
            raise LoopXError("DEEPSEEK_BASE_URL must be a URL such as http://127.0.0.1:8000/v1.")
        return cls(base_url or DEEPSEEK, key, model or DEFAULT_MODEL)


def chat_url(endpoint: Endpoint) -> str:
    parts = urlsplit(endpoint.base_url)
    base = parts.path.rstrip("/").removesuffix("/chat/completions")
    return parts._replace(path=f"{base}/chat/completions").geturl()


def host_of(endpoint: Endpoint) -> str:
    """The server's name and port, without any password in the URL."""
    return urlsplit(endpoint.base_url).netloc.rpartition("@")[2]


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
