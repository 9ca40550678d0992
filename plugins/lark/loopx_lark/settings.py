"""The `[lark]` table, and the secrets that come from the environment."""

import os
import re
from urllib.parse import urlsplit

from attrs import frozen

from loopx_core import LoopXError, State

NAME = "lark"
APP_SECRET = "LARK_APP_SECRET"
ENCRYPT_KEY = "LARK_ENCRYPT_KEY"
VERIFICATION_TOKEN = "LARK_VERIFICATION_TOKEN"

CONNECTION, OFF = "connection", "off"

# The app's secret goes there, so only this machine may be reached without TLS.
_PLATFORM = r"(https://[^\s/?#@]+|http://(127\.0\.0\.1|localhost)(:\d+)?)/?"


def _matching(pattern: str, value: object, expected: str) -> re.Match[str]:
    if isinstance(value, str) and (match := re.fullmatch(pattern, value.strip(), re.IGNORECASE)):
        return match
    raise ValueError(f"must be {expected}, not {value!r:.80}.")


@frozen
class Listening:
    """How clicks and messages arrive: `connection`, `off`, or a `webhook` on a host and port."""

    mode: str = CONNECTION
    host: str = ""
    port: int = 0

    @classmethod
    def parse(cls, value: object) -> "Listening":
        expected = '"connection", "off" or an address such as "127.0.0.1:8787"'
        match = _matching(rf"({CONNECTION}|{OFF})|([\w.-]+):(\d{{1,5}})", value, expected)
        if match[1]:
            return cls(match[1].lower())
        if not 0 < int(match[3]) < 65536:
            raise ValueError(f"must have a port from 1 to 65535, not {match[3]}.")
        return cls("webhook", match[2], int(match[3]))


@frozen(kw_only=True)
class LarkSettings:
    url: str = ""
    app_id: str = ""
    owners: tuple[str, ...] = ()
    chat: str = ""
    listen: Listening = Listening()
    board: str = ""

    def __attrs_post_init__(self) -> None:
        checks = [
            ("url", self.url, _PLATFORM, "such as https://open.larksuite.com"),
            ("app_id", self.app_id, r"cli_\w+", "an App ID, which starts with cli_"),
            ("chat", self.chat, r"o[cu]_\w+", "a chat id (oc_…) or an Open ID (ou_…)"),
            ("board", self.board, r"\w+|https?://\S+/base/\w+\S*", "a link with /base/ in it"),
            *(("owners", id, r"ou_\w+", "a list of Open IDs (ou_…)") for id in self.owners),
        ]
        for name, value, pattern, expected in checks:
            if (value or name == "owners") and not re.fullmatch(pattern, value, re.ASCII):
                raise ValueError(f"{name} must be {expected}, not {value!r:.80}.")

    @property
    def recipient(self) -> str:
        """Where cards and reports go: the chat, or else the first owner."""
        if not (self.chat or self.owners):
            raise LoopXError("Lark has nobody to write to. Set owners under [lark] in loopx.toml.")
        return self.chat or self.owners[0]

    @property
    def base(self) -> str:
        """The board's app token, whether that or the whole link was given."""
        return urlsplit(self.board).path.rpartition("/base/")[2].partition("/")[0]


def lark_settings(state: State, goal: str | None = None) -> LarkSettings:
    return state.settings(goal).table(NAME, LarkSettings)


def secret(name: str) -> str:
    if not (value := os.environ.get(name, "").strip()):
        raise LoopXError(f"{name} is not set. Export it where you start loopx.")
    return value
