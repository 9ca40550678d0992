"""Step 2: claiming a todo and reserving quota in one transaction, and choosing the provider."""

from loopx_core.kernel.decision import Decision, is_free, should_run
from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.health import provider_health
from loopx_core.kernel.host import PluginFault, PluginKind
from loopx_core.kernel.packets import Health
from loopx_core.kernel.pipeline import Pipeline
from loopx_core.loop.context import Context
from loopx_core.loop.job import Job
from loopx_core.state.errors import LoopXError
from loopx_core.state.loop_operations import BeginTurn
from loopx_core.state.observations import TurnStarting
from loopx_core.state.operations import ClaimTodo, EditGoal
from loopx_core.state.settings import Settings
from loopx_core.state.values import LOOP, Todo, Turn, Wait
from loopx_core.system.faults import fault_point


class _Unvetted(Exception):
    """Looking at a provider runs programs, which must not happen inside a transaction."""

    def __init__(self, providers: tuple[str, ...]) -> None:
        self.providers = providers


def claim_turn(job: Job, vetted: set[tuple[str, ...]]) -> tuple[Turn, Wait | None] | None:
    """The next turn of the job's goal, and the wait that its todo was in. None if there is none."""
    while True:
        try:
            claimed, _ = job.kernel._transact(lambda pipeline: _claim(pipeline, job, vetted))
        except _Unvetted as unvetted:
            _vet(job.context, job.goal, unvetted.providers)
            if unvetted.providers:
                vetted.add(unvetted.providers)
            continue
        if claimed:
            fault_point("turn.claimed")
        return claimed


def _claim(
    pipeline: Pipeline, job: Job, vetted: set[tuple[str, ...]]
) -> tuple[Turn, Wait | None] | None:
    draft, provider = pipeline.draft, ""
    decision = should_run(draft, job.goal)
    if decision["decision"] is not Decision.RUN or not (id := decision["task_id"]):
        return None
    if job.settings.in_place and draft.turns(running=True, limit=1):
        return None  # There is only one checkout.
    if not draft.todo(id).progress.held_by:
        pipeline.announce(TurnStarting(goal=job.goal, todo=id))
        if not is_free(draft.todo(id), draft.now) or should_run(draft, job.goal)["task_id"] != id:
            return None
        if (providers := draft.settings(job.goal, id).providers) not in vetted:
            raise _Unvetted(providers)
        provider = next(name for name in providers if not draft.limited_until(name))
    wait = draft.todo(id).wait
    pipeline.request([ClaimTodo(id, job.context.worker, job.settings.lease)], LOOP)
    return begin_turn(pipeline, job, draft.todo(id), provider, charged=bool(provider)), wait


def begin_turn(pipeline: Pipeline, job: Job, todo: Todo, provider: str, *, charged: bool) -> Turn:
    assert todo.claim is not None
    turn = Turn(
        id=pipeline.draft.new_id(Turn),
        goal=todo.goal,
        todo=todo.id,
        agent=(todo.assignee or provider) if provider else todo.claim.holder,
        provider=provider,
        token=todo.claim.token,
        machine=job.kernel.machine,
        slot=job.workdir.slot,
        charged=charged,
        started_at=pipeline.draft.now,
    )
    pipeline.apply([BeginTurn(turn)])
    return turn


def _vet(context: Context, goal: str, providers: tuple[str, ...]) -> None:
    """Before a turn is paid for: is there a provider, can it run, and can it keep the budgets?"""
    kernel, settings = context.kernel, context.settings(goal)
    if not providers:
        name = only_provider(kernel, settings)
        kernel.apply_transition(EditGoal(goal, settings={"provider": name}))
        context.notice(goal, f"Using {name}, the one agent that is installed.")
    for name in providers:
        packet = provider_health(kernel, name, goal)
        if packet and packet.status is Health.FAILING:
            raise LoopXError(
                f"The provider {name} cannot run: {packet.summary}\n{packet.advice}".strip()
            )
        if packet and packet.status is Health.WARNING:
            context.notice(goal, f"{name}: {packet.summary} {packet.advice}".strip())
        ask = getattr(kernel.plugins.load(PluginKind.PROVIDER, name), "reports", None)
        reports = (
            ask(settings) if ask else kernel.plugins.manifest(PluginKind.PROVIDER, name).reports
        )
        for figure, budget in (("tokens", settings.max_tokens), ("cost", settings.max_cost)):
            if budget.amount is not None and figure not in reports:
                context.notice(
                    goal,
                    f"{name} gives no figures for {figure}, so max_{figure} counts only what the "
                    "agent reports itself. The other budgets hold.",
                )


def only_provider(kernel: Kernel, settings: Settings) -> str:
    """The one agent that is installed, or an error that names the choices."""
    found = []
    for name in kernel.plugins.names(PluginKind.PROVIDER):
        try:
            detect = getattr(kernel.plugins.load(PluginKind.PROVIDER, name), "detect", None)
        except PluginFault:
            continue
        found += [name] if detect and detect(settings) else []
    if len(found) == 1:
        return found[0]
    if found:
        raise LoopXError(f"Choose an agent: loopx goal set --provider {' | '.join(found)}")
    raise LoopXError(
        "No agent is set, and none was found.\n"
        "Give one: loopx goal set --command CMD, or --provider NAME (see: loopx health)"
    )
