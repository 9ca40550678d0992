"""`Transaction`: several steps that see each other's effects, and commit together."""

from collections.abc import Iterable
from contextlib import AbstractContextManager

from loopx_core.kernel.pipeline import Pipeline, Transition
from loopx_core.kernel.view import State
from loopx_core.state.errors import Forbidden
from loopx_core.state.observations import Observation
from loopx_core.state.operations import Operation
from loopx_core.state.values import LOOP, Actor, Role


class Transaction:
    """What `Kernel.transact` hands to its function. The project is locked, so be quick."""

    def __init__(self, pipeline: Pipeline, actor: Actor, capability: str) -> None:
        self._pipeline, self._actor, self._capability = pipeline, actor, capability

    @property
    def state(self) -> State:
        """The state, with the changes made so far."""
        if self._actor == LOOP:
            return self._pipeline.draft
        return self._pipeline.draft.view(self._capability, self._actor)

    def apply(self, operations: Iterable[Operation]) -> None:
        """Make changes as the handle's actor. Capabilities can veto all but the loop's own."""
        if self._actor == LOOP:
            self._pipeline.apply(operations)
        else:
            self._pipeline.run(Transition(tuple(operations), self._capability))

    def request(self, operations: Iterable[Operation], actor: Actor) -> None:
        """Make changes that somebody else asked for, under their rights and the vetoes."""
        if self._actor.role is Role.AGENT and actor.role is not Role.AGENT:
            raise Forbidden("Inside a turn, LoopX acts as that turn's agent. Ask the owner.")
        self._pipeline.request(tuple(operations), actor)

    def observe(self, observation: Observation) -> None:
        """Let the capabilities veto something, and then act on it."""
        self._pipeline.observe(observation)

    def announce(self, observation: Observation) -> None:
        """Let the capabilities act on something that they cannot veto."""
        self._pipeline.announce(observation)

    def react(self) -> None:
        """Let the capabilities act now on the events so far, and not just before the commit."""
        self._pipeline.react()

    def attempt(self) -> AbstractContextManager[None]:
        """If the block raises, undo its changes and keep the rest."""
        return self._pipeline.draft.attempt()
