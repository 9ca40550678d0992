"""The MCP tools. A class's fields are the tool's arguments, and its docstring the description."""

from typing import Any, Protocol

import attrs

from loopx_core import (
    JSON,
    AddTodo,
    LoopXError,
    OpenGate,
    Outcome,
    TurnResult,
    did_you_mean,
    digest_of,
    structure,
)

from . import replies
from .host import Host
from .lifecycle import Binding

_LONGEST_ARGUMENT = 20_000
_TYPES: dict[object, dict[str, JSON]] = {
    str: {"type": "string"},
    tuple[str, ...]: {"type": "array", "items": {"type": "string"}},
}


def _argument(description: str, default: object = attrs.NOTHING) -> Any:
    return attrs.field(default=default, metadata={"description": description})


def _goal() -> Any:
    return _argument("A goal's id. Needed only if the project has several.", "")


class Tool(Protocol):
    def __call__(self, host: Host) -> str: ...


@attrs.frozen
class Brief:
    """Read the brief of the todo that you hold, or else of the next: goal, check, last handoff."""

    goal: str = _goal()

    def __call__(self, host: Host) -> str:
        if todo := host.todo:
            return replies.assignment(host.kernel, todo)
        return replies.outlook(host.kernel, host.goal(self.goal))


@attrs.frozen
class Claim:
    """Take a todo before you work on it, and get its brief. You hold one at a time."""

    todo: str = _argument("A todo's id. By default, the next that is ready.", "")
    goal: str = _goal()

    def __call__(self, host: Host) -> str:
        if todo := host.claim(self.todo or None, self.goal or None):
            return replies.assignment(host.kernel, todo)
        return replies.what_next(host.kernel.state(), host.goal(self.goal))


@attrs.frozen
class Done:
    """Hand in the todo that you hold. LoopX runs the check, and says whether the todo is done."""

    summary: str = _argument("What you changed, in a sentence or two.", "")

    def __call__(self, host: Host) -> str:
        turn = _working(host).report(TurnResult(outcome=Outcome.DONE, summary=self.summary))
        return replies.verdict(host.kernel.state(), turn)


@attrs.frozen
class Add:
    """Add a todo to the goal, for work that you found and should not do now."""

    title: str = _argument("One line.")
    detail: str = _argument("What whoever does it needs to know.", "")
    after: tuple[str, ...] = _argument("Ids of the todos that must be done first.", ())
    goal: str = _goal()

    def __call__(self, host: Host) -> str:
        todo = AddTodo(host.goal(self.goal), self.title, detail=self.detail, after=self.after)
        return f"Added {host.kernel.apply_transition(todo).ids('todo.added')[0]}."


@attrs.frozen
class Ask:
    """Ask the owner what only they can decide. The todo that you hold waits for the answer."""

    question: str = _argument("The question, with what the owner needs to answer it.")
    goal: str = _goal()

    def __call__(self, host: Host) -> str:
        if not self.question.strip():
            raise LoopXError("The question cannot be empty.")
        if host.todo:
            result = TurnResult(outcome=Outcome.BLOCKED, question=self.question)
            turn = _working(host).report(result)
            return f"{turn.reason}\n{replies.what_next(host.kernel.state(), turn.goal)}"
        goal = host.goal(self.goal)
        key = f"session/{goal}/{digest_of(self.question)}"
        host.kernel.apply_transition(OpenGate(self.question, goal=goal, key=key))
        gate = host.kernel.state().gate_for(key)
        if gate and gate.resolved_at:
            return f"The owner has {gate.state} this already. {gate.answer}"
        return replies.what_next(host.kernel.state(), goal)


@attrs.frozen
class HandOff:
    """Stop working on the todo that you hold. Your work and these notes go to the next agent."""

    summary: str = _argument("What is done so far.")
    next: str = _argument("The next step.", "")
    tried: tuple[str, ...] = _argument("What did not work.", ())
    decisions: tuple[str, ...] = _argument("Choices to keep to.", ())

    def __call__(self, host: Host) -> str:
        result = TurnResult(outcome=Outcome.PROGRESS, **attrs.asdict(self))
        return f"Handed off {_working(host).hand_off(result).id}. You may stop."


@attrs.frozen
class Status:
    """How the goal stands: its todos, its budget, and the questions that wait for the owner."""

    goal: str = _goal()

    def __call__(self, host: Host) -> str:
        goals = [self.goal] if self.goal else host.goals() or [host.goal()]
        return "\n\n".join(replies.standing(host.kernel.state(), goal) for goal in goals)


TOOLS: dict[str, type[Tool]] = {
    "brief": Brief,
    "claim": Claim,
    "done": Done,
    "add_todo": Add,
    "ask_owner": Ask,
    "handoff": HandOff,
    "status": Status,
}
READ_ONLY = ("brief", "status")


def schema(tool: type) -> dict[str, JSON]:
    fields = attrs.fields(tool)
    return {
        "type": "object",
        "properties": {field.name: {**_TYPES[field.type], **field.metadata} for field in fields},
        "required": [field.name for field in fields if field.default is attrs.NOTHING],
    }


def call(host: Host, name: str, arguments: dict[str, JSON]) -> str:
    """Raises `LoopXError` with what the agent should be told."""
    if name not in TOOLS:
        raise LoopXError(f"There is no tool {name!r:.60}.{did_you_mean(name, TOOLS)}")
    if len(str(arguments)) > _LONGEST_ARGUMENT:
        raise LoopXError(f"Keep the arguments under {_LONGEST_ARGUMENT:,} characters.")
    # Models often send null for an argument that they mean to leave out.
    given = {key: value for key, value in arguments.items() if value is not None}
    return structure(given, TOOLS[name], origin=name, typed_in=True)(host)


def _working(host: Host) -> Binding:
    if binding := host.binding:
        return binding
    raise LoopXError("You hold no todo. Call `claim` first.")
