"""Finding the code of the tests that speak for some work: those that went from red to green."""

import re
from collections.abc import Iterator, Mapping, Sequence

from loopx_core import Tested, TestResult
from loopx_core.builtin.verifiers.reading.cases import Case
from loopx_core.builtin.verifiers.reading.library import Library
from loopx_core.builtin.verifiers.reading.source import Source, Token

_MOST_CASES, _MOST_FILES, _MOST_READ, _MOST_LITERALS = 40, 5, 100, 200


class Witnesses:
    """`product` is each changed file of code that is not a test, with its new tokens."""

    def __init__(
        self, library: Library, tested: Tested, product: Mapping[Source, Sequence[Token]]
    ) -> None:
        self._library, self._work = library, library.work
        self._tested, self._product = tested, product

    def find(self) -> list[Case]:
        """Where no test can be found by its name, parts of files stand in for them."""
        tested = self._tested
        tests = [*tested.fixed, *self._never_reached()]
        cases = self._library.cases(self._work.commit, tests[: _MOST_CASES * 5])[:_MOST_CASES]
        if not cases and (tested.fixed or not tested.new.tests):
            owners = self._parts(self._files_that_may_have_failed(), is_new=False)
            return [*owners, *self._added_tests()]
        if not (tested.fixed or tested.old.tests or tested.old.run.passed):
            return [*cases, *self._added_tests()]  # On the old code, the check came to no test.
        return cases

    def _added_tests(self) -> Iterator[Case]:
        paths = [path for path in self._library.changed if self._work.is_test(path)]
        return self._parts([*paths, *(source.path for source in self._product)], is_new=True)

    def _never_reached(self) -> list[TestResult]:
        """The owner's tests that a failing step, such as a linter, kept from running before.

        Any of them may have been red. Those that matter have a literal that is new to the code.
        """
        tested = self._tested
        known = {*tested.old.tests, *(test.name for test in tested.fixed)}
        unknown = [
            test
            for test in tested.new.tests.values()
            if test.passed
            and test.name not in known
            and test.file
            and test.file not in self._library.changed
        ]
        if tested.old.run.passed or not unknown:
            return []
        files = set(self._files_with_new_literals())
        return [test for test in unknown if test.file in files]

    def _files_that_may_have_failed(self) -> list[str]:
        """Those that the check or its old failure names, and then any with a telling literal."""
        old = self._tested.old.run
        if old.passed:
            return []
        named = re.findall(r"\w[\w./-]*\.\w+", f"{old.command}\n{old.tail}")
        paths = dict.fromkeys([*named, *self._files_with_new_literals()])
        return [path for path in paths if self._work.is_test(path) or path.endswith(".rs")]

    def _files_with_new_literals(self) -> list[str]:
        """The files that hold a literal which the work brings to the code, and has not moved."""
        library, work = self._library, self._work
        literals = {t.value for added in self._product.values() for t in added if t.is_literal}
        removed = [path for path, change in library.changed.items() if not change.new]
        for path in (*(source.path for source in self._product), *removed[:_MOST_READ]):
            if not work.is_test(path):
                literals -= {token.value for token in library.source(work.before, path).tokens}
        telling = sorted(text for text in literals if 1 < len(text) < 200 and text.isprintable())
        return work.search(work.commit, telling[:_MOST_LITERALS])

    def _parts(self, paths: Sequence[str], *, is_new: bool) -> Iterator[Case]:
        """Of the tests in each file, the lines that the work adds, or else the old ones."""
        library, found = self._library, 0
        for path in paths[:_MOST_READ]:
            source = library.source(self._work.commit, path)
            start = 0 if self._work.is_test(path) else source.end_of_code
            added = library.added(path) if path in library.changed else {}
            tokens = [t for t in source.tokens if t.start >= start and (t.line in added) == is_new]
            if tokens:
                yield Case(source, tokens, tokens)
                found += 1
            if found == _MOST_FILES:
                return
