"""An agent and its conversation: the runtime's front door."""

import re
import threading
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Self

import attrs

from loopx_core import Actor, Goal, Kernel, LoopXError, Role, Sandbox, TurnRequest, Usage

from . import prompt
from .actions import Action, Call, allowed
from .bridge import Bridge
from .cells import Cells
from .endpoint import Endpoint
from .events import Listener
from .journal import Journal
from .model import Model
from .place import Place
from .run import Controls, Result, Run
from .settings import NAME, AgentSettings

_AGENT_NAME = re.compile(r"[^\W_][\w-]{0,63}")


@attrs.frozen
class Agent:
    """`actions` are all that it may call: actions, or names of installed ones such as `todos.*`.

    `approve` names those among them that need the owner's approval.
    """

    name: str
    instructions: str = ""
    actions: tuple[str | Action, ...] = ()
    approve: tuple[str, ...] = ()

    def __attrs_post_init__(self) -> None:
        if not _AGENT_NAME.fullmatch(self.name):
            raise LoopXError(
                f"{self.name!r:.80} cannot name an agent. Use letters, digits and '-'."
            )


def has_goal(turn: TurnRequest) -> bool:
    """False for a question that `consult` asks, whose goal and todo are not in the store."""
    return turn.kernel.state().find(Goal, turn.goal.id) is not None


class AgentSession:
    """One conversation of one agent, stored under `id`, and its IPython kernel while it is open.

    Cells run in `workdir`, by default the Agent Home. They run in `sandbox`, by default the one
    that the project's settings give an agent. With `turn`, the folder, sandbox, goal and todo are
    that turn's. Raises `LoopXError` if no model is set, or an action is not installed.
    """

    def __init__(
        self,
        kernel: Kernel,
        agent: Agent,
        id: str,
        *,
        workdir: Path | None = None,
        sandbox: Sandbox | None = None,
        turn: TurnRequest | None = None,
        settings: AgentSettings | None = None,
        endpoint: Endpoint | None = None,
    ) -> None:
        goal, todo = (turn.goal.id, turn.todo.id) if turn and has_goal(turn) else (None, None)
        self._settings = settings = settings or (
            turn.settings if turn else kernel.state().settings()
        ).table(NAME, AgentSettings)
        self._actions = allowed(kernel.plugins, agent.actions, agent.approve)
        self.instructions = agent.instructions
        """A change holds from the next run, and the kernel keeps its variables."""
        if turn:
            place = Place.in_turn(turn, agent.name, settings.pass_env)
        else:
            place = Place.outside_turns(kernel, agent.name, settings.pass_env, workdir, sandbox)
        if kernel.actor.role is not Role.AGENT:
            kernel = kernel.acting_as(Actor(Role.AGENT, agent.name))
        self._call = Call(kernel=kernel, key="", agent=agent.name, goal=goal, todo=todo)
        self._journal = Journal(kernel, id, goal)
        self._cells = Cells(place, {a.name: a.help for a in self._actions.values()}, settings)
        self._model = Model(endpoint or Endpoint.from_environment(), settings)
        self._lock = threading.Lock()
        self._home = place.home

    @property
    def home(self) -> Path:
        """The Agent Home: this agent's durable folder, which its sessions share."""
        return self._home

    @property
    def has_kernel(self) -> bool:
        """Whether an IPython kernel is alive, with variables that `close` would lose."""
        return bool(self._cells.id)

    def run(
        self,
        message: str,
        *,
        run: str = "",
        listen: Listener = lambda event: None,
        stop: Callable[[], bool] = lambda: False,
        steer: Callable[[], Iterable[str]] = tuple,
        affords: Callable[[Usage], bool] = lambda usage: True,
        context: object = None,
    ) -> Result:
        """Give the agent a message, and let it work until it answers or something ends the run.

        Called again with the same `run`, it resumes that run or, once that has answered, gives
        the same answer. `stop` is asked many times a second. Before each step `steer` is asked
        for new messages, and `affords` whether the usage so far leaves room for another.
        """
        run, call = run or uuid.uuid4().hex[:12], attrs.evolve(self._call, context=context)
        with self._lock:
            for done in self._journal.load().finished:
                if done.run == run:
                    return Result(done.ending, done.text, done.acts)
            bridge = Bridge(self._actions, self._journal, run, call)
            controls = Controls(listen, stop, steer, affords)
            parts = self._settings, self._journal, self._model, self._cells, bridge, controls
            system = prompt.system(self.instructions, self._actions.values(), self._settings)
            try:
                return Run(run, system, *parts).go(message)
            except BaseException:
                self._cells.close()  # It may be in the middle of a cell.
                raise

    def close(self) -> None:
        """End the kernel, once any run has ended. The conversation stays in the store."""
        with self._lock:
            self._cells.close()
            self._model.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
