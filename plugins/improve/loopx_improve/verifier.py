"""Measuring finished work, beside the code that it follows."""

from collections.abc import Iterator

from attrs import frozen

from loopx_core import (
    Finding,
    LoopXError,
    Manifest,
    Output,
    Submission,
    Turn,
    Weight,
    fault_point,
    structure,
    unstructure,
)

from .cheats import cheats
from .comparing import Comparison, compare_noisy, compare_steady
from .numbers import Unreadable, read
from .settings import Aim, aim_of

KIND = "measure"
_OUTPUT = 2000
_REMEMBERED = 256


@frozen
class Measured:
    """What the measure said of a turn's work. With no `comparison`, it gave no number."""

    comparison: Comparison | None
    output: str = ""


def measured(turn: Turn) -> tuple[Finding, Measured] | None:
    for finding in turn.findings:
        if finding.kind == KIND:
            return finding, structure(finding.data, Measured)
    return None


def ending(ran: Output) -> str:
    return f"{ran.stdout}\n{ran.stderr}".strip()[-_OUTPUT:]


class Measurer:
    """Says in a note what the measure gives. The capability decides from that what lands."""

    manifest = Manifest(api_version=1, summary="Measures finished work", settings=Aim)

    def __init__(self) -> None:
        self._known: dict[tuple[str, ...], float] = {}

    def remember(self, aim: Aim, tree: str, number: float) -> None:
        """A steady measure need not run on the same files again."""
        self._known[aim.measure, aim.pattern, aim.key, tree] = number
        for stale in list(self._known)[:-_REMEMBERED]:
            self._known.pop(stale, None)

    def verify(self, work: Submission) -> Iterator[Finding]:
        aim = aim_of(work.settings)
        if aim is None or not work.changes or not work.settings.lands:
            return
        if objections := list(cheats(work, aim)):
            yield from objections
            return
        outputs: dict[str, str] = {}
        try:
            comparison = self._compare(work, aim, outputs)
        except Unreadable as error:
            data = unstructure(Measured(None, outputs.get(work.commit, "")))
            yield Finding(KIND, str(error), Weight.NOTE, data=data)
            return
        fault_point("improve.measured")
        data = unstructure(Measured(comparison, outputs.get(work.commit, "")))
        yield Finding(KIND, _sentence(aim, comparison), Weight.NOTE, data=data)

    def _compare(self, work: Submission, aim: Aim, outputs: dict[str, str]) -> Comparison:
        def measure(commit: str) -> float:
            key = aim.measure, aim.pattern, aim.key, work.tree(commit)
            if not aim.noisy and (known := self._known.get(key)) is not None:
                return known
            ran = _run(work, aim, commit)
            outputs[commit] = ending(ran)
            number = read(aim, ran).number
            self.remember(aim, key[-1], number)
            return number

        if aim.noisy:
            return compare_noisy(aim, lambda: measure(work.before), lambda: measure(work.commit))
        return compare_steady(aim, measure(work.before), measure(work.commit))


def _run(work: Submission, aim: Aim, commit: str) -> Output:
    """Work that makes the measure hang or flood is a loss, and no fault of this plugin's."""
    try:
        shell = ["/bin/sh", "-c", aim.measure]
        return work.run(shell, commit=commit, timeout=work.settings.check_timeout)
    except LoopXError as error:
        if type(error) is not LoopXError:
            raise
        raise Unreadable(f"The measure failed: {error}") from None


def _sentence(aim: Aim, comparison: Comparison) -> str:
    old, new = aim.shown(comparison.old), aim.shown(comparison.new)
    if comparison.is_gain:
        return f"The number went from {old} to {new}."
    if aim.noisy and aim.gain(comparison.old, comparison.new) > 0:
        return f"From {old} to {new} is within the noise."
    return (
        f"The number stayed at {old}." if old == new else f"The number got worse: {old} to {new}."
    )
