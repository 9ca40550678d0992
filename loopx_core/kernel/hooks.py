"""One capability's hooks, with a typed method for each."""

import pluggy

from loopx_core import hookspecs
from loopx_core.kernel.packets import HealthPacket, Section, Source, Surface
from loopx_core.kernel.view import State
from loopx_core.state.errors import LoopXError, Problem
from loopx_core.state.observations import Observation
from loopx_core.state.operations import Operation

NAMES = ("ingest", "validate", "transition", "health", "project")


class Hooks:
    """Each capability has a plugin manager of its own, because each gets its own view of state."""

    def __init__(self, name: str, capability: object) -> None:
        self._name = name
        manager = pluggy.PluginManager("loopx")
        manager.add_hookspecs(hookspecs)
        manager.register(capability, name)
        manager.check_pending()
        self._call = manager.hook
        self.implemented = tuple(n for n in NAMES if getattr(self._call, n).get_hookimpls())
        if not self.implemented:
            raise LoopXError("it implements no hook. Mark each with @hookimpl.")

    def ingest(self, source: Source, state: State) -> Observation:
        observation = self._call.ingest(source=source, state=state)
        if not isinstance(observation, Observation):
            raise LoopXError(f"The capability {self._name} does not ingest this input.")
        return observation

    def validate(self, observation: Observation, state: State) -> list[Problem]:
        if "validate" not in self.implemented:
            return []
        found = self._call.validate(observation=observation, state=state) or ()
        return [
            Problem(p.message, p.where, self._name)
            if isinstance(p, Problem)
            else Problem(str(p), "", self._name)
            for p in ([found] if isinstance(found, str | Problem) else found)
        ]

    def transition(self, observation: Observation, state: State) -> list[Operation]:
        if "transition" not in self.implemented:
            return []
        found = self._call.transition(observation=observation, state=state) or ()
        return [found] if isinstance(found, Operation) else list(found)

    def health(self, state: State) -> HealthPacket | None:
        packet: HealthPacket | None = self._call.health(state=state)
        return packet

    def project(self, surface: Surface, state: State) -> list[Section]:
        found = self._call.project(surface=surface, state=state) or ()
        return [found] if isinstance(found, Section) else list(found)
