"""What is kept about each item, and how to read it.

Records: `item/ID` is the present revision, `past/ID@N` a superseded one, `body/DIGEST` the id
that a text is published under, and `blob/DIGEST` a page or a file. Blobs are private, since
nobody may have approved them.
"""

from base64 import b64decode, b64encode
from collections.abc import Container, Mapping
from enum import StrEnum

import attrs

from loopx_core import (
    Evidence,
    LoopXError,
    NotFound,
    PutRecord,
    State,
    Visibility,
    digest_of,
    structure,
)

from .settings import NAME

MAX_ID = 400


class ItemState(StrEnum):
    DRAFT = "draft"
    REVIEW_READY = "review_ready"
    APPROVED = "approved"
    PUBLISHED = "published"
    VERIFIED = "verified"
    SKIPPED = "skipped"
    SUPERSEDED = "superseded"


OUT = (ItemState.PUBLISHED, ItemState.VERIFIED)


def hash_of(text: str, files: Mapping[str, bytes]) -> str:
    """The content hash. Stored approvals hold it, so the formula can never change."""
    rows = [f"{path}\0{digest_of(files[path])}" for path in sorted(files)]
    return digest_of("\0".join([digest_of(text), *rows])) if rows else digest_of(text)


@attrs.frozen(kw_only=True)
class Content:
    """What a revision says. `page` is the blob that goes out, and `source` the one as saved.

    `absent` (files that its links could mean) and `recipe` (a digest of the `front_matter`
    setting) are what else decides whether an unchanged source still gives this content.
    """

    title: str
    slug: str
    hash: str
    body_digest: str
    page: str
    source: str
    files: Mapping[str, str]
    absent: tuple[str, ...] = ()
    recipe: str = ""
    publish_at: float | None = None


@attrs.frozen(kw_only=True)
class Origin:
    """Who wrote a revision. `from_file` is true if it was read from the owner's own file."""

    actor: str
    at: float
    from_file: bool = False
    turn: str = ""
    commit: str = ""


@attrs.frozen(kw_only=True)
class Publication:
    """What is out. `faults` are how the target last differed, and `error` why a look failed."""

    number: int
    content: Content
    location: str
    at: float
    faults: tuple[str, ...] = ()
    error: str = ""

    @property
    def doubts(self) -> tuple[str, ...]:
        return (*self.faults, f"cannot be read back: {self.error}") if self.error else self.faults


@attrs.frozen(kw_only=True)
class Delivery:
    """The tries at publishing one revision. While `unsure`, the last may have gone out."""

    unsure: bool = False
    count: int = 0
    error: str = ""
    failed_at: float = 0


@attrs.frozen(kw_only=True)
class Revision:
    """`id` is the source's path from the project, and `path` its place in the content folder.

    `reviewed` is the page that the owner last answered for, `sent` every blob that this item
    may have put on the target, and `live` its publication, perhaps of an earlier revision.
    """

    id: str
    path: str
    number: int = 1
    state: ItemState = ItemState.DRAFT
    content: Content
    origin: Origin
    goal: str | None = None
    gate: str = ""
    answer: str = ""
    reviewed: str = ""
    publish_at: float | None = None
    delivery: Delivery = Delivery()
    sent: tuple[str, ...] = ()
    live: Publication | None = None

    @property
    def folder(self) -> str:
        """The content folder that the source lies in, with its last slash."""
        return self.id.removesuffix(self.path)

    def digests(self, content: Content) -> dict[str, str]:
        """What the target should hold for this content, with the page last."""
        return {**content.files, self.path: content.page}


def find(state: State, id: str) -> Revision | None:
    record = state.record(f"item/{id}")
    return structure(record.value, Revision) if record and record.value else None


def require(state: State, id: str) -> Revision:
    if revision := find(state, id):
        return revision
    raise NotFound(f"There is no item {id!r:.120}. See: loopx content list --all")


def current(
    state: State, *, goal: str | None = None, states: Container[str] = tuple(ItemState)
) -> list[Revision]:
    """Each item's present revision, by id."""
    values = (record.value for record in state.records("item/", goal=goal))
    return [structure(value, Revision) for value in values if value and value["state"] in states]


def superseded(state: State, id: str = "", *, goal: str | None = None) -> list[Revision]:
    """Earlier revisions, oldest first, of one item or of all."""
    records = state.records(f"past/{id}@" if id else "past/", goal=goal)
    found = (structure(record.value, Revision) for record in records if record.value)
    return [revision for revision in found if id in ("", revision.id)]


def history(state: State, id: str) -> list[Evidence]:
    return state.evidence(subject=f"record:{NAME}/item/{id}")


def published_as(state: State, body_digest: str) -> str | None:
    record = state.record(f"body/{body_digest}")
    return record.value if record else None


def has_blob(state: State, digest: str) -> bool:
    record = state.record(f"blob/{digest}")
    return bool(record and record.value)


def blob(state: State, digest: str) -> bytes:
    record = state.record(f"blob/{digest}")
    if record is None or not record.value:
        raise LoopXError("its text was erased, or not restored; add the file again")
    value: dict[str, str] = record.value
    return value["text"].encode() if "text" in value else b64decode(value["base64"])


def put_blob(digest: str, data: str | bytes) -> PutRecord:
    value = {"text": data} if isinstance(data, str) else {"base64": b64encode(data).decode()}
    return PutRecord(f"blob/{digest}", value, visibility=Visibility.PRIVATE)


def put(revision: Revision, what: str = "", lineage: tuple[str, ...] = ()) -> PutRecord:
    name = f"{revision.id}@{revision.number}"
    past = revision.state is ItemState.SUPERSEDED
    return PutRecord(
        f"past/{revision.id}@{revision.number:06}" if past else f"item/{revision.id}",
        revision,
        goal=revision.goal,
        summary=f"{name}: {what or revision.state}",
        lineage=lineage,
    )
