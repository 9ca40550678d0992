"""The usual subject: a case is a goal, which the loop takes through a provider."""

from collections.abc import Mapping, Sequence

import attrs

from loopx_core import (
    JSON,
    AddGoal,
    FailureKind,
    GateState,
    GoalState,
    Kernel,
    LoopXError,
    PluginKind,
    ResolveGate,
    State,
    Turn,
    git,
    read_bytes,
    structure,
)

from .suite import Case
from .trace import Citation, Message, ToolUse, Trace

_GOAL = "case"
_TURNS_WITH_A_CHECK = 5
# A score would blame the agent for what is the owner's or the service's to mend.
_NOT_A_RESULT = (
    FailureKind.AUTH,
    FailureKind.SETUP,
    FailureKind.USAGE_LIMIT,
    FailureKind.TRANSIENT,
)


@attrs.frozen
class _Reported:
    """What an agent may put under `data.evals` of its result."""

    tools: tuple[ToolUse, ...] | None = None
    retrieved: tuple[str, ...] | None = None
    citations: tuple[Citation, ...] | None = None
    handoffs: tuple[tuple[str, str], ...] | None = None
    messages: tuple[Message, ...] | None = None


class ProviderSubject:
    measures = "These scores measure the provider together with its model."

    def run(self, case: Case, kernel: Kernel, settings: Mapping[str, JSON]) -> Trace:
        return run_goal(case, kernel, settings)


def run_goal(case: Case, kernel: Kernel, settings: Mapping[str, JSON]) -> Trace:
    """Run a case as a goal, with its `owner` answering the gates, and say what happened."""
    from loopx_core import run  # Listing the commands need not load the loop.

    turns = (_TURNS_WITH_A_CHECK if case.check else 1) + len(case.owner)
    layer = {"max_turns": turns, **settings, **case.settings}
    if case.check:
        layer["check"] = case.check
    kernel.apply_transition(AddGoal(case.prompt, id=_GOAL, settings=layer))
    answers = list(case.owner)
    while True:
        # Turn by turn, because a whole run would sleep through a wait or a usage limit.
        decision = run(kernel, _GOAL, once=True)
        state = kernel.state()
        for turn in state.turns(_GOAL, limit=1):
            if turn.failure in _NOT_A_RESULT:
                raise LoopXError(turn.reason)
        if answers and (gates := state.gates(_GOAL, state=GateState.OPEN, limit=1)):
            said = answers.pop(0)
            kernel.apply_transition(
                ResolveGate(gates[0].id, approve=said.approve, answer=said.answer)
            )
        elif not decision["allowed"]:
            break
    if not state.turns(_GOAL, limit=1):
        raise LoopXError(f"No turn ran. {decision['reason']}")
    return _trace(kernel)


def _trace(kernel: Kernel) -> Trace:
    state = kernel.state()
    goal, spent = state.goal(_GOAL), state.goal(_GOAL).spent
    turns = [turn for turn in reversed(state.turns(_GOAL)) if turn.provider]
    reports = [_report(kernel, turn) for turn in turns]
    said = [Message(text) for turn in turns if (text := _said(kernel, turn))]
    changed = git(
        *("--git-dir", state.snapshots, "diff", "--name-only", "--no-renames", "-z"),
        *(goal.base, goal.head),
    )
    return Trace(
        answer=said[-1].text if said else "",
        messages=_joined(reports, "messages") or tuple(said),
        tools=_joined(reports, "tools"),
        retrieved=_joined(reports, "retrieved"),
        citations=_joined(reports, "citations"),
        handoffs=_joined(reports, "handoffs"),
        done=goal.state is GoalState.DONE,
        proof=str(goal.proof or "not done"),
        changed=tuple(filter(None, changed.split("\0"))),
        gates=tuple(g.question for g in state.gates(_GOAL) if g.kind != "stall"),
        turns=spent.turns,
        unfinished="" if goal.state is GoalState.DONE else _why_unfinished(state),
        # A lower bound cannot show that a limit was kept.
        tokens=spent.tokens if spent.tokens_exact else None,
        cost_usd=spent.cost_usd if spent.cost_exact else None,
    )


def _why_unfinished(state: State) -> str:
    last = state.turns(_GOAL, limit=1)[0]
    lines = [last.reason]
    lines += [f"$ {run.command}\n{run.tail.strip()}" for run in last.checks if not run.passed][:1]
    lines += [f"It asks: {gate.question}" for gate in state.gates(_GOAL, state=GateState.OPEN)]
    return "\n".join(lines)


def _said(kernel: Kernel, turn: Turn) -> str:
    """A plain command need not write a result file: what it printed is its answer."""
    if turn.summary or turn.provider != "command":
        return turn.summary
    return read_bytes(kernel.turn_folder(turn.id) / "output.log").decode(errors="replace").strip()


def _report(kernel: Kernel, turn: Turn) -> _Reported:
    """What the provider saw of the tools goes before what the agent says of them."""
    reported = structure(turn.data.get("evals", {}), _Reported, origin="the agent's data.evals")
    provider = kernel.plugins.load(PluginKind.PROVIDER, turn.provider)
    if not hasattr(provider, "tool_uses"):
        return reported
    seen = structure(provider.tool_uses(kernel, turn.id), tuple[ToolUse, ...])
    return attrs.evolve(reported, tools=seen)


def _joined(reports: Sequence[_Reported], field: str) -> tuple[JSON, ...] | None:
    parts = [part for report in reports if (part := getattr(report, field)) is not None]
    return tuple(item for part in parts for item in part) if parts else None
