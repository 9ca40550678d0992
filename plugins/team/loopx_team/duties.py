"""Which member runs a todo, and which members have worked on it."""

from collections import Counter
from collections.abc import Iterator, Mapping

from attrs import evolve, field, frozen

from loopx_core import (
    JSON,
    CancelTodo,
    EditTodo,
    Gate,
    GateState,
    OpenGate,
    Operation,
    PostponeTodo,
    State,
    Todo,
    Turn,
    WithdrawGate,
    headline,
)
from loopx_team.members import MEMBERS, Member, Unavailable, charge, handle
from loopx_team.records import Shelf
from loopx_team.settings import team_settings

UNSTAFFED = "team.unstaffed"
"""The kind of gate that holds a todo which nobody can take."""


@frozen(kw_only=True)
class Duty:
    """`member` stands on the todo in place of its own `assignee`, which may be a role.

    `displaced` has the todo's own settings that the member's replaced; None where it had none.
    """

    member: str = ""
    assignee: str = ""
    authors: tuple[str, ...] = ()
    displaced: Mapping[str, JSON] = field(factory=dict)

    def own_assignee(self, todo: Todo) -> str:
        return self.assignee if self.member and todo.assignee == self.member else todo.assignee

    def joined_by(self, name: str) -> "Duty":
        others = (author for author in self.authors if author != name)
        return evolve(self, authors=(*others, name))


DUTIES = Shelf("duty/", Duty)


def duty_of(state: State, todo: str) -> Duty:
    return DUTIES.get(state, todo) or Duty()


def wanted(state: State, todo: Todo) -> str:
    """The member or role that a todo is for. A provider of its own beats the goal's default."""
    duty = duty_of(state, todo.id)
    assignee, own = duty.own_assignee(todo), {**todo.settings, **duty.displaced}
    if assignee or own.get("provider") or own.get("command"):
        return assignee
    return team_settings(state, todo.goal, todo.id).assignee


def worker(state: State, turn: Turn) -> str:
    """The member behind a turn, if any. Outside the loop that is whoever claimed in its name."""
    name = handle(turn.agent)
    if turn.provider:  # With no assignee a turn goes by its provider, which a member may be called.
        return name if name in duty_of(state, turn.todo).authors else ""
    return name if MEMBERS.get(state, name) else ""


def running(state: State) -> Counter[str]:
    """How many turns each member is in."""
    return Counter(worker(state, turn) for turn in state.turns(running=True))


def staff(state: State, todo: Todo, member: Member | None) -> Iterator[Operation]:
    """Put the member's settings on the todo. With no member, give the todo its own back."""
    old = duty_of(state, todo.id)
    own, settings = {**todo.settings, **old.displaced}, member.settings if member else {}
    displaced = {key: own.get(key) for key in settings}
    name = member.name if member else ""
    duty = evolve(old, member=name, assignee=old.own_assignee(todo), displaced=displaced)
    if member:
        duty = duty.joined_by(member.name)
    changes = {**old.displaced, **settings}
    if todo.assignee != name or any(todo.settings.get(k) != v for k, v in changes.items()):
        yield EditTodo(todo.id, assignee=name, settings=changes)
    if duty != old:
        yield DUTIES.put(
            todo.id, duty, summary=f"{duty.member or 'No member'} takes {todo.id}", goal=todo.goal
        )


def assigned(state: State, todo: Todo) -> Iterator[Operation]:
    """Somebody named an assignee, perhaps the member who only stood in for a role."""
    if (duty := duty_of(state, todo.id)).member and duty.assignee != todo.assignee:
        yield DUTIES.put(todo.id, evolve(duty, assignee=todo.assignee), goal=todo.goal)
    for gate in todo.gates:
        if state.gate(gate).kind == UNSTAFFED:
            yield WithdrawGate(gate, "The todo was assigned again.")


def hold(todo: Todo, obstacle: Unavailable) -> Operation:
    """Keep a todo from running while nobody can take it."""
    if obstacle.until:
        return PostponeTodo(todo.id, obstacle.until, obstacle.reason)
    return OpenGate(
        f"Nobody can take {todo.id} ({headline(todo.title)}). {obstacle.reason}\n"
        "Run it without a member? Changing the team or its assignee also clears this gate.",
        kind=UNSTAFFED,
        todo=todo.id,
        on_approve="The todo loses its assignee, and runs with the goal's own provider.",
        on_reject="The todo is cancelled.",
    )


def unstaffed_answered(gate: Gate) -> Iterator[Operation]:
    if gate.todo and gate.state is GateState.APPROVED:
        yield EditTodo(gate.todo, assignee="", settings={"team.assignee": ""})
    elif gate.todo:
        yield CancelTodo(gate.todo)


def turn_finished(state: State, turn: Turn) -> Iterator[Operation]:
    """Charge the member, who from now on counts as an author of the todo."""
    if not (name := worker(state, turn)):
        return
    if turn.charged or turn.usage.tokens or turn.usage.cost_usd:
        yield charge(state, name, turn.spend, turn.started_at, turn.goal)
    if name not in (duty := duty_of(state, turn.todo)).authors:
        yield DUTIES.put(
            turn.todo, duty.joined_by(name), summary=f"{name} worked on {turn.todo}", goal=turn.goal
        )
