"""One import: a pure function from a plan and the state to operations and an account of them."""

from collections import Counter
from collections.abc import Mapping, Sequence

import attrs

from loopx_core import (
    JSON,
    AddGoal,
    EditGoal,
    Goal,
    LoopXError,
    Operation,
    State,
    Todo,
    TodoState,
)

from .changes import Changes
from .faults import Fault, sift
from .history import Import, Link
from .matching import name, recognise, usable
from .order import implied_waits, inherit
from .plan import Format, Item, Plan, Standing
from .target import objective, refuse_another_plan, target

_FAULTS_SHOWN = 50


@attrs.frozen(kw_only=True)
class Request:
    plan: Plan
    source: str
    goal: str | None
    settings: Mapping[str, JSON]
    skip_invalid: bool


@attrs.frozen(kw_only=True)
class Account:
    """What an import did, or would do. It is what `--json` prints."""

    goal: str
    new_goal: bool
    format: Format
    items: int
    done: int
    held: int
    deferred: int
    cancelled: int
    dependencies: int
    """Those that the plan writes down, without those that its order implies."""
    added: int
    updated: int
    skipped: tuple[Fault, ...]
    notes: tuple[str, ...]
    ticked: tuple[str, ...] = ()
    dry_run: bool = False


@attrs.frozen
class Prepared:
    operations: list[Operation]
    account: Account
    added: list[tuple[str, Item]]
    """The new todos' ids, with their items."""
    finished: set[str]
    """The ids of the items whose todos are done, and stay so."""


def prepare(state: State, request: Request) -> Prepared:
    """Raises `LoopXError` if the plan has faults that are not to be skipped."""
    plan = request.plan
    earlier = target(state, plan, request.source, request.goal)
    links = earlier.links()
    todos = {link.todo: state.todo(link.todo) for link in links}
    if links and not request.goal:
        refuse_another_plan(earlier, plan, todos)
    # Trackers clear finished items away, while others still name them.
    over = {link.item: link.todo for link in links if link.item and todos[link.todo].finished}
    items, faults = sift(plan.items, known=over)
    if faults and not request.skip_invalid:
        raise LoopXError(_complaint(request.source, faults))
    items = inherit(items)
    known = recognise(items, links, todos)
    new = [item for item in items if item.id not in known]
    prefix, names = _name(state, earlier, new)
    ids = over | names | {id: link.todo for id, link in known.items()}

    changes = Changes(state, earlier.goal, todos, plan.format)
    linked = _carry_over(changes, items, known, ids)
    # What is missing from a filtered list, or from one part of a folder, has not left the plan.
    whole = plan.format is not Format.GITHUB and request.source == earlier.source
    at_fault = {id for fault in faults for id in fault.ids}
    for link in links:
        if link.todo not in linked:
            gone = whole and link.item not in at_fault
            linked[link.todo] = changes.drop(link) if gone else link
    record = attrs.evolve(earlier, prefix=prefix, objective=plan.objective)
    record = record.with_links(linked.values())

    new_goal = state.find(Goal, earlier.goal) is None
    operations = _goal_operations(request, earlier.goal, new_goal) + changes.operations
    if not record.is_stored(state):
        operations.append(record.put())
    notes = [*plan.notes, *changes.notes]
    if prefix and not links:
        notes.append(f"Other todos have this plan's ids, so the new ones start with {prefix}")
    standings = Counter(item.standing for item in items)
    account = Account(
        goal=earlier.goal,
        new_goal=new_goal,
        format=plan.format,
        items=len(items),
        done=standings[Standing.DONE],
        held=standings[Standing.HELD],
        deferred=standings[Standing.DEFERRED],
        cancelled=standings[Standing.CANCELLED],
        dependencies=sum(len(item.after) for item in items),
        added=len(new),
        updated=len(changes.updated),
        skipped=tuple(faults),
        notes=tuple(notes),
    )
    done = {id for id, todo in todos.items() if todo.state is TodoState.DONE} - changes.reopened
    finished = {id for id, link in known.items() if link.todo in done}
    return Prepared(operations, account, [(ids[item.id], item) for item in new], finished)


def _name(state: State, earlier: Import, new: Sequence[Item]) -> tuple[str, dict[str, str]]:
    """Todo ids span the project. If a new plan's clash with others, all start with its goal's."""
    some = state.count(Todo) > 0

    def taken(id: str) -> bool:
        return some and state.find(Todo, id) is not None

    prefix = earlier.prefix
    if some and not earlier.table and any(item.named and taken(usable(item.id)) for item in new):
        prefix = f"{usable(earlier.goal)[:32].rstrip('.-')}-"
    return prefix, name(new, prefix, taken)


def _carry_over(
    changes: Changes, items: Sequence[Item], known: Mapping[str, Link], ids: Mapping[str, str]
) -> dict[str, Link]:
    """Add or update a todo for each item. Returns the links, by todo."""
    waits, links = implied_waits(items), {}
    for item in items:
        id = ids[item.id]
        after = tuple([ids[other] for other in item.after + waits.get(item.id, ())])
        old = known.get(item.id)
        links[id] = changes.update(old, item, after) if old else changes.add(id, item, after)
    if known:
        changes.reorder(list(links))
    return links


def _goal_operations(request: Request, goal: str, new: bool) -> list[Operation]:
    if new:
        text = objective(request.plan, request.source)
        return [AddGoal(text, id=goal, settings=request.settings)]
    return [EditGoal(goal, settings=request.settings)] if request.settings else []


def _complaint(source: str, faults: Sequence[Fault]) -> str:
    lines = [f"  {fault.kind.label}: {fault.message}" for fault in faults[:_FAULTS_SHOWN]]
    if more := len(faults) - len(lines):
        lines.append(f"  … and {more:,} more. List them with --skip-invalid --dry-run --json.")
    head = f"{source} has faults, so nothing was imported. Mend them, or add --skip-invalid."
    return "\n".join([head, *lines])
