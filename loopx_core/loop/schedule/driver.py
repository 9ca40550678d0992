"""Driving one goal: which job comes next, and looking after those that run."""

import time
from collections.abc import Callable
from functools import partial

from loopx_core.kernel.decision import Decision, QuotaDecisionPacket, behind_a_limit, should_run
from loopx_core.kernel.transaction import Transaction
from loopx_core.loop.deliver.upkeep import reconcile
from loopx_core.loop.events import RunEventKind
from loopx_core.loop.schedule import waits
from loopx_core.loop.schedule.finish import finish
from loopx_core.loop.schedule.recovery import recover, recover_abandoned
from loopx_core.loop.schedule.start import begin
from loopx_core.loop.schedule.turn_claims import claim_turn
from loopx_core.loop.settle import gates
from loopx_core.loop.settle.settlement import CLAIM_ENDED
from loopx_core.loop.turn import take_turn
from loopx_core.loop.work.context import RunContext
from loopx_core.loop.work.job import Job
from loopx_core.state.errors import LoopXError, Refused
from loopx_core.state.observations import TurnStarting
from loopx_core.state.operations import ClaimTodo, EditGoal, Note
from loopx_core.state.rules.turns import AlreadySettled
from loopx_core.state.values import (
    CheckRun,
    Goal,
    GoalState,
    Turn,
    Wait,
    headline,
)

Step = tuple[Job, Callable[[], object]]


