"""What became of single tests: in one run of a check, and from before some work to after it."""

from collections.abc import Iterable
from enum import StrEnum

from attrs import evolve, field, frozen

from loopx_core.state.wording import some_of

_KEPT, _KEPT_WITH_OUTPUT = 50, 10


class TestOutcome(StrEnum):
    """How a test ended. `ERROR` is for what never ran, as it could not be loaded or compiled."""

    __test__ = False

    PASSED = "passed"
    SKIPPED = "skipped"
    EXPECTED_FAILURE = "expected_failure"
    FAILED = "failed"
    ERROR = "error"


@frozen
class TestResult:
    """One test in one run. Its `name` is the same in every run, and no other test has it.

    `file` is its path from the project's top, if the runner tells. For a failure, `message` is
    the cause in a line or two, and `output` the rest, such as a traceback.
    """

    __test__ = False

    name: str
    outcome: TestOutcome
    file: str = field(default="", kw_only=True)
    message: str = field(default="", kw_only=True)
    output: str = field(default="", kw_only=True)

    @property
    def passed(self) -> bool:
        return self.outcome is TestOutcome.PASSED

    @property
    def failed(self) -> bool:
        return self.outcome in (TestOutcome.FAILED, TestOutcome.ERROR)


@frozen(kw_only=True)
class RollCall:
    """The tests of some work, compared by name with those before it. `ran` counts them.

    `fixed` went from red to green, and are given as they failed on the old code. `broken` fail on
    the work, and passed before or are new. `still_failing` failed before it too. `vanished` ran
    before, and are now gone, skipped or expected to fail. `flaky` both passed and failed on the
    same files, and are in no other list.
    """

    ran: int = 0
    fixed: tuple[TestResult, ...] = ()
    broken: tuple[TestResult, ...] = ()
    still_failing: tuple[TestResult, ...] = ()
    vanished: tuple[TestResult, ...] = ()
    flaky: tuple[TestResult, ...] = ()

    def abridged(self) -> "RollCall":
        """As a turn keeps it: 50 tests in each list, and the output of the first 10 that fail."""
        return RollCall(
            ran=self.ran,
            fixed=_abridged(self.fixed, 0),
            broken=_abridged(self.broken, _KEPT_WITH_OUTPUT),
            still_failing=_abridged(self.still_failing, _KEPT_WITH_OUTPUT),
            vanished=_abridged(self.vanished, 0),
            flaky=_abridged(self.flaky, 0),
        )


def _abridged(tests: tuple[TestResult, ...], with_output: int) -> tuple[TestResult, ...]:
    bare = (evolve(test, output="") for test in tests[with_output:_KEPT])
    return (*tests[:with_output], *bare)


def named(tests: Iterable[TestResult], most: int = 5) -> str:
    """Some tests for a sentence, such as `a, b and 3 more`."""
    names = [test.name if len(test.name) <= 100 else f"{test.name[:99]}…" for test in tests]
    return some_of(names, most)
