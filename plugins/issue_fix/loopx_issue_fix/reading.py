"""Reads a report from a Markdown file, however that was saved."""

import re
from pathlib import Path

from loopx_github.markup import one_line, plain

from loopx_core import LoopXError, read_text

from .forms import title_of
from .reports import MAX_REPORT_BYTES, Report
from .tidying import tidy

_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(.*?)^\1[ \t]*$", re.DOTALL | re.MULTILINE)
# YAML writers fold a long title over indented lines, with or without a `>` in front.
_TITLE_FIELD = re.compile(
    r"^title[ \t]*[:=](?:[ \t]*[>|][-+\d]*(?=[ \t]*$))?(.*(?:\n[ \t].*)*+)",
    re.MULTILINE | re.IGNORECASE,
)
_QUOTED = re.compile(r"""(?:'((?:[^']|'')*+)'|"((?:[^"\\]|\\.)*+)")(?: #.*)?""")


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
