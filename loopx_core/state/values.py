"""What the kernel keeps. Times are seconds since the epoch, by the store's clock."""

import re
from collections.abc import Mapping
from enum import StrEnum

from attrs import field, frozen

from loopx_core.state.convert import JSON, shown_with
from loopx_core.state.findings import Finding
from loopx_core.state.quota import Spend, Usage
from loopx_core.state.redaction import clipped
from loopx_core.state.results import RollCall
from loopx_core.state.settings import Layer


class Scope(StrEnum):
    """Whom something belongs to: the user, in all their projects; a project; or one goal."""

    USER = "user"
    PROJECT = "project"
    GOAL = "goal"


class Visibility(StrEnum):
    """What is private never reaches a sink, a viewer, a report or another capability."""

    PUBLIC = "public"
    PRIVATE = "private"


class Role(StrEnum):
    """An agent may do the least. The loop alone records turns and proofs."""

    OWNER = "owner"
    AGENT = "agent"
    CAPABILITY = "capability"
    LOOP = "loop"


@frozen
class Actor:
    """Who makes a change. Shown and stored as `owner` or `agent:claude`."""

    role: Role
    name: str = ""

    def __str__(self) -> str:
        return f"{self.role}:{self.name}" if self.name else str(self.role)


LOOP = Actor(Role.LOOP)


@frozen
class Project:
    """A repository or a folder. `settings` are those stored by `Configure`, not its file's."""

    id: str
    name: str
    settings: Layer = field(factory=dict)


class Proof(StrEnum):
    """How far a "done" can be trusted, strongest first."""

    PROVEN = "proven"
    CHECKED = "checked"
    CLAIMED = "claimed"


class GoalState(StrEnum):
    """Only an active goal gets turns. A paused one lets those that are running finish."""

    ACTIVE = "active"
    PAUSED = "paused"
    STOPPED = "stopped"
    DONE = "done"
    ARCHIVED = "archived"


@frozen(kw_only=True)
class Goal:
    """An objective and the commits that lead to it.

    Work starts at the commit `base` and lands on `head`. `trusted` is the last commit whose
    tests are beyond doubt, and `checkout` the last snapshot taken from the owner's own folder.
    `spent` covers the goal's whole life, `round_spent` the current round of a recurring one.
    """

    id: str
    objective: str
    state: GoalState = GoalState.ACTIVE
    reason: str = ""
    settings: Layer = field(factory=dict)
    steering: tuple[str, ...] = ()
    interrupts: int = 0
    spent: Spend = Spend()
    round_spent: Spend = Spend()
    round: int = 1
    proof: Proof | None = None
    base: str = ""
    head: str = ""
    trusted: str = ""
    checkout: str = ""
    merged: str = ""
    root: str = ""
    """The checkout in which it was added, and with which it stays."""
    onto: str = ""
    """The owner's branch that it started from, and follows."""
    absorbed: tuple[str, ...] = ()
    """Commits of its work that had reached that branch when `base` moved past them."""
    by_hand: bool = False
    """Whether the owner has commits of their own on its branch."""
    created_at: float
    started_at: float | None = None
    finished_at: float | None = None

    @property
    def title(self) -> str:
        """The objective's first line, cut to fit a row."""
        return headline(self.objective)

    @property
    def branch(self) -> str:
        return f"loopx/{self.id}"

    @property
    def unmerged(self) -> bool:
        """Whether work has landed since LoopX last merged it. `is_unmerged` asks git instead."""
        return self.head not in (self.base, self.merged, self.checkout)


class TodoState(StrEnum):
    """What is stored of where a todo stands. `TodoStatus` says more."""

    OPEN = "open"
    CLAIMED = "claimed"
    DONE = "done"
    CANCELLED = "cancelled"


class TodoStatus(StrEnum):
    """A todo's state, with `open` split by what the todo waits for."""

    CLAIMED = "claimed"
    READY = "ready"
    WAITING = "waiting"
    BLOCKED = "blocked"
    DEFERRED = "deferred"
    DONE = "done"
    CANCELLED = "cancelled"


@frozen
class Claim:
    """A lease on a todo. Only the holder of `token` can write to it until `expires_at`."""

    holder: str
    token: str
    expires_at: float


@frozen
class Wait:
    """No turn before `until`, unless `command` succeeds first."""

    until: float
    reason: str
    command: str = ""


@frozen
class Handoff:
    """What one turn tells the next."""

    summary: str = ""
    next: str = ""
    tried: tuple[str, ...] = ()
    decisions: tuple[str, ...] = ()
    commit_message: str = ""


@frozen
class Session:
    """An agent's own conversation. `data` is the provider's, such as running totals."""

    id: str
    data: JSON = None
    provider: str = ""


