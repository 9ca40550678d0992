"""Step 8: result, handoff, evidence, spend and landing, in one transaction."""

from collections.abc import Sequence

from attrs import evolve, frozen

from loopx_core.kernel.pipeline import Crash, Vetoed
from loopx_core.kernel.transaction import Transaction
from loopx_core.kernel.view import State
from loopx_core.loop.agent.result import Account
from loopx_core.loop.judge.findings import summary
from loopx_core.loop.settle import gates
from loopx_core.loop.settle.gates import Objections, plan_gate
from loopx_core.loop.work.commits import Work
from loopx_core.state.errors import NotFound, Refused
from loopx_core.state.loop_operations import EndTurn, Landing
from loopx_core.state.observations import WorkOffered
from loopx_core.state.operations import EditTodo, Note, OpenGate
from loopx_core.state.quota import Spend
from loopx_core.state.redaction import clipped
from loopx_core.state.rules.todos import proposed
from loopx_core.state.rules.turns import HeadMoved
from loopx_core.state.settings import Settings
from loopx_core.state.values import (
    PLAN,
    REPLAN,
    Actor,
    Blocks,
    FailureKind,
    Handoff,
    Outcome,
    Progress,
    Role,
    Todo,
    TodoProposal,
    TodoStatus,
    Turn,
    Verdict,
    Wait,
)

CLAIM_ENDED = "The todo was cancelled, released or claimed by another while the agent was working."

_TEXT = 4000
_REMEMBERED = 12
# These are not the agent's doing, so they say nothing about whether the todo is stuck.
_NOT_ITS_FAULT = (
    FailureKind.INTERRUPTED,
    FailureKind.USAGE_LIMIT,
    FailureKind.AUTH,
    FailureKind.SETUP,
)


@frozen
class Ruling:
    """What follows from judging a turn's work.

    With an `offer` it may land, and any `objections` are put to the owner later. Without one
    they send it back. `sound` says that its tests are beyond doubt. `fault` is that of a plugin
    without which the work cannot be judged.
    """

    reason: str
    offer: WorkOffered | None = None
    objections: Objections | None = None
    sound: bool = False
    fault: str = ""


