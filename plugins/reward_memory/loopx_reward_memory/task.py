"""What is known of a todo's work when its brief is written: its words, and what it touches."""

from collections.abc import Iterable

import attrs

from loopx_core import State

from . import cues
from .cues import Cue
from .lessons.failure import failure_of
from .search.terms import telling_terms

_CHARACTERS = 4000


@attrs.frozen(kw_only=True)
class Task:
    """`told` is what the brief has from the owner already."""

    goal: str | None = None
    todo: str | None = None
    text: str = ""
    cues: tuple[str, ...] = ()
    told: tuple[str, ...] = ()

    def is_within(self, patterns: Iterable[str]) -> bool:
        """Whether it touches such a file or, as a first turn has touched none, speaks of one."""
        from loopx_core import matches

        patterns = list(patterns)
        if any(matches(path, patterns) for path in Cue.FILE.among(self.cues)):
            return True
        ours = telling_terms(self.text).keys()
        names = (telling_terms(_last_name(p)).keys() for p in patterns if not p.startswith("!"))
        return any(name and name <= ours for name in names)


def task_of(state: State, goal_id: str | None, todo_id: str | None) -> Task:
    if goal_id is None:
        return Task()
    goal = state.goal(goal_id)
    parts, touched, told = [goal.objective[: _CHARACTERS // 2]], [], list(goal.steering)
    checks = [state.settings(goal_id).check]
    if todo_id:
        todo = state.todo(todo_id)
        parts = [todo.title, *parts, todo.detail, *todo.criteria]
        checks.append(todo.check)
        told += [gate.answer for gate in state.gates(todo=todo_id, newest=True, limit=1)]
        for turn in state.turns(todo=todo_id, running=False, limit=1):
            touched += cues.of_changes(turn)
            if failure := failure_of(turn):
                touched += failure.cues
                parts.insert(1, failure.cause)
    text = "\n".join(dict.fromkeys(parts))[:_CHARACTERS].encode(errors="replace").decode()
    touched += cues.named_in("\n".join([text, *checks]))
    touched += [cue for check in checks for cue in cues.of_check(check)]
    return Task(
        goal=goal_id, todo=todo_id, text=text, cues=tuple(dict.fromkeys(touched)), told=tuple(told)
    )


def _last_name(pattern: str) -> str:
    """`api` of `src/api/**`, and `parser` of `parser*.py`."""
    names = [name for name in pattern.split("/") if name.partition(".")[0].strip("*")]
    return names[-1].partition(".")[0] if names else ""
