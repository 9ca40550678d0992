"""Questions for the owner. The same words about the same todo or goal make one gate."""

from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.view import State
from loopx_core.state.chain import digest_of
from loopx_core.state.operations import OpenGate, Operation
from loopx_core.state.values import Gate, GateState, Goal, Role


def question_key(about: str, question: str) -> str:
    return f"question/{about}/{digest_of(' '.join(question.casefold().split()))[:16]}"


def ask_owner(
    kernel: Kernel, question: str, *, goal: str | None, todo: str | None
) -> tuple[Gate, bool]:
    """The gate that asks it, and whether it is new. A turn asks about its own todo by default."""
    state, is_agent = kernel.state(), kernel.actor.role is Role.AGENT
    if is_agent and not (todo or goal):
        todo = state.turn(kernel.actor.name).todo
    goal = state.goal(goal).id if not todo and (goal or state.count(Goal)) else None
    key = question_key(todo or goal or "", question)

    def ask(now: State) -> list[Operation]:
        """The owner may ask again what has been answered. An agent may not."""
        last = now.gate_for(key)
        if last and (last.state is GateState.OPEN or is_agent):
            return []
        return [OpenGate(question, goal=goal, todo=todo, key=key, digest=last.id if last else "")]

    opened = kernel.apply_transition(ask).ids("gate.opened")
    gate = state.gate_for(key)
    assert gate is not None
    return gate, bool(opened)
