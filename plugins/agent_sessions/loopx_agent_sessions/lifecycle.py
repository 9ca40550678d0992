"""What a session does, whether the command, the MCP server or a hook asks for it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

import attrs

from loopx_core import (
    Actor,
    ClaimTodo,
    Kernel,
    LoopXError,
    Note,
    Operation,
    Outcome,
    Refused,
    ReleaseTodo,
    Role,
    State,
    Todo,
    Turn,
    TurnResult,
    claim_todo,
    file_lock,
    submit,
)

from .sessions import NAME, AgentSession, find, next_id


class Binding:
    """A session, and a kernel that acts as its agent."""

    def __init__(self, kernel: Kernel, session: AgentSession) -> None:
        self.session = session
        self.kernel = kernel.for_capability(NAME).acting_as(Actor(Role.AGENT, session.holder))

    @classmethod
    def begin(cls, kernel: Kernel, agent: str, goal: str, lease: float) -> Self:
        made: list[AgentSession] = []

        def add(state: State) -> list[Operation]:
            id, now = next_id(state), state.now
            made.append(AgentSession(id=id, agent=agent, goal=goal, lease=lease, started_at=now))
            return [made[-1].put("was bound.")]

        kernel.for_capability(NAME).acting_as(Actor(Role.AGENT, agent)).apply_transition(add)
        return cls(kernel, made[-1])

    @property
    def todo(self) -> Todo | None:
        """The todo in hand. There is one at a time, since all the work is in one checkout."""
        return next(iter(self.session.claims(self.kernel.state())), None)

    def renew(self) -> None:
        """Give a sign of life, which prolongs the session's claims."""
        session, state = self.session, self.kernel.state()
        self.kernel.bookmarks().set(session.heartbeat, state.now)
        for todo in session.claims(state):
            with suppress(Refused):  # It has just been finished, or taken.
                renewal = ClaimTodo(todo.id, session.holder, session.lease, token=_token(todo))
                self.kernel.apply_transition(renewal)

    def claim(self, todo: str | None = None, goal: str | None = None) -> Todo | None:
        """The todo in hand, or else a newly claimed one. None if should-run allows none."""
        with self._alone():
            self.renew()
            if held := self.todo:
                if todo not in (None, held.id) or goal not in (None, held.goal):
                    raise LoopXError(f"This session holds {held.id}. Finish it or hand it off.")
                return held
            holder, seconds = self.session.holder, self.session.lease
            goal = goal or self.session.goal
            claimed = claim_todo(
                self.kernel, holder, todo=todo, goal=goal, seconds=seconds, turn=True
            )
            if claimed:
                self._change(f"took up {claimed.id}.", goal=claimed.goal, handed_off=False)
            return claimed

    def report(self, result: TurnResult) -> Turn:
        """Hand in the checkout as a turn on the todo in hand. LoopX checks a "done"."""
        with self._alone():
            todo = self._in_hand()
            # Work that is done already is checked, even if the budget ran out meanwhile.
            charge = self.kernel.state().shortfall(todo.goal) is None
            turn = submit(self.kernel, todo.id, token=_token(todo), result=result, charge=charge)
            if self.kernel.state().shortfall(todo.goal):
                self._release(todo)
            return turn

    def go_on(self, said: str) -> Todo | None:
        """End the turn of an agent that stopped, and claim for another if should-run allows.

        This never finishes the todo: an agent also stops to ask a question.
        """
        if not (todo := self.todo):
            return self.claim()
        if not self.kernel.state().barrier(todo):
            step = todo.progress.handoff.next  # What an earlier agent advised still stands.
            self.report(TurnResult(outcome=Outcome.PROGRESS, summary=said, next=step))
        self._release(todo)  # So that should-run decides afresh.
        with suppress(Refused):
            return self.claim(todo.id)
        return self.claim()

    def hand_off(self, result: TurnResult) -> Todo:
        """Keep the work so far with what the agent says of it, and give the todo back."""
        with self._alone():
            todo = self._in_hand()
            self._give_back(todo, result)
            self._change(f"handed off {todo.id}.", handed_off=True)
            return todo

    def end(self, summary: str = "") -> list[Todo]:
        """End the session, and return the todos that it gave back."""
        with self._alone(ended_too=True):
            if self.session.ended_at is not None:
                return []
            todos = self.session.claims(self.kernel.state())
            try:
                for todo in todos:
                    self._give_back(todo, TurnResult(outcome=Outcome.PROGRESS, summary=summary))
            finally:
                self._change("ended.", ended_at=self.kernel.state().now)
                self.kernel.bookmarks().set(self.session.heartbeat, None)
            return todos

    def _give_back(self, todo: Todo, result: TurnResult) -> None:
        # No turn can be recorded behind a gate that the owner opened meanwhile. The work is
        # still in the checkout, and the notes are kept as evidence.
        if self.kernel.state().barrier(todo):
            self.kernel.record_evidence(
                Note("session.handoff", result.summary, data=result, goal=todo.goal, todo=todo.id)
            )
        else:
            submit(self.kernel, todo.id, token=_token(todo), result=result)
        self._release(todo)

    def _release(self, todo: Todo) -> None:
        """Give up the claim on `todo`, if the session still has it."""

        def release(state: State) -> Iterator[Operation]:
            for held in self.session.claims(state):
                if held.id == todo.id:
                    yield ReleaseTodo(held.id, token=_token(held))

        self.kernel.apply_transition(release)

    def _in_hand(self) -> Todo:
        self.renew()
        if todo := self.todo:
            return todo
        raise LoopXError(
            f"Session {self.session.id} holds no todo: its claim has ended, or it made none. "
            "Claim one first."
        )

    def _change(self, summary: str, **fields: object) -> None:
        changed = attrs.evolve(self.session, **fields)  # type: ignore[arg-type]
        if changed != self.session:
            self.kernel.apply_transition(changed.put(summary))
            self.session = changed

    @contextmanager
    def _alone(self, *, ended_too: bool = False) -> Iterator[None]:
        """The server and a hook may act at once, as when both see the agent quit."""
        state = self.kernel.state()
        lock = state.data_dir / f"{self.kernel.project_id}-{self.session.id}.lock"
        with file_lock(lock):
            try:
                self.session = find(state, self.session.id)
                if self.session.ended_at is not None and not ended_too:
                    raise LoopXError(f"Session {self.session.id} has ended. Bind a new one.")
                yield
            finally:
                if self.session.ended_at is not None:  # Nothing changes it any more.
                    lock.unlink(missing_ok=True)


def _token(todo: Todo) -> str:
    return todo.claim.token if todo.claim else ""
