"""The changes that only the loop may make, because only it has run the check."""

from attrs import frozen

from loopx_core.state.operations import Operation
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


@frozen
class FinishGoal(LoopOperation):
    id: str
    head: str
    proof: Proof


@frozen
class MarkMerged(LoopOperation):
    id: str
    head: str


@frozen
class BeginTurn(LoopOperation):
    """Reserve quota for a turn on a claimed todo."""

    turn: Turn


@frozen
class UpdateTurn(LoopOperation):
    turn: Turn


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
