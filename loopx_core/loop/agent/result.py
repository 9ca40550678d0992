"""The agent's optional result file, and what it adds up to with the provider's receipt."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path

import attrs
from attrs import evolve, field, frozen

from loopx_core.loop.agent.provider import Receipt
from loopx_core.state.convert import JSON, encode
from loopx_core.state.errors import LoopXError, Problem, Refused
from loopx_core.state.quota import Usage
from loopx_core.state.typed import structure
from loopx_core.state.values import FailureKind, Outcome, TodoProposal
from loopx_core.system.files import parse_json, read_text

_NAME = "The result file"
_MAX_TODOS = 200
_MAX_DATA = 1024 * 1024


@frozen
class ReportedUsage:
    tokens: int | None = None
    cost_usd: float | None = None


@frozen(kw_only=True)
class TurnResult:
    """What an agent reports. `data` is for capabilities, by name.

    `test_edits` says why old tests had to change. The owner is then asked at once.
    """

    outcome: Outcome | None = None
    summary: str = ""
    commit_message: str = ""
    next: str = ""
    tried: tuple[str, ...] = ()
    decisions: tuple[str, ...] = ()
    todos: tuple[TodoProposal, ...] = ()
    question: str = ""
    test_edits: str = ""
    wait_seconds: float | None = None
    wait_for: str = ""
    usage: ReportedUsage = ReportedUsage()
    data: Mapping[str, JSON] = field(factory=dict)


@frozen
class Account:
    """All that is said of a turn. The receipt has the outcome, summary and usage that count."""

    receipt: Receipt
    result: TurnResult = TurnResult()


def account_for(receipt: Receipt, path: Path) -> Account:
    try:
        result = _read(path)
    except LoopXError as error:
        if receipt.failure:
            return Account(receipt)
        cause = " ".join(str(error).replace(str(path), _NAME).splitlines()[:5])
        return Account(
            evolve(receipt, outcome=Outcome.PROGRESS, failure=FailureKind.ERROR, detail=cause)
        )
    return combine(receipt, result)


def combine(receipt: Receipt, result: TurnResult) -> Account:
    """The agent's words go before the provider's, and the provider's figures before the agent's."""
    outcome, usage = result.outcome or receipt.outcome, receipt.usage
    if result.question.strip() and outcome in (None, Outcome.DONE, Outcome.PROGRESS):
        outcome = Outcome.BLOCKED
    if outcome is None and (result.wait_for or result.wait_seconds):
        outcome = Outcome.WAIT
    if usage == Usage():
        usage = Usage(result.usage.tokens, result.usage.cost_usd)
    summary, data = result.summary or receipt.summary, {**receipt.data, **result.data}
    return Account(
        evolve(receipt, outcome=outcome, summary=summary, usage=usage, data=data), result
    )


def _read(path: Path) -> TurnResult:
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise Refused(f"{_NAME} must be an ordinary file.")
    if not path.exists() or not (text := read_text(path)).strip():
        return TurnResult()
    data = _known_fields(parse_json(text, _NAME, unique_keys=True), TurnResult)
    if isinstance(data, dict):
        data |= {
            name: [data[name]] for name in ("tried", "decisions") if isinstance(data.get(name), str)
        }
        if "usage" in data:
            data["usage"] = _known_fields(data["usage"], ReportedUsage)
        if isinstance(todos := data.get("todos"), list):
            data["todos"] = [
                _known_fields({"title": t} if isinstance(t, str) else t, TodoProposal)
                for t in todos
            ]
    return _within_limits(structure(data, TurnResult, origin=_NAME))


def _known_fields(data: JSON, cls: type) -> JSON:
    """Drop nulls and extra keys. A key that is nearly a known one stays, to be named as a typo."""
    if not isinstance(data, dict):
        return data
    known, folded = attrs.fields_dict(cls), {key.lower(): value for key, value in data.items()}
    missing = set(known) - set(folded)
    return {
        key: value
        for key, value in folded.items()
        if value is not None and (key in known or get_close_matches(key[:50], missing, 1, 0.85))
    }


def _within_limits(result: TurnResult) -> TurnResult:
    numbers = {"wait_seconds": result.wait_seconds, "usage.tokens": result.usage.tokens}
    numbers["usage.cost_usd"] = result.usage.cost_usd
    faults = {
        name: "must be from 0 to 10^12." for name, n in numbers.items() if not 0 <= (n or 0) <= 1e12
    }
    if len(result.todos) > _MAX_TODOS:
        faults["todos"] = f"must be at most {_MAX_TODOS}."
    if len(encode(result.data)) > _MAX_DATA:
        faults["data"] = "must be under 1 MiB."
    if "\0" in result.wait_for or len(result.wait_for) > 10_000:
        faults["wait_for"] = "must be a command of at most 10,000 characters."
    if faults:
        raise Refused(*(Problem(fault, f"{_NAME}: {name}") for name, fault in faults.items()))
    return result
