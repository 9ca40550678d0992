"""Proves a patch that somebody else wrote, with the same loop that checks an agent's work.

A short-lived goal takes the patch in two turns of `git apply`: its tests, then the rest.
"""

import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from loopx_core import (
    AddGoal,
    AddTodo,
    GateState,
    Goal,
    GoalState,
    Kernel,
    LoopXError,
    Operation,
    Problem,
    Proof,
    Refused,
    SetGoalState,
    State,
    Turn,
    WithdrawGate,
    fetch_snapshot,
    git,
    run,
)

from .branches import checkout_of, resolve
from .fixes import TRIALS, Reproduction, Trial, subject
from .patch import Patch, partial_tree, patch_between, write_tree
from .repository import is_test
from .settings import fix_settings
from .work import RED_BEFORE, reproduction_in, was_red_before


class TurnedAway(Refused):
    """The check shows that the patch fixes nothing."""


def prove(kernel: Kernel, patch: Patch, check: str) -> None:
    """Keep a finding for the patch, or raise `TurnedAway`. The same check runs only once."""
    repo, state = checkout_of(kernel), kernel.state()
    base, tree = patch.base, write_tree(repo, patch)
    if (known := TRIALS.get(state, subject(base, tree))) and known.check == check:
        return
    globs = fix_settings(state).tests
    tested = partial_tree(repo, base, tree, lambda path: is_test(path, globs))
    tests, rest = patch_between(repo, base, tested), patch_between(repo, tested, tree)
    if not rest.changes:
        raise TurnedAway("it changes nothing but tests, so it fixes nothing")
    with _trial(kernel, tree, check, tests, rest) as goal:
        seen = _reproduce(kernel, goal, tests) if tests.changes else None
        turn = _next_turn(kernel, goal)
    if not turn.proof:
        raise TurnedAway(f"with the patch applied: {turn.reason}")
    # A file that git ignores is in the patch, but was not there when the check ran.
    whole = resolve(fetch_snapshot(kernel, turn.commit), f"{turn.commit}^{{tree}}") == tree
    proof = turn.proof if whole else Proof.CLAIMED
    if proof is Proof.PROVEN and not seen:
        proof = Proof.CHECKED
    trial = Trial(check, proof, seen, turn.findings)
    kernel.apply_transition(
        TRIALS.put(subject(base, tree), trial, summary=f"The patch is {proof}.")
    )


@contextmanager
def _trial(kernel: Kernel, tree: str, check: str, tests: Patch, rest: Patch) -> Iterator[str]:
    """Yield a goal whose todos apply the two parts. Afterwards it is archived, with no branch."""
    state, over = kernel.state(), list[Operation]()
    for goal in (f"prove-{tree[:8]}-{n}" for n in count(1)):
        if not state.find(Goal, goal):
            break
        over += _clear_away(state, goal)  # A crash may have left it active.
    with tempfile.TemporaryDirectory() as folder:

        def todo(part: Patch, name: str, expect: str) -> AddTodo:
            (file := Path(folder, name)).write_bytes(part.diff.text)
            command = shlex.join(["git", "apply", "--whitespace=nowarn", str(file)])
            own = {"command": command, "check": check, "expect": expect, "sandbox_read": [folder]}
            return AddTodo(goal, f"Apply the patch's {name}", settings=own)

        todos = [todo(tests, "tests", "fail")] * bool(tests.changes) + [todo(rest, "code", "pass")]
        settings = {"check": check, "in_place": False, "test_edits": "defer", "max_turns": 2}
        added = AddGoal("Try a patch against the check", id=goal, settings=settings)
        kernel.apply_transition([*over, added, *todos])
        try:
            yield goal
        finally:
            kernel.apply_transition(lambda now: _clear_away(now, goal))
            branch = kernel.state().goal(goal).branch
            git("update-ref", "-d", f"refs/heads/{branch}", cwd=checkout_of(kernel))


def _clear_away(state: State, goal: str) -> list[Operation]:
    gates = state.gates(goal, state=GateState.OPEN)
    reason = "The trial is over."
    archive = SetGoalState(goal, GoalState.ARCHIVED, reason)
    return [*(WithdrawGate(gate.id, reason) for gate in gates), archive]


def _reproduce(kernel: Kernel, goal: str, tests: Patch) -> Reproduction:
    turn, file = _next_turn(kernel, goal), tests.changes[0].path
    if was_red_before(turn):
        raise TurnedAway(RED_BEFORE)
    if turn.proof:
        return reproduction_in(turn)
    passed = turn.checks and all(run.passed for run in turn.checks)
    cause = f"this test passes on the base commit {tests.base[:10]} too, so it shows no bug"
    raise TurnedAway(Problem(cause if passed else turn.reason, file))


def _next_turn(kernel: Kernel, goal: str) -> Turn:
    before = kernel.state().count(Turn, goal)
    decision = run(kernel, goal, once=True)
    if kernel.state().count(Turn, goal) == before:
        raise LoopXError(f"The patch could not be tried. {decision['reason']}")
    return kernel.state().turns(goal, limit=1)[0]
