"""A bug report. All of its text is somebody else's, and is only ever quoted."""

import re
from pathlib import Path

import attrs
from loopx_github.markup import one_line, plain

from loopx_core import LoopXError, State, headline, read_text, structure

MAX_REPORT_BYTES = 2**20

_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(.*?)^\1[ \t]*$", re.DOTALL | re.MULTILINE)
# YAML writers fold a long title over indented lines, with or without a `>` in front.
_TITLE_FIELD = re.compile(
    r"^title[ \t]*[:=](?:[ \t]*[>|][-+\d]*(?=[ \t]*$))?(.*(?:\n[ \t].*)*+)",
    re.MULTILINE | re.IGNORECASE,
)
_QUOTED = re.compile(r"""(?:'((?:[^']|'')*+)'|"((?:[^"\\]|\\.)*+)")(?: #.*)?""")
_LEADING_COMMENTS = re.compile(r"(?:\s*<!--.*?-->)*\s*", re.DOTALL)


@attrs.frozen(kw_only=True)
class Report:
    """`name` suggests the fix's id. `issue` is set for one from GitHub."""

    name: str
    title: str
    text: str
    issue: int | None = None
    closed: bool = False


def read_report(path: Path) -> Report:
    """Read Markdown. The title is that of its front matter, or else its first line."""
    text = plain(read_text(path))
    if "\0" in text:
        raise LoopXError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    if not (title := _title(text)):
        raise LoopXError(f"{path} is empty. Describe the bug in it.")
    name = "-".join(re.findall(r"[^\W_]+", path.stem.lower()))[:40].rstrip("-")
    return Report(name=name or "report", title=title, text=text)


def stored_report(state: State, fix: str) -> Report | None:
    record = state.record(f"report/{fix}")
    return structure(record.value, Report) if record else None


def _title(text: str) -> str:
    if front := _FRONT_MATTER.match(text):
        field = _TITLE_FIELD.search(front[2])
        if field and (title := _unquoted(one_line(field[1])).strip()):
            return headline(title, 200)
        text = text[front.end() :]
    first = headline(_LEADING_COMMENTS.sub("", text, count=1), 200)
    return one_line(re.sub(r"^#{1,6}\s|\s#+$", "", first))


def _unquoted(value: str) -> str:
    """A value with no quotes stays as typed: YAML would refuse `Re: x`, and cut `Fix #12` short."""
    if not (quoted := _QUOTED.fullmatch(value)):
        return value
    single, double = quoted.groups()
    return single.replace("''", "'") if double is None else re.sub(r'\\(["\\])', r"\1", double)
