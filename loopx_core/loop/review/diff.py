"""Exactly what a merge would bring, whole or by todo. Looking changes nothing of the owner's."""

from weakref import WeakKeyDictionary

from attrs import frozen

from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.pending import arrival_of, is_done, looking_glass
from loopx_core.kernel.published import was_moved_by_hand
from loopx_core.kernel.view import State
from loopx_core.state.errors import LoopXError, NotFound
from loopx_core.state.findings import Finding
from loopx_core.state.values import FileChange, Goal, Proof, Todo
from loopx_core.system.branches import read_branches
from loopx_core.system.checkout import Checkout
from loopx_core.system.pieces import Conflict, Piece, bring, chain
from loopx_core.system.repository import Repository

# A diff is read in several calls, and git need say only once where its folders are.
_checkouts: WeakKeyDictionary[Kernel, Checkout] = WeakKeyDictionary()


@frozen(kw_only=True)
class DiffPart:
    """One commit of the work: a todo's or, with no `todo`, the owner's own."""

    todo: str
    subject: str
    old: str
    new: str
    proof: Proof | None = None
    findings: tuple[Finding, ...] = ()


@frozen(kw_only=True)
class GoalDiff:
    """What merging a goal into `branch` would change: from the commit `old` to `new`.

    `head` is the goal's last commit, for `merge_goal` to hold the owner's review to. If there
    are `conflicts`, nothing can be merged, and `old` to `new` is the work on its own base.
    """

    goal: str
    branch: str
    head: str
    old: str
    new: str
    parts: tuple[DiffPart, ...]
    conflicts: tuple[str, ...] = ()

    @property
    def findings(self) -> list[Finding]:
        return [finding for part in self.parts for finding in part.findings]

    def part(self, todo: str) -> DiffPart:
        for part in reversed(self.parts):
            if part.todo == todo:
                return part
        raise NotFound(f"A merge of {self.goal} would bring no work of todo {todo}.")


def goal_diff(kernel: Kernel, goal: str | None = None) -> GoalDiff:
    """What `merge_goal` would bring to the branch that is checked out."""
    owner, found = _owner(kernel), kernel.state().goal(goal)
    branches, snapshots = read_branches(owner), kernel.state().snapshots
    branch = branches.current or owner.branch()
    if not found.base:
        return GoalDiff(goal=found.id, branch=branch, head="", old="", new="", parts=())
    repository = looking_glass(owner, snapshots)
    if _is_out_of_date(kernel.state(), found, repository, branches.tip(found.branch)):
        # Seldom needed, and slow to import.
        from loopx_core.loop.review.changes import bring_up_to_date

        found = bring_up_to_date(kernel, found.id)
        repository = looking_glass(owner, snapshots)
    if branch == found.branch:
        branch, old = found.onto, branches.tip(found.onto) or found.base
    else:
        old = branches.tip(branch) or owner.head() or found.base
    state = kernel.state()
    pending = arrival_of(state, found, repository, owner, branch, old).pending
    conflicts: tuple[str, ...] = ()
    try:
        linear = bool(pending) and old != pending[0].parent and Checkout(owner.root).signs
        new = bring(repository, pending, old, "For a look", "" if linear else "For a look")
    except Conflict as conflict:
        old, new, conflicts = pending[0].parent, pending[-1].commit, tuple(conflict.paths)
    return GoalDiff(
        goal=found.id,
        branch=branch,
        head=found.head,
        old=old,
        new=new,
        parts=tuple(_part(state, found, piece) for piece in pending),
        conflicts=conflicts,
    )


def diff_files(kernel: Kernel, diff: GoalDiff | DiffPart) -> list[FileChange]:
    """The files that a diff, or one part of it, changes."""
    if diff.old == diff.new:
        return []
    changes = repository_for(kernel).changes(diff.old, diff.new)
    return [FileChange(change.path, change.added, change.removed) for change in changes]


def diff_text(
    kernel: Kernel, diff: GoalDiff | DiffPart, path: str = "", *, limit: int = 1024 * 1024
) -> str:
    """The patch of a diff or a part, or of one file in it, cut at `limit` bytes."""
    if diff.old == diff.new:
        return ""
    repository = repository_for(kernel)
    return repository.patch(diff.old, diff.new, limit, [path] if path else [], readable=True)


def repository_for(kernel: Kernel) -> Repository:
    return looking_glass(_owner(kernel), kernel.state().snapshots)


def _owner(kernel: Kernel) -> Checkout:
    if kernel.root is None or not (kernel.root / ".git").exists():
        raise LoopXError("A diff needs a git repository. Run this in the project's checkout.")
    return _checkouts.setdefault(kernel, Checkout(kernel.root))


def _is_out_of_date(state: State, goal: Goal, repository: Repository, tip: str) -> bool:
    if tip != goal.head and not repository.holds(goal.head):
        return True
    if was_moved_by_hand(repository, state.snapshots, goal, tip):
        return True
    if not state.evidence(kind="todo.reopened", goal=goal.id, limit=1):
        return False
    return not all(is_done(state, goal, each) for each in chain(repository, goal.base, goal.head))


def _part(state: State, goal: Goal, piece: Piece) -> DiffPart:
    todo = next(filter(None, (state.find(Todo, id) for id in piece.todos(goal.id))), None)
    last_turn = todo.progress.last_turn if todo else ""
    return DiffPart(
        todo=todo.id if todo else "",
        subject=piece.subject,
        old=piece.parent,
        new=piece.commit,
        proof=todo.proof if todo else None,
        findings=state.turn(last_turn).findings if last_turn else (),
    )
