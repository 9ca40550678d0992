"""Step 5: a provider runs, under the timeout, with its output on disk."""

import json
import threading
import time
from contextlib import suppress

from attrs import evolve

from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.plugins import PluginFault, PluginKind
from loopx_core.loop.agent.meter import Meter
from loopx_core.loop.agent.provider import Receipt, TurnRequest
from loopx_core.loop.events import RunEventKind
from loopx_core.loop.programs.logs import Log
from loopx_core.loop.work.job import Job
from loopx_core.state.convert import encode, stored
from loopx_core.state.errors import LoopXError
from loopx_core.state.redaction import clipped
from loopx_core.state.secrets import masked
from loopx_core.state.settings import Settings
from loopx_core.state.units import Duration
from loopx_core.state.values import Actor, FailureKind, Role, Scope, Todo, Turn
from loopx_core.store.protocol import StoreFault
from loopx_core.system.faults import fault_point
from loopx_core.system.files import write_atomically


def run_agent(job: Job, turn: Turn, todo: Todo, brief: str) -> Receipt:
    kernel, session, timeout = job.kernel, todo.progress.session, _timeout(job)
    place = job.place(in_checkout=job.in_place, LOOPX_RESULT=str(job.result_file))
    meter, out_of_budget = Meter(job, turn), threading.Event()
    with (
        Log(job.logs / "output.log", kernel.secrets) as output,
        Log(job.logs / "activity.log", kernel.secrets) as activity,
    ):

        def on_activity(text: str) -> None:
            if text := masked(text.strip(), kernel.secrets):
                activity.write(f"{text[:4000]}\n".encode(errors="replace"))
                job.context.tell(
                    RunEventKind.ACTIVITY, job.goal, clipped(text.rpartition("\n")[2], 300), turn
                )
                fault_point("turn.running")

        def on_checkpoint(receipt: Receipt) -> None:
            kept = encode(masked(stored.unstructure(receipt), kernel.secrets))
            write_atomically(job.logs / "receipt.json", kept, durable=False)
            meter.read(receipt.usage)
            if meter.spent:
                out_of_budget.set()

        request = TurnRequest(
            kernel=kernel.acting_as(Actor(Role.AGENT, turn.id)).for_capability(turn.provider),
            turn=turn.id,
            goal=kernel.state().goal(job.goal),
            todo=todo,
            settings=job.settings,
            brief=brief,
            result_file=job.result_file,
            session=session if session and session.provider == turn.provider else None,
            cost_left=meter.share("max_cost"),
            place=place,
            deadline=time.monotonic() + timeout,
            output=output,
            on_activity=on_activity,
            on_checkpoint=on_checkpoint,
            out_of_budget=out_of_budget,
        )
        receipt = call_provider(kernel, turn.provider, request, Duration(timeout))
    if receipt.failure is FailureKind.INTERRUPTED:
        return evolve(receipt, detail=job.stop_reason)
    if meter.spent and receipt.failure is FailureKind.TIMEOUT:
        detail = f"The turn was stopped, because the budget {meter.spent} is spent."
        return evolve(receipt, failure=FailureKind.BUDGET, detail=detail)
    return receipt


def _timeout(job: Job) -> float:
    budget, timeout = job.settings.max_time, job.settings.turn_timeout
    if budget.amount is None or budget.window:
        return timeout
    return min(
        timeout, max(1.0, budget.amount - job.kernel.state().goal(job.goal).round_spent.seconds)
    )


def call_provider(kernel: Kernel, name: str, request: TurnRequest, timeout: Duration) -> Receipt:
    """A receipt whatever the provider does, with a usage limit noted for every goal to see."""
    try:
        receipt = kernel.plugins.load(PluginKind.PROVIDER, name).run(request)
        if not isinstance(receipt, Receipt):
            raise TypeError(f"it returned {receipt!r:.60}, not a Receipt")
    except StoreFault:
        raise
    except Exception as error:
        cause = error if isinstance(error, LoopXError) else f"{type(error).__name__}: {error}"
        receipt = Receipt(failure=FailureKind.SETUP, detail=f"The provider {name} failed: {cause}")
    if receipt.failure is FailureKind.USAGE_LIMIT:
        now = kernel.state().now
        known = receipt.reset_at if (receipt.reset_at or 0) > now else None
        until = known or now + request.settings.pause_after(request.todo.progress.setbacks)
        kernel.as_loop().bookmarks(Scope.USER).set(f"limit/{name}", until)
    elif request.stop.is_set():
        receipt = evolve(receipt, failure=FailureKind.INTERRUPTED, detail="Interrupted.")
    elif request.over:
        receipt = evolve(
            receipt,
            failure=FailureKind.TIMEOUT,
            detail=f"The turn ran out of time after {timeout}.",
        )
    if receipt.failure and not receipt.detail:
        receipt = evolve(receipt, detail=f"The provider {name} failed ({receipt.failure}).")
    return receipt


def last_checkpoint(job: Job) -> Receipt:
    """What the provider had reported before a crash, with its figures as lower bounds."""
    with suppress(OSError, ValueError):
        receipt = stored.structure(json.loads((job.logs / "receipt.json").read_bytes()), Receipt)
        return evolve(receipt, usage=evolve(receipt.usage, tokens_exact=False, cost_exact=False))
    return Receipt()


def only_provider(kernel: Kernel, settings: Settings) -> str:
    """The one agent that is installed, or an error that names the choices."""
    found = []
    for name in kernel.plugins.names(PluginKind.PROVIDER):
        try:
            detect = getattr(kernel.plugins.load(PluginKind.PROVIDER, name), "detect", None)
        except PluginFault:
            continue
        if detect and detect(settings):
            found.append(name)
    if len(found) == 1:
        return found[0]
    if found:
        raise LoopXError(f"Choose an agent: loopx goal set --provider {' | '.join(found)}")
    raise LoopXError(
        "No agent is set, and none was found.\n"
        "Give one: loopx goal set --command CMD, or --provider NAME (see: loopx health)"
    )
