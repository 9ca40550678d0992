"""Taking in what the owner has done on a goal's branch: commits, reverts, rebases and merges."""

from collections.abc import Sequence

from loopx_core.loop.deliver.branch import last_published
from loopx_core.loop.deliver.rewrite import Rewrite
from loopx_core.loop.work.job import Job
from loopx_core.state.operations import CancelTodo
from loopx_core.state.values import Goal, Todo, TodoState
from loopx_core.system.pieces import Conflict, Mark, Piece, chain, named, replay


def adopt(job: Job) -> list[str]:
    """Make the branch, as the owner left it, the goal's work. Returns what had to be reopened."""
    goal, vault = job.kernel.state().goal(job.goal), job.vault
    tip = job.owner.tip(goal.branch)
    if tip in ("", goal.head) or (last := last_published(job.context, goal, tip)) in ("", tip):
        return []
    ours = chain(vault, vault.need(goal.base), vault.need(goal.head))
    shown = chain(vault, goal.base, vault.need(last))
    base, theirs = _as_a_line(job, goal, vault.need(tip))
    # Since the branch was last moved, work may have landed, and other work may have been redone.
    landed = [p for p in ours if p.marks and not set(p.marks) <= _marks([*shown, *theirs])]
    redone = _marks(shown) - _marks(ours) - _marks(named(vault, goal.absorbed))
    rewrite = Rewrite(job, goal, base)
    rewrite.add([p for p in theirs if not (p.marks and set(p.marks) <= redone)] + landed)
    kept = _marks(theirs)
    rewrite.absorbed = tuple(
        p.commit for p in named(vault, goal.absorbed) if not kept & set(p.marks)
    )
    gone = [p for p in ours if p.marks and p not in landed and not kept & set(p.marks)]
    dropped = [piece for piece in gone if _was_dropped(job, piece, tip)]
    rewrite.taken_out += dropped
    state = job.kernel.state()
    todos = (state.find(Todo, id) for piece in dropped for id in piece.todos(goal.id))
    cancelled = list(dict.fromkeys(t.id for t in todos if t and t.state is TodoState.DONE))
    changed = not vault.same(rewrite.head, goal.head)
    rewrite.record([CancelTodo(id) for id in cancelled], unchecked=changed, seen=tip)
    text = f"Your changes on {goal.branch} are now part of the goal's work."
    if cancelled:
        text += f" You took {', '.join(cancelled)} off it, so that is cancelled."
    job.context.notice(goal.id, text)
    return rewrite.reopened


def _marks(pieces: Sequence[Piece]) -> set[Mark]:
    return {mark for piece in pieces for mark in piece.marks}


def _was_dropped(job: Job, piece: Piece, tip: str) -> bool:
    """A commit that has gone may have been folded into another. Then it would not apply anew."""
    try:
        return replay(job.vault, piece, tip) != tip
    except Conflict:
        return False


def _as_a_line(job: Job, goal: Goal, tip: str) -> tuple[str, list[Piece]]:
    """The branch as a base and a line of commits, none of them from the owner's own branch."""
    vault, owner = job.vault, job.owner
    home = goal.onto or (owner.branch() if owner.branch() != goal.branch else "")
    elsewhere = [f"--remotes=*/{home}", owner.tip(home)] if owner.tip(home) else []
    own = set(owner.git("rev-list", tip, "--not", *elsewhere).split()) if elsewhere else None

    def is_the_owners_branch(commit: str) -> bool:
        return own is not None and commit not in own

    base, line = tip, list[Piece]()
    for piece in chain(vault, goal.base, tip):
        caught_up = next(filter(is_the_owners_branch, piece.parents[1:]), "")
        underneath = is_the_owners_branch(piece.commit) and not piece.todos(goal.id)
        if not line and (underneath or not piece.parent):
            base = piece.commit
        elif caught_up:
            base, line = caught_up, _moved_under(job, line, caught_up, piece)
        else:
            base = base if line else piece.parent
            line.append(piece)
    return base, line


def _moved_under(job: Job, line: Sequence[Piece], base: str, merge: Piece) -> list[Piece]:
    """A line of commits on the base that the owner merged into it, ending in the merged files."""
    vault, head = job.vault, base
    for piece in line:
        try:
            head = replay(vault, piece, head)
        except Conflict as conflict:  # The owner has resolved it, in the merge.
            unresolved = vault.commit(conflict.tree, "Unresolved", head)
            resolved = {c.path: c.new for c in vault.changes(unresolved, merge.commit)}
            fixed = vault.graft(
                unresolved, {p: resolved[p] for p in conflict.paths if p in resolved}
            )
            head = vault.commit(vault.tree(fixed), piece.message, head, author=piece.author)
    if not vault.same(head, merge.commit):
        head = vault.commit(vault.tree(merge.commit), merge.message, head, author=merge.author)
    return chain(vault, base, head)
