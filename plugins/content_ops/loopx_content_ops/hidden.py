"""What a page holds that a reviewer does not see when reading it as it is rendered."""

import re
import unicodedata
from collections.abc import Iterator, Mapping

import attrs

_CODE = (
    r"^[ \t]*(?P<fence>```|~~~)(?s:.*?)(?:^[ \t]*(?P=fence)|\Z)|(?P<ticks>`++)[^`\n]++(?P=ticks)"
)
_TEMPLATE = r"\{\{(?s:.*?)(?:\}\}|\Z)|\{%(?s:.*?)(?:%\}|\Z)|^[ \t]*-+8<-+.*"
_KINDS = {
    "comment": r"<!--(?s:.*?)(?:-->|\Z)|\{/\*(?s:.*?)(?:\*/\}|\Z)"
    r"|\{%-?\s*comment\b(?s:.*?)(?:endcomment\s*-?%\}|\Z)|\{::comment\}(?s:.*?)(?:\{:/\w*\}|\Z)",
    "script": r"(?i:<script\b(?s:.*?)(?:</script>|\Z))|\]\(\s*<?(?i:javascript|data|vbscript):.*"
    r"|^(?:import\b.*['\"].*|export\s+(?:const|let|var|function|default|async|\{)(?:.+\n?)+)",
    "style": r"(?i:<style\b(?s:.*?)(?:</style>|\Z))"
    r"|\{:?[ ]*[^{}\n]{0,200}\b(?:style|hidden|on\w+=)[^{}\n]{0,999}\}",
    "template code": _TEMPLATE,
    # With the rest of its line, which a tag such as <span hidden> may hide.
    "raw HTML": r"<(?![a-zA-Z][\w+.-]*:|[\w.+-]+@)[a-zA-Z!?](?:[^<>]{0,4000}>)?.*",
    "link definition": r"^ {0,3}\[(?!\^)[^\]\n]{1,999}\]:.*",
    "text of an image": r"!\[[^\]\n]{1,999}\](?=[(\[])",
    "title of a link": r"""(?<=\s)"[^"\n]{1,999}"(?=\))""",
}
_GROUPS = {f"k{number}": kind for number, kind in enumerate(_KINDS)}
_HIDDEN = re.compile(
    "|".join([_CODE, *(f"(?P<{group}>{_KINDS[kind]})" for group, kind in _GROUPS.items())]), re.M
)
_EXPRESSION = re.compile(rf"{_CODE}|(?P<expression>\{{(?![#/])[^{{}}]{{1,2000}}\}})", re.M)
_INVISIBLE = re.compile(
    "[\u200b\u2060-\u2064\u202a-\u202e\u2066-\u2069\ufeff\U000e0000-\U000e007f]+"
)
_ACTIVE = re.compile(rb"(?i)<script\b|\bon\w+\s*=|javascript:")


@attrs.frozen(order=True)
class Hidden:
    line: int
    kind: str
    text: str

    def __str__(self) -> str:
        text = self.text.strip().replace("\n", "\n    ")
        return f"Line {self.line}, {self.kind}: {text}"


def hidden_in(page: str, body_start: int, *, mdx: bool = False) -> list[Hidden]:
    """`page` has LF line ends. Code is shown to readers, so only templates count inside it."""
    found = {(0, "front matter", f"\n{page[:body_start]}")} if body_start else set()
    for match in _HIDDEN.finditer(page, body_start):
        if kind := _GROUPS.get(match.lastgroup or ""):
            found.add((match.start(), kind, match[0]))
        else:
            inside = re.finditer(_TEMPLATE, match[0], re.M)
            found.update((match.start() + t.start(), "template code", t[0]) for t in inside)
    for match in _EXPRESSION.finditer(page, body_start) if mdx else ():
        if match["expression"]:
            found.add((match.start(), "script", match[0]))
    for match in _INVISIBLE.finditer(page):
        names = dict.fromkeys(unicodedata.name(c, f"U+{ord(c):04X}") for c in match[0][:200])
        found.add((match.start(), "invisible characters", ", ".join(names)))
    hidden, line, position = [], 1, 0
    for start, kind, text in sorted(found):
        line, position = line + page.count("\n", position, start), start
        hidden.append(Hidden(line, kind, text))
    return hidden


def active_files(files: Mapping[str, bytes]) -> Iterator[str]:
    """The files that a reader's browser would run script from."""
    for key, data in files.items():
        name = key.lower()
        markup = name.endswith((".svg", ".html", ".htm", ".xml", ".xhtml"))
        if name.endswith((".js", ".mjs")) or (markup and _ACTIVE.search(data)):
            yield f"{key} holds script."
