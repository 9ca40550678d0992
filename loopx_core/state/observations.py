"""What `validate` and `transition` are told about."""

from attrs import frozen

from loopx_core.state.operations import Operation
from loopx_core.state.values import FileChange, Gate, Proof, Scope, Turn


@frozen(kw_only=True)
class Observation:
    """Something that happened. A capability subclasses this for its own input.

    The capabilities that are enabled for `goal` (or, with none, for the project) see it.
    `Scope.USER` sends its operations to the user's chain, which all projects share.
    """

    goal: str | None = None
    todo: str | None = None
    scope: Scope = Scope.PROJECT


@frozen(kw_only=True)
class ChangeRequested(Observation):
    """Somebody (`state.actor`) asks for these operations. A problem refuses them all.

    `capability` is the one whose records they would write.
    """

    operations: tuple[Operation, ...]
    capability: str = ""


@frozen(kw_only=True)
class TurnStarting(Observation):
    """An agent is about to get `todo`. Edit its settings to shape the turn, or block it.

    It may come more than once for a turn, and also while the todo waits out a usage limit.
    """


@frozen(kw_only=True)
class WorkOffered(Observation):
    """Work has passed its checks and is about to finish `todo`.

    A problem sends it back to the agent. A gate on the todo, or a new dependency, holds it; it
    is offered again, with no agent, once those clear (a rejected gate sends it back). `digest`
    covers the new content of each changed file, so it survives a merge with work on other files.
    `diff` is cut at 256 KiB. For work that does not land, `base` is where the turn started.
    """

    turn: Turn
    commit: str
    base: str
    digest: str
    files: tuple[FileChange, ...]
    diff: str
    proof: Proof


@frozen(kw_only=True)
class TurnFinished(Observation):
    """A turn was settled. It cannot be vetoed."""

    turn: Turn


@frozen(kw_only=True)
class GateResolved(Observation):
    """A gate was answered. A problem refuses the answer."""

    gate: Gate


@frozen(kw_only=True)
class GoalDone(Observation):
    """`goal` passed its final check. It cannot be vetoed."""


@frozen(kw_only=True)
class MergeRequested(Observation):
    """The owner asks to merge the work of `goal` into their checkout. A problem refuses it."""
