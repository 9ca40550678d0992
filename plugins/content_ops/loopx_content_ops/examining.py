"""All that is checked of pages: their source, and the site as its generator builds it with them."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import attrs

from loopx_core import Kernel, LoopXError, State, fetch_snapshot

from . import overruling, revisions
from .checks import Checker, Draft, is_unrendered
from .habits import habits_of
from .habits.api import stem_of
from .intake import Intake
from .parcels import Parcel, plan_for
from .problems import PageProblem
from .revisions import Action, Content, ItemState, Revision, Served
from .schemas import ContentItem, outline_of
from .site import Site
from .trees import Commit, Tree, text_of

if TYPE_CHECKING:
    from .building.candidates import Candidate
    from .building.trial import Trial


@attrs.frozen
class Case:
    """A page to examine. One that was not written for this revision has no `draft` to check."""

    id: str
    content: Content
    parcel: Parcel
    draft: Draft | None


@attrs.frozen
class Examination:
    """`remarks` are for the gate: how the page was checked, and what was overruled."""

    parcel: Parcel
    site: Site | None
    problems: tuple[PageProblem, ...] = ()
    remarks: tuple[str, ...] = ()
    served: Served | None = None


class Examiner:
    """Checks by one goal's settings. With no `kernel`, as in a hook, it builds nothing."""

    def __init__(self, state: State, intake: Intake, kernel: Kernel | None = None) -> None:
        self._state, self._intake, self._kernel = state, intake, kernel
        self.site, self._settings = intake.site, intake.settings
        self._checker = Checker(self._settings, self.site, partial(revisions.published_as, state))
        self._overrulings = overruling.in_force(state)

    @property
    def no_build(self) -> str:
        """Why the site is not built. Empty if it is."""
        if self._kernel is None:
            return "it is built for the preview, and again before publishing"
        from .building.workshop import why_no_build

        return why_no_build(self.site, self._settings)

    def check(self, drafts: Iterable[Draft]) -> list[PageProblem]:
        """All that is wrong with these drafts, and whatever could not be read."""
        examined = self.examine(self.cases_of(drafts), describe=False).values()
        return sorted([*self._intake.problems, *(p for each in examined for p in each.problems)])

    def cases_of(self, drafts: Iterable[Draft]) -> list[Case]:
        cases = []
        for draft in drafts:
            for page in self._intake.pages([draft]):
                live = draft.known.live if draft.known else None
                try:
                    plan = plan_for(self.site, page.path, page.content, live)
                except LoopXError as error:
                    self._intake.unreadable(draft.id, error)
                    continue
                parcel = Parcel.of(page.path, page.content, plan, page.read)
                cases.append(Case(draft.id, page.content, self._configured(parcel), draft))
        return cases

    def case_of(self, revision: Revision) -> Case:
        content, read = revision.content, partial(revisions.blob, self._state)
        plan = plan_for(self.site, revision.path, content, revision.live)
        parcel = self._configured(Parcel.of(revision.path, content, plan, read))
        if content.action is not Action.WRITE:
            return Case(revision.id, content, parcel, None)
        files = {path: read(digest) for path, digest in content.inputs.items()}
        item = ContentItem.from_markdown(text_of(read(content.source)), origin=revision.id)
        tree: Tree = self._intake.folder(revision.folder)
        if (commit := revision.origin.commit) and self._kernel:
            tree = Commit(fetch_snapshot(self._kernel, commit), commit, revision.folder)
        draft = Draft(revision.id, revision.path, item.with_files(files), tree)
        return Case(revision.id, content, parcel, draft)

    def examine(
        self, cases: Sequence[Case], *, source: bool = True, describe: bool = True
    ) -> dict[str, Examination]:
        """One build serves them all. Without `source`, only what the build finds counts.

        Without `describe`, nothing is noted of how a page is served.
        """
        no_build = self.no_build
        found = {case.id: list(self._refusals(case)) for case in cases}
        buildable = [] if no_build else [case for case in cases if not found[case.id]]
        results = {}
        if buildable:
            with self.trial(buildable, describe=describe) as trial:
                results = trial.results
        examinations = {}
        for case in cases:
            problems, result = found[case.id], results.get(case.id)
            if source and case.draft:
                is_built = bool(result and result.shows_text)
                problems += self._in_source(case, case.draft, links=not is_built)
            if result:
                meant = case.draft and is_unrendered(case.draft.item)
                problems += (p for p in result.problems if not (meant and p.rule == "left-out"))
            how = f"The site was not built: {no_build}." if no_build else "The site builds with it."
            if result and result.served:
                how += f" Its address is {result.served.address}"
            kept, overruled = self.sift(sorted(set(problems)), case)
            remarks = (how, *self.warnings(), *overruled)
            examinations[case.id] = Examination(
                case.parcel, self.site, kept, remarks, result.served if result else None
            )
        return examinations

    def warnings(self) -> list[str]:
        """What the owner should know about the site, whatever the page."""
        return list(habits_of(self.site).warnings()) if self.site else []

    def links_to_unpublished(self, case: Case) -> tuple[PageProblem, ...]:
        """Its links to drafts that are neither on the site nor about to go out.

        They pass a review, so that pages can be written together, and hold up publishing.
        """
        if (draft := case.draft) is None:
            return ()
        problems = [
            PageProblem(
                case.id, link.line, "link", f"link {link.url} leads to an unpublished draft"
            )
            for link, path in self._checker.links_to_drafts(draft)
            if not self._will_be_there(path, revisions.find(self._state, draft.folder + path))
        ]
        return self.sift(problems, case).kept

    def sift(self, problems: Sequence[PageProblem], case: Case) -> overruling.Sifted:
        return overruling.sift(self._overrulings, problems, case.content.hash)

    @contextmanager
    def trial(self, cases: Sequence[Case], *, describe: bool = False) -> Iterator["Trial"]:
        """The site built without these pages and with them. Only if there is no `no_build`."""
        from .building.trial import Trial
        from .building.workshop import workshop

        assert self._kernel is not None
        assert self.site is not None
        ids = {case.id for case in cases}
        with workshop(self._kernel, self.site, self._settings) as shop:
            trial = Trial(shop, self.site, [self._candidate(case, ids) for case in cases])
            trial.run(describe=describe)
            yield trial

    def _will_be_there(self, path: str, item: Revision | None) -> bool:
        if self.site and habits_of(self.site).present(path):
            return True
        if item is None:
            return self.site is None  # Of a target that cannot be seen, nothing is known.
        if item.state is ItemState.APPROVED and (item.publish_at or 0) <= self._state.now:
            return item.content.action is not Action.UNPUBLISH
        return item.live is not None and item.live.content.action is not Action.UNPUBLISH

    def _configured(self, parcel: Parcel) -> Parcel:
        return attrs.evolve(parcel, navigation=self._settings.navigation)

    def _candidate(self, case: Case, ids: Container[str]) -> "Candidate":
        from .building.candidates import Candidate

        draft, scheduled = case.draft, case.content.publish_at is not None
        if draft is None:
            return Candidate(case.id, case.parcel, case.parcel.text, scheduled=scheduled)
        linked = (path for _, path in self._checker.links_to_drafts(draft))
        return Candidate(
            case.id,
            case.parcel,
            source=draft.item.to_markdown().replace("\r\n", "\n"),
            links=outline_of(draft.item).links,
            excused=frozenset(stem_of(path) for path in linked if draft.folder + path not in ids),
            scheduled=scheduled,
        )

    def _refusals(self, case: Case) -> Iterable[PageProblem]:
        parcel = case.parcel
        if self.site is None or parcel.gone:
            return []
        habits = habits_of(self.site)
        causes = [*habits.refusals(parcel.path, parcel.files), *filter(None, [habits.unreadable])]
        for key in (parcel.path, *parcel.files):
            try:
                self.site.path(key)
            except LoopXError as error:
                causes.append(str(error))
        return [PageProblem(case.id, 1, "place", cause) for cause in causes]

    def _in_source(self, case: Case, draft: Draft, *, links: bool) -> list[PageProblem]:
        """Without what the live page has too. A credential is always named."""
        problems = self._checker.problems(draft, links=links)
        if not problems or self.site is None or not (present := case.parcel.plan.present):
            return problems
        try:
            live = ContentItem.from_markdown(self.site.text(present), origin=draft.id)
        except LoopXError:
            return problems
        known = Counter(
            p.message for p in self._checker.problems(Draft(draft.id, present, live), links=links)
        )
        now = Counter(problem.message for problem in problems)
        always = ("credential", "slug")
        return [p for p in problems if p.rule in always or now[p.message] > known[p.message]]
