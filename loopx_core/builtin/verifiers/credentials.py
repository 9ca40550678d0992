"""Objects to work that adds a credential, by the rules of detect-secrets and LoopX's own."""

import codecs
import re
from collections.abc import Collection, Iterator
from functools import cache
from importlib import import_module
from pathlib import PurePosixPath
from typing import Any

from loopx_core import Finding, Manifest, Submission, find_credentials, is_dotenv

# Its rules that know one issuer's format. Those that guess by a name or by entropy object to too
# much honest code. Only their patterns are used: the library could also ask each issuer.
_DETECTORS = (
    *("artifactory", "aws", "cloudant", "discord", "github_token", "ibm_cos_hmac", "jwt"),
    *("mailchimp", "npm", "sendgrid", "slack", "softlayer", "square_oauth", "stripe", "twilio"),
)
# LoopX's own rules that guess. They count only in a `.env`, where a guess is usually right.
_GUESSES = ("secret value", "secret argument", "authorization header", "password in a URL")
# Every issuer's format has such a stretch. Most work has none, and is spared loading the rules.
_LONG_TOKEN = re.compile(r"(?<![\w+/-])(?=[\w+/-]{0,200}?(?:\d|[A-Z]{8}))[\w+/-]{16}")
_KEY_BODY = re.compile(r"[A-Za-z\d+/]{40}")
_REMOTE_PASSWORD = re.compile(
    r"(?=\S*\d)(?=\S*[A-Za-z])[^$%{<*]{10,}@(?!localhost|127\.|[\w.-]*example\b)[\w-]+\.\w"
)
_AZURE_KEY = re.compile(r"AccountKey=[A-Za-z\d+/]{86}==")
_KEY_STORES = (".p12", ".pfx", ".jks", ".keystore", ".kdbx")
_GIT_CRYPT = b"\0GITCRYPT\0"
_PIECE, _OVERLAP = 4000, 500
_MOST = 20
_ADVICE = "Take credentials out of the work: read them from a variable, or a file that git ignores."


class Credentials:
    manifest = Manifest(api_version=1, summary="Keeps keys, tokens and passwords out of the work")
    screens = True

    def verify(self, work: Submission) -> Iterator[Finding]:
        news = [change.new for change in work.changes]
        found = []
        for change, content in zip(work.changes, work.read(news), strict=True):
            if not change.old and _is_key_store(change.path, content):
                message = "This adds what looks like a credential (a file that stores keys)."
                yield Finding("credential", message, path=change.path, advice=_ADVICE)
            text = _text(content)
            in_dotenv = is_dotenv(PurePosixPath(change.path).name)
            places = sorted(set(_places(text, work.secrets, in_dotenv)))
            found += [(change.path, *place) for place in _on_lines(text, places)]
        if not found:
            return
        # What was there before, in this file or in one that was moved, is not the work's doing.
        for content in work.read([change.old for change in work.changes]):
            old = _text(content)
            found = [each for each in found if each[-1] not in old]
        for path, line, kind, _ in list({each[:2]: each for each in found}.values())[:_MOST]:
            message = f"This adds what looks like a credential ({kind})."
            yield Finding("credential", message, path=path, line=line, advice=_ADVICE)


def _is_key_store(path: str, content: bytes) -> bool:
    """These are binary, so only the name tells. One that git encrypts is meant to be there."""
    is_named = PurePosixPath(path).suffix.lower() in _KEY_STORES
    return is_named and bool(content) and not content.startswith(_GIT_CRYPT)


def _text(content: bytes) -> str:
    """Empty for a binary file, which an encrypted one is."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", "replace")
    return "" if b"\0" in content[:8000] else content.decode(errors="replace")


def _on_lines(text: str, places: list[tuple[int, int, str]]) -> Iterator[tuple[int, str, str]]:
    """The line, the kind and the value of each."""
    line, counted = 1, 0
    for start, end, kind in places:
        line += text.count("\n", counted, start)
        counted = start
        yield line, kind, text[start:end]


def _places(text: str, known: Collection[str], in_dotenv: bool) -> Iterator[tuple[int, int, str]]:
    for secret in known:
        if (start := text.find(secret)) >= 0:
            yield start, start + len(secret), "a value from the owner's own settings"
    for kind, _, start, end in find_credentials(text):
        if kind == "private key":  # Code that reads keys has their first line too.
            is_sure = bool(_KEY_BODY.search(text, start, min(end, start + 400)))
        elif kind == "password in a URL":
            is_sure = bool(_REMOTE_PASSWORD.match(text, start, end + 200))
        else:
            is_sure = kind not in _GUESSES or (in_dotenv and kind != "password in a URL")
        if is_sure:
            yield start, end, kind
    for match in _AZURE_KEY.finditer(text):
        yield *match.span(), "Azure storage key"
    yield from _by_issuer(text)


def _by_issuer(text: str) -> Iterator[tuple[int, int, str]]:
    """The rules are tried only around long tokens, and on pieces of a bounded size."""
    searched = 0
    while token := _LONG_TOKEN.search(text, searched):
        start = max(text.rfind("\n", 0, token.start()) + 1, token.start() - _OVERLAP)
        end = text.find("\n", token.start(), token.start() + _PIECE)
        searched = end if end >= 0 else token.start() + _PIECE - _OVERLAP
        piece = text[start : end if end >= 0 else token.start() + _PIECE]
        for kind, pattern in _rules():
            for match in pattern.finditer(piece):
                if _stands_alone(piece, match) and (kind != "JSON Web Token" or _is_jwt(match[0])):
                    yield start + match.start(), start + match.end(), kind


def _stands_alone(text: str, match: re.Match[str]) -> bool:
    """A hash or an encoded picture can have any shape somewhere inside it."""
    start, end = match.span()
    joints = (text[max(start - 1, 0) : start + 1], text[end - 1 : end + 1])
    return not any(re.fullmatch(r"[A-Za-z\d+]{2}", joint) for joint in joints)


def _is_jwt(text: str) -> bool:
    return text.count(".") == 2 and not text.endswith(".")


@cache
def _rules() -> list[tuple[str, re.Pattern[str]]]:
    rules = []
    for name in _DETECTORS:
        module = import_module(f"detect_secrets.plugins.{name}")
        classes: list[Any] = [each for each in vars(module).values() if isinstance(each, type)]
        for detector in classes:
            if detector.__module__ == module.__name__ and hasattr(detector, "denylist"):
                rules += [(detector.secret_type, pattern) for pattern in detector.denylist]
    return rules
