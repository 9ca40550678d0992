"""The changes that can be asked for. The kernel's rules decide whether each may happen."""

from attrs import field, frozen

from loopx_core.state.convert import JSON
from loopx_core.state.settings import Layer
from loopx_core.state.values import Attachment, Blocks, GoalState, TodoProposal, Visibility


class Operation:
    """Base of every operation."""

    __slots__ = ()


@frozen
class Configure(Operation):
    """Change the stored settings of the transition's scope. None removes a setting."""

    settings: Layer


@frozen
class AddGoal(Operation):
    """With no `id`, one is made from the objective."""

    objective: str
    id: str = field(default="", kw_only=True)
    settings: Layer = field(factory=dict, kw_only=True)


@frozen
class EditGoal(Operation):
    """Change the objective or some settings. None removes a setting.

    Another check reopens a done goal. So does another objective, which gets a todo of its own.
    """

    id: str
    objective: str | None = field(default=None, kw_only=True)
    settings: Layer = field(factory=dict, kw_only=True)


@frozen
class SetGoalState(Operation):
    """Pause, resume, stop or archive. Only the loop can find a goal done."""

    id: str
    state: GoalState
    reason: str = ""


@frozen
class SteerGoal(Operation):
    """Add the owner's words to every later brief. `now` interrupts running turns."""

    id: str
    text: str
    now: bool = field(default=False, kw_only=True)


@frozen
class WithdrawSteer(Operation):
    """Take back a steer, named by its exact `text`. No later brief holds it."""

    id: str
    text: str


@frozen(kw_only=True)
class AddTodo(Operation):
    """`after` may name todos that the same transition adds later. A done goal becomes active.

    A `deferred` todo is never run and does not hold up its goal. One added as `done` has the
    proof `claimed`. One that `reviews` another todo's work is not counted as work of its own.
    """

    goal: str = field(kw_only=False)
    title: str = field(kw_only=False)
    id: str = ""
    detail: str = ""
    criteria: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    priority: int = 2
    assignee: str = ""
    tags: tuple[str, ...] = ()
    settings: Layer = field(factory=dict)
    deferred: bool = False
    done: bool = False
    reviews: str = ""


@frozen(kw_only=True)
class EditTodo(Operation):
    """Replace the fields that are given. `settings` are merged, and None removes one."""

    id: str = field(kw_only=False)
    title: str | None = None
    detail: str | None = None
    criteria: tuple[str, ...] | None = None
    after: tuple[str, ...] | None = None
    priority: int | None = None
    position: int | None = None
    assignee: str | None = None
    tags: tuple[str, ...] | None = None
    deferred: bool | None = None
    settings: Layer = field(factory=dict)


@frozen
class ClaimTodo(Operation):
    """Hold a ready todo for `seconds`. With the current `token`, renew the lease."""

    id: str
    holder: str
    seconds: float = 1800
    token: str = field(default="", kw_only=True)


@frozen
class ReleaseTodo(Operation):
    """Give a claim back. An agent needs the token; the owner does not."""

    id: str
    token: str = field(default="", kw_only=True)


@frozen
class FinishTodo(Operation):
    """Mark a todo done on somebody's word: no check runs, and the proof is `claimed`."""

    id: str
    token: str = field(default="", kw_only=True)


@frozen
class PostponeTodo(Operation):
    """Give an open todo no turn before the time `until`."""

    id: str
    until: float
    reason: str


@frozen
class CancelTodo(Operation):
    """Drop a todo. Those that waited for it go on. If it was done, its work leaves the goal's."""

    id: str


@frozen
class ReopenTodo(Operation):
    """Make a finished or deferred todo open again. The owner's `comment` reaches its briefs.

    If it was done, its work leaves the goal's until it is done again, and the agent starts from it.
    """

    id: str
    comment: str = field(default="", kw_only=True)


@frozen(kw_only=True)
class OpenGate(Operation):
    """Ask the owner. By default the gate blocks its todo, else its goal, else nothing.

    Asking again with the same `key` and `digest` does nothing, even once answered. With
    another digest, the earlier gate is withdrawn if still open, and a new one opens.
    """

    question: str = field(kw_only=False)
    id: str = ""
    kind: str = "question"
    goal: str | None = None
    todo: str | None = None
    blocks: Blocks | None = None
    attachments: tuple[Attachment, ...] = ()
    key: str = ""
    digest: str = ""
    on_approve: str = "The work goes on, with your answer in the next brief."
    on_reject: str = "The work goes on, and the next brief says that you refused, and why."
    add_if_approved: tuple[TodoProposal, ...] = ()
    add_if_rejected: tuple[TodoProposal, ...] = ()
    data: JSON = None


@frozen
class ResolveGate(Operation):
    """Answer a gate. With `digest`, refuse unless that is still the gate's subject."""

    id: str
    approve: bool = field(kw_only=True)
    answer: str = field(default="", kw_only=True)
    digest: str | None = field(default=None, kw_only=True)


@frozen
class WithdrawGate(Operation):
    """Take back an open gate whose question no longer stands."""

    id: str
    reason: str = ""


@frozen(kw_only=True)
class Note(Operation):
    """Add evidence that changes no state. `lineage` lists the evidence ids it comes from."""

    kind: str = field(kw_only=False)
    summary: str = field(kw_only=False)
    data: JSON = None
    goal: str | None = None
    todo: str | None = None
    visibility: Visibility = Visibility.PUBLIC
    lineage: tuple[str, ...] = ()


@frozen(kw_only=True)
class PutRecord(Operation):
    """Write a record in the capability's namespace. `value` is JSON, or an attrs value.

    With `version`, refuse unless the record is at that version (0: absent). The key is an id:
    it stays in the chain for good, so keep private text out of it.
    """

    key: str = field(kw_only=False)
    value: JSON = field(kw_only=False)
    goal: str | None = None
    visibility: Visibility = Visibility.PUBLIC
    version: int | None = None
    summary: str = ""
    lineage: tuple[str, ...] = ()


@frozen
class DeleteRecord(Operation):
    """Remove a record. `erase` also destroys the text of all its earlier versions."""

    key: str
    erase: bool = field(default=False, kw_only=True)


@frozen
class Erase(Operation):
    """Destroy the payload of one piece of evidence. The chain still verifies.

    If it changed a goal, todo, gate or turn, that one's whole history goes, with its summaries,
    questions, answers and steering. A title, an objective or a setting stays, with credentials
    redacted, so change it first. If it wrote a record, the record is erased.
    """

    evidence: str