class Driver:
    """Its methods belong to the controller's thread. The steps that it hands out run in others."""

    def __init__(self, context: RunContext, goal: str) -> None:
        self.context, self.goal = context, goal
        self.jobs: dict[Job, int] = {}
        """Each running job, with the goal's count of interruptions when it began."""
        self.turns_begun = 0
        self.served_at = self.resting_until = 0.0
        self.next_poll: float | None = None
        self._begun: tuple[int, int] | None = None
        self._first_check: CheckRun | None = None
        self._vetted: set[str] = set()
        self._limited: list[tuple[str, float]] = []
        self._polls = waits.Polls()
        self._turn_began = 0.0
        self._chore: Job | None = None
        self._polling: Job | None = None

    def decide(self) -> QuotaDecisionPacket:
        kernel = self.context.kernel
        self._supervise()
        self.next_poll = None
        recover_abandoned(self.context, self.goal, {job.turn.id for job in self.jobs if job.turn})
        decision = should_run(kernel.state(), self.goal)
        if decision["decision"] in (Decision.WAIT, Decision.BUSY) and self._announce_limited():
            decision = should_run(kernel.state(), self.goal)
        if decision["decision"] is Decision.BUDGET:
            goal = kernel.state().goal(self.goal)
            key = f"spent/{goal.id}/{goal.round}/{decision['reason']}"
            kernel.record_evidence(Note("quota.spent", decision["reason"], goal=goal.id), key=key)
        return decision

    def _announce_limited(self) -> bool:
        """A capability may give a todo another provider, so it hears of each new limit."""
        kernel, told = self.context.kernel, self._limited
        self._limited = behind_a_limit(kernel.state(), self.goal)
        todos = [todo for todo, until in self._limited if (todo, until) not in told]

        def announce(transaction: Transaction) -> None:
            for todo in todos:
                transaction.announce(TurnStarting(goal=self.goal, todo=todo))

        if todos:
            kernel.transact(announce)
        return bool(todos)

    def _supervise(self) -> None:
        """Renew the leases of running turns, and interrupt those that the owner has called off."""
        state = self.context.kernel.state()
        for job, interrupts in self.jobs.items():
            goal = state.goal(self.goal)
            if goal.state in (GoalState.STOPPED, GoalState.ARCHIVED):
                job.interrupt(f"The goal was {goal.state}.")
            if not job.turn:
                continue
            if goal.interrupts != interrupts:
                job.interrupt("The owner interrupted the turn to steer it.")
            claim, lease = state.todo(job.turn.todo).claim, job.settings.lease
            if claim is None or claim.token != job.turn.token:
                job.interrupt(CLAIM_ENDED)  # Harmless if it ended by being settled.
            elif not lease * 2 / 3 < claim.expires_at - state.now <= lease:
                self._renew(ClaimTodo(job.turn.todo, claim.holder, lease, token=claim.token))

    def _renew(self, renewal: ClaimTodo) -> None:
        try:
            self.context.kernel.transact(lambda transaction: transaction.apply([renewal]))
        except Refused:
            return  # The turn has just settled, or the next look finds its claim gone.

    def next_step(self, decision: QuotaDecisionPacket, *, may_turn: bool) -> Step | None:
        """A job that can start now, with its workdir held and, for a turn, its todo claimed."""
        if self._chore in self.jobs:
            return None
        goal = self.context.kernel.state().goal(self.goal)
        begun = self._begun == self._epoch() and goal.state is not GoalState.DONE
        begun = begun and self.goal not in self.context.changed_by_hand
        if decision["allowed"] and not begun:
            if self.jobs:
                return None
            self.context.refresh()
            return self._alone(self._begin)
        if decision["decision"] is Decision.FINISH:
            return None if self.jobs else self._alone(_finish)
        # What waits is polled between turns, however many other todos are ready.
        if step := self._poll(goal, unpolled_since=self._turn_began):
            return step
        if decision["allowed"] and may_turn and (step := self._turn()):
            return step
        return self._poll(goal, unpolled_since=time.monotonic())

    def _epoch(self) -> tuple[int, int]:
        """Changes with each round, and whenever a todo is reopened and its work must come out."""
        state = self.context.kernel.state()
        reopened = state.evidence(kind="todo.reopened", goal=self.goal, newest=True, limit=1)
        return state.goal(self.goal).round, reopened[0].seq if reopened else 0

    def _alone(self, chore: Callable[[Job], object]) -> Step:
        job = self._chore = self._job()
        return job, partial(chore, job)

    def _job(self) -> Job:
        job = Job(self.context, self.goal)
        self.jobs[job] = self.context.kernel.state().goal(self.goal).interrupts
        return job

    def _begin(self, job: Job) -> None:
        reopened = self._epoch()[1]
        self._first_check = begin(job)
        if job.settings.sandbox and not job.kernel.state().settings(self.goal).sandbox:
            # Later checks, polls and the merge run this agent's code too, with or without the flag.
            job.kernel.apply_transition(EditGoal(self.goal, settings={"sandbox": True}))
        self._begun = job.kernel.state().goal(self.goal).round, reopened

    def _turn(self) -> Step | None:
        job, claimed = self._job(), None
        try:
            claimed = claim_turn(job, self._vetted)
        finally:
            if not claimed:
                del self.jobs[job]
                job.workdir.release()
        if not claimed:
            return None
        job.assign(claimed[0])
        self._turn_began = time.monotonic()
        self.turns_begun += bool(claimed[0].provider)
        return job, partial(self._take, job, *claimed)

    def _take(self, job: Job, turn: Turn, wait: Wait | None) -> None:
        state = job.kernel.state()
        goal = state.goal(self.goal)
        self.context.tell(
            RunEventKind.STARTED, self.goal, headline(state.todo(turn.todo).title), turn
        )
        try:
            take_turn(job, turn, wait, self._first_check if goal.head == goal.base else None)
        except AlreadySettled as late:
            self.context.notice(self.goal, str(late))
        except Exception as error:
            recover(
                job,
                turn.id,
                job.stop_reason if job.stop.is_set() else f"The turn broke off: {error}",
            )
            raise

    def _poll(self, goal: Goal, *, unpolled_since: float) -> Step | None:
        if goal.state is not GoalState.ACTIVE or self._polling in self.jobs:
            return None
        due = self._polls.take_due(self.context.kernel.state(), goal.id, unpolled_since)
        self.next_poll = self._polls.next_at
        if due is None:
            return None
        job = self._polling = self._job()
        return job, partial(waits.poll, job, due)

    def ask_for_help(self, error: LoopXError) -> None:
        """Nobody watches a scheduler's terminal, so what stops a goal becomes a gate."""
        self.context.kernel.transact(
            lambda t: t.apply(gates.cannot_run(t.state, self.goal, str(error)))
        )
        self._begun = None


def _finish(job: Job) -> None:
    """The final check is of the branch as it is now, with whatever the owner has done there."""
    if not reconcile(job):
        finish(job)