class Settlement:
    """What a turn comes to: its verdict, the todo's progress, any gates, and the landing."""

    def __init__(
        self,
        transaction: Transaction,
        settings: Settings,
        turn: Turn,
        account: Account,
        work: Work | None,
        *,
        changed: bool,
    ) -> None:
        self._transaction, self._state, self._settings = transaction, transaction.state, settings
        self._turn, self._work, self._changed = turn, work, changed
        self._receipt, self._result = account.receipt, account.result
        self._progress = self._carried(self._todo.progress)
        self._wait: Wait | None = None
        self._landing: Landing | None = None
        self._plan: list[OpenGate] = []

    @property
    def _todo(self) -> Todo:
        return self._state.todo(self._turn.todo)

    def settle(self, ruling: Ruling | None, *, keep_claim: bool) -> Turn:
        claim, stuck = self._todo.claim, ""
        if claim is None or claim.token != self._turn.token:
            self._conclude(Verdict.FAILURE, self._without_a_claim())
        else:
            try:
                with self._transaction.attempt():
                    self._decide(ruling)
            except HeadMoved:
                raise
            except (Refused, NotFound) as refusal:
                self._landing, self._turn = None, evolve(self._turn, proof=None)
                self._conclude(Verdict.FAILURE, f"Sent back: {refusal}")
                goal, todo, why = self._turn.goal, self._turn.todo, str(refusal)[:1000]
                self._transaction.apply([Note("change.refused", why, goal=goal, todo=todo)])
            stuck = self._count_towards_stall()
        keep_claim = keep_claim and not stuck
        self._transaction.apply(
            [EndTurn(self._turn, self._progress, self._wait, self._landing, keep_claim)]
        )
        if self._turn.proof:  # Any sooner, and the plan's gate would hold its own todo.
            self._transaction.apply(self._plan)
        self._transaction.react()  # A capability may give the todo something to wait for.
        if stuck and self._todo.status in (TodoStatus.READY, TodoStatus.WAITING):
            self._transaction.apply([gates.stalled(self._todo, self._turn, stuck)])
        return self._state.turn(self._turn.id)

    def _without_a_claim(self) -> str:
        cause = self._receipt.detail if self._receipt.failure else ""
        kept = "The work is kept, and did not land." if self._work else ""
        return " ".join(filter(None, dict.fromkeys([cause, CLAIM_ENDED, kept])))

    def _carried(self, old: Progress) -> Progress:
        turn, result, work, receipt = self._turn, self._result, self._work, self._receipt
        handoff = Handoff(
            turn.summary or old.handoff.summary,
            clipped(result.next, _TEXT) if result.next or turn.summary else old.handoff.next,
            _joined(old.handoff.tried, result.tried),
            _joined(old.handoff.decisions, result.decisions),
            clipped(result.commit_message, _TEXT) or old.handoff.commit_message,
        )
        session = (
            evolve(receipt.session, provider=turn.provider) if receipt.session else old.session
        )
        new = evolve(
            old, last_turn=turn.id, handoff=handoff, session=session, held_by="", setbacks=0
        )
        if work is None or (work.is_empty and work.checkout and not old.checkout):
            # An untouched checkout takes nothing from the work that a turn left in a workdir.
            return evolve(new, held_by=old.held_by)
        commit, base = ("", "") if work.is_empty else (work.commit, work.base)
        return evolve(new, work=commit, base=base, checkout=work.checkout, conflicts=work.conflicts)

    def _conclude(self, verdict: Verdict, reason: str) -> None:
        self._turn = evolve(self._turn, result=verdict, reason=clipped(reason, _TEXT))

    def _decide(self, ruling: Ruling | None) -> None:
        outcome, detail = self._receipt.outcome, self._receipt.detail
        if ruling and ruling.fault:
            self._hold(ruling.fault)
        elif ruling and ruling.offer:
            self._offer(ruling, ruling.offer)
        elif ruling and ruling.objections:
            self._send_back(ruling.objections)
        elif self._receipt.failure:
            self._conclude(Verdict.FAILURE, f"{detail} {ruling.reason if ruling else ''}".strip())
            self._handle_failure()
        elif ruling:
            self._conclude(Verdict.FAILURE, ruling.reason)
        elif outcome is Outcome.BLOCKED:
            self._ask()
        elif outcome is Outcome.WAIT:
            self._start_waiting()
        elif outcome is Outcome.REPLAN:
            self._conclude(Verdict.REPLAN, "The agent asked for a new plan.")
        elif outcome is Outcome.PROGRESS:
            self._conclude(Verdict.SUCCESS, "The agent reported progress, and is not done.")
        else:
            self._conclude(Verdict.FAILURE, "Nothing was changed, and no result was reported.")
        if not ruling and not self._receipt.failure:
            self._add_proposals()

    def _offer(self, ruling: Ruling, offer: WorkOffered) -> None:
        """Let the capabilities veto or hold checked work, and land it if none does."""
        goal, work = self._state.goal(self._turn.goal), self._work
        assert work is not None
        lands = self._settings.lands
        if lands and goal.head != work.base:
            raise HeadMoved(f"Goal {goal.id} has moved on.")
        if PLAN in self._todo.tags:
            self._plan = [plan_gate(self._transaction, goal.id, self._result.todos)]
        else:
            self._add_proposals()
        self._ask_capabilities(offer)
        todo = self._todo
        if barrier := self._state.barrier(todo):
            self._progress = evolve(self._progress, held_by="" if self._plan else self._turn.id)
            self._conclude(Verdict.SUCCESS, f"The work passed its checks, and waits for {barrier}.")
            return
        self._turn = evolve(self._turn, proof=offer.proof)
        self._conclude(Verdict.SUCCESS, ruling.reason)
        if ruling.objections:
            gate = gates.about_objections(goal, todo.id, ruling.objections, deferred=True)
            self._transaction.apply([gate])
        vouches = ruling.sound and goal.trusted != goal.head
        if lands and (not work.is_empty or work.checkout or vouches):
            trusted = work.commit if ruling.sound else goal.trusted
            self._landing = Landing(work.base, work.commit, trusted, work.checkout)

    def _ask_capabilities(self, offer: WorkOffered) -> None:
        """A veto sends the work back. A crash is not the agent's to mend, and holds the goal."""
        try:
            with self._transaction.attempt():
                self._transaction.observe(offer)
        except Vetoed as veto:
            if not (crash := next((p for p in veto.problems if isinstance(p, Crash)), None)):
                raise Refused(*(f"{p.capability}: {p}" for p in veto.problems)) from None
            self._transaction.apply(gates.cannot_run(self._state, self._turn.goal, str(crash)))

    def _hold(self, fault: str) -> None:
        """A broken verifier is not the agent's to mend. The work waits, and is judged again."""
        self._transaction.apply(gates.cannot_run(self._state, self._turn.goal, fault))
        self._progress = evolve(self._progress, held_by=self._turn.id)
        self._conclude(Verdict.FAILURE, f"The work cannot be judged, and is held. {fault}")

    def _send_back(self, objections: Objections) -> None:
        """The agent gets one chance to mend the work. If it insists, the owner is asked."""
        goal, findings = self._state.goal(self._turn.goal), objections.findings
        gate = gates.about_objections(goal, self._todo.id, objections, deferred=False)
        if self._progress.sent_back or objections.need_no_second_try:
            self._transaction.apply([gate])
        if self._todo.gates:
            self._progress = evolve(self._progress, held_by=self._turn.id)
            self._conclude(Verdict.FAILURE, f"{summary(findings)} The owner is asked.")
            return
        self._progress = evolve(self._progress, sent_back=True)
        sentences = [summary(findings), gates.advice(findings)]
        if not self._state.gate_for(gate.key):
            sentences.append("If the work is right as it is, keep it and the owner will be asked.")
        self._conclude(Verdict.FAILURE, " ".join(filter(None, sentences)))

    def _handle_failure(self) -> None:
        kind, turn = self._receipt.failure, self._turn
        if kind in (FailureKind.TRANSIENT, FailureKind.USAGE_LIMIT):
            setbacks = self._todo.progress.setbacks
            self._progress = evolve(self._progress, setbacks=setbacks + 1)
            if kind is FailureKind.TRANSIENT:
                until = self._state.now + self._settings.pause_after(setbacks)
                self._wait = Wait(until, "The provider failed, and gets another try.")
        elif kind in (FailureKind.AUTH, FailureKind.SETUP):
            self._transaction.apply(gates.cannot_run(self._state, turn.goal, self._receipt.detail))
        elif kind is FailureKind.INTERRUPTED and turn.outcome is Outcome.DONE and self._work:
            steered = self._state.evidence(
                kind="goal.steered", goal=turn.goal, newest=True, limit=1
            )
            if steered and steered[0].at >= turn.started_at:
                return  # An agent must read what the owner said before the work is offered.
            self._progress = evolve(self._progress, held_by=turn.id)

    def _ask(self) -> None:
        question = self._result.question.strip() or self._turn.summary or "The agent is blocked."
        self._transaction.request(
            [gates.from_agent(self._todo, question)], Actor(Role.AGENT, self._turn.id)
        )
        if self._todo.gates or self._todo.blocked_by:
            self._conclude(Verdict.SUCCESS, "The agent asked the owner a question.")
        else:
            self._conclude(
                Verdict.FAILURE, "The agent asked a question that the owner has answered."
            )

    def _start_waiting(self) -> None:
        seconds, command = self._result.wait_seconds, self._result.wait_for.strip()
        if not (seconds or command or self._todo.gates or self._todo.blocked_by):
            raise Refused('The outcome "wait" needs "wait_seconds" or "wait_for".')
        if seconds or command:
            longest = self._settings.wait_timeout
            reason = (
                "The agent waits for a command to succeed."
                if command
                else "The agent asked for a pause."
            )
            self._wait = Wait(self._state.now + min(seconds or longest, longest), reason, command)
        self._conclude(
            Verdict.SUCCESS, self._wait.reason if self._wait else "The agent waits for other work."
        )

    def _add_proposals(self) -> None:
        """New todos are added at once. A check is a command, so the owner sees those first."""
        todo, proposals = self._todo, self._result.todos
        if not new_among(self._state, todo.goal, proposals):
            return
        replan = self._receipt.outcome is Outcome.REPLAN
        if any(proposal.check for proposal in proposals):
            gate = plan_gate(self._transaction, todo.goal, proposals)
            kind, blocks = (REPLAN, Blocks.TODO) if replan else (PLAN, Blocks.FINISH)
            self._transaction.apply(
                [evolve(gate, kind=kind, todo=todo.id, blocks=blocks, key=f"todos/{todo.id}")]
            )
            return
        additions = proposed(self._state, todo.goal, proposals)
        self._transaction.request(additions, Actor(Role.AGENT, self._turn.id))
        if replan:
            self._transaction.apply(
                [EditTodo(todo.id, after=(*todo.after, *(a.id for a in additions)))]
            )

    def _count_towards_stall(self) -> str:
        """Returns why the todo is stuck, if it now is."""
        turn, todo, progress = self._turn, self._todo, self._progress
        if turn.proof or not turn.charged or turn.failure in _NOT_ITS_FAULT:
            return ""
        moved = self._changed or self._wait or progress.conflicts != todo.progress.conflicts
        turns, idle = progress.turns + 1, 0 if moved else progress.idle_turns + 1
        self._progress = evolve(progress, turns=turns, idle_turns=idle)
        if progress.held_by:
            return ""
        if idle >= self._settings.stall_turns:
            return (
                "its turn changed nothing"
                if idle == 1
                else f"{idle} turns in a row changed nothing"
            )
        if turns >= self._settings.todo_turns:
            return f"it is not done after {Spend(turns)}"
        return ""


def _joined(old: tuple[str, ...], new: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*old, *(clipped(text, 500) for text in new))))[-_REMEMBERED:]


def new_among(state: State, goal: str, proposals: Sequence[TodoProposal]) -> bool:
    """Whether an agent proposes anything that it has not proposed before."""
    titles = {proposal.title for proposal in proposals}
    return bool(titles and titles - {todo.title for todo in state.todos(goal)})
