"""Takes out of a report what nobody wrote about the bug: a form's hints, and a log's noise."""

import re
from itertools import groupby, pairwise

from markdown_it import MarkdownIt

BLOCKS = MarkdownIt().disable("inline")
"""Finds headings, paragraphs and code, and leaves their text as it was typed."""

_LOG_LINES = 80
_PROGRAM_LINES = 1000
_LINE_CHARS = 600

# A box such as "I have searched the issues" is the form's. One such as "Safari" is an answer.
_FORM_FILLER = re.compile(
    r"(?i)\s*(?:[-*] \[[ x]\]\W*(?:i|yes|read|search(?:ed)?|check(?:ed)?|make sure)\b.{0,300}"
    r"\b(?:issues?|conduct|doc(?:s|umentation)|guide(?:lines)?|faq|latest|duplicates?|pr)\b.*"
    r"|_No response_|n/a|A clear and concise description.*"
    r"|Steps to reproduce the behaviou?r:|If applicable, add screenshots.*"
    r"|Add any other context about the problem here\.)\s*"
)
_TELLING = re.compile(
    r"(?i)error|exception|panic|fatal|traceback|assert|caused by|\bfail|^\s*(?:File \"|at )"
)
_STATEMENT = re.compile(r"^\s*(?:(?:import|from|def|return|end)\b|[\w.\[\], ]+ :?= )|[:;{}(),\]]$")


def tidy(text: str) -> str:
    """The text without a form's hidden hints and unanswered parts, and with long logs cut down."""
    lines, parts, done = text.split("\n"), [], 0
    for token in BLOCKS.parse(text):
        if token.type in ("fence", "code_block") and token.map:
            parts += _prose(lines[done : token.map[0]]) + _shortened(lines[slice(*token.map)])
            done = token.map[1]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(parts + _prose(lines[done:]))).strip()


def _prose(lines: list[str]) -> list[str]:
    visible = re.sub(
        r"(?ms)(?:^ {0,3}<!--.*?(?:-->|\Z))|<!--[^\n]{0,500}?-->", "", "\n".join(lines)
    )
    kept = [line for line in visible.split("\n") if not _FORM_FILLER.fullmatch(line)]
    # A log that was pasted with no fence is a long run of lines.
    runs = groupby(kept, key=lambda line: bool(line.strip()))
    return [line for _, run in runs for line in _shortened(list(run))]


def _shortened(lines: list[str]) -> list[str]:
    """Keep a long log's start, its end, and the first of each kind of line about a fault."""
    if len(lines) > _LOG_LINES and not _is_program(lines):
        kinds: dict[str, int] = {}
        for at, line in enumerate(lines):
            if _TELLING.search(line[:_LINE_CHARS]):
                kinds.setdefault(re.sub(r"\d+", "", line[:_LINE_CHARS]), at)
        firsts = list(kinds.values())
        telling = {at + after for at in firsts[:15] + firsts[-25:] for after in (0, 1)}
        kept = sorted({*range(10), *telling, *range(len(lines) - 25, len(lines) + 1)})
        shown = []
        for at, following in pairwise(kept):
            shown.append(lines[at])
            if following - at > 1:
                shown.append(f"[… {following - at - 1} line(s) left out]")
        lines = shown
    limit = _LINE_CHARS if len(lines) > 10 else 10 * _LINE_CHARS
    return [line if len(line) <= limit else f"{line[:limit]}…" for line in lines]


def _is_program(lines: list[str]) -> bool:
    """Whether most lines read as code. A script that shows the bug is no use with holes in it."""
    if len(lines) > _PROGRAM_LINES:
        return False
    written = [line[:_LINE_CHARS].rstrip() for line in lines if line.strip()]
    code = sum(bool(_STATEMENT.search(line)) and not _TELLING.search(line) for line in written)
    return 2 * code > len(written)
