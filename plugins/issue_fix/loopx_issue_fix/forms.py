"""Tells a reporter's own words from those of an issue form."""

import re
from collections.abc import Iterator

from loopx_github.markup import one_line

from loopx_core import headline

from .reports import Report
from .tidying import BLOCKS, tidy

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
_BOX = re.compile(r"\[[ xX]\] ")


def title_of(given: str, body: str) -> str:
    """The given title, unless that is a form's own wording. `body` is tidy."""
    if (title := _TAG.sub("", one_line(given))) and not _is_label(title):
        return headline(title, 200)
    sections = list(_sections(body))
    answers = [text for label, text in sections if _ASKS_WHAT_HAPPENED.search(label) and text]
    opening = [text for label, text in sections[:1] if text and not label]
    first = next(iter(opening + answers + [text for _, text in sections if text]), "")
    if not first and (box := re.search(r"(?m)^\s*[-*] \[[ xX]\] (.+)", body)):
        first = box[1]  # A list of faults, as boxes to tick.
    first = _TAG.sub("", one_line(re.sub(r"^[\s>]*#{1,6}\s|\s#+$", "", first)))
    sentence = re.split(r"(?<=[a-z)`]{2}[.!?])\s+(?=[A-Z])", first, maxsplit=1)[0]
    return headline(first if len(first) <= 100 else sentence, 200) or headline(title, 200)


def says_too_little(report: Report) -> bool:
    """Whether it is all courtesy, complaint and a form's own words, with nothing to look for."""
    text = re.sub(r"(?m)^## \S+ \(\w+\) wrote$|https?://\S+", "", tidy(report.text))
    found = re.findall(r"[a-z]\w+|[^\x00-\x7f\W]", f"{report.title}\n{text}".lower())
    return len(set(found) - _FORM_WORDS - _EMPTY_WORDS) < 2 and "```" not in text


def _sections(body: str) -> Iterator[tuple[str, str]]:
    """Each of a form's labels, with the first line of its answer that is not code."""
    label, answer = "", ""
    tokens = BLOCKS.parse(body)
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
            elif not answer and re.search(r"[^\W\d]", line) and not _BOX.match(line):
                answer = line
    yield label, answer


def _is_label(text: str) -> bool:
    """Whether a heading says nothing but what forms say, as "Describe the bug" does."""
    found = re.findall(r"[^\W\d_]+", text[:200].lower())
    return bool(found) and all(word in _FORM_WORDS for word in found)
