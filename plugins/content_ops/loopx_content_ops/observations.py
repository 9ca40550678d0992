"""What can happen to an item. Whatever needs I/O is found out first, and carried here."""

from collections.abc import Mapping

import attrs

from loopx_core import Attachment, Observation

from .problems import PageProblem
from .revisions import Content, Origin, Plan, Served


@attrs.frozen
class Page:
    """A page that was read, with its text and files by digest."""

    id: str
    path: str
    content: Content
    blobs: Mapping[str, str | bytes] = attrs.field(repr=False)

    def read(self, digest: str) -> bytes:
        data = self.blobs[digest]
        return data.encode() if isinstance(data, str) else data


@attrs.frozen
class Showing:
    """What a gate is to show. `replaced` are the site's files, by digest, kept for a rollback."""

    plan: Plan
    attachments: tuple[Attachment, ...]
    replaced: Mapping[str, bytes] = attrs.field(repr=False)


@attrs.frozen(kw_only=True)
class Drafted(Observation):
    pages: tuple[Page, ...]
    origin: Origin
    problems: tuple[PageProblem, ...] = ()


@attrs.frozen(kw_only=True)
class AboutItem(Observation):
    """Something about revision `number` of an item."""

    id: str
    number: int


@attrs.frozen(kw_only=True)
class Submitted(AboutItem):
    problems: tuple[PageProblem, ...]
    showing: Showing | None


@attrs.frozen(kw_only=True)
class Skipped(AboutItem):
    reason: str


@attrs.frozen(kw_only=True)
class Scheduled(AboutItem):
    at: float


@attrs.frozen(kw_only=True)
class Sending(AboutItem):
    """Committed before anything leaves, so that a crash cannot hide a try."""


@attrs.frozen(kw_only=True)
class Sent(AboutItem):
    content: Content
    location: str
    served: Served | None = None
    edits: Mapping[str, tuple[str, str]] = attrs.field(factory=dict)
    pull: int | None = None


@attrs.frozen(kw_only=True)
class SendFailed(AboutItem):
    error: str
    unsure: bool


@attrs.frozen(kw_only=True)
class Compared(AboutItem):
    """The published revision was read back, or with an `error` could not be."""

    faults: tuple[str, ...]
    error: str
    unserved: tuple[str, ...] = ()
