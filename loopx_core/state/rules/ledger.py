"""What a rule can see and do, and the steps that several rules share."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias, TypeVar

from attrs import evolve

from loopx_core.state.convert import JSON
from loopx_core.state.errors import Forbidden, Refused
from loopx_core.state.observations import Observation
from loopx_core.state.operations import Note
from loopx_core.state.quota import Shortfall
from loopx_core.state.settings import Layer
from loopx_core.state.values import (
    Actor,
    Evidence,
    Gate,
    GateState,
    Goal,
    Project,
    Record,
    Role,
    Todo,
    TodoStatus,
    Turn,
)

Entity: TypeAlias = Project | Goal | Todo | Gate | Turn
E = TypeVar("E", Project, Goal, Todo, Gate, Turn)


class Ids(Protocol):
    def new_id(self, kind: type[Todo | Gate | Turn]) -> str: ...


class Ledger(Ids, Protocol):
    """The state inside one transaction. Reads see the writes made so far."""

    now: float
    actor: Actor
    capability: str
    chain: str
    events: list[Observation]
    rewired: dict[str, bool]
    """Todos whose dependencies changed and are yet to be linked; True for a new todo."""

    @property
    def root(self) -> Path | None: ...
    @property
    def next_seq(self) -> int: ...
    def find(self, kind: type[E], id: str) -> E | None: ...
    def goal(self, id: str) -> Goal: ...
    def todo(self, id: str) -> Todo: ...
    def gate(self, id: str) -> Gate: ...
    def turn(self, id: str) -> Turn: ...
    def todos(
        self, goal: str, *, status: Iterable[TodoStatus] | None = None, limit: int | None = None
    ) -> list[Todo]: ...
    def dependents(self, todo: str) -> list[Todo]: ...
    def gates(self, goal: str | None = None, *, state: GateState | None = None) -> list[Gate]: ...
    def barrier(self, todo: Todo) -> str: ...
    def gate_for(self, key: str) -> Gate | None: ...
    def unfinished(self, goal: str) -> int: ...
    def shortfall(self, goal: str) -> Shortfall | None: ...
    def stored_record(self, key: str) -> Record | None: ...
    def evidence_by_id(self, id: str) -> Evidence: ...
    def check_settings(self, layer: Layer) -> None: ...
    def check_record(self, key: str, value: JSON, *, deleted: bool) -> None: ...
    def put(self, kind: str, value: Entity, summary: str) -> None: ...
    def put_record(self, record: Record, summary: str, lineage: Sequence[str]) -> None: ...
    def note(self, note: Note) -> None: ...
    def erase(self, evidence: Evidence) -> None: ...
    def erase_record(self, key: str) -> None: ...


Rules: TypeAlias = dict[type, Callable[[Ledger, Any], None]]

_ID = re.compile(r"[^\W_][\w.-]{0,99}")


def not_for_agents(ledger: Ledger, what: str) -> None:
    if ledger.actor.role is Role.AGENT:
        raise Forbidden(f"An agent cannot {what}. Ask the owner.")


def require_text(text: str, what: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise Refused(f"{what} cannot be empty.")
    return text


def require_new_id(ledger: Ledger, kind: type[E], id: str) -> str:
    """Ids become branch and folder names, so they keep to what git allows in both."""
    noun = kind.__name__.lower()
    if not _ID.fullmatch(id) or ".." in id or id.endswith((".", ".lock")) or len(id.encode()) > 200:
        raise Refused(
            f"{id!r:.80} cannot be a {noun}'s id. Use up to 100 letters, digits, '-', '_' and "
            "'.', starting with a letter or digit."
        )
    if ledger.find(kind, id):
        other_way = f", or change it: loopx {noun} set {id}" if kind in (Goal, Todo) else ""
        raise Refused(f"There is already a {noun} {id!r}. Choose another id{other_way}.")
    return id


def withdraw_gate(ledger: Ledger, gate: Gate, reason: str) -> None:
    gone = evolve(gate, state=GateState.REJECTED, withdrawn=True, resolved_at=ledger.now)
    ledger.put("gate.withdrawn", evolve(gone, resolved_by=str(ledger.actor)), reason)
    if gate.todo and gate.id in (todo := ledger.todo(gate.todo)).gates:
        rest = tuple(id for id in todo.gates if id != gate.id)
        ledger.put("todo.linked", evolve(todo, gates=rest), todo.title)
