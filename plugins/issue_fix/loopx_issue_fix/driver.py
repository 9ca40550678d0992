"""Moves a fix on: each step acts on git or GitHub, and then records that in one transition.

Every action is safe to repeat, so after a crash the step is simply taken again.
"""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from loopx_github.markup import clip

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
    State,
    fault_point,
    fetch_snapshot,
    file_lock,
    redact,
)

from . import branches, memory, pulls
from .account import pull_body
from .events import Committed, FeedbackReceived, FixEvent, Offered, Published, PullEnded, RolledBack
from .fixes import (
    AT_WORK,
    Candidate,
    Fix,
    FixState,
    Reproduction,
    Risk,
    get_fix,
    last_step,
    subject,
)
from .github import GitHub, repository_of
from .impact import assess
from .patch import patch_between
from .settings import NAME, fix_settings

POLICY = Actor(Role.CAPABILITY, f"{NAME}.low_risk_policy")
_DIFF_BYTES = 2**20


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

    def take_all(self) -> None:
        if self.fix.followed:
            self._follow()
        if self.fix.state in AT_WORK:
            self._offer_work()
        self.delegate()
        if self.fix.state is FixState.APPROVED and (candidate := self.fix.candidate):
            self.commit(candidate.parent, candidate.tree)
        if self.fix.state is FixState.COMMITTED and self.fix.repository:
            self._publish()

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
        branches.fetch(self._repo, fetch_snapshot(self._kernel, goal.head), goal.head)
        parent, tree = fix.tip or goal.base, branches.resolve(self._repo, f"{goal.head}^{{tree}}")
        patch = patch_between(self._repo, parent, tree)
        if not patch.changes:
            self._record(Offered(fix=fix, goal=fix.goal, candidate=None))
            return
        seen = _proof_of(state, fix)
        covered = Proof.PROVEN if seen else Proof.CHECKED
        landed = [turn for turn in state.turns(goal.id, limit=50) if turn.landed]
        candidate = Candidate(
            parent=parent,
            tree=tree,
            impact=assess(self._repo, patch),
            proof=Proof.CLAIMED if goal.proof is Proof.CLAIMED else covered,
            reproduction=seen,
            summary=landed[0].summary if landed else "",
        )
        self.offer(candidate, patch.diff.text)

    def offer(self, candidate: Candidate, diff: bytes) -> None:
        fix, publish = self.fix, self._settings.publish
        publishes = fix.issue is not None if publish is None else publish
        event = Offered(
            fix=fix,
            goal=fix.goal,
            candidate=candidate,
            diff=_for_reading(diff, candidate),
            repository=repository_of(self._repo, self._settings) if publishes else "",
        )
        self._require_allowed(event)
        branches.keep(self._repo, fix.id, candidate.tree)
        self._record(event)

    def delegate(self) -> None:
        """Approve in the owner's place, if the owner has allowed that for such a patch."""
        fix, candidate = self.fix, self.fix.candidate
        if not (self._settings.approve_low_risk and fix.state is FixState.REVIEW and candidate):
            return
        if candidate.proof is Proof.PROVEN and candidate.impact.risk is Risk.LOW:
            answer = f"Proven and of low risk, which {NAME}.approve_low_risk allows."
            digest = subject(candidate.parent, candidate.tree)
            approval = ResolveGate(fix.gate, approve=True, answer=answer, digest=digest)
            self._kernel.acting_as(POLICY).apply_transition(approval)
            self.fix = get_fix(self._kernel.state(), fix.id)

    def commit(self, parent: str, tree: str) -> Evidence:
        fix = self.fix
        self._require_allowed(
            Committed(fix=fix, goal=fix.goal, commit="", parent=parent, tree=tree)
        )
        if fix.state is not FixState.APPROVED:
            return last_step(self._kernel.state(), fix, "committed")
        gate = self._kernel.state().gate(fix.gate)
        title = "Answer the review" if fix.tip and fix.goal else pulls.title_of(fix)
        lines = [title, "", *[f"Fixes #{fix.issue}.", ""] * bool(fix.issue and not fix.tip)]
        message = "\n".join([*lines, f"Approved-by: {gate.resolved_by} (LoopX gate {gate.id})\n"])
        at = gate.resolved_at or 0
        commit = branches.make_commit(self._repo, parent, tree, message, at=at, author=fix.author)
        branches.move_branch(self._repo, fix, commit)
        branches.release(self._repo, fix.id)
        fault_point("issue_fix.committed")
        self._record(Committed(fix=fix, goal=fix.goal, commit=commit, parent=parent, tree=tree))
        return last_step(self._kernel.state(), fix, "committed")

    def roll_back(self) -> Evidence:
        """Delete the fix's branch; or, if others may have it, push a commit that reverts it."""
        if self.fix.followed:
            self._follow(for_feedback=False)
        fix, repo, remote = self.fix, self._repo, self._settings.remote
        if fix.state is FixState.MERGED:
            raise LoopXError(f"Fix {fix.id} is merged. Undo it on the target branch: git revert")
        if not fix.tip or fix.state is FixState.ROLLED_BACK:
            raise LoopXError(f"Fix {fix.id} has no commit to roll back.")
        self._require_allowed(RolledBack(fix=fix, goal=fix.goal))
        revert = ""
        if self._was_pushed():
            message, at = f'Revert "{pulls.title_of(fix)}"\n', self._committed_at()
            revert = branches.make_commit(repo, fix.tip, f"{fix.base}^{{tree}}", message, at=at)
            branches.require_movable(repo, fix, revert)
            branches.push(repo, remote, fix.branch, revert)
        branches.move_branch(repo, fix, revert)
        fault_point("issue_fix.rolled_back")
        self._record(RolledBack(fix=fix, goal=fix.goal, revert=revert))
        return last_step(self._kernel.state(), fix, "rolled_back")

    def _was_pushed(self) -> bool:
        """The remote is asked: a crash may have followed the push, or the branch may be gone."""
        fix, remote = self.fix, self._settings.remote
        if fix.pull:
            return bool(branches.remote_tip(self._repo, remote, fix.branch))
        return bool(fix.repository) and branches.is_on_remote(
            self._repo, remote, fix.branch, fix.tip
        )

    def _committed_at(self) -> float:
        gate = self._kernel.state().gate(self.fix.gate)
        return gate.resolved_at or gate.opened_at

    def _cache(self) -> Path:
        return self._kernel.state().data_dir / self._kernel.project_id / "replies" / self.fix.id

    def _publish(self) -> None:
        fix, repo, settings = self.fix, self._repo, self._settings
        github = GitHub(self._kernel, settings, fix.repository)
        if not github.has_token:
            raise LoopXError("A pull request needs a token. Set GITHUB_TOKEN.")
        target = ""
        if not fix.pull:
            target = settings.target or pulls.default_branch(github)
            branches.require_public(repo, settings.remote, target, fix.base)
        if not branches.is_on_remote(repo, settings.remote, fix.branch, fix.tip):
            branches.push(repo, settings.remote, fix.branch, fix.tip)
        fault_point("issue_fix.pushed")
        body = pull_body(fix, self._kernel.state().gate(fix.gate).resolved_by)
        pull = fix.pull or pulls.open_pull(github, fix, target, body, draft=settings.draft)
        self._record(Published(fix=fix, goal=fix.goal, pull=pull))

    def _follow(self, *, for_feedback: bool = True) -> None:
        fix = self.fix
        assert fix.pull
        github = GitHub(self._kernel, self._settings, fix.repository, self._cache())
        pull = github.get(pulls.PullRequest, f"/pulls/{fix.pull.number}")
        if pull.state == "closed":
            self._record(PullEnded(fix=fix, goal=fix.goal, merged=pull.merged))
            shutil.rmtree(self._cache(), ignore_errors=True)
        elif for_feedback and self._takes_feedback():
            found = pulls.feedback_on(github, pull)
            if items := tuple(item for item in found if item.key not in fix.pull.seen):
                self._record(FeedbackReceived(fix=fix, goal=fix.goal, items=items))

    def _takes_feedback(self) -> bool:
        """Feedback waits while earlier work is under way, or the owner has halted the goal."""
        fix = self.fix
        idle = fix.goal and self._kernel.state().goal(fix.goal).state is GoalState.DONE
        return bool(idle) and fix.state in (FixState.PUBLISHED, FixState.REJECTED)


def _proof_of(state: State, fix: Fix) -> Reproduction | None:
    """The reproduction, if the work turned that same check green.

    It vouches for the fix itself, and not for what is added once that is on the branch.
    """
    seen = fix.reproduction
    same_check = seen and seen.check == state.settings(fix.goal).check
    turned_green = state.tally(fix.goal).proof[Proof.PROVEN]
    return seen if same_check and turned_green and not fix.tip else None


def _for_reading(diff: bytes, candidate: Candidate) -> str:
    text = diff.decode(errors="replace")
    if len(diff) <= _DIFF_BYTES:
        return text
    whole = f"git diff {candidate.parent} {candidate.tree}"
    return f"This is cut at 1 MiB. Read all of it with: {whole}\n\n{clip(text, _DIFF_BYTES)}"
