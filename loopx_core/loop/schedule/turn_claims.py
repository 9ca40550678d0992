"""Step 2: claiming a todo and reserving quota in one transaction, and choosing the provider."""

from loopx_core.kernel.decision import Decision, is_free, should_run
from loopx_core.kernel.health import provider_health
from loopx_core.kernel.packets import Health
from loopx_core.kernel.plugins import PluginKind
from loopx_core.kernel.transaction import Transaction
from loopx_core.kernel.view import State
from loopx_core.loop.agent.run import only_provider
from loopx_core.loop.schedule.preflight import refuse_missing_program
from loopx_core.loop.work.context import RunContext
from loopx_core.loop.work.job import Job
from loopx_core.state.errors import LoopXError
from loopx_core.state.loop_operations import BeginTurn
from loopx_core.state.observations import TurnStarting
from loopx_core.state.operations import ClaimTodo, EditGoal, EditTodo, OpenGate
from loopx_core.state.settings import Settings
from loopx_core.state.values import LOOP, SETUP, FailureKind, GateState, Todo, Turn, Wait
from loopx_core.system.faults import fault_point

_RECENT = 20
_RAN_ITS_COURSE = (None, FailureKind.BUDGET, FailureKind.PERMISSION_DENIED)


def claim_turn(job: Job, vetted: set[str]) -> tuple[Turn, Wait | None] | None:
    """The next turn of the job's goal, and the wait that its todo was in. None if there is none."""
    while True:
        claimed = job.kernel.transact(lambda transaction: _claim(transaction, job, vetted))
        if not isinstance(claimed, Todo):
            break
        # Looking at a provider runs programs, which must not happen inside a transaction.
        if claimed.check not in vetted:
            refuse_missing_program(job, claimed)
            vetted.add(claimed.check)
        settings = job.context.settings(claimed.goal, claimed.id)
        if not settings.providers or _agent_of(settings) not in vetted:
            vetted.add(_vet(job.context, claimed))
    if claimed:
        fault_point("turn.claimed")
    return claimed


def _agent_of(settings: Settings) -> str:
    return repr([(name, settings.tables.get(name)) for name in settings.providers])


def _claim(
    transaction: Transaction, job: Job, vetted: set[str]
) -> tuple[Turn, Wait | None] | Todo | None:
    """Returns the todo itself, unclaimed, if its providers or its check have yet to be vetted."""
    state, provider = transaction.state, ""
    decision = should_run(state, job.goal)
    if decision["decision"] is not Decision.RUN or not (id := decision["task_id"]):
        return None
    if job.settings.in_place and state.turns(running=True, limit=1):
        return None  # There is only one checkout.
    if not state.todo(id).progress.held_by:
        transaction.announce(TurnStarting(goal=job.goal, todo=id))
        if not is_free(state.todo(id), state.now) or should_run(state, job.goal)["task_id"] != id:
            return None
        settings = state.settings(job.goal, id)
        if not (settings.providers and {_agent_of(settings), state.todo(id).check} <= vetted):
            return state.todo(id)
        provider = next(name for name in settings.providers if not state.limited_until(name))
        if gate := _about_unknown_cost(state, job.goal, provider, settings):
            transaction.apply([gate])
            return None
    wait = state.todo(id).wait
    transaction.request([ClaimTodo(id, job.context.worker, job.settings.lease)], LOOP)
    return begin_turn(transaction, job, state.todo(id), provider, charged=bool(provider)), wait


def _about_unknown_cost(
    state: State, goal: str, provider: str, settings: Settings
) -> OpenGate | None:
    """A budget cannot hold on a cost that nobody knows. A turn that gave none shows that."""
    if settings.max_cost.amount is None:
        return None
    last = state.gate_for(key := f"cost/{goal}/{provider}")
    if last and last.state is GateState.APPROVED:
        return None
    turns = state.turns(goal, running=False, limit=_RECENT)
    # A turn that was cut off, or that never reached its model, may have had no cost to give.
    telling = (t for t in turns if t.provider == provider and t.failure in _RAN_ITS_COURSE)
    if not (turn := next(telling, None)) or turn.usage.cost_usd is not None:
        return None
    return OpenGate(
        f"{provider} reported no cost for {turn.id}, so max_cost = {settings.max_cost} cannot "
        "hold. Go on without it?",
        kind=SETUP,
        goal=goal,
        key=key,
        digest=last.id if last else "",
        on_approve="Turns go on, within the other budgets: turns, tokens and time.",
        on_reject="The goal stops.",
    )


def begin_turn(
    transaction: Transaction, job: Job, todo: Todo, provider: str, *, charged: bool
) -> Turn:
    assert todo.claim is not None
    turn = Turn(
        id=transaction.state.new_id(Turn),
        goal=todo.goal,
        todo=todo.id,
        agent=(todo.assignee or provider) if provider else todo.claim.holder,
        provider=provider,
        token=todo.claim.token,
        machine=job.kernel.machine,
        slot=job.workdir.slot,
        charged=charged,
        started_at=transaction.state.now,
    )
    transaction.apply([BeginTurn(turn)])
    return turn


def _vet(context: RunContext, todo: Todo) -> str:
    """Before a turn is paid for: is there a provider, can it run, and can it keep the budgets?"""
    kernel, goal, settings = context.kernel, todo.goal, context.settings(todo.goal, todo.id)
    if not settings.providers:
        name = only_provider(kernel, settings)
        chosen = {"provider": name}
        own = {"provider", "command"}.intersection(todo.settings)  # Set, but to nothing.
        kernel.apply_transition(
            EditTodo(todo.id, settings=chosen) if own else EditGoal(goal, settings=chosen)
        )
        context.notice(goal, f"Using {name}, the one agent that is installed.")
    for name in settings.providers:
        packet = provider_health(kernel, name, goal, todo.id)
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
    return _agent_of(settings)
