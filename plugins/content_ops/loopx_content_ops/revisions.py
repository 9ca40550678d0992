"""What is kept about each item, and how to read it.

Records: `item/ID` is the present revision, `past/ID@N` a superseded one, `body/DIGEST` the id
that a text is published under, and `blob/DIGEST` a page or a file. Blobs are private, since
nobody may have approved them.
"""

from base64 import b64decode, b64encode
from collections.abc import Container, Mapping, Sequence
from enum import StrEnum
from typing import Self

import attrs

from loopx_core import (
    Evidence,
    LoopXError,
    NotFound,
    PutRecord,
    RecordKind,
    State,
    Visibility,
    digest_of,
    structure,
)

from . import NAME

MAX_ID = 400


class ItemState(StrEnum):
    DRAFT = "draft"
    REVIEW_READY = "review_ready"
    APPROVED = "approved"
    PUBLISHED = "published"
    VERIFIED = "verified"
    UNPUBLISHED = "unpublished"
    SKIPPED = "skipped"
    SUPERSEDED = "superseded"


OUT = (ItemState.PUBLISHED, ItemState.VERIFIED, ItemState.UNPUBLISHED)


class Action(StrEnum):
    """What a revision does: all but the first are the owner's moves of a page that is out."""

    WRITE = "write"
    RENAME = "rename"
    ROLL_BACK = "roll_back"
    UNPUBLISH = "unpublish"

    @property
    def verb(self) -> str:
        return "Publish" if self is Action.WRITE else self.replace("_", " ").capitalize()

    @property
    def keeps_address(self) -> bool:
        return self is Action.WRITE


def hash_of(page: str, files: Mapping[str, str], facts: Sequence[str] = ()) -> str:
    """The content hash, from digests. Stored approvals hold it, so the formula can never change."""
    rows = [*(f"{path}\0{files[path]}" for path in sorted(files)), *facts]
    return digest_of("\0".join([page, *rows])) if rows else page


@attrs.frozen
class Naming:
    """What a rename leaves with a page: its `path`, its `former` addresses, and its present one."""

    path: str = ""
    former: tuple[str, ...] = ()
    address: str = ""


@attrs.frozen
class Plan:
    """What the site had when the owner was asked: the page, and a digest of each file."""

    present: str = ""
    removes: tuple[str, ...] = ()
    seen: Mapping[str, str] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class Served:
    """How a page came out of a build, to compare with the site that readers get.

    `shows` and `lacks` are digests of paragraphs. `former` is an address that must still answer.
    """

    address: str
    gone: bool = False
    shows: tuple[str, ...] = ()
    lacks: tuple[str, ...] = ()
    images: tuple[str, ...] = ()
    former: str = ""


@attrs.frozen(kw_only=True)
class Content:
    """What a revision says. `page` is the blob that goes out, and `source` the one as saved.

    `absent` (files that its links could mean) and `recipe` (a digest of the `front_matter`
    setting) are what else decides whether an unchanged source still gives this content.

    `files` go by their keys in the site, and `sources` by their paths among the drafts. `target`
    is the page's key if that is not its path. `drops` are files that a move takes off the site.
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
    target: str = ""
    sources: Mapping[str, str] | None = None
    action: Action = Action.WRITE
    drops: tuple[str, ...] = ()
    naming: Naming = Naming()

    @property
    def inputs(self) -> Mapping[str, str]:
        return self.files if self.sources is None else self.sources

    def sealed(self) -> Self:
        """With the hash of all that it would do."""
        facts = [f"\0as\0{self.target}"] if self.target else []
        if self.action is not Action.WRITE:
            facts += [f"\0{self.action}", *self.drops]
        return attrs.evolve(self, hash=hash_of(self.page, self.files, facts))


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
    """What is out. `faults` are how the target last differed, and `error` why a look failed.

    `unserved` is how the site at `site_url` differed, and `pull` a pull request that is still open.
    `amended` is the page's digest since another page's rename changed a link in it.
    """

    number: int
    content: Content
    location: str
    at: float
    faults: tuple[str, ...] = ()
    error: str = ""
    served: Served | None = None
    unserved: tuple[str, ...] = ()
    pull: int | None = None
    amended: str = ""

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
    plan: Plan = Plan()

    @property
    def folder(self) -> str:
        """The content folder that the source lies in, with its last slash."""
        return self.id.removesuffix(self.path)

    @property
    def target(self) -> str:
        return self.content.target or self.path

    @property
    def live_target(self) -> str:
        return (self.live.content.target or self.path) if self.live else ""

    @property
    def live_page(self) -> str:
        """The digest of the page that this revision would replace. Empty if there is none."""
        if self.plan.present or self.plan.seen or self.live is None:
            return self.plan.seen.get(self.plan.present, "")
        return "" if self.live.content.action is Action.UNPUBLISH else self.live.content.page

    def digests(self, content: Content) -> dict[str, str | None]:
        """What the target should hold for this content, with the page last."""
        page: str | None = content.page
        if self.live and self.live.amended and content == self.live.content:
            page = self.live.amended
        if content.action is Action.UNPUBLISH:
            page = None
        return {**content.files, content.target or self.path: page}


ITEMS, PAST = RecordKind("item/", Revision), RecordKind("past/", Revision)


def find(state: State, id: str) -> Revision | None:
    return ITEMS.get(state, id)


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
