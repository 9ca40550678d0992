"""Writes a pull request's body into the repository's own template."""

import re
from itertools import pairwise
from pathlib import Path

import attrs
from markdown_it import MarkdownIt

from loopx_core import git, git_bytes, redact

from .markup import clip, plain

_BODY_BYTES = 60_000
"""GitHub refuses a body of more than 65,536 characters."""
_TEMPLATE_BYTES = 20_000
_FOLDERS = (".github/", "", "docs/")
_NAME = r"pull_request_template(?:/[^/]+)?(?:\.md|\.txt)?"

_ISSUE = re.compile(r"(?i)\b(issues?|tickets?|references?|related|relates|fixes|closes)\b")
_PROOF = re.compile(r"(?i)\b(test(s|ed|ing)?|verif\w+|validat\w+|proof|qa)\b")
_SUMMARY = re.compile(r"(?i)\b(descri\w+|summary|what|changes?|overview|purpose|solution|why)\b")
_FOR_PEOPLE = re.compile(
    r"(?i)check ?list|\b(type|kind)s? of\b|what (type|kind)|breaking|screenshot"
)
_BOX = re.compile(r"\[[ xX]\]")
_BLANK = r"[(<\[{].*[)>\]}]"
# Such as `Fixes # (issue)`. A box with only the word `Fix` is a choice, and no such line.
_CLOSING_LINE = re.compile(
    r"(?im)^(?P<lead>[ \t]*(?:[-*] (?:\[ \] )?(?=.*[#:(<]))?)"
    r"(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?):?[ \t]*"
    rf"(?:#[ \t]*\w*[ \t]*)?(?:{_BLANK})?\.?[ \t]*$"
)
# A line that stands for an answer, such as `[Your summary]` or `TODO`. A link or a tag is none.
_PLACEHOLDER = re.compile(
    r"(?i)(?:[-*] |1\. )?[*_]*"
    r"(?:\[[^\]]{2,}\]|\{.+\}|<\w[^=<>/]* [^=<>/]+>|todo|tbd|x{3,}|\.{3}|…)[*_]*"
)
_ORDER = (
    r"please|briefly|describe|explain|summari[sz]e|provide|include|list|tell|say|write|give|add"
    r"|link|mention|insert|enter|replace|(?:an? )?(?:brief|short|clear)"
)
# A paragraph that tells the author what to write, or asks for it.
_INSTRUCTION = re.compile(rf"(?is)[*_(> ]*(?:{_ORDER})\b.*|.*\?[*_)]*")


@attrs.frozen(kw_only=True)
class Body:
    """The parts of a body, in Markdown. `closes` is such as `Fixes #4.`; `more` comes last."""

    summary: str
    proof: str = ""
    closes: str = ""
    more: str = ""


def pull_body(repo: Path, commit: str, body: Body) -> str:
    """The body as it will be sent: redacted, and laid out by the template that `commit` has.

    Each part goes under the heading that asks for it, in place of the instructions there.
    Placeholders are left out. No box is ticked: that is a person's word.
    """
    text = redact(_fill(_template(repo, commit), body))
    if len(home := str(Path.home())) > 1:  # A traceback or a check would give the owner's name.
        text = text.replace(f"{home}/", "~/")
    return clip(text, _BODY_BYTES)


def _template(repo: Path, commit: str) -> str:
    """The single template, or else the one for fixes among several."""
    top = git("ls-tree", "-z", "--name-only", commit, cwd=repo).split("\0")
    folders = [name for name in top if re.fullmatch(rf"(?i)\.github|docs|{_NAME}", name)]
    if not folders:
        return ""
    paths = git("ls-tree", "-r", "-z", "--name-only", commit, "--", *folders, cwd=repo).split("\0")
    found = [
        path
        for folder in _FOLDERS
        for path in paths
        if re.fullmatch(re.escape(folder) + _NAME, path, re.IGNORECASE)
    ]
    single = [path for path in found if "template/" not in path.lower()]
    for_fixes = [path for path in found if re.search(r"(?i)/[^/]*(bug|fix|default)[^/]*$", path)]
    if not (chosen := single or for_fixes or (found if len(found) == 1 else [])):
        return ""
    data = git_bytes("cat-file", "blob", f"{commit}:{chosen[0]}", cwd=repo)
    if b"\0" in data:  # As in UTF-16. To git it is no text, and it would go out garbled.
        return ""
    return plain(data[:_TEMPLATE_BYTES].decode("utf-8-sig", "replace"))


def _fill(template: str, body: Body) -> str:
    text = re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", template.replace("\u00a0", " "))
    text = re.sub(r"(?s)\A---\n.*?\n---\n", "", text)
    closes = body.closes
    sections = _sections(_with_closing_line(text, closes))
    if _CLOSING_LINE.search(text):
        closes = ""

    def place(part: str, asks_for_it: re.Pattern[str]) -> str:
        """Put `part` in the first section that asks for it, or hand it back."""
        for at, (heading, content) in enumerate(sections):
            if part and asks_for_it.search(heading) and not _FOR_PEOPLE.search(heading):
                sections[at] = ("", f"{heading}\n\n{part}\n\n{_without(_INSTRUCTION, content)}")
                return ""
        return part

    proof = place(body.proof, _PROOF)
    summary = place(body.summary, _SUMMARY)
    closes = place(closes, _ISSUE)
    filled = [f"{heading}\n\n{content}".strip() for heading, content in sections]
    parts = [closes, summary, *filled, proof and f"## Proof\n\n{proof}", body.more]
    return "\n\n".join(filter(None, parts))


def _with_closing_line(text: str, closes: str) -> str:
    """The first such line says `closes`. Others go: an example's number would close that issue."""
    answers = iter([closes] if closes else [])
    return _CLOSING_LINE.sub(lambda line: next((line["lead"] + it for it in answers), ""), text)


def _without(unwanted: re.Pattern[str], text: str) -> str:
    """The text, less each paragraph or list item that is wholly a match. Code stays."""
    lines = text.split("\n")
    for token in reversed(MarkdownIt().parse(text)):
        if token.map and token.type in ("paragraph_open", "html_block"):
            start, end = token.map
            paragraph = "\n".join(lines[start:end]).strip()
            if unwanted.fullmatch(paragraph) and not _BOX.search(paragraph):
                del lines[start:end]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines).strip())


def _sections(text: str) -> list[tuple[str, str]]:
    """Each heading, or bold line that stands for one, with the text under it."""
    lines, tokens = text.split("\n"), MarkdownIt().parse(text)
    starts = [(0, 0)]
    for token, inline in pairwise(tokens):
        bold = token.type == "paragraph_open" and re.match(
            r"\*\*[^\n]+\*\*:?(\n|$)", inline.content
        )
        if token.map and token.level == 0 and (bold or token.type == "heading_open"):
            starts.append((token.map[0], token.map[0] + 1 if bold else token.map[1]))
    ends = [start for start, _ in starts[1:]] + [len(lines)]
    return [
        ("\n".join(lines[start:below]), _without(_PLACEHOLDER, "\n".join(lines[below:end])))
        for (start, below), end in zip(starts, ends, strict=True)
    ]
