"""Many fixes under one budget.

Before each turn, the goal's own budget is set to what the batch has left. So the core enforces
it, under `loopx fix` and `loopx run` alike.
"""

from collections.abc import Iterator, Mapping, Sequence

import attrs

from loopx_core import (
    JSON,
    Budget,
    EditGoal,
    Operation,
    PostponeTodo,
    RecordKind,
    Settings,
    Spend,
    State,
    Turn,
    shortfall,
)

from .fixes import Fix, get_fix, save

_MEASURES = {
    "max_turns": "turns",
    "max_tokens": "tokens",
    "max_cost": "cost_usd",
    "max_time": "seconds",
}


@attrs.frozen(kw_only=True)
class Batch:
    """`budgets` are settings such as `max_cost`, for all turns of `fixes` since `started_at`."""

    id: str
    name: str
    fixes: tuple[str, ...]
    budgets: Mapping[str, str]
    started_at: float

    def budget(self, name: str) -> Budget:
        return type(getattr(Settings(), name)).parse(self.budgets.get(name, "none"))  # type: ignore[no-any-return]


BATCHES = RecordKind("batch/", Batch)


def latest(state: State) -> Batch | None:
    records = state.records("batch/", reverse=True, limit=1)
    return BATCHES.value(records[0]) if records else None


def members(state: State, batch: Batch) -> list[Fix]:
    return [get_fix(state, id) for id in batch.fixes]


def spent(state: State, batch: Batch) -> Spend:
    return Spend.of(turn.spend for turn in _turns(state, batch))


def regroup(
    state: State, ids: Sequence[str], name: str, flags: Mapping[str, JSON]
) -> Iterator[Operation]:
    """Put fixes in a new batch, with a fresh budget. With no `name`, each has its own again."""
    id = ""
    if name:
        last, project = latest(state), state.settings()
        id = f"{int(last.id) + 1 if last else 1:06}"
        given = {key: str(flags.get(key, getattr(project, key))) for key in _MEASURES}
        budgets = {key: value for key, value in given.items() if value.lower() != "none"}
        batch = Batch(id=id, name=name, fixes=tuple(ids), budgets=budgets, started_at=state.now)
        yield BATCHES.put(id, batch, summary=f"{name}: {len(ids)} fixes")
    for fix in (get_fix(state, each) for each in ids):
        if fix.batch != id:
            yield save(attrs.evolve(fix, batch=id))
            own = {key: "none" if id else flags.get(key) for key in _MEASURES}
            yield EditGoal(fix.id, settings=own)


def turn_starting(state: State, fix: Fix, todo: str) -> Iterator[Operation]:
    if not (batch := BATCHES.get(state, fix.batch)):
        return
    goal = state.goal(fix.goal)
    turns, used, caps = _turns(state, batch), spent(state, batch), {}
    budgets = {name: batch.budget(name) for name in batch.budgets}
    for name, budget in budgets.items():
        if budget.amount is not None and budget.window is None:
            left = max(0, budget.amount - (getattr(used, _MEASURES[name]) or 0))
            cap = (getattr(goal.round_spent, _MEASURES[name]) or 0) + left
            caps[name] = f"{cap:.6f}".rstrip("0").rstrip(".")
    if caps.get("max_time") == "0":  # No duration can say so.
        caps |= {"max_time": "none", "max_turns": "0"}
    if not caps.items() <= goal.settings.items():
        yield EditGoal(goal.id, settings=caps)
    short = shortfall(
        Settings(**{"max_turns": Budget(), **budgets}),  # type: ignore[arg-type]
        used,
        lambda since: ((turn.started_at, turn.spend) for turn in turns if turn.started_at > since),
        state.now,
    )
    if short and short.until:
        yield PostponeTodo(todo, short.until, short.reason)


def _turns(state: State, batch: Batch) -> list[Turn]:
    """Newest first. A fix that was started again has left the batch, with its turns."""
    ours = (fix.id for fix in members(state, batch) if fix.batch == batch.id)
    turns = (turn for id in ours for turn in state.turns(id, since=batch.started_at))
    return sorted(turns, key=lambda turn: -turn.started_at)
