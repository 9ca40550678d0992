"""What judged changes come to: one verdict, and the exit code that tells it."""

from collections.abc import Sequence
from enum import StrEnum

from attrs import frozen

from loopx_core.kernel.decision import ExitCode
from loopx_core.loop.judge.judge import Judgement
from loopx_core.state.findings import Finding
from loopx_core.state.values import Proof

ID_LENGTH = 24
"""How much of an objection's digest names it. Less could be matched by another, made to match."""


class ChangeVerdict(StrEnum):
    """What a change comes to, worst first. The last three are its proof."""

    FAILED = "failed"
    OBJECTION = "objection"
    CLAIMED = "claimed"
    CHECKED = "checked"
    PROVEN = "proven"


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
    def verdict(self) -> ChangeVerdict:
        """`failed`, `objection`, or else the proof."""
        if self.judgement.proof is None:
            return ChangeVerdict.FAILED
        if self.judgement.objections:
            return ChangeVerdict.OBJECTION
        return ChangeVerdict(self.judgement.proof)


@frozen
class Outcome:
    """`verdict` is the worst of those of the `changes`."""

    verdict: ChangeVerdict
    exit_code: ExitCode
    required: Proof
    changes: tuple[JudgedChange, ...]


def outcome_of(changes: Sequence[JudgedChange], required: Proof) -> Outcome:
    """A flaky check has passed, so it is enough unless a proof is required."""
    verdict = min((change.verdict for change in changes), key=list(ChangeVerdict).index)
    if verdict is ChangeVerdict.OBJECTION:
        code = ExitCode.NEEDS_OWNER
    elif verdict is ChangeVerdict.FAILED or (
        required is Proof.PROVEN and verdict is not ChangeVerdict.PROVEN
    ):
        code = ExitCode.ERROR
    else:
        code = ExitCode.DONE
    return Outcome(verdict, code, required, tuple(changes))


def id_of(finding: Finding) -> str:
    return finding.digest[:ID_LENGTH]
