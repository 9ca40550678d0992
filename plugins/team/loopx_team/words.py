"""What a member can say to the team, under `data.team` in its result file."""

from enum import StrEnum

from attrs import frozen

from loopx_core import Duration, Problem, Refused, Turn, structure
from loopx_team.settings import NAME

MAX_CHARACTERS = 32_000
MAX_ASKS = 20
_WHERE = f"data.{NAME}"


class Decision(StrEnum):
    ADOPT = "adopt"
    DEFER = "defer"
    REJECT = "reject"


class Ruling(StrEnum):
    APPROVE = "approve"
    CHANGES = "changes"


@frozen(kw_only=True)
class Ask:
    to: str
    brief: str


@frozen(kw_only=True)
class SendBack:
    request: str
    reason: str


@frozen(kw_only=True)
class Words:
    """An asker's fields come first, then a peer's, then a reviewer's."""

    ask: tuple[Ask, ...] = ()
    accept: tuple[str, ...] = ()
    send_back: tuple[SendBack, ...] = ()
    decision: Decision | None = None
    reason: str = ""
    defer_for: Duration = Duration(600)
    verdict: Ruling | None = None
    findings: tuple[str, ...] = ()


def words_of(turn: Turn) -> Words:
    """Raises `Refused`, with the field and the cause, for what cannot be acted on."""
    data = turn.data.get(NAME) or {}
    if len(str(data)) > MAX_CHARACTERS:
        raise Refused(
            Problem(f"is longer than the limit of {MAX_CHARACTERS:,} characters.", _WHERE)
        )
    if isinstance(data, dict):
        data = {key.lower(): value for key, value in data.items() if value is not None}
    words = structure(data, Words, origin=_WHERE, typed_in=True)
    if len(words.ask) > MAX_ASKS:
        raise Refused(Problem(f"ask: has more than {MAX_ASKS} entries.", _WHERE))
    if words.decision in (Decision.DEFER, Decision.REJECT) and not words.reason.strip():
        raise Refused(Problem(f"reason: is required to {words.decision}.", _WHERE))
    if any(not back.reason.strip() for back in words.send_back):
        raise Refused(Problem("send_back: each entry needs a reason.", _WHERE))
    if words.verdict is Ruling.CHANGES and not any(map(str.strip, words.findings)):
        raise Refused(Problem("findings: are required to ask for changes.", _WHERE))
    return words
