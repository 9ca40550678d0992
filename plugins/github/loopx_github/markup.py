"""Puts other people's text into Markdown so that it stays text."""

import re
from collections.abc import Sequence

import loopx_core

__all__ = ["clip", "code", "fenced", "inert", "one_line", "plain", "prose", "quoted", "some"]


def fenced(text: str) -> str:
    """Return a code block that nothing in `text` can close."""
    return loopx_core.fenced(text, "text")


def quoted(text: str) -> str:
    """Return a quotation, which unlike a code block stays one wherever it is cut."""
    return "\n".join(f"> {line}".rstrip() for line in text.splitlines())


def code(text: str) -> str:
    """Return a code span on one line, in which links, mentions and HTML do nothing."""
    ticks = "`" * (_longest_backticks(text) + 1)
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{one_line(text)}{pad}{ticks}"


def plain(text: str) -> str:
    """Return pasted text without a terminal's colour codes, and with one kind of line end."""
    return re.sub(r"\r\n?", "\n", re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", text)).strip()


def one_line(text: str) -> str:
    """Return the text with single spaces for its line breaks and control characters."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())


def inert(text: str) -> str:
    """Return one line for a title or a commit, where GitHub would act on `closes #3` or `@bob`."""
    line = re.sub(r"(?i)(?:#|\bGH-|/issues/|/pull/)(?=\d)", " no. ", text)
    return one_line(re.sub(r"(?<!\w)@(?=\w)", "＠", line))


def prose(text: str) -> str:
    """Return one line of a body, with no link, image, HTML or mention in it."""
    return re.sub(r"[\\`*_\[\]<>&|~]", r"\\\g<0>", inert(text))


def some(names: Sequence[str], shown: int = 5) -> str:
    """Return the first names as code spans, and how many more there are."""
    listed = ", ".join(code(clip(name, 200)) for name in names[:shown])
    return f"{listed} and {len(names) - shown} more" if len(names) > shown else listed


def clip(text: str, limit: int) -> str:
    """Return at most `limit` bytes of UTF-8, cut between characters and marked where cut."""
    data = text.encode(errors="replace")
    return data.decode() if len(data) <= limit else data[: limit - 3].decode(errors="ignore") + "…"


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)
