"""The code of the old commit and of the work, and the tests in it."""

from collections.abc import Sequence
from functools import cache

from loopx_core import Submission, TestResult
from loopx_core.builtin.verifiers.reading.cases import Case, find_case, function_of, title_of
from loopx_core.builtin.verifiers.reading.source import Source

_MOST_FILES = 100


class Library:
    """The files of the old code and of the work, each read once."""

    def __init__(self, work: Submission) -> None:
        self.work = work
        self.changed = {change.path: change for change in work.changes}
        self.source = cache(self._source)
        self.added = cache(work.added_lines)

    def _source(self, commit: str, path: str) -> Source:
        return Source(path, self.work.file(commit, path))

    def cases(self, commit: str, tests: Sequence[TestResult]) -> list[Case]:
        """The code of some tests, as far as it can be found. Tests may share a case."""
        found: dict[tuple[str, int], Case] = {}
        homeless = [test.name for test in tests if not test.file]
        names = {title_of(name) if " " in name else function_of(name) for name in homeless}
        paths = self.work.search(commit, sorted(filter(None, names))[:200]) if names else []
        paths = [path for path in paths if self.work.is_source(path)][:_MOST_FILES]
        for test in tests:
            sources = (self.source(commit, path) for path in ([test.file] if test.file else paths))
            cases = list(filter(None, (find_case(source, test.name) for source in sources)))
            if len(cases) == 1:
                key = cases[0].source.path, cases[0].tokens[0].start
                found.setdefault(key, cases[0]).tests.append(test)
        return list(found.values())
