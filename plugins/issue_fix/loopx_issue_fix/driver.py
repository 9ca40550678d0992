"""Moves a fix on: each step acts on git or GitHub, and then records that in one transition.

Every action is safe to repeat, so after a crash the step is simply taken again.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from attrs import evolve
from loopx_github import diff_attachment

from loopx_core import (
    Actor,
    Evidence,
    GoalState,
    Kernel,
    LoopXError,
    Proof,
    Refused,
    ResolveGate,
    Role,
    fault_point,
    file_lock,
    goal_work,
    redact,
)

from . import branches, memory
from .account import title_of
from .candidates import candidate_of
from .delivery import Delivery
from .events import (
    Committed,
    FeedbackReceived,
    FixEvent,
    Offered,
    Published,
    PullEnded,
    Replied,
    RolledBack,
)
from .fixes import (
    AT_WORK,
    Candidate,
    Fix,
    FixState,
    Risk,
    get_fix,
    last_step,
)
from .impact import assess
from .patch import patch_between
from .settings import NAME, fix_settings
from .suite import Suite

POLICY = Actor(Role.CAPABILITY, f"{NAME}.low_risk_policy")


@contextmanager
def exclusively(kernel: Kernel) -> Iterator[None]:
    """Keep a command and the background task from taking the same step at once."""
    with file_lock(kernel.state().data_dir / kernel.project_id / "lock"):
        yield


def advance_all(kernel: Kernel, fixes: Iterable[Fix]) -> None:
    for fix in fixes if kernel.root else ():
        if fix.live:
            with suppress(LoopXError):  # `advance` keeps it for `health`.
                advance(kernel, fix.id)
    memory.catch_up(kernel)


def advance(kernel: Kernel, id: str) -> Fix:
    """Take every step that needs neither an agent nor the owner."""
    marks, error = kernel.bookmarks(), None
    with exclusively(kernel):
        try:
            Steps(kernel, id).take_all()
        except LoopXError as fault:
            error = {"state": get_fix(kernel.state(), id).state, "message": redact(str(fault))}
            raise
        finally:
            if marks.get(f"error/{id}") != error:
                marks.set(f"error/{id}", error)
    return get_fix(kernel.state(), id)


class Steps:
    """The steps of one fix. Take them inside `exclusively`."""

    def __init__(self, kernel: Kernel, fix: Fix | str) -> None:
        self._kernel, self._repo = kernel, branches.checkout_of(kernel)
        self.fix = get_fix(kernel.state(), fix) if isinstance(fix, str) else fix
        self._settings = fix_settings(kernel.state(), self.fix.goal)

    @property
    def _delivery(self) -> Delivery:
        return Delivery(self._kernel, self.fix)

    def take_all(self) -> None:
        if self.fix.followed:
            self._follow()
        if self.fix.state in AT_WORK:
            self._offer_work()
        self.delegate()
        if self.fix.state is FixState.APPROVED and (candidate := self.fix.candidate):
            self.commit(candidate.parent, candidate.tree)
        if self.fix.state is FixState.COMMITTED and self.fix.repository:
            pull = self._delivery.publish()
            self._record(Published(fix=self.fix, goal=self.fix.goal, pull=pull))

    def _record(self, event: FixEvent) -> None:
        self._kernel.apply_transition(event)
        self.fix = get_fix(self._kernel.state(), self.fix.id)

    def _require_allowed(self, event: FixEvent) -> None:
        """Ask before acting, since a refusal afterwards could not take the action back."""
        if problems := self._kernel.validate(event):
            self._kernel.record_evidence(problems)
            raise Refused(*problems)

    def _offer_work(self) -> None:
        fix, state = self.fix, self._kernel.state()
        if (goal := state.goal(fix.goal)).state is not GoalState.DONE:
            return
        work = goal_work(self._kernel, goal.id, squash=True)
        parent, tree = fix.tip or work.base, branches.resolve(self._repo, f"{work.head}^{{tree}}")
        patch = patch_between(self._repo, parent, tree)
        if not patch.changes:
            self._record(Offered(fix=fix, goal=fix.goal, candidate=None))
            return
        impact = assess(self._repo, patch, Suite(state, fix.goal))
        self.offer(candidate_of(state, fix, parent, tree, impact), patch.diff.text)

    def offer(self, candidate: Candidate, diff: bytes) -> None:
        """Open the candidate's gate, unless that is the one that is open."""
        fix = self.fix
        candidate = evolve(candidate, outgoing=self._delivery.outgoing(candidate))
        if fix.state is FixState.REVIEW and candidate == fix.candidate:
            return
        patch = diff_attachment(diff, candidate.parent, candidate.tree)
        event = Offered(fix=fix, goal=fix.goal, candidate=candidate, patch=patch)
        self._require_allowed(event)
        branches.keep(self._repo, fix.id, candidate.tree)
        self._record(event)

    def delegate(self) -> None:
        """Approve in the owner's place, if the owner has allowed that for such a patch."""
        fix, candidate = self.fix, self.fix.candidate
        if not (self._settings.approve_low_risk and fix.state is FixState.REVIEW and candidate):
            return
        plain = candidate.impact.risk is Risk.LOW and not candidate.edited_tests
        if candidate.proof is Proof.PROVEN and plain:
            answer = f"Proven and of low risk, which {NAME}.approve_low_risk allows."
            approval = ResolveGate(fix.gate, approve=True, answer=answer, digest=candidate.digest)
            self._kernel.acting_as(POLICY).apply_transition(approval)
            self.fix = get_fix(self._kernel.state(), fix.id)

    def commit(self, parent: str, tree: str) -> Evidence:
        fix = self.fix
        event = Committed(fix=fix, goal=fix.goal, commit="", parent=parent, tree=tree)
        self._require_allowed(event)
        if fix.state is not FixState.APPROVED:
            return last_step(self._kernel.state(), fix, "committed")
        gate = self._kernel.state().gate(fix.gate)
        title = "Answer the review" if fix.tip and fix.goal else title_of(fix)
        closes = f"Fixes #{fix.issue}.\n\n" if fix.issue and not fix.tip else ""
        message = f"{title}\n\n{closes}Approved-by: {gate.resolved_by} (LoopX gate {gate.id})\n"
        at = gate.resolved_at or 0
        commit = branches.commit_once(
            self._repo, fix, parent, tree, message, at=at, author=fix.author
        )
        branches.move_branch(self._repo, fix, commit)
        fault_point("issue_fix.committed")
        self._record(evolve(event, commit=commit))
        branches.release(self._repo, fix.id)
        return last_step(self._kernel.state(), fix, "committed")

    def roll_back(self) -> Evidence:
        """Delete the fix's branch; or, if others may have it, push a commit that reverts it."""
        if self.fix.followed:
            self._follow(for_feedback=False)
        fix, repo = self.fix, self._repo
        if fix.state is FixState.MERGED:
            raise LoopXError(f"Fix {fix.id} is merged. Undo it on the target branch: git revert")
        if not fix.tip or fix.state is FixState.ROLLED_BACK:
            raise LoopXError(f"Fix {fix.id} has no commit to roll back.")
        self._require_allowed(RolledBack(fix=fix, goal=fix.goal))
        revert = ""
        if self._delivery.was_pushed():
            message, at = f'Revert "{title_of(fix)}"\n', self._committed_at()
            tree = branches.resolve(repo, f"{fix.base}^{{tree}}")
            revert = branches.commit_once(repo, fix, fix.tip, tree, message, at=at)
            branches.require_movable(repo, fix, revert)
            self._delivery.push(revert)
        branches.move_branch(repo, fix, revert)
        fault_point("issue_fix.rolled_back")
        self._record(RolledBack(fix=fix, goal=fix.goal, revert=revert))
        branches.release(repo, fix.id)
        return last_step(self._kernel.state(), fix, "rolled_back")

    def send_reply(self, text: str | None) -> None:
        """Post the draft, or the owner's own `text`, on the issue."""
        fix = self.fix
        assert fix.reply
        reply = evolve(fix.reply, text=redact(fix.reply.text if text is None else text).strip())
        if fix.reply.url:
            raise LoopXError(f"The reply was sent already: {fix.reply.url}")
        if not reply.text:
            raise LoopXError("The reply is empty. Nothing was sent.")
        self._require_allowed(Replied(fix=fix, goal=fix.goal, reply=reply))
        sent = evolve(reply, url=self._delivery.comment(reply.text))
        self._record(Replied(fix=fix, goal=fix.goal, reply=sent))

    def _committed_at(self) -> float:
        gate = self._kernel.state().gate(self.fix.gate)
        return gate.resolved_at or gate.opened_at

    def _follow(self, *, for_feedback: bool = True) -> None:
        fix, delivery = self.fix, self._delivery
        pull = delivery.read_pull()
        if pull.state == "closed":
            self._record(PullEnded(fix=fix, goal=fix.goal, merged=pull.merged))
            delivery.forget()
        elif for_feedback and self._takes_feedback() and (items := delivery.feedback(pull)):
            self._record(FeedbackReceived(fix=fix, goal=fix.goal, items=items))

    def _takes_feedback(self) -> bool:
        """Feedback waits while earlier work is under way, or the owner has halted the goal."""
        fix = self.fix
        idle = fix.goal and self._kernel.state().goal(fix.goal).state is GoalState.DONE
        return bool(idle) and fix.state in (FixState.PUBLISHED, FixState.REJECTED)
