"""All that is checked of pages: their source, and the site as its generator builds it with them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import attrs

from loopx_core import Kernel, LoopXError, State, fetch_snapshot

from . import overruling, revisions
from .checks import Checker, Draft, is_unrendered
from .generators import Generator
from .habits import habits_of
from .intake import Intake
from .parcels import Parcel, plan_for
from .problems import PageProblem
from .revisions import Action, Content, Revision, Served
from .schemas import ContentItem
from .site import Site
from .trees import Commit, Tree, text_of

if TYPE_CHECKING:
    from .building.trial import Trial
    from .building.workshop import Workshop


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
        return Case(
            revision.id,
            content,
            parcel,
            Draft(revision.id, revision.path, item.with_files(files), tree),
        )

    def examine(
        self, cases: Sequence[Case], *, source: bool = True, describe: bool = True
    ) -> dict[str, Examination]:
        """One build serves them all. Without `source`, only what the build finds counts.

        Without `describe`, nothing is noted of how a page is served.
        """
        no_build = self.no_build
        found = {case.id: list(self._refusals(case)) for case in cases}
        buildable = [] if no_build else [case for case in cases if not found[case.id]]
        results = self._built(buildable, describe=describe).results if buildable else {}
        examinations = {}
        for case in cases:
            problems, result = found[case.id], results.get(case.id)
            if source and case.draft:
                problems += self._in_source(case, case.draft, links=not (result and result.new))
            if result:
                meant = case.draft and is_unrendered(case.draft.item)
                problems += (p for p in result.problems if not (meant and p.rule == "left-out"))
            how = f"The site was not built: {no_build}." if no_build else "The site builds with it."
            if result and result.served:
                how += f" Its address is {result.served.address}"
            kept, overruled = self._sifted(sorted(set(problems)), case.content.hash)
            remarks = (how, *self.warnings(), *overruled)
            examinations[case.id] = Examination(
                case.parcel, self.site, kept, remarks, result.served if result else None
            )
        return examinations

    def warnings(self) -> list[str]:
        site, drafts = self.site, self._settings.drafts
        if (
            site is None
            or site.generator is not Generator.JEKYLL
            or site.tree.home != self._state.root
        ):
            return []
        inside = site.root.parts == tuple(drafts.split("/"))[: len(site.root.parts)]
        name = drafts.rpartition("/")[2]
        if not inside or name.startswith("_") or name in habits_of(site).configuration:
            return []
        return [
            f'Jekyll would serve what you commit in {drafts}/. Set content_ops.drafts = "_drafts".'
        ]

    def preview(self, case: Case) -> str:
        from .building import preview
        from .building.workshop import workshop

        remarks = [f"Plain Markdown, without the site's theme: {self.no_build}."]
        if self._kernel and self.site and not self.no_build:
            with workshop(self._kernel, self.site, self._settings) as shop:
                trial = self._trial(shop, [case])
                result = trial.results[case.id]
                remarks = [str(p) for p in self._sifted(result.problems, case.content.hash)[0]]
                if trial.after and result.new:
                    return preview.from_output(trial.after, result.new, trial.mark, remarks)
            remarks.append("Plain Markdown, without the site's theme.")
        item = ContentItem.from_markdown(case.parcel.text, origin=case.parcel.path)
        return preview.from_source(
            item, case.parcel.path, partial(self._file, case.parcel), remarks
        )

    def addresses(self, case: Case) -> tuple[str, str]:
        """Where the page is served now, and where it would be. Empty if only a build could tell."""
        from .building.output import address_of

        assert self.site is not None
        if not self.no_build:
            result = self._built([case]).results[case.id]
            if failures := [p for p in result.problems if p.rule == "build"]:
                raise LoopXError(failures[0].message)
            return (result.old and address_of(result.old), result.new and address_of(result.new))
        habits, old = habits_of(self.site), case.parcel.plan.present
        before, after = (
            ContentItem.from_markdown(t) for t in (self.site.text(old), case.parcel.text)
        )
        return habits.address(old, before), habits.address(case.parcel.path, after)

    def _file(self, parcel: Parcel, path: str) -> bytes | None:
        site = self.site
        key = site.key(path[1:]) if site and path.startswith("/") else path
        if key in parcel.files:
            return parcel.files[key]
        found = site.find(path) if site else None
        return site.tree.read(found) if site and found else None

    def _configured(self, parcel: Parcel) -> Parcel:
        return attrs.evolve(parcel, navigation=self._settings.navigation)

    def _built(self, cases: Sequence[Case], *, describe: bool = False) -> "Trial":
        from .building.workshop import workshop

        assert self._kernel is not None
        assert self.site is not None
        with workshop(self._kernel, self.site, self._settings) as shop:
            return self._trial(shop, cases, describe=describe)

    def _trial(self, shop: "Workshop", cases: Sequence[Case], *, describe: bool = False) -> "Trial":
        from .building.trial import Entrant, Trial

        assert self.site is not None
        ids = {case.id for case in cases}
        entrants = [
            Entrant(
                case.id,
                case.parcel,
                case.draft.item.to_markdown().replace("\r\n", "\n")
                if case.draft
                else case.parcel.text,
                self._checker.linked_drafts(case.draft, ids) if case.draft else frozenset(),
                scheduled=case.content.publish_at is not None,
            )
            for case in cases
        ]
        trial = Trial(shop, self.site, entrants)
        trial.run(describe=describe)
        return trial

    def _refusals(self, case: Case) -> Iterable[PageProblem]:
        parcel = case.parcel
        if self.site is None or parcel.gone:
            return []
        causes = list(habits_of(self.site).refusals(parcel.path, parcel.files))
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

    def _sifted(
        self, problems: Sequence[PageProblem], digest: str
    ) -> tuple[tuple[PageProblem, ...], list[str]]:
        kept, overruled = [], []
        for problem in problems:
            if by := next((o for o in self._overrulings if o.covers(problem, digest)), None):
                overruled.append(
                    f"Line {problem.line}, overruled: {attrs.evolve(by, message=problem.message)}"
                )
            else:
                kept.append(problem)
        return tuple(kept), overruled
