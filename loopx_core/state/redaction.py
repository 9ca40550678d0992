"""The one place that knows what a credential looks like."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from loopx_core.state.convert import JSON, encode

MASK = "[redacted]"
HIDDEN_CHECK = "hidden_check"
"""The setting that only the owner and the loop may read."""
SECRET_ENDINGS = ("KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD")
_SECRET_WORD = re.compile(
    r"(SECRET|PASSWORD)_(?!.*(FILE|PATH|NAME|URL|ID)$)|_(PASS|PW|PWD|PAT|SALT)$"
)
_NAME = r"(?:passw(?:or)?d|secret|token|api[_-]?key|access[_-]?key|private[_-]?key|encrypt[_-]?key)"
# Masking part of an id would cut the link between two things.
_IDS = frozenset(("id", "goal", "todo", "after", "blocked_by", "gates"))

# kind: (lower-case text that every match holds, pattern). The first is a fast way to say no.
_SHAPES = {
    "private key": (
        ("private key",),
        r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----[\s\S]*?"
        r"(?:-----END [A-Z ]{0,50}-----|\Z))",
    ),
    "API key": (
        ("sk-", "k_live_", "aiza", "hf_", "npm_", "pypi-", "glpat-"),
        r"\b(sk-(?=[\w-]{0,200}[\dA-Z])[\w-]{20,}|[sr]k_live_\w{16,}|AIza[\w-]{35}|(?:hf|npm)_[A-Za-z\d]{30,}"
        r"|pypi-AgE[\w-]{40,}|glpat-[\w-]{20,})",
    ),
    "GitHub token": (
        ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
        r"\b(gh[pousr]_[A-Za-z\d]{20,}|github_pat_\w{20,})",
    ),
    "LoopX token": (("loopx_",), r"\b(loopx_(?=[\w-]{0,42}[A-Z])[\w-]{43})(?![\w-])"),
    "AWS key": (("akia", "asia"), r"\b((?:AKIA|ASIA)[A-Z\d]{16})\b"),
    "Slack token": (
        ("xox", "hooks.slack"),
        r"(xox[abeprs]-[\w-]{10,}|(?<=hooks\.slack\.com/services/)[\w/]{20,})",
    ),
    "JSON web token": (("eyj",), r"(?<![\w-])(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})"),
    "password in a URL": (("://",), r"://[^\s/:@]{0,200}:([^\s/@]{1,200})@"),
    "authorization header": (
        ("bearer ", "basic "),
        r"(?i:bearer|authorization: basic) ((?=[\w.~+/=-]{0,200}[\d=])[\w.~+/=-]{16,})",
    ),
    # A value that is no plain word, variable or placeholder.
    "secret argument": (
        ("passw", "secret", "token", "key"),
        rf"(?<![\w-])--?[\w-]{{0,30}}?(?i:{_NAME})[ =][\"']?"
        r"(?![A-Za-z_-]{1,12}(?![\w+/=.-])|[/~.-])([\w+/=.~:@!#%^*-]{8,500}+)",
    ),
    # A value with a digit, so that `token = next_token()` and "password: required" stay.
    "secret value": (
        ("passw", "secret", "token", "key"),
        rf"(?i:{_NAME})[\"']? {{0,3}}[:=] {{0,3}}[\"']?"
        r"((?=[^\s\"',;]{0,200}\d)[^\s\"'`,;&(){}<>\[\]$]{8,500}+)(?![(\[])",
    ),
}
_HINTS = re.compile("|".join(re.escape(h) for hints, _ in _SHAPES.values() for h in hints))


class Credential(NamedTuple):
    """Where a text holds a credential. Lines count from 1."""

    kind: str
    line: int
    start: int
    end: int


@cache
def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source)


def _spans(text: str) -> Iterator[tuple[int, int, str]]:
    folded = text.lower()
    if not _HINTS.search(folded):
        return
    for kind, (hints, source) in _SHAPES.items():
        if any(hint in folded for hint in hints):
            for match in _pattern(source).finditer(text):
                if match[1] != MASK:
                    yield *match.span(1), kind


def find_credentials(text: str) -> list[Credential]:
    """Every stretch of `text` that has the shape of a credential, in order."""
    found: list[Credential] = []
    line, counted = 1, 0
    for start, end, kind in sorted(_spans(text)):
        if found and start < found[-1].end:
            found[-1] = found[-1]._replace(end=max(end, found[-1].end))
            continue
        line += text.count("\n", counted, start)
        counted = start
        found.append(Credential(kind, line, start, end))
    return found


def secrets_in(environment: Mapping[str, str]) -> tuple[str, ...]:
    """The values of variables that are named like secrets, and passwords in URLs. Longest first."""
    values = {environment[name] for name in environment if is_named_secret(name)}
    for url in (value for value in environment.values() if "://" in value and "@" in value):
        values.update(_pattern(_SHAPES["password in a URL"][1]).findall(url))
    return tuple(sorted(filter(may_be_secret, values), key=len, reverse=True))


def is_named_secret(name: str) -> bool:
    name = name.upper()
    return name.endswith(SECRET_ENDINGS) or bool(_SECRET_WORD.search(name))


def may_be_secret(value: str) -> bool:
    """A path or a plain word, such as the password "postgres", would mask ordinary text."""
    return len(value) >= 8 and value not in MASK and not re.fullmatch(r"/.*|[a-z]{0,12}", value)


def redact(text: str, secrets: Sequence[str] | None = None) -> str:
    """Mask credentials: known shapes, and `secrets` (by default those in the environment)."""
    for secret in secrets_in(os.environ) if secrets is None else secrets:
        text = text.replace(secret, MASK)
    if not (found := find_credentials(text)):
        return text
    ends = [0, *(credential.end for credential in found)]
    starts = [*(credential.start for credential in found), len(text)]
    return MASK.join(text[end:start] for end, start in zip(ends, starts, strict=True))


def clipped(text: str, size: int) -> str:
    """The first `size` characters. Half a credential would not be recognised, so it goes first."""
    return text if len(text) <= size else redact(text[: size + 1000])[:size]


def redact_data(data: JSON, secrets: Sequence[str] | None = None) -> JSON:
    """Redact every string in `data`. Returns `data` itself when there is nothing to hide."""
    return _redacted(data, secrets_in(os.environ) if secrets is None else secrets, "")


def _redacted(data: JSON, secrets: Sequence[str], name: str) -> JSON:
    if isinstance(data, str):
        if name == HIDDEN_CHECK and data:
            return MASK
        if len(data) < 8:
            return data
        if name and name != "token" and _is_secret_name(name):
            return MASK
        clean = redact(data, () if name in _IDS else secrets)
        return data if clean == data else clean
    if isinstance(data, dict):
        items = {key: _redacted(value, secrets, str(key)) for key, value in data.items()}
        return data if items == data else items
    if isinstance(data, list | tuple):
        values = [_redacted(value, secrets, name if name in _IDS else "") for value in data]
        return data if values == list(data) else values
    return data


def may_hold_credential(encoded: str, secrets: Sequence[str]) -> bool:
    """False only if `redact_data` would change nothing in the data that this JSON encodes."""
    # Every record has a field "key", which alone is no name for a secret.
    if HIDDEN_CHECK in encoded:
        return True
    if "\\u" in encoded or _HINTS.search(encoded.lower().replace('"key":', "")):
        return True
    return holds_secret(encoded, secrets)


def holds_secret(encoded: str, secrets: Sequence[str]) -> bool:
    """Whether some JSON has any of these values in it."""
    return bool(secrets) and any(map(encoded.__contains__, _as_encoded(tuple(secrets))))


@lru_cache(maxsize=4)
def _as_encoded(secrets: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(encode(secret)[1:-1] for secret in secrets)


def _is_secret_name(name: str) -> bool:
    return name[-1] in "dtnyDTNY" and bool(_pattern(rf"(?i){_NAME}$").search(name[-20:]))
