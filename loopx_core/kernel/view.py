"""The read-only view of state, and who may see what."""

import heapq
import json
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from attrs import evolve

from loopx_core.kernel.plugins import PluginKind
from loopx_core.kernel.tally import Tally, tally_of
from loopx_core.state.chain import USER, Entry, as_evidence
from loopx_core.state.convert import JSON, stored
from loopx_core.state.errors import LoopXError, NotFound, did_you_mean
from loopx_core.state.quota import Shortfall, shortfall
from loopx_core.state.redaction import HIDDEN_CHECK, redact_data
from loopx_core.state.settings import Layer, Settings, resolve
from loopx_core.state.values import (
    Actor,
    Blocks,
    Evidence,
    Gate,
    GateState,
    Goal,
    GoalState,
    Project,
    Record,
    Role,
    Scope,
    Todo,
    TodoStatus,
    Turn,
)
from loopx_core.store.protocol import EntryQuery, Reader, Row, RowQuery
from loopx_core.store.rows import BOOKMARK, CLASSES, TYPES, record_type

if TYPE_CHECKING:
    from loopx_core.kernel.open_project import OpenProject

E = TypeVar("E", Project, Goal, Todo, Gate, Turn)
_PREFIXES = {Todo: "t", Gate: "g", Turn: "turn-"}


def _decode(type: str, body: str) -> Any:
    return stored.structure(json.loads(body), CLASSES[type])


# Many small values, as a page reads, or a few large ones, as a turn does again and again.
_decode_small, _decode_large = lru_cache(1024)(_decode), lru_cache(16)(_decode)


@lru_cache(maxsize=64)
def _resolved(layers: str) -> Settings:
    return resolve(json.loads(layers))


