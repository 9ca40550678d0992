"""What the judge found of a finished goal, as its gate will show it."""

from collections.abc import Iterable

from loopx_core import Finding, Proof, State, Weight

from .fixes import Candidate, Fix, Impact
from .reproducing import EXECUTED

_TURNS = 200
_FINDINGS = 50
_TEST_EDITS = "test_edits"


def candidate_of(state: State, fix: Fix, parent: str, tree: str, impact: Impact) -> Candidate:
    """The reproduction vouches for the fix itself, and not for what is added after its commit."""
    done = [turn for turn in state.turns(fix.goal, limit=_TURNS) if turn.proof]
    fixing = [turn for turn in done if turn.todo != fix.reproducing]
    seen = fix.reproduction
    if seen and (fix.tip or seen.check != state.settings(fix.goal).check):
        seen = None
    # Findings in other files were shown by an earlier gate, or have been undone.
    paths = {"", *impact.files}
    findings = [each for turn in reversed(done) for each in turn.findings if each.path in paths]
    is_doubted = any(
        each.weight is not Weight.NOTE and each.path in paths
        for turn in fixing
        for each in turn.findings
    )
    is_shown = seen and not seen.doubt and any(turn.proof is Proof.PROVEN for turn in fixing)
    proof = Proof.PROVEN if is_shown and not is_doubted else Proof.CHECKED
    if state.goal(fix.goal).proof is Proof.CLAIMED:
        proof = Proof.CLAIMED
    roll = fixing[0].tests if fixing else None
    return Candidate(
        parent=parent,
        tree=tree,
        impact=impact,
        proof=proof,
        reproduction=seen,
        summary=next((turn.summary for turn in fixing if turn.summary), ""),
        findings=shown(findings),
        still_failing=tuple(test.name for test in roll.still_failing) if roll else (),
        edited_tests=edited_tests(findings),
    )


def shown(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Those that the gate has no other place for."""
    rest = (finding for finding in findings if finding.kind not in (EXECUTED, _TEST_EDITS))
    return tuple(dict.fromkeys(rest))[:_FINDINGS]


def edited_tests(findings: Iterable[Finding]) -> tuple[str, ...]:
    places = (f.path or f.test for f in findings if f.kind == _TEST_EDITS)
    return tuple(dict.fromkeys(places))[:_FINDINGS]
