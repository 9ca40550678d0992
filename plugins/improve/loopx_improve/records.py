"""Where a goal's number stands, and each attempt to improve it."""

from attrs import frozen

from loopx_core import RecordKind, Spend, State


@frozen(kw_only=True)
class Standing:
    """`misses` counts the attempts since the last gain, and `unpaid` is what they have cost.

    `output` is the end of what the measure printed for the `best` number.
    """

    start: float
    best: float
    output: str = ""
    attempts: int = 0
    misses: int = 0
    unpaid: Spend = Spend()


@frozen(kw_only=True)
class Attempt:
    """One turn. `summary` is the agent's account of it, and `reason` says why it was dropped.

    A gain's `spent` covers the attempts since the one before it.
    """

    turn: str
    todo: str
    number: float | None
    best: float
    gain: float = 0
    spent: Spend = Spend()
    summary: str = ""
    reason: str = ""
    files: tuple[str, ...] = ()

    @property
    def landed(self) -> bool:
        return not self.reason


STANDINGS = RecordKind("standing/", Standing)
ATTEMPTS = RecordKind("attempt/", Attempt)


def attempt_name(goal: str, number: int) -> str:
    return f"{goal}/{number:06}"


def latest_attempts(state: State, goal: str, limit: int | None = None) -> list[Attempt]:
    """Oldest first."""
    records = state.records(f"{ATTEMPTS.prefix}{goal}/", reverse=True, limit=limit)
    return [ATTEMPTS.value(record) for record in reversed(records)]
