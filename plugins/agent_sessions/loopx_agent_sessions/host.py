"""The agent's own process. It starts both the server and the hooks, which so find one session."""

import psutil

from loopx_core import Actor, GoalState, Kernel, Role, Todo, should_run

from .lifecycle import Binding
from .sessions import NAME, AgentSession, find

_OVER = (GoalState.DONE, GoalState.STOPPED, GoalState.ARCHIVED)
_SHELLS = {"sh", "dash", "bash", "zsh", "ksh", "fish"}


def identity() -> str:
    """Names the nearest process above this one that is not a shell.

    The agent's id for its conversation will not do: the server is not told when that changes.
    """
    this = psutil.Process()
    agent = next((above for above in this.parents() if above.name() not in _SHELLS), this)
    # Linux counts a start from the boot, whose date moves whenever the clock is set.
    started = agent.create_time() - (psutil.boot_time() if psutil.LINUX else 0)
    return f"{agent.pid}/{started:.2f}"


class Host:
    """One agent process in one project. It gets a session when it first claims a todo."""

    def __init__(self, kernel: Kernel, agent: str, process: str, goal: str | None = None) -> None:
        self.kernel = kernel.for_capability(NAME).acting_as(Actor(Role.AGENT, agent))
        self._agent, self._goal = agent, goal
        self._bookmark = f"host/{kernel.machine}/{process}"

    @property
    def session(self) -> AgentSession | None:
        """Its latest session, which may have ended."""
        id = self.kernel.bookmarks().get(self._bookmark)
        return find(self.kernel.state(), id) if id else None

    @property
    def binding(self) -> Binding | None:
        session = self.session
        return Binding(self.kernel, session) if session and session.ended_at is None else None

    @property
    def todo(self) -> Todo | None:
        return binding.todo if (binding := self.binding) else None

    def goal(self, named: str | None = None) -> str:
        """The goal that is named, or else the only one that can be meant."""
        goals = [named] if named else self.goals()
        return self.kernel.state().goal(goals[0] if len(goals) == 1 else None).id

    def goals(self) -> list[str]:
        """The goals that the agent may mean. It keeps to its own until that is over."""
        state, session = self.kernel.state(), self.session
        own = session.goal if session else self._goal
        if own and (self._goal or state.goal(own).state not in _OVER):
            return [own]
        active = [goal.id for goal in state.goals(GoalState.ACTIVE, limit=10)]
        return active or ([own] if own else [])

    def claim(self, todo: str | None = None, goal: str | None = None) -> Todo | None:
        state = self.kernel.state()
        goal = state.todo(todo).goal if todo else self.goal(goal)
        if not (binding := self.binding):
            if not (todo or should_run(state, goal)["allowed"]):
                return None
            binding = Binding.begin(self.kernel, self._agent, goal, state.settings().lease)
            self.kernel.bookmarks().set(self._bookmark, binding.session.id)
        return binding.claim(todo, goal)

    def leave(self) -> None:
        """The agent quits, or starts its conversation afresh."""
        if session := self.session:
            Binding(self.kernel, session).end()
            self.kernel.bookmarks().set(self._bookmark, None)
