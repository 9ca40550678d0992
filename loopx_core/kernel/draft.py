"""One transaction's changes: rows and signed entries, buffered until something reads them."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from attrs import evolve

from loopx_core.kernel.erasing import Erased, texts_in
from loopx_core.kernel.open_project import OpenProject
from loopx_core.kernel.view import E, State
from loopx_core.state.chain import USER, Entry, digest_of, evidence_id, sign
from loopx_core.state.convert import JSON, encode, stored, unstructure
from loopx_core.state.errors import Forbidden, Refused
from loopx_core.state.observations import Observation
from loopx_core.state.operations import Note
from loopx_core.state.redaction import holds_secret, may_hold_credential, redact_data
from loopx_core.state.rules.ledger import Entity
from loopx_core.state.secrets import masked
from loopx_core.state.settings import Layer
from loopx_core.state.values import (
    Actor,
    Evidence,
    Gate,
    Goal,
    Handoff,
    Project,
    Record,
    Role,
    Todo,
    Turn,
    Visibility,
)
from loopx_core.store import rows
from loopx_core.store.protocol import EntryQuery, Reader, Row, RowQuery, Writer
from loopx_core.system.files import MAX_BYTES

_MISSES_BETWEEN_COUNTS = 256


class Draft(State):
    """The `Ledger` that the rules write to."""

    def __init__(
        self, opened: OpenProject, writer: Writer, chain: str, actor: Actor, key: str
    ) -> None:
        super().__init__(opened, writer, actor)
        self._writer, self.chain, self._key = writer, chain, key
        self._seq, self._signature = writer.head(chain)
        self._batch = self._seq + 1
        self._known: dict[tuple[str, str], tuple[Row, Any] | None] = {}
        self._unsaved: dict[tuple[str, str], Row] = {}
        self._misses: Counter[str] = Counter()
        self._ids: dict[str, set[str]] = {}
        self._appended = 0
        self.entries: list[Entry] = []
        self.events: list[Observation] = []
        self.rewired: dict[str, bool] = {}
        self.erased = Erased()
        self._founded = self._seq > 0

    @property
    def _reader(self) -> Reader:
        self.flush()
        return self._writer

    @property
    def _is_an_agents(self) -> bool:
        """What a draft reads it may write again, so nothing is withheld from it."""
        return False

    @property
    def next_seq(self) -> int:
        self._found()
        return self._seq + 1

    def view(self, capability: str, actor: Actor, about: Observation | None = None) -> State:
        """What a hook gets: the state so far, without the means to write."""
        goal, todo = (about.goal, about.todo) if about else (None, None)
        return State(
            self._opened,
            self._reader,
            actor,
            capability,
            now=self.now,
            goal_id=goal,
            todo_id=todo,
            taken=self._taken,
        )

    def flush(self) -> None:
        if self._unsaved:
            self._writer.put(self.chain, list(self._unsaved.values()))
            self._unsaved.clear()
        if self._appended < len(self.entries):
            self._writer.append(self.chain, self.entries[self._appended :])
            self._appended = len(self.entries)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """If the block raises, undo its changes and keep the rest."""
        self.flush()
        before = self._seq, self._signature, self._founded, self._appended, list(self.events)
        erased = self.erased
        try:
            with self._writer.savepoint():
                yield
        except Exception:
            self._seq, self._signature, self._founded, self._appended, self.events = before
            self.erased = erased
            del self.entries[self._appended :]
            for pending in (self._known, self._unsaved, self._ids, self.rewired):
                pending.clear()
            raise

    def find(self, kind: type[E], id: str) -> E | None:
        if known := self._known.get((rows.TYPES[kind], id)):
            return known[1]  # type: ignore[no-any-return]
        if kind is Project and id != self.chain:
            return State.find(self, kind, id)
        if kind is not Project and self.chain == USER:
            raise Refused("Goals, todos and gates belong to a project, not to the user's scope.")
        found = self._load(rows.TYPES[kind], id)
        if found is None and kind is Project:
            return self._new_project()  # type: ignore[return-value]
        return found[1] if found else None

    def _load(self, type: str, id: str) -> tuple[Row, Any] | None:
        if (key := (type, id)) not in self._known:
            row = self._stored_row(type, id)
            value = row and (self._value(rows.CLASSES[type], row) if type in rows.CLASSES else None)
            self._known[key] = (row, value) if row else None
        return self._known[key]

    def _stored_row(self, type: str, id: str) -> Row | None:
        """A large batch of new ids would cost a query each, so in time all ids are read at once."""
        if not id.isprintable() or (type in self._ids and id not in self._ids[type]):
            return None
        if row := self._writer.row(self.chain, type, id):
            return row
        misses = self._misses[type] = self._misses[type] + 1
        if misses % _MISSES_BETWEEN_COUNTS == 0 and misses >= sum(
            n for _, _, n in self._writer.counts(self.chain, type)
        ):
            self._ids[type] = {r.id for r in self._writer.rows(self.chain, RowQuery(type, "id"))}
        return None

    def unfinished(self, goal: str) -> int:
        return self.tally(goal).unfinished

    def stored_record(self, key: str) -> Record | None:
        found = self._load(rows.record_type(self.capability), key)
        return stored.structure(json.loads(found[0].body), Record) if found else None

    def check_settings(self, layer: Layer) -> None:
        self._opened.plugins.check_settings(layer)

    def check_record(self, key: str, value: JSON, *, deleted: bool) -> None:
        plugins = self._opened.plugins
        kind = plugins.record_kind(self.capability, key)
        is_allowed = kind is not None and kind.agents_may_write
        if self.actor.role is Role.AGENT and not is_allowed and plugins.has_family(self.capability):
            raise Forbidden(f"An agent cannot write the record {key!r} of {self.capability}.")
        if kind and not deleted:
            kind.parse(key, value)

    def _new_project(self) -> Project:
        root = self._opened.root
        return Project(self.chain, root.name if root and self.chain != USER else self.chain)

    def _found(self) -> None:
        if not self._founded:
            self._founded = True
            project = self._new_project()
            self.put("project.created", project, project.name)

    def put(self, kind: str, value: Entity, summary: str) -> None:
        self._found()
        type = rows.TYPES[value.__class__]
        old = self._load(type, value.id)
        body = data = stored.unstructure(value)
        if old and not (data := rows.changes(stored.unstructure(old[1]), body)):
            return
        links = rows.links_of(value)
        unchanged = links == (rows.links_of(old[1]) if old else ())
        row = rows.row_of(type, value, body, self._seq + 1, None if unchanged else links)
        if holds_secret(row.body, self._opened.secrets):
            # Only what changes is masked. The rest was written by somebody who did not mind.
            new = {name: body[name] for name in data if name in body}
            if (clean := masked(new, self._opened.secrets)) != new:
                self.put(kind, stored.structure(body | clean, value.__class__), summary)
                return
        subject, encoded = f"{type}/{value.id}", "" if old else row.body
        goal, todo = _place(value)
        self._append(kind, subject, goal, todo, summary, data, self._after(old), encoded=encoded)
        self._save(row, value)

    def put_record(self, record: Record, summary: str, lineage: Sequence[str]) -> None:
        if record.visibility == Visibility.PUBLIC and self._opened.secrets:
            record = evolve(record, value=masked(record.value, self._opened.secrets))
        type, body = rows.record_type(self.capability), stored.unstructure(record)
        kind = "record.deleted" if record.deleted else "record.put"
        lineage = (*self._after(self._load(type, record.key)), *lineage)
        self._append(
            kind,
            f"{type}/{record.key}",
            record.goal,
            None,
            summary,
            body,
            lineage,
            record.visibility,
        )
        self._save(rows.row_of(type, record, body, self._seq, None), None)

    def note(self, note: Note) -> None:
        self._found()
        data = unstructure(note.data)
        if note.visibility == Visibility.PUBLIC and self._opened.secrets:
            data = masked(data, self._opened.secrets)
        self._append(
            note.kind, "", note.goal, note.todo, note.summary, data, note.lineage, note.visibility
        )

    def erase(self, evidence: Evidence) -> None:
        if evidence.id != evidence_id(self.chain, evidence.seq):
            raise Refused(f"Evidence {evidence.id} belongs to another scope.")
        if not evidence.subject:
            if evidence.kind == "evidence.erased":
                raise Refused("The note of an erasure holds no text, and stays.")
            self._erase([evidence.seq], texts_in([evidence.summary, evidence.data]))
            return
        type, _, id = evidence.subject.partition("/")
        self._restate(value := self._require(rows.CLASSES[type], id))
        if isinstance(value, Turn):  # What a turn said was handed on to its todo.
            self._restate(self.todo(value.todo))
            self.erased = evolve(self.erased, turns=self.erased.turns | {value.id})

    def _restate(self, value: Entity) -> None:
        type = rows.TYPES[value.__class__]
        body = redact_data(stored.unstructure(_without_remarks(value)), self._opened.secrets)
        value, subject = stored.structure(body, value.__class__), f"{type}/{value.id}"
        self._erase_subject(subject, kept=body)
        self._append(f"{type}.restated", subject, *_place(value), "", body, ())
        self._save(rows.row_of(type, value, body, self._seq, None), value)

    def erase_record(self, key: str) -> None:
        self._erase_subject(f"{rows.record_type(self.capability)}/{key}")

    def _erase_subject(self, subject: str, kept: JSON = None) -> None:
        entries = self._reader.entries(self.chain, EntryQuery(subject=subject))
        data = [content["data"] for entry in entries if (content := entry.content())]
        self._erase([entry.seq for entry in entries], texts_in(data) - texts_in(kept))

    def _erase(self, seqs: list[int], texts: set[str]) -> None:
        self.erased = evolve(self.erased, texts=self.erased.texts | texts)
        self.flush()
        self._writer.erase(self.chain, seqs)
        self._append("evidence.erased", "", None, None, f"{len(seqs)} payloads", seqs, ())

    def _after(self, old: tuple[Row, Any] | None) -> tuple[str, ...]:
        return (evidence_id(self.chain, old[0].seq),) if old else ()

    def _save(self, row: Row, value: object) -> None:
        key = row.type, row.id
        if row.links is None and (earlier := self._unsaved.get(key)):
            row = row._replace(links=earlier.links)
        self._unsaved[key] = row
        self._known[key] = row, value

    def _append(
        self,
        kind: str,
        subject: str,
        goal: str | None,
        todo: str | None,
        summary: str,
        data: JSON,
        lineage: Sequence[str],
        visibility: Visibility = Visibility.PUBLIC,
        encoded: str = "",
    ) -> None:
        """`encoded` is `data` as JSON, if the caller has that already."""
        summary = masked(summary, self._opened.secrets)
        payload = f'{{"summary":{encode(summary)},"data":{encoded or encode(data)}}}'
        redacted = None
        if len(payload) > 6 * MAX_BYTES or (
            len(payload) > MAX_BYTES and len(summary) + len(str(data)) > MAX_BYTES
        ):
            raise Refused("One value is larger than the limit of 32 MiB.")
        if lineage and not all(id[1:].isdecimal() and id.isascii() for id in lineage):
            raise Refused(f"A lineage is a list of evidence ids such as e12, not {lineage!r:.80}.")
        digest, public_digest = digest_of(payload), ""
        if visibility == Visibility.PUBLIC:
            public_digest = digest
            if may_hold_credential(payload, secrets := self._opened.secrets):
                content = {"summary": summary, "data": data}
                if (clean := redact_data(content, secrets)) is not content:
                    public_digest = digest_of(redacted := encode(clean))
        self._seq += 1
        header = (
            self._seq,
            self._batch,
            int(self.now * 1000),
            kind,
            str(self.actor),
            self.capability,
            subject,
            goal or "",
            todo or "",
            " ".join(lineage),
            self._key if self._seq == self._batch else "",
            digest,
            public_digest,
        )
        self._signature = sign(self.chain, self._signature, header)
        self.entries.append(Entry._make((*header, self._signature, payload, redacted)))


def _place(value: Entity) -> tuple[str | None, str | None]:
    match value:
        case Goal():
            return value.id, None
        case Todo():
            return value.goal, value.id
        case Gate() | Turn():
            return value.goal, value.todo
    return None, None


def _without_remarks(value: Entity) -> Entity:
    """Without the free text that the owner has no other way to change."""
    match value:
        case Goal():
            return evolve(value, steering=())
        case Todo():
            return evolve(value, comments=(), progress=evolve(value.progress, handoff=Handoff()))
        case Gate():
            return evolve(value, question="(erased)", answer="", attachments=())
        case Turn():
            return evolve(value, summary="", reason="(erased)", checks=(), findings=(), data={})
    return value
