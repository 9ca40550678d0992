"""A session's history in the store: one private record, whose versions are its entries."""

from collections.abc import Iterator

import attrs
import cattrs

from loopx_core import (
    DeleteRecord,
    Evidence,
    Kernel,
    LoopXError,
    NotFound,
    PutRecord,
    Refused,
    Visibility,
)

from .history import Entry, History
from .settings import NAME, SESSIONS

_PREFIX = SESSIONS.prefix
_PAGE = 200

# Defaults are left out of what is stored, so they are part of the format: never change one.
attrs.resolve_types(Entry)
_converter = cattrs.Converter(omit_if_default=True, detailed_validation=False)


class Journal:
    """Each write names the version that it follows, so two workers cannot interleave."""

    def __init__(self, kernel: Kernel, session: str, goal: str | None = None) -> None:
        self._kernel, self.session, self._goal = _keeper(kernel), session, goal
        self._key = _PREFIX + session
        self.history = History()
        self._version = 0

    def load(self) -> History:
        """Catch up with the store. Reads no further back than the last compaction."""
        if self._stored_version() != self._version:
            entries, self._version = [], 0
            for evidence in self._versions():
                self._version = self._version or evidence.data["version"]
                entries.append(_entry(evidence))
                if entries[-1].compacted:
                    break
            self.history = History()
            for entry in reversed(entries):
                self.history = self.history.after(entry)
        return self.history

    def append(self, entry: Entry) -> None:
        put = PutRecord(
            self._key,
            _converter.unstructure(entry),
            goal=self._goal,
            visibility=Visibility.PRIVATE,
            version=self._version,
            summary=f"A step of the session {self.session}",
        )
        try:
            written = self._kernel.apply_transition(put).evidence[0]
        except Refused:
            if self._stored_version() == self._version:
                raise
            message = f"The session {self.session} went on elsewhere, so this run has ended."
            raise LoopXError(message) from None
        self._version, self.history = written.data["version"], self.history.after(entry)

    def entries(self) -> Iterator[Entry]:
        """Every entry, newest first, including those that a summary has replaced."""
        return map(_entry, self._versions())

    def require(self) -> None:
        if not self._stored_version():
            raise NotFound(f"There is no session {self.session!r}. See: loopx agent-os list")

    def erase(self) -> None:
        self.require()
        self._kernel.apply_transition(DeleteRecord(self._key, erase=True))

    def _stored_version(self) -> int:
        record = self._kernel.state().record(self._key)
        return record.version if record else 0

    def _versions(self) -> Iterator[Evidence]:
        state, subject = self._kernel.state(), f"record:{self._kernel.capability}/{self._key}"
        before = None
        while page := state.evidence(subject=subject, before=before, newest=True, limit=_PAGE):
            for evidence in page:
                if evidence.erased or evidence.kind != "record.put":
                    return
                yield evidence
            before = page[-1].seq


def person_of(kernel: Kernel) -> str:
    """`@PERSON` for a kernel that keeps somebody's records apart from the owner's, else empty."""
    return "".join(kernel.capability.partition("@")[1:])


def _keeper(kernel: Kernel) -> Kernel:
    return kernel.for_capability(NAME + person_of(kernel))


def _entry(evidence: Evidence) -> Entry:
    return _converter.structure(evidence.data["value"], Entry)


def sessions(kernel: Kernel) -> dict[str, float]:
    """When each session last changed, latest first."""
    records = _keeper(kernel).state().records(_PREFIX)
    return {r.key.removeprefix(_PREFIX): r.at for r in sorted(records, key=lambda r: -r.seq)}
