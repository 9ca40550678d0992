"""The number and its history in words: for the agent's brief, the terminal and the report."""

from collections.abc import Iterator, Sequence

from loopx_core import Section, fenced

from .records import Attempt, Standing
from .settings import Aim

_WIDTH = 24
_RULES = """\
Make one change that improves it, then exit. It lands only if the check passes and the number is \
better; otherwise it is dropped. Do not change the measure or its configuration, add suppressions, \
delete code that it measures, or write tests that assert nothing."""


def for_the_agent(aim: Aim, standing: Standing, attempts: Sequence[Attempt]) -> Iterator[Section]:
    text = f"It is {aim.shown(standing.best)} now; {aim}. The measure: {aim.measure}\n{_RULES}"
    yield Section("The number", text, from_owner=True)
    missed = [attempt for attempt in reversed(attempts) if not attempt.landed]
    if missed:
        yield Section("Tried without gain", "\n".join(map(_tried, missed[:8])))
    if standing.output:
        yield Section("The measure's output", fenced(standing.output))


def _tried(attempt: Attempt) -> str:
    what = attempt.summary or f"A change to {', '.join(attempt.files) or 'nothing'}"
    return f"- {what.rstrip('.')}: {attempt.reason}"


def summary(aim: Aim, standing: Standing) -> str:
    return f"From {aim.shown(standing.start)} to {aim.shown(standing.best)} ({aim})."


def for_the_owner(aim: Aim, standing: Standing, attempts: Sequence[Attempt]) -> str:
    return f"{summary(aim, standing)}\n\n{fenced(plot(aim, standing, attempts))}"


def plot(aim: Aim, standing: Standing, attempts: Sequence[Attempt]) -> str:
    """A bar for each turn: solid for a gain that landed, and light for what was dropped."""
    numbers = [standing.start, *(each.number for each in attempts if each.number is not None)]
    low, high = min(0, *numbers), max(numbers)

    def bar(number: float | None, block: str) -> str:
        share = (number - low) / (high - low) if number is not None and high > low else 0
        return (block * round(share * _WIDTH)).ljust(_WIDTH)

    rows = [("start", aim.shown(standing.start), bar(standing.start, "█"), "")]
    for attempt in attempts:
        number = "" if attempt.number is None else aim.shown(attempt.number)
        block = "█" if attempt.landed else "░"
        rows.append((attempt.turn, number, bar(attempt.number, block), fate(aim, attempt)))
    widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
    return "\n".join(
        f"{name.ljust(widths[0])}  {number.rjust(widths[1])} {blocks} {text}".rstrip()
        for name, number, blocks, text in rows
    )


def fate(aim: Aim, attempt: Attempt) -> str:
    if attempt.landed:
        return f"gained {aim.shown(attempt.gain)}, for {attempt.spent}"
    return f"dropped: {attempt.reason}"
