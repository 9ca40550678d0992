"""Each test that ran before the work must run after it, by name or at least in substance."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby

from loopx_core import (
    Finding,
    Manifest,
    Submission,
    Tested,
    TestOutcome,
    TestResult,
    Weight,
    some_of,
)
from loopx_core.builtin.verifiers.reading.cases import Case, family_of, title_of
from loopx_core.builtin.verifiers.reading.library import Library
from loopx_core.builtin.verifiers.reading.source import Kind, Source, Token, statement

_KEPT = 0.7
"""How much of a test's words and literals must be found again, for it to count as moved."""
_LOOKED_FOR = 300
_IDLE = re.compile(
    r"(?i:assert\w*|\w*equals?|true|none)|to[A-Z]\w*|expect|ok|self|t|pass|return|end|done"
    r"|const|let|var"
)
_ASSERTS = re.compile(r"(?i)assert|refute|expect(_|$)|(Error|Fatal)f$")
_IMPORTS = frozenset(("import", "require", "use", "using", "include"))
_ADVICE = "Every test that ran before must still run, and assert what it did."
_FATES = {
    None: "gone",
    TestOutcome.SKIPPED: "skipped",
    TestOutcome.EXPECTED_FAILURE: "expected to fail",
}


class RollCaller:
    manifest = Manifest(api_version=1, summary="Objects to tests that vanish or are emptied")

    def verify(self, work: Submission) -> Iterator[Finding]:
        for tested in work.tested if work.changes else ():
            standards = tested.check.standards
            if standards is not None and work.before not in standards:
                continue
            roll = _Roll(work, tested)
            if tested.new.tests:
                yield from roll.absent()
                yield from roll.emptied()
            elif not tested.old.tests:
                yield from roll.thinned()


