"""Takes a goal's work to a pull request, and follows it.

Each step acts on git or GitHub, and then records that in one transition. Every action is safe to
repeat, so after a crash the step is simply taken again.
"""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from attrs import evolve

from loopx_core import (
    Actor,
    Attachment,
    Forbidden,
    GateState,
    GoalState,
    Kernel,
    LoopXError,
    MergeRequested,
    Operation,
    Refused,
    ResolveGate,
    Role,
    State,
    fault_point,
    file_lock,
    git,
    git_bytes,
    redact,
    switch_on,
)

from . import records
from .client import GitHub
from .feedback import feedback_on
from .proposals import proposal_for, version_of
from .pulls import publish, read_pull, require_public
from .records import Request, Stage, Wishes, find_request
from .remote import is_ancestor
from .routes import checkout_of
from .settings import NAME, github_settings
from .values import diff_attachment, feedback_todo

POLICY = Actor(Role.CAPABILITY, f"{NAME}.auto_update")


def propose(
    kernel: Kernel,
    goal: str,
    *,
    title: str | None = None,
    summary: str | None = None,
    squash: bool | None = None,
) -> Request:
    """Bring a goal's pull request up to date, as far as that needs no answer from the owner.

    Work or text that the owner has not approved waits at the result's `gate`. Once that is
    approved, call this again, or `advance`. An argument that is None stays as it was.
    """
    given = {"title": title, "summary": summary, "squash": squash}
    with _steps(kernel, goal) as steps:
        last = steps.request
        wishes = last.wishes if last and not last.ended else Wishes()
        steps.follow()
        steps.offer(evolve(wishes, **{k: v for k, v in given.items() if v is not None}))  # type: ignore[arg-type]
        steps.send()
    assert steps.request
    return steps.request


def advance(kernel: Kernel, goal: str) -> Request | None:
    """Follow a pull request that was proposed, offer its goal's new work, and send what may go."""
    with _steps(kernel, goal) as steps:
        steps.follow()
        if (request := steps.request) and not request.ended and steps.has_news():
            steps.offer(request.wishes)
        steps.send()
    return steps.request


def advance_all(kernel: Kernel, requests: Iterable[Request]) -> None:
    for request in requests if kernel.root else ():
        if not request.ended and kernel.state().goal(request.goal).state is not GoalState.ARCHIVED:
            with suppress(LoopXError):  # It is kept for `health`.
                advance(kernel, request.goal)


@contextmanager
def _steps(kernel: Kernel, goal: str) -> Iterator["_Steps"]:
    """Keep a command and the background task apart, and the last fault for `health`."""
    if kernel.actor.role is Role.AGENT:
        refusal = Forbidden("An agent cannot open a pull request. Ask the owner.")
        kernel.record_evidence(refusal.problems)
        raise refusal
    kernel = kernel.for_capability(NAME)
    marks, error = kernel.bookmarks(), None
    with file_lock(kernel.state().data_dir / kernel.project_id / "lock"):
        steps = _Steps(kernel, goal)
        try:
            yield steps
        except LoopXError as fault:
            error = redact(str(fault)) if steps.request else None
            raise
        finally:
            if marks.get(f"error/{goal}") != error:
                marks.set(f"error/{goal}", error)


