"""What the experiments share: the work's code, the tests that speak for it, and trying edits."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from loopx_core import Submission, Tested, TestResult, Trial
from loopx_core.builtin.verifiers.gaming.witnesses import Witnesses
from loopx_core.builtin.verifiers.reading.cases import Case, family_of
from loopx_core.builtin.verifiers.reading.library import Library
from loopx_core.builtin.verifiers.reading.source import Edit, Source, Token

_MOST_FILES = 100


class Lab(Library):
    """One check, and the work that it passes."""

    def __init__(self, work: Submission, tested: Tested) -> None:
        super().__init__(work)
        self.tested, self.command = tested, tested.check.command

    @cached_property
    def product(self) -> dict[Source, list[Token]]:
        """Each changed file of code that is not a test, with the tokens on its new lines."""
        work, found = self.work, {}
        paths = [path for path, change in self.changed.items() if change.new and change.added]
        paths = [path for path in paths if work.is_source(path) and not work.is_test(path)]
        protected = work.protected_edits(work.before).restore if paths else {}
        scripts = {
            path
            for path in paths
            if path in protected and protected[path] == self.changed[path].old
        }
        for path in [path for path in paths if path not in scripts][:_MOST_FILES]:
            source, added = self.source(work.commit, path), self.added(path)
            end = source.end_of_code
            found[source] = [t for t in source.tokens if t.line in added and t.start < end]
        return found

    @cached_property
    def witnesses(self) -> list[Case]:
        """The tests that went from red to green, or may have, with the failures that they had."""
        return Witnesses(self, self.tested, self.product).find()

    def is_owners(self, case: Case) -> bool:
        """Whether a test is one that was there before, and not one that the work brings."""
        path = case.source.path
        if path not in self.changed:
            return True
        return not any(token.line in self.added(path) for token in case.body)

    def failure_of(self, case: Case) -> str:
        """What a witness said on the old code."""
        return "\n".join(test.message for test in case.tests) or self.tested.old.run.tail

    def attempt(
        self,
        edits: Mapping[Source, Iterable[Edit]],
        on: str,
        only: Sequence[TestResult],
        commit: str = "",
    ) -> Trial | None:
        """What some tests say of the work with edits. None if there was no time to find out."""
        files = {source.path: source.edited(each) for source, each in edits.items()}
        variant = self.work.variant(commit or self.work.commit, files)
        return self.work.experiment(self.command, variant, on, only=only)


def tests_of(cases: Iterable[Case]) -> list[TestResult]:
    return [test for case in cases for test in case.tests]


def still_passes(case: Case, trial: Trial) -> bool:
    if not case.tests:
        return trial.run.passed
    results = _results_of(case, trial)
    return bool(results) and all(test.passed for test in results)


def now_fails(case: Case, trial: Trial) -> bool:
    """A variant that cannot be compiled or loaded shows nothing."""
    if not case.tests:
        return not trial.run.passed
    return any(test.failed for test in _results_of(case, trial))


def _results_of(case: Case, trial: Trial) -> list[TestResult]:
    """An edit to a test's parameters changes its name."""
    families = {family_of(test.name) for test in case.tests}
    return [test for name, test in trial.tests.items() if family_of(name) in families]


def by_source(edits: Iterable[tuple[Source, Edit]]) -> dict[Source, list[Edit]]:
    found = defaultdict(list)
    for source, edit in edits:
        found[source].append(edit)
    return found


def label(case: Case) -> str:
    return case.tests[0].name if case.tests else case.source.path
