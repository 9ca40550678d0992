"""What work touches, as strings such as `file:src/a.py` that a memory and a todo can share."""

import re
from collections.abc import Iterable
from enum import StrEnum
from pathlib import PurePosixPath

from loopx_core import Turn, digest_of

#: Of a change to more files than this, the most changed ones stand for the rest.
MOST_FILES = 12

_PATH = re.compile(r"(?<![\w./:-])(?:\./)?((?:[\w.-]{1,80}/){0,12}[\w.-]{1,80}\.[A-Za-z]\w{0,7})\b")


class Cue(StrEnum):
    FILE = "file"
    TEST = "test"
    ERROR = "error"
    FINDING = "finding"
    CHECK = "check"
    """A mistake that any work under this check can make."""
    ANY = "any"
    """A mistake that any work can make."""

    def of(self, value: str) -> str:
        return f"{self}:{value}"

    def among(self, cues: Iterable[str]) -> list[str]:
        """The values of this kind of cue."""
        return [cue.partition(":")[2] for cue in cues if cue.startswith(f"{self}:")]


ANY_WORK = Cue.ANY.of("work")


def are_general(cues: Iterable[str]) -> bool:
    return any(cue == ANY_WORK or cue.startswith(f"{Cue.CHECK}:") for cue in cues)


def of_changes(turn: Turn) -> list[str]:
    files = sorted(turn.files, key=lambda file: -(file.added + file.removed))
    return [Cue.FILE.of(file.path) for file in files[:MOST_FILES]]


def of_check(command: str) -> list[str]:
    """One cue for each step, so that goals whose checks share a linter share its lessons."""
    steps = (" ".join(step.split()) for step in re.split(r"&&|\n", command))
    return [Cue.CHECK.of(digest_of(step)[:12]) for step in steps if step][:MOST_FILES]


def named_in(text: str) -> list[str]:
    """The files that a text seems to name."""
    paths = dict.fromkeys(_PATH.findall(text[:8000]))
    return [Cue.FILE.of(path) for path in paths if path not in ("e.g", "i.e")][:MOST_FILES]


def words_of(cues: Iterable[str]) -> str:
    """The names of the files and tests, by which a todo's words can meet them."""
    cues = list(cues)
    files = (PurePosixPath(path).stem for path in Cue.FILE.among(cues))
    tests = (test.rpartition("::")[2] for test in Cue.TEST.among(cues))
    return " ".join([*files, *tests])


def term_of(cue: str) -> str:
    """The index's term for a cue. No word is spelled like it."""
    return f"0cue{digest_of(cue)[:16]}"


def described(cue: str) -> str:
    kind, _, value = cue.partition(":")
    general = {Cue.CHECK: "the same check", Cue.ANY: "a mistake that any work can make"}
    return general.get(Cue(kind), f"the {kind} {value}")
