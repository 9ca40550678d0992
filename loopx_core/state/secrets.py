"""Secrets that are known by value: the owner's variables, files or commands hold them.

Only the process that has them can know them, so they are masked when they are written.
"""

import re
from collections.abc import Iterable, Mapping

from loopx_core.state.convert import JSON
from loopx_core.state.redaction import MASK, find_credentials, is_named_secret, may_be_secret

_ASSIGNMENT = re.compile(
    r"""([\w.-]{1,100})["']?[ \t]{0,9}[=:][ \t]{0,9}(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"']+))"""
)
_DOTENV = re.compile(r"\.env(rc|\..+)?|.+\.env|\.dev\.vars")
_TEMPLATE = re.compile(r"(?i).*[.-](example|sample|template|dist|defaults?)\b.*")
_HARMLESS = re.compile(r"(?i).*(SHA|COMMIT|REV|VERSION|MODEL|REGION|HOST|NAME|PATH|DIR|UR[LI])")
_OPAQUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S+")
_DIGEST = re.compile(r"[\da-f]{40}|[\da-f]{64}")
# LoopX runs these, or finds things by them, so they stay as they are.
_IN_USE = frozenset(
    {"id", "goal", "todo", "after", "blocked_by", "gates", "key", "kind", "token", "session"}
    | {"settings", "check", "wait", "path", "protected", "conflicts", "used"}
)


def is_dotenv(name: str) -> bool:
    """Whether a file of this name holds one machine's variables, and is no template for them."""
    return bool(_DOTENV.fullmatch(name)) and not _TEMPLATE.fullmatch(name)


def secrets_in_text(text: str) -> set[str]:
    """What a command or a file of settings holds that is shaped or named like a credential."""
    found = {text[each.start : each.end] for each in find_credentials(text)}
    found |= {value for name, value in _assignments(text) if is_named_secret(name)}
    return set(filter(may_be_secret, found))


def opaque_values(text: str) -> set[str]:
    """The values in a `.env` that may be secrets, whatever they are called."""
    return {
        value
        for name, value in _assignments(text)
        if may_be_secret(value) and _OPAQUE.fullmatch(value) and not _HARMLESS.fullmatch(name)
    }


def _assignments(text: str) -> Iterable[tuple[str, str]]:
    for name, *values in _ASSIGNMENT.findall(text):
        if not (value := "".join(values)).startswith("$"):
            yield name, value


def masked(data: JSON, secrets: Iterable[str]) -> JSON:
    """`data` without these values, which come longest first."""
    if isinstance(data, str):
        is_digest = _DIGEST.fullmatch(data) and data not in secrets
        for secret in () if is_digest else secrets:
            data = data.replace(secret, MASK)
        return data
    if isinstance(data, Mapping):
        return {k: v if k in _IN_USE else masked(v, secrets) for k, v in data.items()}
    if isinstance(data, list | tuple):
        return type(data)(masked(item, secrets) for item in data)
    return data
