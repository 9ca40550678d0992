"""What the experiments share: the work's code, the tests that speak for it, and trying edits."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from loopx_core import Submission, Tested, TestResult, Trial
from loopx_core.builtin.verifiers.reading.cases import (
    Case,
    family_of,
    whole_file,
)
from loopx_core.builtin.verifiers.reading.library import Library
from loopx_core.builtin.verifiers.reading.source import Edit, Source, Token

_MOST_FILES, _MOST_CASES, _MOST_LITERALS = 100, 40, 200
_UNIT_TESTS = re.compile(r"(?m)^#\[cfg\(test\)\]\s*(#\[.*\]\s*)*(pub )?mod \w+ \{")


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
            tests = _UNIT_TESTS.search(source.text)
            end = tests.start() if tests else len(source.text)
            found[source] = [t for t in source.tokens if t.line in added and t.start < end]
        return found

    @cached_property
    def witnesses(self) -> list[Case]:
        """The tests that went from red to green, or may have, with the failures that they had.

        Where none can be found by its name, they are the files of tests that the check or its
        old failure names.
        """
        work, old, fixed = self.work, self.tested.old, self.tested.fixed
        tests = [*fixed, *self._never_reached()]
        cases = self.cases(work.commit, tests[: _MOST_CASES * 5])[:_MOST_CASES]
        if cases or old.run.passed or (self.tested.new.tests and not fixed):
            return cases
        named = dict.fromkeys(re.findall(r"\w[\w./-]*\.\w+", f"{self.command}\n{old.run.tail}"))
        paths = [path for path in named if work.is_test(path) and path not in self.changed]
        return list(filter(None, (whole_file(self.source(work.commit, p)) for p in paths[:5])))

    def _never_reached(self) -> list[TestResult]:
        """The owner's tests that a failing step, such as a linter, kept from running before.

        Any of them may have been red. Those that matter have a literal that is new to the code.
        """
        work, tested = self.work, self.tested
        known = {*tested.old.tests, *(test.name for test in tested.fixed)}
        unknown = [
            test
            for test in tested.new.tests.values()
            if test.passed
            and test.name not in known
            and test.file
            and test.file not in self.changed
        ]
        if tested.old.run.passed or not unknown:
            return []
        literals: set[str] = set()
        for source, added in self.product.items():
            before = {token.value for token in self.source(work.before, source.path).tokens}
            literals |= {token.value for token in added if token.is_literal} - before
        telling = sorted(text for text in literals if 1 < len(text) < 200 and text.isprintable())
        files = set(work.search(work.commit, telling[:_MOST_LITERALS]))
        return [test for test in unknown if test.file in files]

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
