"""Proves a patch that somebody else wrote, with the judge that checks an agent's work."""

from loopx_core import Judgement, Kernel, Problem, Proof, Refused, Tried, Weight, git, prove

from .branches import checkout_of
from .fixes import TRIALS, Reproduction, Trial, subject
from .patch import Patch, write_tree
from .suite import Suite

_NOBODY = ("-c", "user.name=LoopX", "-c", "user.email=loopx@localhost")


class TurnedAway(Refused):
    """The check shows that the patch fixes nothing."""


def try_patch(kernel: Kernel, patch: Patch, check: str) -> None:
    """Keep a `Trial` of the patch, or raise `TurnedAway`. The same check runs only once."""
    repo, state = checkout_of(kernel), kernel.state()
    base, tree = patch.base, write_tree(repo, patch)
    if (known := TRIALS.get(state, subject(base, tree))) and known.check == check:
        return
    suite = Suite(state)
    tests = tuple(change.path for change in patch.changes if suite.is_test(change.path))
    if len(tests) == len(patch.changes):
        raise TurnedAway("it changes nothing but tests, so it fixes nothing")
    # Only the judge sees this commit, so it needs neither the owner's name nor their signature.
    head = git(*_NOBODY, "commit-tree", "--no-gpg-sign", "-p", base, "-m", "Patch", tree, cwd=repo)
    settings = {name: value for layer in state.layers() for name, value in layer.items()}
    settings |= {"check": check, "allow_failing": True}
    [judged] = prove(repo, base=base, head=head, settings=settings)
    found = judged.judgement
    if not found.proof:
        raise TurnedAway(f"with the patch applied: {found.reason}")
    is_plain = all(finding.weight is Weight.NOTE for finding in found.findings)
    if tests and is_plain and found.proof is Proof.CHECKED:
        cause = f"this test passes on the base commit {base[:10]} too, so it shows no bug"
        raise TurnedAway(Problem(cause, tests[0]))
    proof = Proof.CLAIMED if found.objections else found.proof
    seen = _reproduction(found, check, tests) if proof is Proof.PROVEN else None
    trial = Trial(check, proof, seen, found.findings)
    kernel.apply_transition(
        TRIALS.put(subject(base, tree), trial, summary=f"The patch is {proof}.")
    )


def _reproduction(found: Judgement, check: str, files: tuple[str, ...]) -> Reproduction:
    fixed = found.tests.fixed if found.tests else ()
    red = [r for r in found.checks if r.on in (Tried.OLD_CODE, Tried.NEW_TESTS) and not r.passed]
    outputs = [*(test.output or test.message for test in fixed), *(run.tail for run in red[-1:])]
    return Reproduction(
        files,
        check,
        next(filter(None, outputs), ""),
        tests=tuple(test.name for test in fixed[:50]),
        red_already=not any(run.on == Tried.NEW_TESTS for run in red),
    )
