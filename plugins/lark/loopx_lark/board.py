"""The Kanban board: a row for each todo, written only when what it shows has changed.

The bookmark `row/TODO` holds a row's id and the digest of its cells, and `board` how far the
todos were followed. Whenever those are in doubt, they are rebuilt from the table itself.
"""

import re
from functools import cache, partial

from attrs import evolve, frozen

from loopx_core import (
    JSON,
    Kernel,
    Note,
    Todo,
    TodoStatus,
    digest_of,
    enabled_in,
    fault_point,
    file_lock,
    headline,
    structure,
    unstructure,
)
from loopx_lark.bitable import BATCH, NO_FIELD, NO_RECORD, NO_TABLE, Cells, Columns, Table
from loopx_lark.chat import NOTICE
from loopx_lark.client import LarkError, client_for
from loopx_lark.settings import NAME, lark_settings

_COLUMNS: Columns = {
    "Todo": (),
    "ID": (),
    "Goal": (),
    "Status": ("deferred", "blocked", "waiting", "ready", "claimed", "done", "cancelled"),
    "Priority": ("0", "1", "2", "3", "4"),
    "Agent": (),
    "Waits for": (),
    "Proof": (),
}


@frozen(kw_only=True)
class Synced:
    """How many rows were written. `advice` is what is left for the owner to do."""

    created: int = 0
    updated: int = 0
    advice: str = ""


@frozen(kw_only=True)
class _Place:
    """Where the board is. Its rows are as noted while `trusted`, up to evidence `seq`."""

    base: str = ""
    table: str = ""
    view: str = ""
    seq: int = 0
    trusted: bool = False


def sync(kernel: Kernel, *, compare: bool = False) -> Synced:
    """Send what changed. With `compare`, read the table first, and so mend edits made there."""
    with file_lock(kernel.state().data_dir / f"board-{kernel.project_id}.lock"):
        try:
            return _Sync(kernel).run(compare)
        except LarkError as error:
            if error.code not in (NO_TABLE, NO_RECORD, NO_FIELD):
                raise
            return _Sync(kernel).run(compare=True)


class _Sync:
    def __init__(self, kernel: Kernel) -> None:
        settings = lark_settings(kernel.state())
        self._kernel, self._marks, self._client = kernel, kernel.bookmarks(), client_for(settings)
        self._state = kernel.state(public=True)
        place = structure(self._marks.get("board") or {}, _Place)
        self._place = place if place.base == settings.base else _Place(base=settings.base)

    def run(self, compare: bool) -> Synced:
        advice = self._survey() if compare or not self._place.trusted else ""
        table = Table(self._client, self._place.base, self._place.table)
        shown, created, updated = cache(partial(self._state.is_enabled, NAME)), 0, 0
        while page := self._state.changed(Todo, self._place.seq, limit=BATCH):
            rows = {todo.id: _cells(todo) for _, todo in page if shown(todo.goal)}
            new, changed = self._write(table, rows, page[-1][0])
            created, updated = created + new, updated + changed
        return Synced(created=created, updated=updated, advice=advice)

    def _survey(self) -> str:
        """Make whatever the table lacks, and note the rows that it has."""
        project, place = self._state.project, self._place
        label = re.sub(r"[/\\?*:\[\]]", " ", project.name)[:60]
        name = f"LoopX {label} {project.id[:6]}"
        table = Table.find(self._client, place.base, place.table, name, _COLUMNS)
        view = table.kanban()
        advice = "" if (table.id, view) == (place.table, place.view) else self._group(table, view)
        rows: dict[str, JSON] = dict.fromkeys(self._marks.items("row/"))
        for record, cells in table.read(_COLUMNS):
            if self._state.find(Todo, cells["ID"]):
                rows[f"row/{cells['ID']}"] = [record, _digest(cells)]
        self._keep(rows, table=table.id, view=view, seq=0, trusted=True)
        return advice

    def _group(self, table: Table, view: str) -> str:
        """Not every tenant has the call that groups a view."""
        try:
            table.group(view, "Status")
        except LarkError as error:
            if error.transient:
                raise
            advice = (
                "Open the board's Kanban view and group it by Status: Lark would not let LoopX."
            )
            # A note reaches the chat only from a scope where Lark is on.
            note = Note(NOTICE, advice, goal=next(iter(enabled_in(self._state, NAME)), None))
            self._kernel.record_evidence(note, key=f"group/{table.id}/{view}")
            return advice
        return ""

    def _write(self, table: Table, rows: dict[str, Cells], seq: int) -> tuple[int, int]:
        new, changed, noted = {}, {}, {}
        for todo, cells in rows.items():
            record, digest = self._marks.get(f"row/{todo}") or (None, None)
            if record is None:
                new[todo] = cells
            elif digest != _digest(cells):
                changed[record], noted[f"row/{todo}"] = cells, [record, _digest(cells)]
        if new or changed:
            # If the reply is lost, or this process is, only the table knows what it holds.
            self._keep({}, trusted=False)
        if changed:
            table.update(changed)
        if new:
            made = zip(new.items(), table.create(list(new.values())), strict=True)
            noted |= {f"row/{todo}": [record, _digest(cells)] for (todo, cells), record in made}
            fault_point("lark.created")
        self._keep(noted, seq=seq, trusted=True)
        return len(new), len(changed)

    def _keep(self, rows: dict[str, JSON], **changes: JSON) -> None:
        self._place = evolve(self._place, **changes)
        self._marks.update({**rows, "board": unstructure(self._place)})


def _cells(todo: Todo) -> Cells:
    waits = (*todo.gates, *todo.blocked_by) if todo.status is TodoStatus.BLOCKED else ()
    return {
        "Todo": headline(todo.title, 300),
        "ID": todo.id,
        "Goal": todo.goal,
        "Status": todo.status.value,
        "Priority": str(todo.priority),
        "Agent": todo.assignee or (todo.claim.holder if todo.claim else ""),
        "Waits for": headline(", ".join(waits), 300),
        "Proof": todo.proof.value if todo.proof else "",
    }


def _digest(cells: Cells) -> str:
    return digest_of("\n".join(cells[name] for name in _COLUMNS))[:16]
