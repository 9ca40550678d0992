"""The kernel's rules. They hold at the write, whoever writes, on every store."""

from loopx_core.state.errors import Forbidden, Refused
from loopx_core.state.loop_operations import LoopOperation
from loopx_core.state.operations import Operation
from loopx_core.state.rules import gates, goals, objective, records, rewrites, todos, turns
from loopx_core.state.rules.ledger import Ledger
from loopx_core.state.values import Role

_RULES = (
    goals.RULES
    | objective.RULES
    | todos.RULES
    | gates.RULES
    | turns.RULES
    | records.RULES
    | rewrites.RULES
)


def apply(ledger: Ledger, operation: Operation) -> None:
    """Make one change in the ledger, or raise `Refused`."""
    rule = _RULES.get(type(operation))
    if rule is None:
        raise Refused(f"{operation!r:.80} is not an operation.")
    if isinstance(operation, LoopOperation) and ledger.actor.role is not Role.LOOP:
        raise Forbidden("Only the loop can record a turn or a proof.")
    rule(ledger, operation)