class _Steps:
    def __init__(self, kernel: Kernel, goal: str) -> None:
        state = kernel.state()
        self._kernel, self._goal, self._repo = kernel, state.goal(goal).id, checkout_of(kernel)
        self._settings = github_settings(state, goal)
        self._cache = state.data_dir / kernel.project_id / "replies" / goal
        self._just_ended = False

    @property
    def request(self) -> Request | None:
        return find_request(self._kernel.state(), self._goal)

    def _client(self, repository: str) -> GitHub:
        return GitHub(self._kernel, self._settings.api_url, repository, self._cache)

    def _is_done(self) -> bool:
        return self._kernel.state().goal(self._goal).state is GoalState.DONE

    def has_news(self) -> bool:
        request = self.request
        assert request
        if not self._is_done():
            return False
        return request.stage is Stage.REVISING or self._version() != request.work

    def follow(self) -> None:
        request = self.request
        if not request or request.number is None or request.ended:
            return
        github = self._client(request.proposal.route.repository)
        pull = read_pull(github, request.number)
        if pull.state == "closed":
            self._end(Stage.MERGED if pull.merged else Stage.CLOSED)
        # Feedback waits while earlier work is under way, or the owner has halted the goal.
        elif self._is_done() and request.stage in (Stage.OPEN, Stage.REJECTED):
            items, unread = feedback_on(github, pull, request.seen)
            fault_point("github.read")
            seen = (*request.seen, *(item.key for item in items))
            if items or unread != request.unread:
                self._kernel.apply_transition(
                    lambda state: [
                        *(feedback_todo(state, self._goal, items) if items else ()),
                        records.save(evolve(request, seen=seen, unread=unread)),
                    ]
                )
                fault_point("github.heard")

    def _end(self, stage: Stage) -> None:
        def ended(state: State) -> Iterator[Operation]:
            request = find_request(state, self._goal)
            assert request
            yield from records.withdraw(state, request, f"The pull request was {stage}.")
            yield from records.step(evolve(request, stage=stage), stage, request.url)

        self._kernel.apply_transition(ended)
        self._just_ended = True
        shutil.rmtree(self._cache, ignore_errors=True)

    def offer(self, wishes: Wishes) -> None:
        """Open a gate for the goal's work, unless it has one or GitHub has it already."""
        last = self.request
        if last and last.ended and (self._just_ended or self._version() == last.work):
            return
        if last and last.number and not last.ended and self._is_being_revised(last, wishes):
            return
        if problems := self._kernel.validate(MergeRequested(goal=self._goal)):
            raise Refused(*problems)
        proposal = proposal_for(self._kernel, self._goal, wishes, last)
        new = Request(goal=self._goal, stage=Stage.ASKING, proposal=proposal, work="")
        going_on = last if last and not last.ended else new
        request = evolve(going_on, proposal=proposal, work=self._version(), wishes=wishes)
        if going_on.stage is Stage.APPROVED and going_on.proposal != proposal:
            request = evolve(request, tried=(*request.tried, going_on.proposal))
        if proposal == request.sent and not request.tried:
            self._settle(evolve(request, stage=Stage.OPEN))
        elif request.gate and going_on.proposal == proposal and self._stands(going_on):
            self._settle(request, keep_gate=True)
        else:
            self._ask(request)

    def _version(self) -> str:
        return version_of(self._kernel.state(), self._repo, self._goal)

    def _is_being_revised(self, last: Request, wishes: Wishes) -> bool:
        """While the agent answers feedback, only the owner's new wishes are worth a gate."""
        active = self._kernel.state().goal(self._goal).state is GoalState.ACTIVE
        return active and wishes == last.wishes and last.stage in (Stage.OPEN, Stage.REVISING)

    def _stands(self, request: Request) -> bool:
        gate = self._kernel.state().gate(request.gate)
        return request.stage in (Stage.ASKING, Stage.APPROVED) and not gate.withdrawn

    def _settle(self, request: Request, *, keep_gate: bool = False) -> None:
        def settled(state: State) -> Iterator[Operation]:
            now = find_request(state, self._goal)
            assert now
            if not keep_gate:
                yield from records.withdraw(state, request, "GitHub has this already.")
            yield records.save(evolve(request, stage=now.stage) if keep_gate else request)

        if request != self.request:
            self._kernel.apply_transition(settled)

    def _ask(self, request: Request) -> None:
        repo, proposal, sent = self._repo, request.proposal, request.sent
        github = self._client(proposal.route.repository)
        github.require_token()
        if not sent or sent.base != proposal.base:
            require_public(repo, github, proposal.route, proposal.base)
        pushed = [sent, *request.tried] if sent else request.tried
        rewrites = not all(is_ancestor(repo, each.commit, proposal.commit) for each in pushed)
        since = sent.commit if sent and not rewrites else proposal.base
        git("update-ref", f"refs/loopx-pr/{self._goal}", proposal.commit, cwd=repo)  # From gc.
        layout = ("--reverse", "--no-show-signature", "--format=%h %an <%ae>%n%w(0,4,4)%B")
        diff = git_bytes("diff-tree", "-p", "-M", since, proposal.commit, cwd=repo)
        shown = (
            Attachment("Commits", git("log", *layout, f"{since}..{proposal.commit}", cwd=repo)),
            diff_attachment(diff, since, proposal.commit),
        )
        self._kernel.apply_transition(
            lambda state: [
                *switch_on(state, NAME),
                *records.ask(state, request, shown, rewrites=rewrites),
            ]
        )
        fault_point("github.asked")

    def _approve_update(self) -> None:
        """With `auto_update`, later work for an open request needs no answer from the owner."""
        request = self.request
        if not (self._settings.auto_update and request and request.sent):
            return
        gate = self._kernel.state().gate(request.gate)
        if gate.state is GateState.OPEN and self._version() == request.work:
            answer = f"{NAME}.auto_update allows updates to an open pull request."
            approval = ResolveGate(gate.id, approve=True, answer=answer, digest=gate.digest)
            self._kernel.acting_as(POLICY).apply_transition(approval)

    def send(self) -> None:
        self._approve_update()
        request = self.request
        if not request or request.stage not in (Stage.ASKING, Stage.APPROVED):
            return
        gate, proposal = self._kernel.state().gate(request.gate), request.proposal
        if gate.state is not GateState.APPROVED:
            return
        if gate.digest != proposal.digest or self._version() != request.work:
            raise LoopXError(
                f"The work has changed since gate {gate.id}. Look again: loopx pr {self._goal}"
            )
        github = self._client(proposal.route.repository)
        pull = publish(
            self._repo,
            github,
            proposal,
            number=request.number,
            earlier=request.sent,
            tried=request.tried,
        )
        event = "updated" if request.number else "opened"
        request = evolve(
            request,
            stage=Stage.OPEN,
            sent=proposal,
            tried=(),
            number=pull.number,
            url=pull.html_url,
        )
        self._kernel.apply_transition(records.step(request, event, pull.html_url))