@frozen(kw_only=True)
class Progress:
    """Where unfinished work on a todo stands.

    `work` is its last snapshot, a child of `base`, and `checkout` the snapshot of the owner's
    folder that it came from, if it did. `held_by` is the turn whose finished work waits behind
    a gate or another todo, to be offered again with no agent.
    """

    work: str = ""
    base: str = ""
    checkout: str = ""
    held_by: str = ""
    last_turn: str = ""
    turns: int = 0
    idle_turns: int = 0
    setbacks: int = 0
    sent_back: bool = False
    conflicts: tuple[str, ...] = ()
    handoff: Handoff = Handoff()
    session: Session | None = None


_FINISHED = (TodoState.DONE, TodoState.CANCELLED)


@frozen(kw_only=True)
class Todo:
    """A piece of a goal. `blocked_by` are its unfinished dependencies, `gates` its open gates.

    `reviews` is the id of the todo whose work this one only reads, if it is a review.
    """

    id: str
    goal: str
    title: str
    detail: str = ""
    criteria: tuple[str, ...] = ()
    comments: tuple[str, ...] = ()
    """What the owner said of its work on reopening it."""
    state: TodoState = TodoState.OPEN
    priority: int = 2
    position: int
    after: tuple[str, ...] = ()
    blocked_by: tuple[str, ...] = ()
    gates: tuple[str, ...] = ()
    deferred: bool = False
    reviews: str = ""
    assignee: str = ""
    tags: tuple[str, ...] = ()
    settings: Layer = field(factory=dict)
    claim: Claim | None = None
    wait: Wait | None = None
    progress: Progress = Progress()
    proof: Proof | None = None
    created_at: float
    finished_at: float | None = None

    @property
    def check(self) -> str:
        """The todo's own check, which adds to the goal's."""
        return str(self.settings.get("check", ""))

    @property
    def finished(self) -> bool:
        return self.state in _FINISHED

    @property
    def status(self) -> TodoStatus:
        if self.state is not TodoState.OPEN:
            return TodoStatus(self.state.value)
        if self.deferred:
            return TodoStatus.DEFERRED
        if self.blocked_by or self.gates:
            return TodoStatus.BLOCKED
        return TodoStatus.WAITING if self.wait else TodoStatus.READY

    @property
    def label(self) -> str:
        """Where it stands, in one word for people. There, "claimed" is only ever a proof."""
        if self.proof:
            return "reviewed" if self.reviews else self.proof.value
        return "running" if self.state is TodoState.CLAIMED else self.status.value


shown_with(Todo, "status", "check")


@frozen(kw_only=True)
class TodoProposal:
    """A todo that does not exist yet. `after` names sibling proposals' ids, or existing todos."""

    title: str
    id: str = ""
    detail: str = ""
    after: tuple[str, ...] = ()
    check: str = ""
    priority: int = 2


class GateState(StrEnum):
    """Whether a gate has been answered, and how."""

    OPEN = "open"
    APPROVED = "approved"
    REJECTED = "rejected"


class Blocks(StrEnum):
    """What waits while a gate is open: its todo, all of its goal, or only the goal's finish."""

    TODO = "todo"
    GOAL = "goal"
    FINISH = "finish"
    NOTHING = "nothing"


STALL = "stall"
"""The kind of gate that parks a todo. Rejecting it cancels the todo."""
SETUP = "setup"
"""The kind of gate that says why no turn can run. Rejecting it stops the goal."""
REPLAN = "replan"
"""The kind of gate whose todo comes after the todos that approving it adds."""
PLAN = "plan"
"""The tag of a todo whose work is a plan, and the kind of the gate that shows it."""
TEST_EDITS = "test_edits"
"""The kind of finding, and of gate, about edits to protected files."""
FAILING_TESTS = "failing_tests"
"""The kind of finding, and of gate, about tests that have failed since the goal began."""
OBJECTIONS = "objections"
"""The kind of gate that shows any other objections to finished work."""


@frozen
class Attachment:
    """What the owner needs to answer a gate. `format` is `text`, `diff`, `markdown` or `frame`.

    A `frame` is text whose last word is `PLUGIN/PATH`: the workspace shows that page instead.
    """

    name: str
    text: str
    format: str = "text"


@frozen(kw_only=True)
class Gate:
    """A question for the owner. An approval holds for `digest` alone.

    A gate whose subject changed or went away is `withdrawn`: rejected, but by nobody.
    """

    id: str
    question: str
    kind: str = "question"
    state: GateState = GateState.OPEN
    goal: str | None = None
    todo: str | None = None
    blocks: Blocks = Blocks.NOTHING
    attachments: tuple[Attachment, ...] = ()
    key: str = ""
    digest: str = ""
    on_approve: str = ""
    on_reject: str = ""
    add_if_approved: tuple[TodoProposal, ...] = ()
    add_if_rejected: tuple[TodoProposal, ...] = ()
    data: JSON = None
    capability: str = ""
    opened_by: str
    opened_at: float
    position: int
    answer: str = ""
    withdrawn: bool = False
    resolved_by: str = ""
    resolved_at: float | None = None


