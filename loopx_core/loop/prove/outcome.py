"""What judged changes come to: one verdict, and the exit code that tells it."""

from collections.abc import Sequence
from enum import IntEnum

from attrs import frozen

from loopx_core.loop.judge.judge import Judgement
from loopx_core.state.findings import Finding
from loopx_core.state.values import Proof

ID_LENGTH = 24
"""How much of an objection's digest names it. Less could be matched by another, made to match."""


class ProveExit(IntEnum):
    PASSES = 0
    FAILS = 1
    NO_VERDICT = 2
    OBJECTION = 3


@frozen
class JudgedChange:
    """What the judge found of the commit `head`, which follows `base`. `title` is its subject.

    For uncommitted files, `head` is empty.
    """

    base: str
    head: str
    title: str
    check: str
    judgement: Judgement

    @property
    def verdict(self) -> str:
        """`failed`, `objection`, or else the proof."""
        if self.judgement.proof is None:
            return "failed"
        return "objection" if self.judgement.objections else self.judgement.proof.value


@frozen
class Outcome:
    """`verdict` is the worst of those of the `changes`."""

    verdict: str
    exit_code: ProveExit
    required: Proof
    changes: tuple[JudgedChange, ...]


_WORST_FIRST = ("failed", "objection", *(proof.value for proof in reversed(Proof)))


def outcome_of(changes: Sequence[JudgedChange], required: Proof) -> Outcome:
    """A flaky check has passed, so it is enough unless a proof is required."""
    verdict = min((change.verdict for change in changes), key=_WORST_FIRST.index)
    if verdict == "objection":
        code = ProveExit.OBJECTION
    elif verdict == "failed" or (required is Proof.PROVEN and verdict != Proof.PROVEN):
        code = ProveExit.FAILS
    else:
        code = ProveExit.PASSES
    return Outcome(verdict, code, required, tuple(changes))


def id_of(finding: Finding) -> str:
    return finding.digest[:ID_LENGTH]
