"""Builds a site without some pages and with them, and finds what they newly break."""

from collections.abc import Sequence

import attrs

from ..site import Site
from ..trees import Overlay, text_of
from . import breakage
from .blame import blame
from .candidates import Builds, Candidate, Result
from .locating import Marker, by_name
from .output import Output
from .serving import how_served
from .workshop import BuildFailed, Workshop


class Trial:
    """`run` fills in `results`, by id, and `after`: the site with the pages that build."""

    def __init__(self, workshop: Workshop, site: Site, candidates: Sequence[Candidate]) -> None:
        self._workshop, self._site, self._candidates = workshop, site, list(candidates)
        self._future = any(candidate.scheduled for candidate in candidates)
        self.marker = Marker(candidates)
        self.results = {candidate.id: Result() for candidate in candidates}
        self.after: Output | None = None

    def run(self, *, describe: bool) -> None:
        """With `describe`, each result also says how to know its page once it is served."""
        before = self._build_before()
        self.after = self._build_after(before)
        if self.after is None:
            return
        builds = Builds(before, self.after)
        old = self.marker.find(before, builds) if before else {}
        new = self.marker.find(self.after, builds)
        for candidate in self._candidates:
            parcel, result = candidate.parcel, self.results[candidate.id]
            result.old = old.get(candidate.id, "")
            if not parcel.gone:
                result.new = new.get(candidate.id) or by_name(candidate, builds, result.old)
                result.shows_text = candidate.id in new
                result.problems += breakage.misplaced(candidate, result, builds)
            if result.shows_text:
                result.problems += breakage.broken_links(candidate, result, builds)
            if describe:
                live = text_of(self._site.read(parcel.plan.present)) if result.old else ""
                result.served = how_served(parcel, live, result, builds, self.marker.pattern)
        if before:
            for problem in breakage.losses(self._candidates, self.results, before, self.after):
                self.results[problem.file].problems.append(problem)

    def _build_before(self) -> Output | None:
        """None if the site does not build as it is."""
        marked = {
            key: self.marker.marked(self._site.read(key), candidate)
            for candidate in self._candidates
            if (key := candidate.parcel.plan.present)
        }
        try:
            return self._workshop.build(marked, future=self._future)
        except BuildFailed:
            return None

    def _build_after(self, before: Output | None) -> Output | None:
        """Pages that make the build fail drop out, and the rest are built again."""
        while self._candidates:
            try:
                return self._workshop.build(self._writes(), future=self._future)
            except BuildFailed as failure:
                for problem in blame(self._candidates, failure, before):
                    unmarked = self.marker.pattern.sub("", problem.message)
                    self.results[problem.file].problems.append(
                        attrs.evolve(problem, message=unmarked)
                    )
            self._candidates = [c for c in self._candidates if not self.results[c.id].problems]
        return None

    def _writes(self) -> dict[str, bytes | None]:
        """Each parcel edits the navigation as the one before it left that."""
        writes: dict[str, bytes | None] = {}
        paths: dict[str, bytes | None] = {}
        site = attrs.evolve(self._site, tree=Overlay(self._site.tree, paths))
        for candidate in self._candidates:
            for key, data in candidate.parcel.writes(site).items():
                writes[key] = paths[site.path(key)] = data
        for candidate in self._candidates:
            if page := writes.get(candidate.parcel.path):
                writes[candidate.parcel.path] = self.marker.marked(page, candidate)
        return writes
