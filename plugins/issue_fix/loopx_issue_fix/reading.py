"""Reads a report as people really write one: in a form, with long logs, and with corrections."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path

from loopx_github.markup import one_line, plain
from markdown_it import MarkdownIt

from loopx_core import LoopXError, headline, read_text

from .reports import MAX_REPORT_BYTES, Report

_LOG_LINES = 80
_LINE_CHARS = 600
_BLOCKS = MarkdownIt().disable("inline")

_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(.*?)^\1[ \t]*$", re.DOTALL | re.MULTILINE)
# YAML writers fold a long title over indented lines, with or without a `>` in front.
_TITLE_FIELD = re.compile(
    r"^title[ \t]*[:=](?:[ \t]*[>|][-+\d]*(?=[ \t]*$))?(.*(?:\n[ \t].*)*+)",
    re.MULTILINE | re.IGNORECASE,
)
_QUOTED = re.compile(r"""(?:'((?:[^']|'')*+)'|"((?:[^"\\]|\\.)*+)")(?: #.*)?""")
_TAG = re.compile(
    r"(?i)^\W*(?:(?:\[(?:bug|issue|bug report)\]|(?:bug|issue|title|subject):)[:\s-]*)"
)
_FORM_WORDS = frozenset(
    """
    a about actual actually additional affected already an and any anything are be before behavior
    behaviour brief briefly browser bug bugs can case check checked checklist checks clear code
    concise conduct confirm confirmation contact context current currently describe description
    details did do does else environment error example existing expect expectation expected for go
    going happen happened happening happens has have here how i if in info information instead is
    issue issues it know latest log logs minimal name need observed occur of on operating optional
    or os other output overview package platform please possible preflight prerequisites problem
    python node related release relevant repro report reproduce reproducible reproduction result
    results running s sample screenshot screenshots search searched see setup short should solution
    steps submitting summary system tell terms the there this title to traceback trace stack try
    type us use used using version versions was we went what when where which wrong you your
    """.split()  # noqa: SIM905
)
_EMPTY_WORDS = frozenset(
    """
    after again all always anymore app asap at broke broken but cannot crash crashed crashes
    crashing doesn doesnt don errors everything fail failed failing fails fix get got hello help hi
    image just me my no not nothing now pls plz problems program same so something still stopped
    thank thanks that too update urgent very why with won work worked working works
    """.split()  # noqa: SIM905
)
_ASKS_WHAT_HAPPENED = re.compile(
    r"(?i)title|summary|descri|happened|problem|wrong|current|actual|observed|overview"
)
_FORM_FILLER = re.compile(
    r"(?i)\s*(?:[-*] \[[ x]\].*|_No response_|n/a|A clear and concise description.*"
    r"|Steps to reproduce the behaviou?r:|If applicable, add screenshots.*"
    r"|Add any other context about the problem here\.)\s*"
)
_TELLING = re.compile(
    r"(?i)error|exception|panic|fatal|traceback|assert|caused by|\bfail|^\s*(?:File \"|at )"
)
_CORRECTION = re.compile(
    r"(?i)\b(?:actually|correction|i meant|my mistake|i was wrong|turns out|sorry|ignore (?:my|the)"
    r"|the (?:real|root) (?:cause|problem|issue)|on second|narrowed (?:it|this)|not .{1,60} but)\b"
    r"|^\W*(?:edit|update)\b\W"
)


def read_report(path: Path) -> Report:
    """Read Markdown. The title is that of its front matter, or else the first that it says."""
    text = plain(read_text(path))
    if "\0" in text:
        raise LoopXError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    require_size(str(path), text)
    given, body = _front_matter(text)
    if not (title := title_of(given, tidy(body))):
        raise LoopXError(f"{path} is empty, or a form with no answers. Describe the bug in it.")
    name = "-".join(re.findall(r"[^\W_]+", path.stem.lower()))[:40].rstrip("-")
    return Report(name=name or "report", title=title, text=text)


