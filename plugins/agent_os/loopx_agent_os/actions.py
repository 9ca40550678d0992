"""Actions: what an agent may ask the host to do, and where they are found."""

import inspect
import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

import attrs

from loopx_core import EntryPoint, Kernel, LoopXError, OpenGate, Plugins, did_you_mean

from .signature import Signature

GROUP = "loopx.agent_os.actions"
_NAME = re.compile(r"[a-z]\w*(\.[a-z]\w*)*", re.ASCII)


@attrs.frozen(kw_only=True)
class Call:
    """What an action's function receives before its own arguments."""

    kernel: Kernel
    """Acts as the agent."""
    key: str
    """Names the run, the cell and the call. Make it the idempotency key of what you write."""
    agent: str
    goal: str | None = None
    todo: str | None = None
    context: object = None
    """Whatever the host passed to `AgentSession.run`."""


@attrs.frozen
class Action:
    """A typed function that cells call as `loop.<name>(...)`. Make one with `action`."""

    name: str = attrs.field(validator=attrs.validators.matches_re(_NAME))
    function: Callable[..., object]
    needs_approval: bool = False
    ends_run: bool = False
    gate: Callable[..., OpenGate] | None = None
    signature: Signature = attrs.field(init=False, eq=False, repr=False)

    @signature.default
    def _signature(self) -> Signature:
        return Signature(self.name, self.function)

    @property
    def help(self) -> str:
        """What the model is told about it."""
        remarks = [
            " ".join((inspect.getdoc(self.function) or "").split()),
            "Waits for the owner's answer." if self.needs_approval else "",
            "Ends your run once the cell finishes." if self.ends_run else "",
        ]
        return f"{self.signature}\n    {' '.join(filter(None, remarks))}".rstrip()


def action(
    name: str,
    *,
    needs_approval: bool = False,
    ends_run: bool = False,
    gate: Callable[..., OpenGate] | None = None,
) -> Callable[[Callable[..., object]], Action]:
    """Turn `function(call, typed, arguments)` into an action. Its docstring is the model's help.

    The function returns JSON or attrs values. A `LoopXError` that it raises reaches the cell.
    `gate` words the request for approval: it gets the same arguments, without the call.
    """
    return lambda function: Action(name, function, needs_approval or bool(gate), ends_run, gate)


def allowed(
    plugins: Plugins, wanted: Iterable[str | Action], approve: Iterable[str] = ()
) -> dict[str, Action]:
    """Resolve names such as `cards.add` or `cards.*`. One that matches nothing is an error."""
    chosen: dict[str, Action] = {}
    for each in wanted:
        for found in [each] if isinstance(each, Action) else _named(plugins, each):
            if chosen.setdefault(found.name, found) != found:
                raise LoopXError(f"Two different actions are named {found.name!r}.")
    for pattern in approve:
        for found in _matching(pattern, list(chosen.values()), "allowed"):
            chosen[found.name] = attrs.evolve(found, needs_approval=True)
    return chosen


def _named(plugins: Plugins, pattern: str) -> list[Action]:
    """Imports only the entry points that are named like the pattern's first part."""
    points = plugins.entry_points(GROUP)
    first = pattern.removeprefix("loop.").split(".")[0]
    if not (matching := [point for point in points if fnmatchcase(point.name, first)]):
        hint = did_you_mean(first, (point.name for point in points))
        raise LoopXError(f"No installed action matches {pattern!r}.{hint}")
    return _matching(pattern, [each for point in matching for each in _load(point)], "installed")


def _load(point: EntryPoint) -> list[Action]:
    try:
        loaded = point.load()
        found = [loaded] if isinstance(loaded, Action) else list(loaded)
        if strays := [each.name for each in found if each.name.split(".")[0] != point.name]:
            raise ValueError(f"the name {strays[0]!r} does not start with {point.name!r}")
    except Exception as problem:
        message = f"The actions {point.name!r} ({point.target}) cannot be loaded: {problem}"
        raise LoopXError(message) from problem
    return found


def _matching(pattern: str, actions: list[Action], among: str) -> list[Action]:
    if found := [each for each in actions if fnmatchcase(each.name, pattern.removeprefix("loop."))]:
        return found
    hint = did_you_mean(pattern, [each.name for each in actions])
    raise LoopXError(f"No {among} action matches {pattern!r}.{hint}")
