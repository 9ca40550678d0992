"""Before the first paid turn: does the measure give a number, and is that number steady?"""

import re
from statistics import median

from attrs import evolve, frozen

from loopx_core import Kernel, Output, Refused, Settings, TrialWorkdir, fault_point, try_out

from .numbers import Reading, Unreadable, read
from .settings import Aim
from .verifier import ending

_RUNS = 4
# `grep -c` exits with 1 when it counts nothing, which is the very number that is wanted.
_ENDS_IN_A_COUNT = re.compile(r"\b(e?grep|rg)\b[^|;&]*\s(-\w*c\w*|--count)\b[^|;&]*$")


@frozen
class Baseline:
    """The measure on the owner's last commit, whose files are `tree`. `aim` has what was learnt."""

    aim: Aim
    number: float
    numbers: tuple[float, ...]
    output: str
    tree: str


def find_baseline(kernel: Kernel, aim: Aim, settings: Settings) -> Baseline:
    """Run the measure a few times. Raises `Refused`, with its output, if it is unfit."""
    numbers: list[float] = []
    with try_out(kernel, settings) as workdir:
        for _ in range(_RUNS):
            ran = workdir.run(["/bin/sh", "-c", aim.measure], timeout=settings.check_timeout)
            if not numbers:
                is_picked = bool(aim.pattern or aim.key) and ran.code == 1
                aim = evolve(
                    aim, may_exit_1=is_picked or bool(_ENDS_IN_A_COUNT.search(aim.measure))
                )
                aim = evolve(aim, unit=_reading(aim, ran).unit)
            numbers.append(_reading(aim, ran).number)
        fault_point("improve.tried")
        _require_green_check(workdir, settings)
        tree = workdir.tree
    aim = evolve(aim, noisy=aim.noisy or len(set(numbers)) > 1)
    return Baseline(aim, median(numbers), tuple(numbers), ending(ran), tree)


def _require_green_check(workdir: TrialWorkdir, settings: Settings) -> None:
    """Every attempt would be dropped for a failure that is not its own."""
    if not (settings.check and settings.preflight) or settings.allow_failing:
        return
    ran = workdir.run(["/bin/sh", "-c", settings.check], timeout=settings.check_timeout)
    if ran.code:
        raise Refused(
            "The check fails already, so no attempt could land. No turn was paid for.\n"
            "Mend it, or accept the tests that fail with --allow-failing.\n"
            f"It printed:\n{ending(ran)}"
        )


def _reading(aim: Aim, ran: Output) -> Reading:
    try:
        return read(aim, ran)
    except Unreadable as error:
        advice = ""
        if ran.code == 1 and not (aim.pattern or aim.key):
            advice = " If that only means that it found something, pick the number with --pattern."
        output = ending(ran)
        said = f"It printed:\n{output}" if output else "It printed nothing."
        raise Refused(f"{error}{advice} No turn was paid for.\n{said}") from None
