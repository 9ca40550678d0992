"""Before the first turn is paid for: fix the base, and see that the check can be trusted."""

from loopx_core.kernel.decision import should_run
from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.health import no_such_plugin
from loopx_core.kernel.merged import is_unmerged
from loopx_core.kernel.plugins import PluginKind
from loopx_core.kernel.view import State
from loopx_core.loop.deliver.upkeep import follow_owner, reconcile
from loopx_core.loop.schedule import preflight
from loopx_core.loop.work.commits import require_screened
from loopx_core.loop.work.job import Job
from loopx_core.state.errors import Interrupted, LoopXError
from loopx_core.state.loop_operations import StartGoal
from loopx_core.state.operations import Operation
from loopx_core.state.redaction import redact
from loopx_core.state.rules.objective import objective_todo
from loopx_core.state.settings import Layer
from loopx_core.state.values import CheckRun, Goal, GoalState, TodoStatus
from loopx_core.state.wording import some_of
from loopx_core.system.forward import undo_interrupted
from loopx_core.system.patterns import matches

_REFUSED = "refused/"


def begin(job: Job) -> CheckRun | None:
    """Make a goal ready for turns. Returns what its check says of the code as it is."""
    marks, mark = job.kernel.bookmarks(), f"{_REFUSED}{job.goal}"
    try:
        first_check = _begin(job)
    except Interrupted:
        raise
    except LoopXError as refusal:
        marks.set(mark, redact(str(refusal))[:1000])
        raise
    if marks.get(mark):
        marks.set(mark, None)
    return first_check


def last_refusals(kernel: Kernel) -> dict[str, str]:
    """For each goal whose last run could not begin, why not."""
    found = kernel.as_loop().bookmarks().items(_REFUSED)
    return {name.removeprefix(_REFUSED): cause for name, cause in found.items()}


def _refuse_misspelt_plugins(job: Job, layers: list[Layer]) -> None:
    """Its rules would be ignored. One that is like no installed plugin may be another machine's."""
    for layer in layers:
        for name, meant in job.kernel.plugins.unknown_in(layer).items():
            text = f"In the settings, {no_such_plugin(name, meant)}"
            if meant:
                raise LoopXError(f"{text}\nSee where: loopx health")
            job.context.notice(job.goal, text)


def _begin(job: Job) -> CheckRun | None:
    kernel, settings = job.kernel, job.settings
    layers = kernel.state().layers(job.goal)
    _refuse_misspelt_plugins(job, layers)
    for name in kernel.plugins.enabled(PluginKind.CAPABILITY, layers):
        kernel.plugins.load(PluginKind.CAPABILITY, name)
    for name in job.seams.names(PluginKind.VERIFIER):
        job.seams.load(PluginKind.VERIFIER, name)
    job.owner.require_filters()
    undo_interrupted(job.owner)
    _fix_base(job)
    goal = kernel.state().goal(job.goal)
    if job.in_place:
        _require_own_folder(job, goal)
    else:
        job.checkout(goal.head)
        _point_out_uncommitted(job)
    job.place(in_checkout=job.in_place)  # Refuses now if no sandbox works.
    _point_out_budget(job, goal)
    if not (settings.check and settings.preflight):
        return None
    if not job.in_place:
        preflight.refuse_wrong_folder(job)
    return None if goal.round_spent.turns else preflight.try_check(job, goal)


def _fix_base(job: Job) -> None:
    """A goal that has had no turn starts from wherever the owner is now."""
    state = job.kernel.state()
    goal = state.goal(job.goal)
    again = goal.state is GoalState.DONE
    if not again and _has_begun(state, goal):
        reconcile(job)
        if not (job.in_place or _is_claimed(state, goal)):
            follow_owner(job)
        return
    base = starting_point(job, with_uncommitted=job.in_place)
    if job.in_place and job.vault.has_remote:  # It has the owner's uncommitted files.
        committed = job.owner.head() or job.vault.commit(job.vault.git("mktree"), "Nothing")
        require_screened(job, committed, base)
    job.vault.share(base)
    start = StartGoal(goal.id, base, base, base if job.in_place else "", again, job.owner.branch())

    def operations(now: State) -> list[Operation]:
        """Another worker may have begun the goal meanwhile, or have finished it."""
        current = now.goal(goal.id)
        if again:
            is_due = current.state is GoalState.DONE and should_run(now, goal.id)["allowed"]
            return [start, objective_todo(current)] if is_due else []
        is_untouched = current.head == goal.head and not _has_begun(now, current)
        return [start] if is_untouched and current.base != base else []

    job.kernel.transact(lambda transaction: transaction.apply(operations(transaction.state)))


def _has_begun(state: State, goal: Goal) -> bool:
    return bool(goal.base and (_is_claimed(state, goal) or state.turns(goal.id, limit=1)))


def _is_claimed(state: State, goal: Goal) -> bool:
    return state.tally(goal.id).status[TodoStatus.CLAIMED] > 0


def _require_own_folder(job: Job, goal: Goal) -> None:
    """A project may have been moved, but a folder on another branch is another worktree."""
    if goal.root not in ("", str(job.owner.root)) and job.owner.branch() != goal.onto:
        raise LoopXError(
            f"Goal {goal.id} works in place in {goal.root}, which is gone.\n"
            f"Bring that folder back, or: loopx goal set {goal.id} --set in_place=false"
        )
    if is_unmerged(job.kernel.state(), goal):
        raise LoopXError(
            f"Your folder lacks work that has landed. First: loopx goal merge {goal.id}"
        )


def fix_first_base(job: Job) -> None:
    """Give a goal a base if it has none, for work that is done outside a run."""
    if not job.kernel.state().goal(job.goal).base:
        base = starting_point(job, with_uncommitted=not job.owner.head())
        start = StartGoal(job.goal, base, base, onto=job.owner.branch())
        job.kernel.transact(lambda transaction: transaction.apply([start]))


def starting_point(job: Job, *, with_uncommitted: bool) -> str:
    root, vault = job.context.root, job.vault
    head = job.owner.head()
    if with_uncommitted:
        tree = job.snapshot_checkout(head)
        return (
            head
            if head and tree == vault.tree(head)
            else vault.commit(tree, "Uncommitted files", head)
        )
    if not job.owner.has_git:
        raise LoopXError(
            f"{root} is not a git repository.\n"
            "Run `git init` and commit, or use: loopx run --in-place"
        )
    if not head:
        raise LoopXError(
            "The repository has no commit yet.\nCommit your files, or use: loopx run --in-place"
        )
    return vault.need(head)


def _point_out_uncommitted(job: Job) -> None:
    if not job.owner.has_git:
        return
    expected = ["/loopx.toml", *job.never_work, *job.settings.copy]
    names = [name for name in job.owner.uncommitted() if not matches(name, expected)]
    if names:
        text = f"The agent does not see your uncommitted changes: {some_of(names)}."
        job.context.notice(job.goal, f"{text} They stay as they are.")


def _point_out_budget(job: Job, goal: Goal) -> None:
    budget, todos = job.settings.max_turns, job.kernel.state().tally(goal.id).unfinished
    left = 0 if budget.window else int(budget.amount or 0) - goal.round_spent.turns
    if todos > left > 0:
        text = f"{todos} todos cannot fit in the {left} turns that are left."
        job.context.notice(goal.id, f"{text} Raise it: loopx goal set {goal.id} --max-turns N")