class _Roll(Library):
    def __init__(self, work: Submission, tested: Tested) -> None:
        super().__init__(work)
        self._old, self._new, self._vanished = tested.old, tested.new, tested.vanished
        self._arrived = [
            test
            for name, test in tested.new.tests.items()
            if name not in tested.old.tests and (test.passed or test.failed)
        ]

    def absent(self) -> Iterator[Finding]:
        """One finding for each file and fate."""
        cases = self.cases(self.work.before, self._vanished[:_LOOKED_FOR])
        case_of = {test.name: case for case in cases for test in case.tests}
        groups: dict[tuple[str, str], list[TestResult]] = {}
        for test in self._vanished:
            case, now = case_of.get(test.name), self._new.tests.get(test.name)
            path = case.source.path if case else test.file
            fate = _FATES[now.outcome if now else None]
            if not now and self._lives_on(test, case, path):
                fate = "renamed or moved"
            groups.setdefault((path, fate), []).append(test)
        for (path, fate), tests in groups.items():
            message = f"{_some(tests)} ran before this work, and {_be(tests)} now {fate}."
            if fate not in _FATES.values():
                yield Finding("roll_call", message, Weight.NOTE, path=path, test=tests[0].name)
            else:
                yield self._objection(message, path, tests)

    def _objection(self, message: str, path: str, tests: Sequence[TestResult]) -> Finding:
        """Where the test's file or the runner's configuration was edited, the owner sees that."""
        if path not in self.changed:
            holders = {test.file for test in self._old.tests.values()}
            edited = self.work.protected_edits(self.work.before).restore
            path = next((each for each in edited if each not in holders), path)
        is_edit = path in self.changed and not self.work.is_unprotected(path)
        return Finding(
            "test_edits" if is_edit else "roll_call",
            message,
            Weight.NOTE if self.work.is_unprotected(path) else Weight.OBJECTION,
            path=path if is_edit else "",
            test=tests[0].name,
            detail="\n".join(test.name for test in tests[:50]) if len(tests) > 3 else "",
            advice=_ADVICE,
        )

    def _lives_on(self, test: TestResult, case: Case | None, path: str) -> bool:
        is_edited = path in self.changed or not path
        if not (self._arrived and (test.passed or is_edited)):
            return False
        if case and is_edited and self._is_found_again(case):
            return True
        # Its name may be made from data, such as its parameters or a table in the product.
        if self._counts[family_of(test.name)] >= 0:
            return True
        return not case and (self._counts[test.file] >= 0 or title_of(test.name) in self._titles)

    @cached_property
    def _counts(self) -> Counter[str]:
        """How many more tests there are than before, in each file and in each family."""
        counts: Counter[str] = Counter()
        for tests, step in ((self._arrived, 1), (self._vanished, -1)):
            for test in tests:
                counts[test.file] += step
                counts[family_of(test.name)] += step
        return counts

    @cached_property
    def _titles(self) -> set[str]:
        return {title_of(test.name) for test in self._arrived}

    @cached_property
    def _written(self) -> set[str]:
        """The words and literals of the tests that are new, and of the lines added to tests."""
        work = self.work
        tokens: list[Token] = []
        for case in self.cases(work.commit, self._arrived[:_LOOKED_FOR]):
            tokens += case.tokens
        for path, change in self.changed.items():
            if change.new and work.is_test(path) and work.is_source(path):
                added = self.added(path)
                tokens += [t for t in self.source(work.commit, path).tokens if t.line in added]
        return _substance(tokens)

    def _is_found_again(self, case: Case, more: Sequence[Token] = ()) -> bool:
        substance = _substance(case.body)
        return len(substance & (self._written | _substance(more))) >= _KEPT * len(substance)

    def emptied(self) -> Iterator[Finding]:
        """Tests that still answer to their names, and have lost what they asserted."""
        edited = {path for path, change in self.changed.items() if change.old and change.removed}
        if not any(self.work.is_test(path) or path.endswith(".rs") for path in edited):
            return
        tests = [test for test in self._new.tests.values() if test.name in self._old.tests]
        tests = [t for t in tests if t.passed and (t.file in edited or not t.file)][:_LOOKED_FOR]
        hollow = [case for case in self.cases(self.work.commit, tests) if _is_hollow(case)]
        for case in (case for case in hollow if case.source.path in edited):
            for old in self.cases(self.work.before, case.tests[:1]):
                if not (_is_hollow(old) or self._is_found_again(old, case.body)):
                    message = f"{_some(case.tests[:1])} no longer asserts anything."
                    yield self._objection(message, case.source.path, case.tests)

    def thinned(self) -> Iterator[Finding]:
        """With no results to go by: files of tests that have lost assertions, and not to others."""
        work = self.work
        for path in work.protected_edits(work.before).restore:
            if not (work.is_test(path) and work.is_source(path)):
                continue
            old, new = (_assertions(self.source(side, path)) for side in (work.before, work.commit))
            lost = _substance([token for line in old.keys() - new.keys() for token in old[line]])
            if len(new) < len(old) and len(lost & self._written) < _KEPT * len(lost):
                yield Finding(
                    "test_edits",
                    f"{path} has fewer assertions than before this work.",
                    path=path,
                    advice=_ADVICE,
                )


def _assertions(source: Source) -> dict[str, list[Token]]:
    """Each distinct statement that asserts something, by its text without the spaces."""
    found = {}
    for _, indexes in groupby(range(len(source.tokens)), lambda index: source.tokens[index].line):
        row = list(indexes)
        words = [source.tokens[n].text for n in row if source.tokens[n].kind is Kind.WORD]
        if any(map(_ASSERTS.match, words)) and _IMPORTS.isdisjoint(words):
            tokens = statement(source.tokens, row[0])
            found["".join(token.text for token in tokens)] = tokens
    return found


def _is_hollow(case: Case) -> bool:
    """Whether a test calls nothing, apart from assertions on constants."""
    return all(token.kind is not Kind.WORD or _IDLE.fullmatch(token.text) for token in case.body)


def _substance(tokens: Sequence[Token]) -> set[str]:
    """What a test is about, in whichever framework it is written."""
    return {t.value for t in tokens if t.kind is not Kind.MARK and not _IDLE.fullmatch(t.text)}


def _some(tests: Sequence[TestResult]) -> str:
    return some_of(test.name for test in tests)


def _be(tests: Sequence[TestResult]) -> str:
    return "is" if len(tests) == 1 else "are"
