"""The conformance suite for a toolchain. Subclass `ToolchainTests`, and give it a small project:

class TestMine(ToolchainTests):
    check = "run-tests"
    files = {"calc.x": ..., "calc_test.x": ...}  # One test passes, and one fails.
    fix = {"calc.x": ...}  # With these files, both pass.
    test_file = "calc_test.x"

    @pytest.fixture
    def toolchain(self):
        return Plugin()
"""

from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar

import pytest

from loopx_core import (
    Finding,
    Judgement,
    Kernel,
    PluginKind,
    Submission,
    TestRun,
    Toolchain,
    prove,
)
from loopx_core.testing.project import TestProject

Judge = Callable[..., Judgement]


class _CountsRuns(Toolchain):
    def __init__(self) -> None:
        self.runs = 0

    def record(self, run: TestRun) -> Mapping[str, str]:
        self.runs += 1
        return {}


class _AsksForOneTest:
    """Runs the check for each test alone, as experiments do, and notes whether that test `ran`.

    The judge makes up for a test that was left out with a second run, of the whole check.
    """

    def __init__(self, counter: _CountsRuns) -> None:
        self._counter = counter
        self.ran: dict[str, bool] = {}

    def verify(self, work: Submission) -> Iterable[Finding]:
        for tested in work.tested:
            for test in list(tested.new.tests.values())[:3]:
                command, runs = tested.check.command, self._counter.runs
                trial = work.trial(command, work.commit, "one test", only=[test], again=True)
                self.ran[test.name] = trial.passes(test.name) and self._counter.runs == runs + 1
        return ()


class ToolchainTests:
    """No other toolchain is on, so all that is known of the project is known by this one."""

    check: ClassVar[str]
    files: ClassVar[Mapping[str, str]]
    fix: ClassVar[Mapping[str, str]]
    test_file: ClassVar[str]

    @pytest.fixture
    def judge(self, toolchain: Toolchain, project: TestProject, kernel: Kernel) -> Judge:
        """Commits the files `before` and then those of the `work`, and judges the second commit."""
        kinds = (PluginKind.TOOLCHAIN, PluginKind.VERIFIER)
        others = {f"plugins.{n}": False for kind in kinds for n in kernel.plugins.names(kind)}
        kernel.register("under_test", toolchain, PluginKind.TOOLCHAIN)

        def judgement(before: Mapping[str, str], work: Mapping[str, str], check: str) -> Judgement:
            project.commit(before)
            project.commit(work)
            settings = {"check": check, "sandbox": False, **others}
            (change,) = prove(project.root, base="HEAD~", settings=settings, plugins=kernel.plugins)
            return change.judgement

        return judgement

    def test_a_fix_is_proven_by_the_test_that_it_turns_green(self, judge: Judge) -> None:
        judgement = judge(self.files, self.fix, self.check)

        assert judgement.tests, "It reported no tests."
        assert not judgement.tests.vanished, "A test's name must be the same in every run."
        assert 0 < len(judgement.tests.fixed) < judgement.tests.ran
        assert judgement.proof == "proven"

    def test_a_test_that_breaks_is_named_with_its_cause(self, judge: Judge) -> None:
        undone = {name: self.files[name] for name in self.fix}
        judgement = judge({**self.files, **self.fix}, undone, self.check)

        assert judgement.proof is None
        assert judgement.tests, "It reported no tests."
        assert judgement.tests.broken
        assert any(test.message or test.output for test in judgement.tests.broken)
        assert all(test.file in ("", *self.files) for test in judgement.tests.broken)

    def test_a_test_that_is_asked_for_runs(self, judge: Judge, kernel: Kernel) -> None:
        kernel.register("counter", counter := _CountsRuns(), PluginKind.TOOLCHAIN)
        kernel.register("asker", asker := _AsksForOneTest(counter), PluginKind.VERIFIER)

        judge(self.files, self.fix, self.check)

        assert asker.ran
        assert [name for name, ran in asker.ran.items() if not ran] == []

    def test_its_tests_are_protected(self, judge: Judge) -> None:
        judgement = judge(self.files, {self.test_file: ""}, "true")

        assert self.test_file in judgement.protected

    def test_it_has_nothing_to_say_of_another_project(self, judge: Judge) -> None:
        check = r"printf 'FAIL\nerror: \377\n1..\n<a\n{\n'; test -f new.txt"
        judgement = judge({}, {"new.txt": "new"}, check)

        assert (judgement.proof, judgement.tests, judgement.findings) == ("proven", None, ())
