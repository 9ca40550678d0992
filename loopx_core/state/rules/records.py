"""Notes, capabilities' records, and erasure."""

from loopx_core.state.convert import unstructure
from loopx_core.state.errors import NotFound, Refused, require_label
from loopx_core.state.operations import DeleteRecord, Erase, Note, PutRecord
from loopx_core.state.rules.ledger import Ledger, Rules, not_for_agents
from loopx_core.state.values import Record, Role, Visibility

# Sinks and pages act on these kinds, so a note must not be able to pose as one.
_RESERVED = ("project.", "goal.", "todo.", "gate.", "turn.", "quota.", "record.", "evidence.")


def note(ledger: Ledger, op: Note) -> None:
    require_label(op.kind, "A kind of evidence")
    if op.kind.startswith(_RESERVED) and ledger.actor.role is not Role.LOOP:
        raise Refused(f"The kind {op.kind!r} is the kernel's own. Start yours with your name.")
    for label in filter(None, (op.goal, op.todo)):
        require_label(label, "An id")
    ledger.note(op)


def _current(ledger: Ledger, key: str) -> Record | None:
    if not ledger.capability:
        raise Refused("Records belong to a capability. Use kernel.for_capability(NAME).")
    return ledger.stored_record(require_label(key, "A record's key"))


def put(ledger: Ledger, op: PutRecord) -> None:
    old = _current(ledger, op.key)
    version = old.version if old and not old.deleted else 0
    if op.version is not None and op.version != version:
        raise Refused(f"{op.key!r} is at version {version}, not {op.version}. Read it again.")
    record = Record(
        key=op.key,
        value=unstructure(op.value),
        version=old.version + 1 if old else 1,
        seq=ledger.next_seq,
        at=ledger.now,
        goal=op.goal and ledger.goal(op.goal).id,
        visibility=Visibility(op.visibility),
    )
    ledger.check_record(record.key, record.value, deleted=False)
    ledger.put_record(record, op.summary or op.key, op.lineage)


def delete(ledger: Ledger, op: DeleteRecord) -> None:
    old = _current(ledger, op.key)
    if old is None or (old.deleted and not op.erase):
        raise NotFound(f"There is no record {op.key!r}.")
    ledger.check_record(op.key, None, deleted=True)
    if op.erase:
        not_for_agents(ledger, "erase evidence")
        ledger.erase_record(op.key)
    gone = Record(
        key=op.key,
        version=old.version + 1,
        seq=ledger.next_seq,
        at=ledger.now,
        goal=old.goal,
        visibility=old.visibility,
        deleted=True,
    )
    ledger.put_record(gone, op.key, ())


def erase(ledger: Ledger, op: Erase) -> None:
    not_for_agents(ledger, "erase evidence")
    evidence = ledger.evidence_by_id(op.evidence)
    if evidence.subject.startswith("record:"):
        namespace, _, key = evidence.subject.removeprefix("record:").partition("/")
        writer, ledger.capability = ledger.capability, namespace
        delete(ledger, DeleteRecord(key, erase=True))
        ledger.capability = writer
    else:
        ledger.erase(evidence)


RULES: Rules = {Note: note, PutRecord: put, DeleteRecord: delete, Erase: erase}
