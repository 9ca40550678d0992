"""A unified diff, split into files and numbered lines. Text that is no diff is kept as it is."""

import re
from typing import NamedTuple

from attrs import define, field

from loopx_workspace.markup import visible

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_KINDS = {"+": "added", "-": "removed", " ": "same", "": "same"}


class Line(NamedTuple):
    """`kind` is added, removed, same, hunk or note."""

    kind: str
    text: str
    old: int | None = None
    new: int | None = None


@define
class File:
    name: str = ""
    lines: list[Line] = field(factory=list)
    added: int = 0
    removed: int = 0


class Diff(NamedTuple):
    """`more` counts the lines past the limit."""

    files: list[File]
    more: int


def parse_diff(text: str, limit: int = 3000) -> Diff:
    # Not splitlines: a form feed or a lone carriage return must not pose as a line of the diff.
    lines = text.removesuffix("\n").split("\n") if text else []
    reader = _Reader()
    for line in lines[:limit]:
        reader.read(visible(line.removesuffix("\r")))
    return Diff([f for f in reader.files if f.name or f.lines], max(0, len(lines) - limit))


class _Reader:
    """A hunk's header says how long it is, which tells a removed `-- x` from a file's header."""

    def __init__(self) -> None:
        self.files = [File()]
        self._old = self._new = self._old_end = self._new_end = 0

    def read(self, line: str) -> None:
        file = self.files[-1]
        if (self._old < self._old_end or self._new < self._new_end) and line[:1] in _KINDS:
            self._change(file, line)
        elif hunk := _HUNK.match(line):
            self._old, old_size, self._new, new_size = (int(n or 1) for n in hunk.groups())
            self._old_end, self._new_end = self._old + old_size, self._new + new_size
            file.lines.append(Line("hunk", line))
        elif line.startswith("diff --git "):
            self.files.append(File(line.rpartition(" b/")[2].removeprefix("diff --git ")))
        elif line.startswith(("--- ", "+++ ")):
            self._name(file, line)
        elif not (file.name and line.startswith("index ")):
            file.lines.append(Line(_KINDS[line[0]] if line[:1] in ("+", "-") else "note", line))

    def _change(self, file: File, line: str) -> None:
        kind = _KINDS[line[:1]]
        old, new = kind != "added", kind != "removed"
        file.lines.append(Line(kind, line, self._old if old else None, self._new if new else None))
        if old:
            self._old += 1
        if new:
            self._new += 1
        if kind == "added":
            file.added += 1
        elif kind == "removed":
            file.removed += 1

    def _name(self, file: File, line: str) -> None:
        if line.startswith("-") and (file.added or file.removed or not file.name):
            self.files.append(file := File())
        if (name := line[4:].partition("\t")[0]) != "/dev/null":
            file.name = re.sub(r'^("?)[ab]/', r"\1", name)
