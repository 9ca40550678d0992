"""Findings that the owner has set aside: for one text of one page, or as a rule."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import attrs

from loopx_core import Note, Operation, RecordKind, State, digest_of

from .problems import PageProblem

#: These would publish something other than what the gate shows, or nothing at all.
FINAL = ("unreadable", "slug", "place", "build")
RULES = (
    *("title", "empty", "front-matter", "link", "image", "address", "left-out"),
    *("placeholder", "credential", "duplicate"),
)


@attrs.frozen(kw_only=True)
class Overruling:
    """With no `message` it covers the whole rule. With a `page`, only its text `digest`."""

    rule: str
    message: str = ""
    page: str = ""
    digest: str = ""
    reason: str = ""
    by: str

    @property
    def id(self) -> str:
        return f"o{digest_of(repr((self.rule, self.message, self.page, self.digest)))[:8]}"

    def covers(self, problem: PageProblem, digest: str) -> bool:
        here = not self.page or (self.page, self.digest) == (problem.file, digest)
        return here and self.rule == problem.rule and self.message in ("", problem.message)

    def __str__(self) -> str:
        what = f"{self.rule}: {self.message}" if self.message else f"every `{self.rule}` finding"
        where = f"once, in {self.page}" if self.page else "as a rule"
        return f"{what} ({where}, by {self.by})" + (f": {self.reason}" if self.reason else "")


OVERRULINGS = RecordKind("overruled/", Overruling)


class Sifted(NamedTuple):
    """The problems that stand, and a line for the gate on each that was overruled."""

    kept: tuple[PageProblem, ...]
    overruled: list[str]


def sift(overrulings: Sequence[Overruling], problems: Sequence[PageProblem], digest: str) -> Sifted:
    """`digest` is the hash of the page that has the problems."""
    kept, overruled = [], []
    for problem in problems:
        if by := next((each for each in overrulings if each.covers(problem, digest)), None):
            shown = attrs.evolve(by, message=problem.message)
            overruled.append(f"Line {problem.line}, overruled: {shown}")
        else:
            kept.append(problem)
    return Sifted(tuple(kept), overruled)


def refusal(overruling: Overruling) -> str:
    if overruling.rule in FINAL:
        return f"a `{overruling.rule}` finding cannot be overruled: {overruling.message}"
    if overruling.rule == "credential" and not overruling.page:
        return "a credential can be overruled only once; for an example key, set content_ops.allow"
    return ""


def recorded(overruling: Overruling) -> Iterator[Operation]:
    yield Note("content.overruled", str(overruling), data=overruling)
    yield OVERRULINGS.put(overruling.id, overruling, summary=f"overruling {overruling.id}")


def in_force(state: State) -> list[Overruling]:
    return list(OVERRULINGS.all(state).values())
