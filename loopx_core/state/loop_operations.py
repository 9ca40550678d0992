"""The changes that only the loop may make, because only it has run the check."""

from attrs import frozen

from loopx_core.state.operations import Operation
from loopx_core.state.quota import Usage
from loopx_core.state.values import Progress, Proof, Turn, Wait


class LoopOperation(Operation):
    __slots__ = ()


@frozen
class StartGoal(LoopOperation):
    """Fix the commit that work starts from. `again` begins a recurring goal's next round."""

    id: str
    base: str
    head: str
    checkout: str = ""
    again: bool = False
    onto: str = ""


@frozen
class FinishGoal(LoopOperation):
    id: str
    head: str
    proof: Proof


@frozen
class MarkMerged(LoopOperation):
    """`checked` says that the goal's check passed on the merged result."""

    id: str
    head: str
    checked: bool = False


@frozen
class Placed:
    """Where a todo's work is now: the commit `commit`, a child of `base`."""

    todo: str
    base: str
    commit: str
    proof: Proof | None = None


@frozen(kw_only=True)
class RewriteWork(LoopOperation):
    """Put other commits in place of a goal's, which must still end at `expected`.

    `moved` are done todos with a new commit. `taken_out` are those that are no longer done, and
    `reopened` those that no longer fit without the todos `missing`. Both keep their work.
    """

    id: str
    expected: str
    base: str
    head: str
    onto: str
    absorbed: tuple[str, ...]
    by_hand: bool
    moved: tuple[Placed, ...] = ()
    taken_out: tuple[Placed, ...] = ()
    reopened: tuple[Placed, ...] = ()
    missing: tuple[str, ...] = ()
    unchecked: bool = False
    """Whether the files are now other than any check has seen."""


@frozen
class BeginTurn(LoopOperation):
    """Reserve quota for a turn on a claimed todo."""

    turn: Turn


@frozen
class UpdateTurn(LoopOperation):
    turn: Turn


@frozen
class MeterTurn(LoopOperation):
    """Charge a running turn for what it has used so far."""

    id: str
    usage: Usage


@frozen
class Landing:
    """Move the goal's head from `expected` to `head`."""

    expected: str
    head: str
    trusted: str
    checkout: str = ""


@frozen
class EndTurn(LoopOperation):
    """Charge a turn. With a proof it also finishes the todo, and may land its work."""

    turn: Turn
    progress: Progress
    wait: Wait | None = None
    landing: Landing | None = None
    keep_claim: bool = False


@frozen
class EndWait(LoopOperation):
    todo: str
    reason: str
