"""A file's changed lines, and where a line of one commit stands in another."""

import sys
from typing import NamedTuple

from loopx_core import DiffPart, GitError, Kernel, diff_text
from loopx_workspace.diffs import Line, parse_diff


class Spot(NamedTuple):
    """A line of a diff. A `removed` one is numbered in the old file, and any other in the new."""

    number: int
    removed: bool = False

    def __str__(self) -> str:
        return f"{'-' if self.removed else '+'}{self.number}"


class FileDiff(NamedTuple):
    """What happened to the file `path` from the commit `old` to `new`."""

    kernel: Kernel
    old: str
    new: str
    path: str

    def lines(self) -> list[Line]:
        span = DiffPart(todo="", subject="", old=self.old, new=self.new)
        files = parse_diff(diff_text(self.kernel, span, self.path), sys.maxsize).files
        # If a folder has taken the file's name, git gives what is in it too.
        own = (file for file in files if not file.name.startswith(f"{self.path}/"))
        return [line for file in own for line in file.lines]

    def line_at(self, spot: Spot) -> Line | None:
        return next((line for line in self.lines() if spot_of(line) == spot), None)

    def commit_of(self, spot: Spot) -> str:
        return self.old if spot.removed else self.new

    def find(self, commit: str, spot: Spot) -> Spot | None:
        """Where a line of `commit` stands here. None if it has been changed since."""
        try:
            between = self._replace(old=commit, new=self.commit_of(spot)).lines()
        except GitError:  # Git has pruned that commit.
            return None
        number = _follow(between, spot.number)
        return None if number is None else Spot(number, spot.removed)


def spot_of(line: Line) -> Spot | None:
    if line.new is not None:
        return Spot(line.new)
    return None if line.old is None else Spot(line.old, removed=True)


def _follow(lines: list[Line], number: int) -> int | None:
    """The number that a line of a diff's old file has in its new one."""
    shift = 0
    for line in lines:
        if line.old == number:
            return line.new
        if line.old is not None and line.old > number:
            break
        if line.old is not None and line.new is not None:
            shift = line.new - line.old
    return number + shift