def require_size(name: str, text: str) -> None:
    if len(text.encode(errors="replace")) > MAX_REPORT_BYTES:
        raise LoopXError(
            f"{name} is larger than the limit of 1 MiB. Cut it down, in a Markdown file."
        )


def title_of(given: str, body: str) -> str:
    """The given title, unless that is a form's own wording. `body` is tidy."""
    if (title := _TAG.sub("", one_line(given))) and not _is_label(title):
        return headline(title, 200)
    sections = list(_sections(body))
    answers = [text for label, text in sections if _ASKS_WHAT_HAPPENED.search(label) and text]
    opening = [text for label, text in sections[:1] if text and not label]
    first = next(iter(opening + answers + [text for _, text in sections if text]), "")
    first = _TAG.sub("", one_line(re.sub(r"^[\s>]*#{1,6}\s|\s#+$", "", first)))
    sentence = re.split(r"(?<=[a-z)`]{2}[.!?])\s+(?=[A-Z])", first, maxsplit=1)[0]
    return headline(first if len(first) <= 100 else sentence, 200) or headline(title, 200)


def corrects(comment: str) -> bool:
    """Whether a comment reads as if it took back something that was said before."""
    return bool(_CORRECTION.search(re.sub(r"(?m)^>.*", "", comment[:4000])))


def says_too_little(report: Report) -> bool:
    """Whether it is all courtesy, complaint and a form's own words, with nothing to look for."""
    text = re.sub(r"(?m)^## \S+ \(\w+\) wrote$|https?://\S+", "", tidy(report.text))
    found = re.findall(r"[a-z]\w+|[^\x00-\x7f\W]", f"{report.title}\n{text}".lower())
    return len(set(found) - _FORM_WORDS - _EMPTY_WORDS) < 2 and "```" not in text


def tidy(text: str) -> str:
    """The text without a form's hidden hints and unanswered parts, and with long logs cut down."""
    lines, parts, done = text.split("\n"), [], 0
    for token in _BLOCKS.parse(text):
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
    if len(lines) > _LOG_LINES:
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


def _sections(body: str) -> Iterator[tuple[str, str]]:
    """Each of a form's labels, with the first line of its answer that is not code."""
    label, answer = "", ""
    tokens = _BLOCKS.parse(body)
    # Beside a form's usual headings, a question is the form's too. GitHub's forms use level 3.
    headings = {at + 1: t.tag for at, t in enumerate(tokens) if t.type == "heading_open"}
    levels = {tag for at, tag in headings.items() if _is_label(tokens[at].content)}
    for at, token in enumerate(tokens):
        asks = headings.get(at) in levels and (token.content.endswith("?") or headings[at] == "h3")
        for line in token.content.split("\n") if token.type == "inline" else ():
            bold = re.match(r"\*\*([^*]{1,100})\*\*:?(.*)", line)
            name, rest = (bold[1], bold[2].strip()) if bold else (line, "")
            if asks or _is_label(name):
                if label or answer:
                    yield label, answer
                label, answer = name, rest
            elif not answer and re.search(r"[^\W\d]", line):
                answer = line
    yield label, answer


def _is_label(text: str) -> bool:
    """Whether a heading says nothing but what forms say, as "Describe the bug" does."""
    found = re.findall(r"[^\W\d_]+", text[:200].lower())
    return bool(found) and all(word in _FORM_WORDS for word in found)


def _front_matter(text: str) -> tuple[str, str]:
    """Return its title, if it has one, and the rest of the text."""
    if not (front := _FRONT_MATTER.match(text)):
        return "", text
    field = _TITLE_FIELD.search(front[2])
    return _unquoted(one_line(field[1])).strip() if field else "", text[front.end() :]


def _unquoted(value: str) -> str:
    """A value with no quotes stays as typed: YAML would refuse `Re: x`, and cut `Fix #12` short."""
    if not (quoted := _QUOTED.fullmatch(value)):
        return value
    single, double = quoted.groups()
    return single.replace("''", "'") if double is None else re.sub(r'\\(["\\])', r"\1", double)
