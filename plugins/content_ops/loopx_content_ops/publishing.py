"""Sending approved revisions, once, and reading them back."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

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
from .drafting import examiner, refreshed
from .examining import Examination
from .observations import Compared, SendFailed, Sending, Sent
from .parcels import NotSentError, Parcel
from .publishers import publisher_for
from .publishers.base import Publisher, Receipt, differences
from .revisions import OUT, Action, Content, ItemState, Publication, Revision, Served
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
        self._examined: dict[tuple[str, int], Examination] = {}

    def prepare(self, items: Iterable[Revision]) -> None:
        """Build the site once for all the pages that are about to go out."""
        state, by_goal = self._kernel.state(), dict[str | None, list[Revision]]()
        for item in items:
            if not unsendable(state, item) and (item.publish_at or 0) <= state.now:
                by_goal.setdefault(item.goal, []).append(item)
        for together in by_goal.values():
            with suppress(LoopXError):  # Each page then meets the fault by itself, and keeps it.
                self._examine(together)

    def _examine(self, items: list[Revision]) -> None:
        judge = examiner(self._kernel, items[0].goal, fetch=True)
        cases = [judge.case_of(item) for item in items]
        found = judge.examine(cases, source=False)
        for item, case in zip(items, cases, strict=True):
            problems = found[item.id].problems + judge.links_to_unpublished(case)
            self._examined[item.id, item.number] = attrs.evolve(found[item.id], problems=problems)

    def _built(self, revision: Revision) -> Served | None:
        """The site may have changed since the approval, so it is built with the page once more."""
        if (key := (revision.id, revision.number)) not in self._examined:
            self._examine([revision])
        examination = self._examined.pop(key)
        if examination.problems:
            raise NotSentError("; ".join(problem.message for problem in examination.problems))
        return examination.served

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
            if revision.state in (ItemState.PUBLISHED, ItemState.UNPUBLISHED):
                return self._verify(revision)
            return revision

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
            self._publishers[goal] = publisher_for(state, goal, self._kernel)
        if (publisher := self._publishers[goal]) is None:
            raise LoopXError(_NO_TARGET)
        return publisher

    def _send_once(self, revision: Revision, options: Options) -> Revision:
        if revision.state in OUT and not (options.again or revision.delivery.unsure):
            return revision
        if revision.delivery.unsure and self._went_out(revision, options):
            return self._sent(revision, Receipt(revision.target), None)
        before, revision = revision, refreshed(self._kernel, revision.id)
        state = self._kernel.state()
        if cause := unsendable(state, revision):
            raise LoopXError(
                cause if before.number == revision.number else f"it was edited; {cause}"
            )
        if (revision.publish_at or 0) > state.now:
            return revision
        publisher, parcel = self._publisher(revision), self._parcel(revision, options)
        served = self._built(revision)
        self._kernel.apply_transition(
            Sending(id=revision.id, number=revision.number, goal=revision.goal)
        )
        fault_point("content.sending")
        receipt = publisher.publish(parcel)
        fault_point("content.sent")
        return self._sent(revision, receipt, served)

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
        parcel = Parcel.of(revision.path, content, revision.plan, partial(revisions.blob, state))
        files = {key: digest_of(data) for key, data in parcel.files.items()}
        if attrs.evolve(content, page=digest_of(parcel.text), files=files).sealed() != content:
            raise LoopXError("the stored text is not what was approved; run: loopx verify")
        name = (self._kernel.project_id, revision.id, revision.number, revision.delivery.count)
        return attrs.evolve(
            parcel,
            key=digest_of("\0".join(map(str, name)))[:32],
            navigation=settings_for(state, revision.goal).navigation,
            ours=revision.sent,
            overwrite=options.overwrite,
        )

    def _sent(self, revision: Revision, receipt: Receipt, served: Served | None) -> Revision:
        id, number, content = revision.id, revision.number, revision.content
        self._kernel.apply_transition(
            Sent(
                id=id,
                number=number,
                content=content,
                location=receipt.location,
                served=served,
                edits=receipt.edits,
                pull=receipt.pull,
                goal=revision.goal,
            )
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
        unserved = live.unserved
        try:
            if live.pull and self._publisher(revision).is_waiting(live.pull):
                return revision
            faults, error = self._faults(revision, live.content), ""
            unserved = () if faults else self._unserved(revision, live)
        except LoopXError as failure:  # A target that is down has not drifted.
            faults, error = live.faults, str(failure)
        if faults is not None:
            id, goal = revision.id, revision.goal
            self._kernel.apply_transition(
                Compared(
                    id=id,
                    number=live.number,
                    faults=faults,
                    error=error,
                    unserved=unserved,
                    goal=goal,
                )
            )
        return revisions.require(self._kernel.state(), revision.id)

    def _unserved(self, revision: Revision, live: Publication) -> tuple[str, ...]:
        settings = settings_for(self._kernel.state(), revision.goal)
        if not settings.site_url:
            return ()
        if live.served is None:
            if live.content.action is Action.UNPUBLISH:
                return ()
            return ("its address is not known, since the site was not built with it",)
        from .building.serving import unserved

        return tuple(unserved(settings.site_url, live.served, settings.timeout))

    def _faults(self, revision: Revision, content: Content) -> tuple[str, ...] | None:
        expected = revision.digests(content)
        found = self._publisher(revision).read_back(list(expected), content.slug)
        return None if found is None else differences(found, expected)
