"""A Hypothesis state machine: owners, agents, clocks and crashes, against a model of the rules.

It needs hypothesis. `check_store(url, folder)` runs it, seeded, on any store.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest import mock

from attrs import define, evolve, field
from hypothesis import HealthCheck, settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import loopx_core as lx
from loopx_core.kernel import pipeline
from loopx_core.kernel.host import Host
from loopx_core.kernel.open_project import OpenProject
from loopx_core.state.loop_operations import BeginTurn, EndTurn, Landing

__all__ = ["check_store"]

_LEASE, _BUDGET = 1000.0, 3
_IDS = st.sampled_from(["a", "b", "c"])
_AGENT = lx.Actor(lx.Role.AGENT, "agent")


class _Crash(BaseException):
    """Stands for the death of the process in the middle of a write."""


@define
class _Todo:
    after: set[str] = field(factory=set)
    gates: list[str] = field(factory=list)
    finished: bool = False
    token: str = ""
    expires_at: float = 0
    tokens: list[str] = field(factory=list)


class KernelMachine(RuleBasedStateMachine):
    """Each step says whether the model allows a change, and the kernel must agree."""

    def __init__(self, opened: lx.Kernel) -> None:
        super().__init__()
        fresh = OpenProject(opened.home, opened.store, Host(), None, os.urandom(8).hex())
        self.owner = lx.Kernel(fresh, opened.actor)
        self.todos = {"a": _Todo(), "b": _Todo(), "c": _Todo()}
        self.running: list[lx.Turn] = []
        self.turns, self.head, self.skew, self.budget = 0, "", 0.0, _BUDGET
        with opened.store.write(fresh.project) as writer:
            clocks = {cls: cls.now for cls in (type(writer), type(opened.store.reader()))}
        self._patches = ExitStack()
        for cls, real in clocks.items():
            self._patches.enter_context(mock.patch.object(cls, "now", self._skewed(real)))
        todos = [lx.AddTodo("g", id, id=id) for id in self.todos]
        self.owner.apply_transition([lx.AddGoal("g", settings={"max_turns": _BUDGET}), *todos])

    def _skewed(self, clock: Callable[[Any], float]) -> Callable[[Any], float]:
        return lambda reader: clock(reader) + self.skew

    def teardown(self) -> None:
        self._patches.close()
        lx.verify(self.owner)

    def _try(self, allowed: bool, change: Callable[[], Any]) -> bool:
        try:
            change()
        except lx.Refused as refusal:
            if allowed:
                raise AssertionError("The kernel refused what the model allows.") from refusal
            return False
        assert allowed, "The kernel allowed what the model refuses."
        return True

    def _ask(self, allowed: bool, operation: lx.Operation, *, agent: bool = False) -> bool:
        kernel = self.owner.acting_as(_AGENT) if agent else self.owner
        return self._try(allowed, lambda: kernel.apply_transition(operation))

    def _as_loop(self, allowed: bool, operation: lx.Operation) -> bool:
        return self._try(
            allowed, lambda: self.owner.as_loop()._transact(lambda p: p.apply([operation]))
        )

    def _clear(self, id: str) -> bool:
        todo = self.todos[id]
        return not (todo.finished or todo.gates) and all(
            self.todos[other].finished for other in todo.after
        )

    def _held(self, id: str) -> bool:
        return bool(self.todos[id].token) and self.todos[id].expires_at > self.skew

    def _reaches(self, start: str, target: str) -> bool:
        return start == target or any(
            self._reaches(other, target) for other in self.todos[start].after
        )

    @rule(id=_IDS, other=_IDS)
    def depend(self, id: str, other: str) -> None:
        if self._ask(not self._reaches(other, id), lx.EditTodo(id, after=(other,))):
            self.todos[id].after = {other}

    @rule(id=_IDS)
    def claim(self, id: str) -> None:
        todo = self.todos[id]
        if self._ask(
            self._clear(id) and not self._held(id), lx.ClaimTodo(id, "agent", _LEASE), agent=True
        ):
            claim = self.owner.state().todo(id).claim
            assert claim is not None
            assert claim.token not in todo.tokens
            todo.token, todo.expires_at = claim.token, self.skew + _LEASE
            todo.tokens.append(claim.token)

    @rule(id=_IDS, which=st.integers(0, 1))
    def release(self, id: str, which: int) -> None:
        todo = self.todos[id]
        token = todo.tokens[-1 - which] if len(todo.tokens) > which else "0"
        if self._ask(token == todo.token, lx.ReleaseTodo(id, token=token), agent=True):
            todo.token = ""

    @rule(id=_IDS, agent=st.booleans())
    def finish_on_somebodys_word(self, id: str, agent: bool) -> None:
        if self._ask(
            not agent and self._clear(id) and not self._held(id), lx.FinishTodo(id), agent=agent
        ):
            self.todos[id].finished, self.todos[id].token = True, ""

    @rule(id=_IDS)
    def reopen(self, id: str) -> None:
        if self._ask(self.todos[id].finished, lx.ReopenTodo(id)):
            self.todos[id].finished = False

    @rule(id=_IDS)
    def ask_the_owner(self, id: str) -> None:
        gate = f"gate-{self.owner.state().head()[0]}"
        if self._ask(
            not self.todos[id].finished, lx.OpenGate("May I?", id=gate, todo=id), agent=True
        ):
            self.todos[id].gates.append(gate)

    @rule(id=_IDS, agent=st.booleans(), approve=st.booleans())
    def answer(self, id: str, agent: bool, approve: bool) -> None:
        gates = self.todos[id].gates
        if gates and self._ask(not agent, lx.ResolveGate(gates[0], approve=approve), agent=agent):
            gates.pop(0)

    @rule(agent=st.booleans())
    def raise_the_budget(self, agent: bool) -> None:
        if self._ask(
            not agent, lx.EditGoal("g", settings={"max_turns": self.budget + 1}), agent=agent
        ):
            self.budget += 1

    @rule(id=_IDS, times=st.integers(1, 4))
    def begin_turns(self, id: str, times: int) -> None:
        self.claim(id)
        todo = self.todos[id]
        for _ in range(times if todo.tokens else 0):
            turn = lx.Turn(
                id=f"turn-{self.turns}",
                goal="g",
                todo=id,
                agent="a",
                token=todo.tokens[-1],
                base=self.head,
                started_at=1,
            )
            if self._as_loop(
                turn.token == todo.token and self._clear(id) and self.turns < self.budget,
                BeginTurn(turn),
            ):
                self.running.append(turn)
                self.turns += 1

    @rule()
    def race(self) -> None:
        """Two turns start from one head, and only the first may land."""
        for id in ("a", "b"):
            self.begin_turns(id, 1)
        for _ in range(2):
            self.end_turn(-1, lands=True)

    @rule(which=st.integers(0, 3), lands=st.booleans())
    def end_turn(self, which: int, lands: bool) -> None:
        if not self.running:
            return
        turn = self.running[which % len(self.running)]
        todo, head = self.todos[turn.todo], f"commit-{turn.id}"
        end = EndTurn(turn, lx.Progress())
        if lands:
            end = evolve(
                end,
                turn=evolve(turn, proof=lx.Proof.PROVEN),
                landing=Landing(turn.base, head, head),
            )
        may_land = turn.token == todo.token and self._clear(turn.todo) and turn.base == self.head
        if self._as_loop(may_land or not lands, end):
            self.running.remove(turn)
            self._as_loop(False, end)
            todo.token = "" if turn.token == todo.token else todo.token
            todo.finished |= lands
            self.head = head if lands else self.head

    @rule(seconds=st.sampled_from([700.0, 1400.0, -2100.0]))
    def move_the_clock(self, seconds: float) -> None:
        self.skew += seconds

    @rule(point=st.sampled_from(["write.begun", "write.flushed", "write.committed"]))
    def crash_and_try_again(self, point: str) -> None:
        key, state = f"key-{self.owner.state().head()[0]}", self.owner.state()
        note = lx.Note("test.note", key)
        with _crashing_at(point):
            self.owner.apply_transition(note, key=key)
        assert self.owner.apply_transition(note, key=key).repeated == (point == "write.committed")
        assert [e.summary for e in state.evidence(kind="test.note")].count(key) == 1

    @invariant()
    def the_state_is_the_models(self) -> None:
        state = self.owner.state()
        for todo in state.todos("g"):
            model = self.todos[todo.id]
            assert (todo.finished, set(todo.after), list(todo.gates)) == (
                model.finished,
                model.after,
                model.gates,
            )
            assert (todo.claim.token if todo.claim else "") == model.token
            assert set(todo.blocked_by) == {id for id in model.after if not self.todos[id].finished}
        goal = state.goal("g")
        assert (goal.spent.turns, goal.head) == (self.turns, self.head)
        assert state.tally("g").done == sum(todo.finished for todo in self.todos.values())


@contextmanager
def _crashing_at(point: str) -> Iterator[None]:
    def crash(name: str) -> None:
        if name == point:
            raise _Crash

    with mock.patch.object(pipeline, "fault_point", crash), suppress(_Crash):
        yield


def check_store(url: str, folder: Path, *, examples: int = 25) -> None:
    """Play seeded games on a store. Raises `AssertionError`, with the steps, at a disagreement."""
    chosen = settings(
        max_examples=examples,
        stateful_step_count=50,
        derandomize=True,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    lx.git("init", "-q", folder)  # Or a project above it would be opened.
    with lx.Kernel.open(folder, store=url) as kernel:
        run_state_machine_as_test(lambda: KernelMachine(kernel), settings=chosen)  # type: ignore[arg-type]
