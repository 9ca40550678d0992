"""Sending approved revisions, once, and reading them back."""

from collections.abc import Iterator
from contextlib import contextmanager

import attrs

from loopx_core import (
    Forbidden,
    Kernel,
    LoopXError,
    Role,
    StoreFault,
    digest_of,
    fault_point,
    file_lock,
)

from . import revisions
from .drafting import refreshed
from .observations import Compared, SendFailed, Sending, Sent
from .publishers import publisher_for
from .publishers.base import NotSentError, Parcel, Publisher, differences
from .revisions import OUT, Content, ItemState, Revision, hash_of
from .settings import settings_for
from .transitions import unsendable

_NO_TARGET = "there is nowhere to publish to; set content_ops.folder, .branch, .command or .webhook"
_UNSURE = (
    "it may have gone out already. Look, then run `loopx content publish {id}` "
    "with --arrived if it did, or --again if not"
)


@attrs.frozen(kw_only=True)
class Options:
    """The owner's word on what LoopX will not decide."""

    again: bool = False
    arrived: bool = False
    overwrite: bool = False


class Courier:
    """Each method raises `LoopXError` with the cause, and otherwise returns the item as it is."""

    def __init__(self, kernel: Kernel) -> None:
        if kernel.actor.role is Role.AGENT:
            raise Forbidden("An agent cannot publish or verify pages. Ask the owner.")
        self._kernel = kernel
        self._publishers: dict[str | None, Publisher | None] = {}

    def publish(self, id: str, options: Options = Options()) -> Revision:
        """Send the item if it is due and not out yet, then verify it."""
        with self._alone(id):
            revision = revisions.require(self._kernel.state(), id)
            try:
                revision = self._send_once(revision, options)
            except StoreFault:
                raise
            except (LoopXError, OSError) as error:
                raise self._failed(revision, error) from None
            return self._verify(revision) if revision.state is ItemState.PUBLISHED else revision

    def verify(self, id: str) -> Revision:
        with self._alone(id):
            return self._verify(revisions.require(self._kernel.state(), id))

    @contextmanager
    def _alone(self, id: str) -> Iterator[None]:
        """A file lock picks one process here, and ends with it. A lease picks one machine."""
        kernel, state = self._kernel, self._kernel.state()
        timeout = settings_for(state, revisions.require(state, id).goal).timeout
        with file_lock(state.data_dir / kernel.project_id / "publish.lock"):
            if not kernel.bookmarks().acquire("publishing", kernel.machine, 10 * timeout):
                raise LoopXError("another machine is publishing for this project; try again later")
            try:
                yield
            finally:
                kernel.bookmarks().release("publishing", kernel.machine)

    def _publisher(self, revision: Revision) -> Publisher:
        state, goal = self._kernel.state(), revision.goal
        if goal not in self._publishers:
            self._publishers[goal] = publisher_for(state, settings_for(state, goal))
        if (publisher := self._publishers[goal]) is None:
            raise LoopXError(_NO_TARGET)
        return publisher

    def _send_once(self, revision: Revision, options: Options) -> Revision:
        if revision.state in OUT and not (options.again or revision.delivery.unsure):
            return revision
        if revision.delivery.unsure and self._went_out(revision, options):
            return self._sent(revision, revision.path)
        before, revision = revision, refreshed(self._kernel, revision.id)
        state = self._kernel.state()
        if cause := unsendable(state, revision):
            raise LoopXError(
                cause if before.number == revision.number else f"it was edited; {cause}"
            )
        if (revision.publish_at or 0) > state.now:
            return revision
        publisher, parcel = self._publisher(revision), self._parcel(revision, options)
        self._kernel.apply_transition(
            Sending(id=revision.id, number=revision.number, goal=revision.goal)
        )
        fault_point("content.sending")
        location = publisher.publish(parcel)
        fault_point("content.sent")
        return self._sent(revision, location)

    def _went_out(self, revision: Revision, options: Options) -> bool:
        """Settle a try that was cut short. Where nothing can tell, only the owner may."""
        publisher = self._publisher(revision)
        if options.arrived or options.again or publisher.repeatable:
            return options.arrived
        faults = self._faults(revision, revision.content)
        if faults is None:
            raise LoopXError(revision.delivery.error or "the last try was cut short")
        return not faults

    def _parcel(self, revision: Revision, options: Options) -> Parcel:
        state, content = self._kernel.state(), revision.content
        text = revisions.blob(state, content.page).decode()
        files = {path: revisions.blob(state, digest) for path, digest in content.files.items()}
        if hash_of(text, files) != content.hash:
            raise LoopXError("the stored text is not what was approved; run: loopx verify")
        name = (self._kernel.project_id, revision.id, revision.number, revision.delivery.count)
        return Parcel(
            key=digest_of("\0".join(map(str, name)))[:32],
            path=revision.path,
            title=content.title,
            slug=content.slug,
            content_hash=content.hash,
            text=text,
            files=files,
            ours=revision.sent,
            overwrite=options.overwrite,
        )

    def _sent(self, revision: Revision, location: str) -> Revision:
        id, number, content = revision.id, revision.number, revision.content
        self._kernel.apply_transition(
            Sent(id=id, number=number, content=content, location=location, goal=revision.goal)
        )
        return revisions.require(self._kernel.state(), id)

    def _failed(self, before: Revision, error: Exception) -> LoopXError:
        """Keep the cause with the item, and say what the owner has to decide, if anything."""
        revision, cause = revisions.require(self._kernel.state(), before.id), str(error)
        if revision.state not in (ItemState.APPROVED, *OUT):
            return LoopXError(cause)
        publisher = self._publishers.get(revision.goal)
        harmless = isinstance(error, NotSentError) or bool(publisher and publisher.repeatable)
        unsure = before.delivery.unsure or (revision.delivery.unsure and not harmless)
        self._kernel.apply_transition(
            SendFailed(
                id=before.id, number=before.number, error=cause, unsure=unsure, goal=revision.goal
            )
        )
        ask = unsure and publisher and not publisher.repeatable
        return LoopXError(f"{cause.rstrip('.')}; {_UNSURE.format(id=before.id)}" if ask else cause)

    def _verify(self, revision: Revision) -> Revision:
        if (live := revision.live) is None:
            raise LoopXError("it has not been published")
        try:
            faults, error = self._faults(revision, live.content), ""
        except LoopXError as failure:  # A target that is down has not drifted.
            faults, error = live.faults, str(failure)
        if faults is not None:
            id, goal = revision.id, revision.goal
            self._kernel.apply_transition(
                Compared(id=id, number=live.number, faults=faults, error=error, goal=goal)
            )
        return revisions.require(self._kernel.state(), revision.id)

    def _faults(self, revision: Revision, content: Content) -> tuple[str, ...] | None:
        expected = revision.digests(content)
        found = self._publisher(revision).read_back(list(expected), content.slug)
        return None if found is None else differences(found, expected)
