"""A todo's work as a commit: where a turn starts from, and what it leaves."""

from pathlib import Path
from string import Template

from attrs import evolve, frozen

from loopx_core.loop.judge.findings import summary as summary_of
from loopx_core.loop.judge.screening import screen
from loopx_core.loop.work.job import Job
from loopx_core.loop.work.standards import accepted
from loopx_core.state.errors import LoopXError
from loopx_core.state.redaction import clipped
from loopx_core.state.values import Todo, headline
from loopx_core.system.pieces import Mark, without_marks

_LONGEST = 2000


@frozen
class Work:
    """`commit` is `base` itself, or one child of it that holds all the work on a todo so far.

    `checkout` is the snapshot of the owner's folder that it was taken from, if it was.
    """

    base: str
    commit: str
    conflicts: tuple[str, ...] = ()
    checkout: str = ""

    @property
    def is_empty(self) -> bool:
        return self.commit == self.base


def message(job: Job, todo: Todo, summary: str, proposed: str = "") -> str:
    """A commit's message: the agent's own or the todo's title, shaped by `commit_template`."""
    subject, body = headline(todo.title), clipped(summary.strip(), _LONGEST)
    if subject != todo.title.strip():
        body = f"{clipped(todo.title.strip(), _LONGEST)}\n\n{body}"
    if own := clipped((proposed or todo.progress.handoff.commit_message).strip(), _LONGEST):
        subject, _, body = own.partition("\n")
    fields = {"subject": subject, "body": body.strip(), "goal": todo.goal, "todo": todo.id}
    text = Template(job.settings.commit_template or "$subject\n\n$body").safe_substitute(fields)
    mark = Mark(todo.goal, todo.id, job.turn.id if job.turn else "")
    return f"{without_marks(text) or subject}\n\n{mark}"


def kept(job: Job, todo: Todo) -> Work:
    """What earlier turns left, or else the commit that this todo starts from."""
    progress, vault = todo.progress, job.vault
    if progress.work and vault.has(progress.work):
        return Work(progress.base, progress.work, progress.conflicts, progress.checkout)
    if progress.work:
        job.context.notice(
            job.goal, f"The unfinished work on {todo.id} is not on this machine. It starts afresh."
        )
    start = job.settings.start_from if not job.settings.lands else ""
    start = vault.need(start or job.kernel.state().goal(job.goal).head)
    return Work(start, start)


def with_tree(job: Job, work: Work, tree: str, text: str) -> Work:
    """The work after a turn that left `tree`."""
    vault, text = job.vault, job.kernel.redact(text)
    commit = work.base if tree == vault.tree(work.base) else vault.commit(tree, text, work.base)
    return Work(work.base, commit, vault.with_markers(commit, work.conflicts), work.checkout)


def on_head(job: Job, work: Work, text: str) -> Work:
    """The work merged with whatever has landed since it began."""
    head = job.kernel.state().goal(job.goal).head
    if work.base == head or not job.settings.lands:
        return work
    if work.is_empty:
        return Work(job.vault.need(head), head, checkout=work.checkout)
    tree, conflicts = job.vault.merge(job.vault.need(head), work.commit, work.base)
    merged = with_tree(job, Work(head, head), tree, text)
    return evolve(
        merged, conflicts=(*dict.fromkeys(work.conflicts + conflicts),), checkout=work.checkout
    )


def in_checkout(job: Job, text: str, folder: Path | None = None) -> Work:
    """What has changed in the owner's folder since work was last taken from it."""
    goal = job.kernel.state().goal(job.goal)
    base = job.vault.need(goal.checkout or goal.base)
    work = with_tree(job, Work(base, base), job.snapshot_checkout(base, folder), text)
    return evolve(work, checkout=work.commit)


def share(job: Job, work: Work, *, landing: bool = False) -> None:
    """Let other machines have the work. Only work that is `landing` must wait for the remote.

    That has been judged. Any other is screened, so that no key or dump leaves unseen.
    """
    if not job.vault.has_remote or job.vault.is_shared(work.commit):
        return
    try:
        if not landing:
            require_screened(job, work.base, work.commit)
        job.vault.share(work.commit)
    except LoopXError as error:
        if landing:
            raise
        job.context.notice(job.goal, f"The work is safe on this machine, and only here. {error}")


def require_screened(job: Job, before: str, commit: str) -> None:
    """Raises `LoopXError` for a commit that may not leave this machine."""
    state = job.kernel.state()
    approved = accepted(state, state.goal(job.goal))
    if found := [each for each in screen(job, before, commit) if each.digest not in approved]:
        raise LoopXError(f"It is not pushed to the remote. {summary_of(found)}")
