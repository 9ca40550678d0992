"""Which briefs a memory reached, and why it does or does not reach a todo's next one."""

from collections import defaultdict

from loopx_core import State, Turn

from .brief import Briefing
from .capability import NAME
from .memory import Memory
from .recalling import Verdict, has_faded, out_of_reach
from .task import task_of

#: How many of the project's latest turns are looked through.
TURNS = 200


class Reached:
    """The latest turns, by the memories in their briefs."""

    def __init__(self, state: State, todo: str | None = None) -> None:
        self._turns = defaultdict[str, list[Turn]](list)
        for turn in state.turns(todo=todo, limit=TURNS):
            # Work that was held is offered again in a turn of its own, with no new brief.
            for key in turn.used.get(NAME, ()) if turn.charged or turn.provider else ():
                self._turns[key].append(turn)

    def by(self, memory: Memory) -> list[Turn]:
        """Newest first."""
        turns = (turn for key in memory.keys for turn in self._turns.get(key, ()))
        return sorted(turns, key=lambda turn: -turn.started_at)


def ending(turn: Turn) -> str:
    """How a turn ended, in a word or two."""
    if turn.ended_at is None:
        return "running"
    if turn.proof:
        return turn.proof
    if turn.failure:
        return turn.failure.replace("_", " ")
    return "sent back" if turn.result == "failure" else "unfinished"


def verdicts_for(state: State, todo: str, memory: Memory | None = None) -> list[Verdict]:
    """For a brief written now: on every memory that was considered, or on this one."""
    found = state.todo(todo)
    task = task_of(state, found.goal, found.id)
    if not state.is_enabled(NAME, found.goal):
        off = f"Memory is off for goal {found.goal}."
        return [Verdict(memory, False, off)] if memory else []
    verdicts = sorted(Briefing(state, task).verdicts, key=lambda verdict: not verdict.wanted)
    if memory is None:
        return verdicts
    if own := [verdict for verdict in verdicts if verdict.memory.key == memory.key]:
        return own
    why = out_of_reach(state, task, memory) or has_faded(state, memory)
    unrelated = (
        "It shares no file, test, error or telling word with this todo, or far fewer than others."
    )
    return [Verdict(memory, False, why or unrelated)]
