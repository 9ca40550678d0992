"""Step 8: result, handoff, evidence, spend and landing, in one transaction."""

from collections.abc import Sequence

from attrs import evolve

from loopx_core.kernel.pipeline import Crash, Pipeline, Vetoed
from loopx_core.kernel.view import State
from loopx_core.loop import questions
from loopx_core.loop.plan import PLAN, plan_gate
from loopx_core.loop.proof import Finding
from loopx_core.loop.result import Account
from loopx_core.loop.work import Work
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

CLAIM_ENDED = "Its claim ended first."

_TEXT = 4000
_REMEMBERED = 12
# These are not the agent's doing, so they say nothing about whether the todo is stuck.
_NOT_ITS_FAULT = (
    FailureKind.INTERRUPTED,
    FailureKind.USAGE_LIMIT,
    FailureKind.AUTH,
    FailureKind.SETUP,
)


class Settlement:
    """What a turn comes to. `offer` is there when `finding` accepts the work."""

    def __init__(
        self,
        pipeline: Pipeline,
        settings: Settings,
        turn: Turn,
        account: Account,
        work: Work | None,
        *,
        changed: bool,
    ) -> None:
        self._pipeline, self._draft, self._settings = pipeline, pipeline.draft, settings
        self._turn, self._work, self._changed = turn, work, changed
        self._receipt, self._result = account.receipt, account.result
        self._progress = self._carried(self._todo.progress)
        self._wait: Wait | None = None
        self._landing: Landing | None = None
        self._plan: list[OpenGate] = []

    @property
    def _todo(self) -> Todo:
        return self._draft.todo(self._turn.todo)

    def settle(
        self, finding: Finding | None, offer: WorkOffered | None, *, keep_claim: bool
    ) -> Turn:
        claim, stuck = self._todo.claim, ""
        if claim is None or claim.token != self._turn.token:
            self._conclude(Verdict.FAILURE, self._without_a_claim())
        else:
            try:
                with self._draft.attempt():
                    self._decide(finding, offer)
            except HeadMoved:
                raise
            except (Refused, NotFound) as refusal:
                self._landing, self._turn = None, evolve(self._turn, proof=None)
                self._conclude(Verdict.FAILURE, f"Sent back: {refusal}")
                goal, todo, why = self._turn.goal, self._turn.todo, str(refusal)[:1000]
                self._pipeline.apply([Note("change.refused", why, goal=goal, todo=todo)])
            stuck = self._count_towards_stall()
        keep_claim = keep_claim and not stuck
        self._pipeline.apply(
            [EndTurn(self._turn, self._progress, self._wait, self._landing, keep_claim)]
        )
        if self._turn.proof:  # Any sooner, and the plan's gate would hold its own todo.
            self._pipeline.apply(self._plan)
        self._pipeline.react()  # A capability may give the todo something to wait for.
        if stuck and self._todo.status in (TodoStatus.READY, TodoStatus.WAITING):
            self._pipeline.apply([questions.stalled(self._todo, self._turn, stuck)])
        return self._draft.turn(self._turn.id)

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

    def _decide(self, finding: Finding | None, offer: WorkOffered | None) -> None:
        outcome, detail = self._receipt.outcome, self._receipt.detail
        if finding and offer:
            self._offer(finding, offer)
        elif finding and finding.weakening:
            self._question_tests(finding)
        elif self._receipt.failure:
            self._conclude(Verdict.FAILURE, f"{detail} {finding.reason if finding else ''}".strip())
            self._handle_failure()
        elif finding:
            self._conclude(Verdict.FAILURE, finding.reason)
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
        if not finding and not self._receipt.failure:
            self._add_proposals()

    def _offer(self, finding: Finding, offer: WorkOffered) -> None:
        """Let the capabilities veto or hold checked work, and land it if none does."""
        goal, work = self._draft.goal(self._turn.goal), self._work
        assert work is not None
        lands = self._settings.lands
        if lands and goal.head != work.base:
            raise HeadMoved(f"Goal {goal.id} has moved on.")
        if PLAN in self._todo.tags:
            self._plan = [plan_gate(self._pipeline, goal.id, self._result.todos)]
        else:
            self._add_proposals()
        self._ask_capabilities(offer)
        todo = self._todo
        if barrier := self._draft.barrier(todo):
            self._progress = evolve(self._progress, held_by="" if self._plan else self._turn.id)
            self._conclude(Verdict.SUCCESS, f"The work passed its checks, and waits for {barrier}.")
            return
        self._turn = evolve(self._turn, proof=finding.proof)
        self._conclude(Verdict.SUCCESS, finding.reason)
        if finding.weakening:
            self._pipeline.apply(
                [questions.about_tests(goal, todo, finding.weakening, deferred=True)]
            )
        if lands and (
            not work.is_empty or work.checkout or (finding.sound and goal.trusted != goal.head)
        ):
            self._landing = Landing(
                work.base,
                work.commit,
                work.commit if finding.sound else goal.trusted,
                work.checkout,
            )

    def _ask_capabilities(self, offer: WorkOffered) -> None:
        """A veto sends the work back. A crash is not the agent's to mend, and holds the goal."""
        try:
            with self._draft.attempt():
                self._pipeline.observe(offer)
        except Vetoed as veto:
            if not (crash := next((p for p in veto.problems if isinstance(p, Crash)), None)):
                raise Refused(*(f"{p.capability}: {p}" for p in veto.problems)) from None
            self._pipeline.apply(questions.cannot_run(self._draft, self._turn.goal, str(crash)))

    def _question_tests(self, finding: Finding) -> None:
        assert finding.weakening is not None
        gate = questions.about_tests(
            self._draft.goal(self._turn.goal), self._todo, finding.weakening, deferred=False
        )
        if self._progress.sent_back:
            self._pipeline.apply([gate])
        if self._todo.gates:
            self._progress = evolve(self._progress, held_by=self._turn.id)
            self._conclude(Verdict.FAILURE, f"{finding.reason} The owner is asked about them.")
            return
        self._progress = evolve(self._progress, sent_back=True)
        since = finding.weakening.since[:10]
        advice = f"Put the tests back as in commit {since}, and fix the code."
        if not self._draft.gate_for(gate.key):
            advice += " If the old ones are wrong, keep the edits and the owner will be asked."
        self._conclude(Verdict.FAILURE, f"{finding.reason} {advice}")

    def _handle_failure(self) -> None:
        kind, turn = self._receipt.failure, self._turn
        if kind in (FailureKind.TRANSIENT, FailureKind.USAGE_LIMIT):
            setbacks = self._todo.progress.setbacks
            self._progress = evolve(self._progress, setbacks=setbacks + 1)
            if kind is FailureKind.TRANSIENT:
                until = self._draft.now + self._settings.pause_after(setbacks)
                self._wait = Wait(until, "The provider failed, and gets another try.")
        elif kind in (FailureKind.AUTH, FailureKind.SETUP):
            self._pipeline.apply(questions.cannot_run(self._draft, turn.goal, self._receipt.detail))
        elif kind is FailureKind.INTERRUPTED and turn.outcome is Outcome.DONE and self._work:
            steered = self._draft.evidence(
                kind="goal.steered", goal=turn.goal, newest=True, limit=1
            )
            if steered and steered[0].at >= turn.started_at:
                return  # An agent must read what the owner said before the work is offered.
            self._progress = evolve(self._progress, held_by=turn.id)

    def _ask(self) -> None:
        question = self._result.question.strip() or self._turn.summary or "The agent is blocked."
        self._pipeline.request(
            [questions.from_agent(self._todo, question)], Actor(Role.AGENT, self._turn.id)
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
            self._wait = Wait(self._draft.now + min(seconds or longest, longest), reason, command)
        self._conclude(
            Verdict.SUCCESS, self._wait.reason if self._wait else "The agent waits for other work."
        )

    def _add_proposals(self) -> None:
        """New todos are added at once. A check is a command, so the owner sees those first."""
        todo, proposals = self._todo, self._result.todos
        if not new_among(self._draft, todo.goal, proposals):
            return
        replan = self._receipt.outcome is Outcome.REPLAN
        if any(proposal.check for proposal in proposals):
            gate = plan_gate(self._pipeline, todo.goal, proposals)
            kind, blocks = (REPLAN, Blocks.TODO) if replan else (PLAN, Blocks.FINISH)
            self._pipeline.apply(
                [evolve(gate, kind=kind, todo=todo.id, blocks=blocks, key=f"todos/{todo.id}")]
            )
            return
        additions = proposed(self._draft, todo.goal, proposals)
        self._pipeline.request(additions, Actor(Role.AGENT, self._turn.id))
        if replan:
            self._pipeline.apply(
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
            return f"{f'{idle} turns in a row' if idle > 1 else 'its turn'} changed nothing"
        return f"it is not done after {Spend(turns)}" * (turns >= self._settings.todo_turns)


def _joined(old: tuple[str, ...], new: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*old, *(clipped(text, 500) for text in new))))[-_REMEMBERED:]


def new_among(state: State, goal: str, proposals: Sequence[TodoProposal]) -> bool:
    """Whether an agent proposes anything that it has not proposed before."""
    titles = {proposal.title for proposal in proposals}
    return bool(titles and titles - {todo.title for todo in state.todos(goal)})
