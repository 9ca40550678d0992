"""Where a plan goes: into the goal that it went into before, the one named, or a new one."""

from collections.abc import Mapping
from itertools import count
from pathlib import Path

import attrs

from loopx_core import Goal, LoopXError, State, Todo

from .history import Import, digest, imports
from .plan import Plan, slug

PIPED = "standard input"


def source_of(path: Path | None, plan: Plan, root: Path | None) -> str:
    """A name for the plan's place that survives a move of the project."""
    if path is None:
        return f"{PIPED} ({plan.format})"
    path = path.resolve()
    return str(path.relative_to(root) if root and path.is_relative_to(root) else path)


def target(state: State, plan: Plan, source: str, goal: str | None) -> Import:
    """The earlier import of this plan, or else one with no links yet."""
    goal = goal and state.goal(goal).id
    earlier = imports(state, goal)
    candidates = [one for one in earlier if one.tag == plan.tag]
    for one in candidates:
        if one.source == source:
            return one
    for one in candidates:
        there, here = (Path(state.root or "", path) for path in (one.source, source))
        moved = not there.exists()
        nested = there.is_relative_to(here) or here.is_relative_to(there)
        if (goal or moved or nested) and _mostly_the_same(one, plan):
            return attrs.evolve(one, source=source) if moved else one
    return Import(
        goal=goal or _free_goal_id(state, slug(plan.name) or slug(Path(source).stem) or "plan"),
        number=len(earlier) + 1 if goal else 1,
        source=source,
        tag=plan.tag,
        objective=plan.objective,
    )


def refuse_another_plan(earlier: Import, plan: Plan, todos: Mapping[str, Todo]) -> None:
    """Ralph's users write each feature into the same prd.json, with the same ids."""
    titles = {todo.title for todo in todos.values()}
    kept = sum(item.title in titles for item in plan.items)
    if plan.objective != earlier.objective and 2 * kept < min(len(titles), len(plan.items)):
        raise LoopXError(
            f"{earlier.source} now seems to hold another plan than goal {earlier.goal} has.\n"
            f"For a new goal, first: loopx goal archive {earlier.goal}. "
            f"To update that one, add --goal {earlier.goal}."
        )


def objective(plan: Plan, source: str) -> str:
    if source.startswith(PIPED):
        return plan.objective or f"Finish the imported {plan.format.label}"
    if plan.objective:
        return f"{plan.objective}\n\nThe plan is in {source}."
    return f"Finish the plan in {source}"


def _mostly_the_same(earlier: Import, plan: Plan) -> bool:
    digests = {link.digest for link in earlier.links()}
    kept = sum(digest(item) in digests for item in plan.items)
    return 2 * kept > min(len(digests), len(plan.items))


def _free_goal_id(state: State, stem: str) -> str:
    ids = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(id for id in ids if not state.find(Goal, id))
