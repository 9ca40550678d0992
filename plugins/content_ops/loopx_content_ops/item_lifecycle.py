"""Content ops from Python."""

import attrs

from loopx_core import Card, Evidence, Kernel

from . import drafting, revisions, views
from .publishing import Courier
from .revisions import ItemState, Revision
from .schemas import ContentItem, PageProblem
from .settings import NAME

__all__ = ["ItemLifecycle", "Result"]


@attrs.frozen(kw_only=True)
class Result:
    """Where an item stands. `evidence` is its latest change, and `card` its place on the board.

    `problems` keep a draft from review. `gate` is the id of the gate that asks about it, if any.
    """

    id: str
    revision: int
    state: ItemState
    content_hash: str
    gate: str | None
    problems: tuple[PageProblem, ...]
    evidence: Evidence
    card: Card


class ItemLifecycle:
    """The items of one project: by default, the one around the current folder."""

    def __init__(self, kernel: Kernel | None = None) -> None:
        self._kernel = (kernel or Kernel.open()).for_capability(NAME)

    def process(
        self, item: ContentItem, *, goal: str | None = None, submit: bool = False
    ) -> Result:
        """Keep the item as a revision, unless it is the present one, and check it.

        With `submit`, a draft with no problems is put to the owner. An item's id is the file
        that it was read from, or else `SLUG.md` in the drafts folder.
        """
        kernel = self._kernel
        drafted = drafting.drafted(kernel.state(), item, goal)
        drafting.follow(kernel)
        kernel.apply_transition(drafted)
        revision = revisions.require(kernel.state(), drafted.pages[0].id)
        examiner = drafting.examiner(kernel, revision.goal, fetch=submit)
        examination = examiner.examine([examiner.case_of(revision)])[revision.id]
        problems = examination.problems
        if submit and not problems and revision.state is ItemState.DRAFT:
            drafting.submit(kernel, revision, examination, revision.goal)
        return self._result(revisions.require(kernel.state(), revision.id), tuple(problems))

    def publish(self, id: str) -> Result:
        """Publish an approved item once it is due, and read it back. Safe to call again.

        Raises `LoopXError` if it is not approved, or could not be sent.
        """
        return self._result(Courier(self._kernel).publish(id), ())

    def _result(self, revision: Revision, problems: tuple[PageProblem, ...]) -> Result:
        state = self._kernel.state()
        return Result(
            id=revision.id,
            revision=revision.number,
            state=revision.state,
            content_hash=revision.content.hash,
            gate=revision.gate or None,
            problems=problems,
            evidence=revisions.history(state, revision.id)[-1],
            card=views.card(revision, state.now),
        )