class State:
    """One project's state. In a hook it cannot change before the commit.

    A capability sees its own records and evidence, and everyone's public ones. A `public` view
    sees only public ones. Whatever is seen as public has its credentials redacted. With a
    `limit`, no call slows as history grows.
    """

    def __init__(
        self,
        opened: "OpenProject",
        reader: Reader,
        actor: Actor,
        capability: str = "",
        *,
        now: float | None = None,
        public: bool = False,
        goal_id: str | None = None,
        todo_id: str | None = None,
        taken: dict[type, int] | None = None,
        overlay: Layer | None = None,
    ) -> None:
        self._opened, self._store, self._public = opened, reader, public
        self._overlay = overlay
        self._taken = {} if taken is None else taken
        self.actor = actor
        """Who asked for the change, or is looking."""
        self.capability = capability
        self.now = reader.now() if now is None else now
        self.goal_id, self.todo_id = goal_id, todo_id
        """The goal and todo that a hook is called for, if any."""

    @property
    def _reader(self) -> Reader:
        return self._store

    @property
    def project(self) -> Project:
        opened = self._opened
        name = opened.root.name if opened.root else opened.project
        return self.find(Project, opened.project) or Project(opened.project, name)

    @property
    def root(self) -> Path | None:
        """The owner's checkout, if this machine has one."""
        return self._opened.root

    @property
    def snapshots(self) -> Path:
        """The bare git repository with the commits that this machine's turns and goals name."""
        return self._opened.folder / "git"

    @property
    def data_dir(self) -> Path:
        """A folder on this machine for what the capability can rebuild, such as an index."""
        return self._opened.data / self.capability

    def find(self, kind: type[E], id: str) -> E | None:
        """A goal, todo, gate or turn; None if there is no such id."""
        chain = id if kind is Project else self._opened.project
        row = self._reader.row(chain, TYPES[kind], id) if "\0" not in id else None
        return self._value(kind, row) if row else None

    def goal(self, id: str | None = None) -> Goal:
        """A goal. The id may be left out when only one can be meant."""
        if id is not None:
            return self._require(Goal, id)
        live = self._sorted(Goal, None, (GoalState.ACTIVE, GoalState.PAUSED), 10, True)
        over = (GoalState.DONE, GoalState.STOPPED)
        if len(choice := live or self._sorted(Goal, None, over, 10, True)) == 1:
            return choice[0]
        if not choice:
            raise NotFound('This project has no goal. Add one: loopx goal add "OBJECTIVE"')
        raise LoopXError(f"Name the goal: {', '.join(goal.id for goal in choice)}.")

    def todo(self, id: str) -> Todo:
        return self._require(Todo, id)

    def gate(self, id: str) -> Gate:
        return self._require(Gate, id)

    def turn(self, id: str) -> Turn:
        return self._require(Turn, id)

    def goals(
        self, state: GoalState | None = None, *, limit: int | None = None, newest: bool = False
    ) -> list[Goal]:
        return self._sorted(Goal, None, state and [state], limit, newest)

    def todos(
        self,
        goal: str | None = None,
        *,
        status: TodoStatus | Iterable[TodoStatus] | None = None,
        limit: int | None = None,
    ) -> list[Todo]:
        """Todos in the order in which they would run: by priority, then position."""
        wanted = [status] if isinstance(status, str) else status
        return self._sorted(Todo, goal, wanted, limit, False)

    def tally(self, goal: str | None = None) -> Tally:
        return tally_of(self._reader.counts(self._opened.project, "todo", goal))

    def count(self, kind: type[E], goal: str | None = None, state: str | None = None) -> int:
        """How many goals, todos, gates or turns there are, of one goal or in one state."""
        groups = self._reader.counts(self._opened.project, TYPES[kind], goal)
        return sum(n for _, of, n in groups if state in (None, of.partition("/")[0]))

    def counts(self, kind: type[E]) -> list[tuple[str, str, int]]:
        """How many there are of each goal and state, as rows of goal, state and number."""
        return list(self._reader.counts(self._opened.project, TYPES[kind], None))

    def changed(
        self, kind: type[E], since: int, *, limit: int | None = None
    ) -> list[tuple[int, E]]:
        """What changed after evidence number `since`, each with the number of its last change."""
        rows = self._rows(RowQuery(TYPES[kind], "seq", since=since, limit=limit))
        return [(row.seq, self._value(kind, row)) for row in rows]

    def dependents(self, todo: str, *, limit: int | None = None) -> list[Todo]:
        """The todos that come directly after this one."""
        return [
            self._value(Todo, row)
            for row in self._rows(RowQuery("todo", "id", link=todo, limit=limit))
        ]

    def gates(
        self,
        goal: str | None = None,
        *,
        state: GateState | None = None,
        todo: str | None = None,
        limit: int | None = None,
        newest: bool = False,
    ) -> list[Gate]:
        if todo is None:
            return self._sorted(Gate, goal, state and [state], limit, newest)
        query = RowQuery("gate", reverse=newest, link=f"todo/{todo}", state=state, limit=limit)
        return [self._value(Gate, row) for row in self._rows(query)]

    def waiting_gates(
        self, goal: str | None = None, *, limit: int | None = None, newest: bool = False
    ) -> tuple[list[Gate], int]:
        """The first open gates, and how many there are. An archived goal's wait for nobody."""
        groups = [
            (of, n)
            for of, state, n in self._reader.counts(self._opened.project, "gate", goal)
            if state == GateState.OPEN
            and (goal or not of or self.goal(of).state is not GoalState.ARCHIVED)
        ]
        found = self._merged(Gate, [(of, GateState.OPEN) for of, _ in groups], limit, newest)
        return found, sum(n for _, n in groups)

    def barrier(self, todo: Todo) -> str:
        """The todos or the gate that a todo waits for, in words; empty if there are none."""
        if todo.blocked_by:
            return ", ".join(todo.blocked_by[:5])
        gates = self.gates(todo.goal, state=GateState.OPEN)
        holding = [*todo.gates, *(gate.id for gate in gates if gate.blocks is Blocks.GOAL)]
        return f"the owner at gate {holding[0]}" if holding else ""

    def gate_for(self, key: str) -> Gate | None:
        """The latest gate that was opened with this key."""
        rows = self._rows(RowQuery("gate", reverse=True, link=f"key/{key}", limit=1))
        return self._value(Gate, rows[0]) if rows else None

    def approved(self, key: str, digest: str) -> bool:
        """Whether the latest gate with this key approved exactly this subject."""
        gate = self.gate_for(key)
        return bool(gate and gate.state is GateState.APPROVED and gate.digest == digest)

    def turns(
        self,
        goal: str | None = None,
        *,
        todo: str | None = None,
        running: bool | None = None,
        since: float | None = None,
        limit: int | None = None,
    ) -> list[Turn]:
        """Turns, newest first; with `since`, those that started after that time."""
        state = None if running is None else "running" if running else "ended"
        if todo is None:
            return self._sorted(Turn, goal, [state] if state else None, limit, True, since)
        query = RowQuery(
            "turn", "rank", True, state=state, link=f"todo/{todo}", above_rank=since, limit=limit
        )
        return [self._value(Turn, row) for row in self._rows(query)]

    def new_id(self, kind: type[Todo | Gate | Turn]) -> str:
        """A free id, never the same one twice in a transaction."""
        cls: Any = kind
        number = (self._taken[kind] if kind in self._taken else self.count(cls)) + 1
        while self.find(cls, f"{_PREFIXES[kind]}{number}"):
            number += 1
        self._taken[kind] = number
        return f"{_PREFIXES[kind]}{number}"

    def layers(self, goal: str | None = None, todo: str | None = None) -> list[Layer]:
        """What is set, widest first: the user's file and switches, the project's, goal, todo."""
        user, project = (self.find(Project, id) for id in (USER, self._opened.project))
        layers = [self._opened.user_layer, user.settings if user else {}]
        layers += [self._opened.project_layer, project.settings if project else {}]
        if self._public:
            layers = redact_data(layers, self._opened.secrets)
        if owner := goal or (todo and self.todo(todo).goal):
            layers.append(self.goal(owner).settings)
        if todo:
            layers.append(self.todo(todo).settings)
        return [*layers, self._overlay] if self._overlay else layers

    def settings(self, goal: str | None = None, todo: str | None = None) -> Settings:
        """The settings in force for the project, a goal, or a todo."""
        return _resolved(json.dumps(self.layers(goal, todo), default=str))

    def settings_with(self, layer: Layer) -> Settings:
        """The settings that a new goal with this layer would have."""
        return resolve([*self.layers(), {k: v for k, v in layer.items() if v is not None}])

    def is_enabled(self, plugin: str, goal: str | None = None) -> bool:
        """Whether a capability, sink or task is on for the project, or for a goal."""
        return self._opened.plugins.is_enabled(plugin, self.layers(goal))

    def toolchain_files(self, convention: str, goal: str | None = None) -> Callable[[str], bool]:
        """Tells whether a path is of one kind, by the toolchains that are on.

        `convention` names a field of `Conventions` that holds patterns, such as `"tests"`.
        """
        from loopx_core.system.patterns import matches  # Slow to import.

        plugins, kind = self._opened.plugins, PluginKind.TOOLCHAIN
        known = [
            plugins.load(kind, name).conventions
            for name in plugins.enabled(kind, self.layers(goal))
        ]
        known.sort(key=lambda conventions: conventions.last_resort)
        patterns = tuple(pattern for each in known for pattern in getattr(each, convention))
        return partial(matches, patterns=patterns)

    def shortfall(self, goal: str) -> Shortfall | None:
        """The budget that forbids this goal another turn, if any."""
        return shortfall(
            self.settings(goal),
            self.goal(goal).round_spent,
            lambda since: ((t.started_at, t.spend) for t in self.turns(goal, since=since)),
            self.now,
        )

    def record(
        self, key: str, *, scope: Scope = Scope.PROJECT, of: str | None = None
    ) -> Record | None:
        """One of this capability's records, or a public one `of` another. Keys span all goals."""
        namespace = of or self.capability
        row = (
            self._reader.row(self._chain(scope), record_type(namespace), key)
            if key.isprintable()
            else None
        )
        if (
            row is None
            or row.state == "deleted"
            or (row.state == "private" and not self._sees(namespace))
        ):
            return None
        return self._record(namespace, row)

    def records(
        self,
        prefix: str = "",
        *,
        scope: Scope = Scope.PROJECT,
        of: str | None = None,
        goal: str | None = None,
        after: str | None = None,
        reverse: bool = False,
        limit: int | None = None,
    ) -> list[Record]:
        """Records whose key starts with `prefix`, by key. To page, pass the last key as `after`."""
        namespace = of or self.capability
        query = RowQuery(
            record_type(namespace),
            "id",
            reverse,
            goal=goal,
            state=None if self._sees(namespace) else "public",
            not_state="deleted",
            prefix=prefix,
            after_id=None if reverse else after,
            before_id=after if reverse else None,
            limit=limit,
        )
        return [self._record(namespace, row) for row in self._rows(query, scope)]

    def changed_records(
        self, since: int, *, scope: Scope = Scope.PROJECT, limit: int | None = None
    ) -> list[Record]:
        """This capability's records with `seq` above `since`, deleted ones too, by `seq`."""
        hidden = None if self._sees(self.capability) else "private"
        query = RowQuery(
            record_type(self.capability), "seq", since=since, not_state=hidden, limit=limit
        )
        return [self._record(self.capability, row) for row in self._rows(query, scope)]

    def count_records(self, *, scope: Scope = Scope.PROJECT) -> int:
        groups = self._reader.counts(self._chain(scope), record_type(self.capability))
        return sum(n for _, state, n in groups if state != "deleted")

    def evidence(
        self,
        *,
        kind: str | None = None,
        goal: str | None = None,
        todo: str | None = None,
        subject: str | None = None,
        since: int = 0,
        before: int | None = None,
        newest: bool = False,
        limit: int | None = None,
        scope: Scope = Scope.PROJECT,
    ) -> list[Evidence]:
        """Evidence with `since < seq < before`, oldest first unless `newest`.

        A subject is such as `todo/t1`, or `record:CAPABILITY/KEY` for a record's versions.
        """
        own = "" if self._public else self.capability
        visible = None if self._sees("") else own
        query = EntryQuery(since, before, kind, goal, todo, subject, None, visible, newest, limit)
        chain = self._chain(scope)
        return [self._evidence(chain, entry) for entry in self._reader.entries(chain, query)]

    def evidence_by_id(self, id: str) -> Evidence:
        if id[:1] in ("e", "u") and id[1:].isdecimal() and len(id) < 18:
            seq, scope = int(id[1:]), Scope.USER if id[0] == "u" else Scope.PROJECT
            for found in self.evidence(since=seq - 1, before=seq + 1, scope=scope):
                return found
        raise NotFound(f"There is no evidence {id!r:.60}. See: loopx log")

    def head(self, scope: Scope = Scope.PROJECT) -> tuple[int, str]:
        """The number and signature of the latest evidence."""
        return self._reader.head(self._chain(scope))

    def bookmark(self, name: str, *, scope: Scope = Scope.PROJECT) -> JSON:
        """A value from `Kernel.bookmarks`, or None."""
        return self._bookmark(f"{self.capability}/{name}", scope)

    def limited_until(self, provider: str) -> float | None:
        """When a provider's usage limit ends, if it has one now. It holds for every project."""
        until: float | None = self._bookmark(f"/limit/{provider}", Scope.USER)
        return until if until and until > self.now else None

    def latest_goals(self, limit: int) -> list[Goal]:
        """Those that are not archived, newest first."""
        return self._sorted(Goal, None, set(GoalState) - {GoalState.ARCHIVED}, limit, True)

    def _bookmark(self, id: str, scope: Scope) -> JSON:
        row = self._reader.row(self._chain(scope), BOOKMARK, id)
        return json.loads(row.body) if row else None

    def _chain(self, scope: Scope) -> str:
        return USER if scope == Scope.USER else self._opened.project

    def _rows(self, query: RowQuery, scope: Scope = Scope.PROJECT) -> list[Row]:
        return self._reader.rows(self._chain(scope), query)

    def _sees(self, capability: str) -> bool:
        """Whether this view may see what is private to that capability."""
        if self._public:
            return False
        if self.capability:
            return capability == self.capability
        return self.actor.role is not Role.AGENT and "@" not in capability

    @property
    def _is_an_agents(self) -> bool:
        return self.actor.role is Role.AGENT

    def _value(self, kind: type[E], row: Row) -> E:
        if self._public or (self._is_an_agents and HIDDEN_CHECK in row.body):
            return stored.structure(redact_data(json.loads(row.body), self._opened.secrets), kind)
        value: E = (_decode_small if len(row.body) < 8000 else _decode_large)(row.type, row.body)
        return value

    def _record(self, namespace: str, row: Row) -> Record:
        body = json.loads(row.body)
        return stored.structure(
            body if self._sees(namespace) else redact_data(body, self._opened.secrets), Record
        )

    def _evidence(self, chain: str, entry: Entry) -> Evidence:
        if self._sees(entry.capability):
            return as_evidence(chain, entry)
        seen = as_evidence(chain, entry.public())
        if seen.erased and entry.payload:  # It is only withheld, and must not pass for erased.
            return evolve(seen, erased=False, summary="Private to somebody else")
        return seen

    def _require(self, kind: type[E], id: str) -> E:
        if value := self.find(kind, id):
            return value
        noun = TYPES[kind]
        recent = self._rows(RowQuery(noun, "seq", reverse=True, limit=2000))
        listing = "log" if kind is Turn else f"{noun} list"
        near = did_you_mean(id, (row.id for row in recent)) or f" See: loopx {listing}"
        raise NotFound(f"There is no {noun} {id!r:.120}.{near}")

    def _sorted(
        self,
        kind: type[E],
        goal: str | None,
        states: Iterable[str] | None,
        limit: int | None,
        reverse: bool,
        above: float | None = None,
    ) -> list[E]:
        wanted = None if states is None else set(states)
        groups = [
            (of, state)
            for of, state, _ in self._reader.counts(self._opened.project, TYPES[kind], goal)
            if wanted is None or state.partition("/")[0] in wanted
        ]
        return self._merged(kind, groups, limit, reverse, above)

    def _merged(
        self,
        kind: type[E],
        groups: Iterable[tuple[str, str]],
        limit: int | None,
        reverse: bool,
        above: float | None = None,
    ) -> list[E]:
        """The values in some groups of a goal and a state. Each comes sorted from its index."""
        queries = (
            RowQuery(TYPES[kind], "rank", reverse, of, state, above_rank=above, limit=limit)
            for of, state in groups
        )
        merged = heapq.merge(*map(self._rows, queries), key=lambda row: row.rank, reverse=reverse)
        return [self._value(kind, row) for row in islice(merged, limit)]
