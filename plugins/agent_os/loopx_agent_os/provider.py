"""The provider `agent-os`. Light to import: the runtime loads with the first turn."""

import os
from typing import TYPE_CHECKING

from loopx_core import Health, HealthPacket, Kernel, LoopXError, Manifest, Settings, State

from .endpoint import Endpoint, host_of
from .settings import NAME, SESSIONS, AgentSettings

if TYPE_CHECKING:
    from loopx_core import Receipt, TurnRequest

    from .transcript import ToolUse


class AgentOS:
    manifest = Manifest(
        api_version=1,
        summary="LoopX's own agent: a model loop over one IPython kernel.",
        settings=AgentSettings,
        secrets=("DEEPSEEK_API_KEY",),
        reports=("tokens",),
        records=(SESSIONS,),
    )

    def detect(self, settings: Settings) -> bool:
        return bool(os.environ.get("DEEPSEEK_API_KEY", "").strip())

    def reports(self, settings: Settings) -> tuple[str, ...]:
        return ("tokens", "cost") if settings.table(NAME, AgentSettings).priced else ("tokens",)

    def health(self, state: State) -> HealthPacket:
        """Sends no request, so it cannot tell whether the key is good."""
        try:
            endpoint = Endpoint.from_environment()
        except LoopXError as problem:
            cause, _, advice = str(problem).partition(". ")
            return HealthPacket(Health.FAILING, f"{cause.rstrip('.')}.", advice)
        model = state.settings(state.goal_id, state.todo_id).table(NAME, AgentSettings).model
        return HealthPacket(Health.OK, f"{model or endpoint.model} at {host_of(endpoint)}.")

    def run(self, request: "TurnRequest") -> "Receipt":
        from .turn import take_turn

        return take_turn(request)

    def tool_uses(self, kernel: Kernel, turn: str) -> "list[ToolUse]":
        """A turn's cells and actions, for evals."""
        from .transcript import tool_uses

        return tool_uses(kernel, kernel.state().turn(turn).todo, turn)