class Outcome(StrEnum):
    """What the agent says of its turn."""

    DONE = "done"
    PROGRESS = "progress"
    BLOCKED = "blocked"
    REPLAN = "replan"
    WAIT = "wait"


class Verdict(StrEnum):
    """What LoopX found of a turn."""

    SUCCESS = "success"
    FAILURE = "failure"
    REPLAN = "replan"


class FailureKind(StrEnum):
    """Why a provider could not finish a turn. It decides between retrying, waiting and asking."""

    AUTH = "auth"
    USAGE_LIMIT = "usage_limit"
    TRANSIENT = "transient"
    PERMISSION_DENIED = "permission_denied"
    TIMEOUT = "timeout"
    BUDGET = "budget"
    INTERRUPTED = "interrupted"
    SETUP = "setup"
    ERROR = "error"


@frozen
class FileChange:
    """The lines added to one file and removed from it."""

    path: str
    added: int = 0
    removed: int = 0


CANNOT_START = (126, 127)
"""What a shell exits with for a command that is not executable, or not there."""


class Tried(StrEnum):
    """What the judge ran a check on. A verifier may name other trees in its own words."""

    WORK = "the work"
    OLD_CODE = "the old code"
    OLD_TESTS = "the work with the old tests"
    NEW_TESTS = "the old code with the new tests"
    START = "the code that the goal began with"
    COPY = "a copy of the work"
    MERGED = "the merged result"


@frozen(kw_only=True)
class CheckRun:
    """One answer of a check. With no exit code, it timed out. `on` is usually one of `Tried`.

    `tests` counts the tests that it reported, of which some `failed`. If any did, it has not
    `passed`, whatever its exit code.
    """

    command: str
    on: str
    passed: bool
    exit_code: int | None
    seconds: float
    tail: str = ""
    flaky: bool = False
    tests: int = 0
    failed: int = 0

    @property
    def started(self) -> bool:
        """False if the shell could not find or start the command."""
        return self.exit_code not in CANNOT_START


@frozen(kw_only=True)
class Turn:
    """One bounded go at a todo. `summary` is the agent's account, and `reason` is LoopX's.

    `files` lists at most 200 of the `files_changed`. `used` maps each capability to the records
    that it put in the brief. `data` is what the agent's result carried for capabilities.
    `tests` is None unless a check reported single tests.
    `metered` is what a running turn has been charged so far. `waited` is how many seconds it
    spent waiting for other turns' checks, which are free.
    """

    id: str
    goal: str
    todo: str
    agent: str
    provider: str = ""
    token: str
    machine: str = ""
    slot: str = ""
    in_place: bool = False
    charged: bool = True
    started_at: float
    ended_at: float | None = None
    base: str = ""
    start: str = ""
    commit: str = ""
    result: Verdict | None = None
    outcome: Outcome | None = None
    failure: FailureKind | None = None
    summary: str = ""
    reason: str = ""
    usage: Usage = Usage()
    metered: Usage = Usage()
    waited: float = 0.0
    files: tuple[FileChange, ...] = ()
    files_changed: int = 0
    added: int = 0
    removed: int = 0
    protected: tuple[str, ...] = ()
    checks: tuple[CheckRun, ...] = ()
    findings: tuple[Finding, ...] = ()
    tests: RollCall | None = None
    proof: Proof | None = None
    landed: bool = False
    used: Mapping[str, tuple[str, ...]] = field(factory=dict)
    data: Mapping[str, JSON] = field(factory=dict)

    @property
    def spend(self) -> Spend:
        unused = not self.charged and self.usage.tokens is None and self.usage.cost_usd is None
        if unused or not self.provider:
            return Spend(turns=int(self.charged))
        seconds = max(0.0, (self.ended_at or self.started_at) - self.started_at - self.waited)
        return Spend().plus(self.usage, turns=int(self.charged), seconds=seconds)


@frozen(kw_only=True)
class Record:
    """A capability's own versioned value. `seq` is the evidence that last wrote it."""

    key: str
    value: JSON = None
    version: int
    seq: int
    at: float
    goal: str | None = None
    visibility: Visibility = Visibility.PUBLIC
    deleted: bool = False


@frozen(kw_only=True)
class Evidence:
    """One link of a hash chain. Every change is one, and so is every note.

    For a change, `subject` is such as `todo/t1` and `data` holds the fields that changed.
    `lineage` lists the ids of the evidence that this came from.
    """

    id: str
    seq: int
    at: float
    kind: str
    actor: str
    capability: str
    scope: Scope
    goal: str | None
    todo: str | None
    subject: str
    visibility: Visibility
    summary: str
    data: JSON
    erased: bool
    signature: str
    lineage: tuple[str, ...]


def headline(text: str, width: int = 72) -> str:
    """The first line of `text`, cut to `width` characters."""
    line = text.strip()[: width + 1000].partition("\n")[0].strip()
    return line if len(line) <= width else clipped(line, width - 1).rstrip() + "…"


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that nothing in `text` can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
