"""What is kept about each fix. These values are the stored format."""

from collections.abc import Iterable
from enum import StrEnum

import attrs
from loopx_github import Route

from loopx_core import (
    Evidence,
    Finding,
    GoalState,
    Note,
    NotFound,
    Operation,
    Proof,
    RecordKind,
    State,
    did_you_mean,
    digest_of,
)

from .settings import NAME


class FixState(StrEnum):
    REPRODUCING = "reproducing"
    FIXING = "fixing"
    REVIEW = "review"
    APPROVED = "approved"
    COMMITTED = "committed"
    PUBLISHED = "published"
    MERGED = "merged"
    CLOSED = "closed"
    NOT_REPRODUCED = "not_reproduced"
    REJECTED = "rejected"
    ROLLED_BACK = "rolled_back"

    @property
    def label(self) -> str:
        return self.replace("_", " ")


AT_WORK = (FixState.REPRODUCING, FixState.FIXING)
FOR_THE_OWNER = (FixState.REVIEW, FixState.NOT_REPRODUCED)


class Risk(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


@attrs.frozen(kw_only=True)
class Impact:
    """What a patch touches. Each list but `reasons`, `tests_*` and `owners` holds paths."""

    files: tuple[str, ...]
    added: int
    removed: int
    risk: Risk = Risk.LOW
    reasons: tuple[str, ...] = ()
    tests_added: tuple[str, ...] = ()
    tests_removed: tuple[str, ...] = ()
    dependencies: tuple[str, ...] = ()
    ci: tuple[str, ...] = ()
    migrations: tuple[str, ...] = ()
    binaries: tuple[str, ...] = ()
    mode_changes: tuple[str, ...] = ()
    credentials: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()


@attrs.frozen
class Reproduction:
    """The test `files` that made `check` fail on the base commit, and how the failure ended.

    `tests` are those that fail, if the check reports single ones; they may be `red_already`.
    `reported` is what the report says of the failure, and `doubt` why this may be another one.
    `executed` are the source files that the tests ran, if that is known.
    """

    files: tuple[str, ...]
    check: str
    tail: str
    tests: tuple[str, ...] = ()
    reported: str = ""
    doubt: str = ""
    red_already: bool = False
    executed: tuple[str, ...] = ()


@attrs.frozen(kw_only=True)
class Outgoing:
    """Where a change is pushed, and the text of its pull request if that is yet to be opened."""

    route: Route
    title: str = ""
    body: str = ""
    draft: bool = False


@attrs.frozen(kw_only=True)
class Candidate:
    """What a gate asks about: `tree` as the child of the commit `parent`, and what goes out.

    `still_failing` failed before the fix too. `edited_tests` are the files of existing tests
    without whose changes the check fails.
    """

    parent: str
    tree: str
    impact: Impact
    proof: Proof
    reproduction: Reproduction | None = None
    summary: str = ""
    findings: tuple[Finding, ...] = ()
    still_failing: tuple[str, ...] = ()
    edited_tests: tuple[str, ...] = ()
    outgoing: Outgoing | None = None

    @property
    def digest(self) -> str:
        """What an approval is bound to."""
        change = subject(self.parent, self.tree)
        if self.outgoing is None:
            return change
        return f"{change}:{digest_of(repr(attrs.astuple(self.outgoing)))}"


@attrs.frozen
class Habit:
    """The `place` of the changelog, a file or a folder, and an `example` of a fix's entry."""

    place: str
    example: str

    def is_kept_by(self, paths: Iterable[str]) -> bool:
        return any(path == self.place or path.startswith(f"{self.place}/") for path in paths)


@attrs.frozen
class Reply:
    """A draft answer to the reporter. `url` is where it stands, once the owner has sent it."""

    text: str
    fixed_already: bool = False
    url: str = ""


@attrs.frozen
class Pull:
    """`seen` names the reviews, comments and checks that have already become work."""

    number: int
    url: str
    seen: tuple[str, ...] = ()


@attrs.frozen(kw_only=True)
class Fix:
    """One report, or one patch, on its way to a branch.

    A report's fix has the id of its `goal`. `repository` is where its pull request goes, if
    anywhere. `tip` is the last commit that LoopX put on `branch`. Each rollback starts a new
    `round`, in which no earlier approval holds. `batch` names the fixes whose budget it shares.
    """

    id: str
    title: str
    state: FixState
    goal: str | None = None
    issue: int | None = None
    author: str = ""
    reproducing: str = ""
    failed_attempts: int = 0
    tried: tuple[str, ...] = ()
    reproduction: Reproduction | None = None
    base: str = ""
    candidate: Candidate | None = None
    gate: str = ""
    round: int = 1
    branch: str = ""
    tip: str = ""
    repository: str = ""
    pull: Pull | None = None
    changelog: Habit | None = None
    reply: Reply | None = None
    batch: str = ""

    @property
    def gate_key(self) -> str:
        return f"{NAME}/{self.id}/{self.round}"

    @property
    def followed(self) -> bool:
        return bool(self.pull) and self.state not in (
            FixState.MERGED,
            FixState.CLOSED,
            FixState.ROLLED_BACK,
        )

    @property
    def live(self) -> bool:
        """Whether anything is still to happen to it."""
        if self.state is FixState.COMMITTED:
            return bool(self.repository)
        return self.state in (*AT_WORK, FixState.REVIEW, FixState.APPROVED) or self.followed


@attrs.frozen
class Trial:
    """What `check` showed of a patch that it did not turn away. It is named by its `subject`."""

    check: str
    proof: Proof
    reproduction: Reproduction | None = None
    findings: tuple[Finding, ...] = ()


TRIALS = RecordKind("finding/", Trial)
FIXES = RecordKind("fix/", Fix)


def subject(parent: str, tree: str) -> str:
    """Names a change. Git's ids cover every byte and mode."""
    return f"{parent}:{tree}"


def find_fix(state: State, id: str | None) -> Fix | None:
    return FIXES.get(state, id) if id else None


def get_fix(state: State, id: str) -> Fix:
    if fix := find_fix(state, id):
        return fix
    near = did_you_mean(id, (fix.id for fix in all_fixes(state))) or " See: loopx fix list --all"
    raise NotFound(f"There is no fix {id!r:.80}.{near}")


def all_fixes(state: State) -> list[Fix]:
    """Every fix, the most recently changed first."""
    records = sorted(state.records("fix/"), key=lambda record: -record.seq)
    return [FIXES.value(record) for record in records]


def is_shelved(state: State, fix: Fix) -> bool:
    """Archiving its goal gives up a fix that has no pull request and waits for no commit."""
    unsettled = fix.state in (*AT_WORK, *FOR_THE_OWNER) and not fix.pull
    return bool(unsettled and fix.goal and state.goal(fix.goal).state is GoalState.ARCHIVED)


def is_under_way(state: State, fix: Fix) -> bool:
    return fix.live and not is_shelved(state, fix)


def last_step(state: State, fix: Fix, event: str) -> Evidence:
    """The latest evidence of that event for the fix."""
    found = state.evidence(kind=f"{NAME}.{event}", goal=fix.goal, newest=True)
    return next(each for each in found if each.data and each.data["fix"] == fix.id)


def save(fix: Fix) -> Operation:
    return FIXES.put(fix.id, fix, goal=fix.goal, summary=f"{fix.id}: {fix.state.label}")


def step(state: State, fix: Fix, event: str, summary: str) -> list[Operation]:
    """Store the fix, and note what happened to it as evidence that follows from its last step."""
    last = state.record(f"fix/{fix.id}")
    data = {"fix": fix.id, "state": fix.state, "branch": fix.branch, "commit": fix.tip}
    lineage = (f"e{last.seq}",) if last else ()
    note = Note(
        f"{NAME}.{event}", f"{fix.id}: {summary}", data=data, goal=fix.goal, lineage=lineage
    )
    return [save(fix), note]
