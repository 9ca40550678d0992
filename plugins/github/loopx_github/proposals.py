"""Makes the proposal for a goal: its work as commits, and the text that goes with them."""

from pathlib import Path

from loopx_core import (
    Kernel,
    LoopXError,
    State,
    TodoStatus,
    commit_at,
    digest_of,
    git,
    goal_work,
    headline,
    redact,
    report,
)

from .account import body_of
from .markup import inert, one_line
from .records import Request, Wishes
from .routes import checkout_of, find_route
from .settings import github_settings
from .template import pull_body
from .values import Proposal

_TITLE_CHARS = 256


def version_of(state: State, repo: Path, id: str) -> str:
    """Changes whenever the goal's work may have: by a todo, or by the owner's hand."""
    goal, done = state.goal(id), [todo.id for todo in state.todos(id, status=TodoStatus.DONE)]
    return digest_of(repr((goal.head, commit_at(repo, f"refs/heads/{goal.branch}"), sorted(done))))


def proposal_for(kernel: Kernel, goal: str, wishes: Wishes, last: Request | None) -> Proposal:
    """Once a request is open, it keeps its route, its branch and whether it is a draft."""
    repo, settings = checkout_of(kernel), github_settings(kernel.state(), goal)
    sent = last.sent if last and not last.ended else None
    named = kernel.state(public=True).goal(goal).title
    title = one_line(redact(wishes.title)) or headline(inert(named))
    if len(title) > _TITLE_CHARS:
        raise LoopXError(f"GitHub allows a title of {_TITLE_CHARS} characters. Shorten it.")
    base, commit = _commits(kernel, goal, title if wishes.squash else "", last)
    [account] = report(kernel, goal).goals
    branch = settings.branch_prefix + goal
    if last and last.ended:  # Its branch may still be there, with what was merged.
        branch += f"-after-{last.number}"
    elif last and (sent or last.proposal.branch.startswith(f"{branch}-after-")):
        branch = last.proposal.branch
    return Proposal(
        route=sent.route if sent else find_route(kernel, settings),
        branch=branch,
        base=base,
        commit=commit,
        title=title,
        body=pull_body(repo, base, body_of(account, wishes.summary)),
        draft=sent.draft if sent else settings.draft,
    )


def _commits(kernel: Kernel, goal: str, squash_as: str, last: Request | None) -> tuple[str, str]:
    """The work's base and head. Signed commits are new each time, so like ones are used again."""
    repo = checkout_of(kernel)
    work = goal_work(kernel, goal, squash=bool(squash_as), message=squash_as)
    if not work.commits:
        raise LoopXError(f"Goal {goal} has no work to send. See: loopx status")
    wanted = _contents(repo, work.base, work.head)
    earlier = filter(None, (last.proposal, last.sent)) if last and not last.ended else ()
    for known in (each for each in earlier if each.base == work.base):
        has = _contents(repo, known.base, known.commit)
        if has == wanted:
            return known.base, known.commit
        if known.commit not in work.commits and has == wanted[: len(has)]:
            head = goal_work(kernel, goal, onto=known.commit).head
            if _contents(repo, work.base, head) == wanted:
                return work.base, head
    return work.base, work.head


def _contents(repo: Path, base: str, head: str) -> list[str]:
    layout = ("--reverse", "-z", "--no-show-signature", "--format=%T %an %ae %B")
    return git("log", *layout, f"{base}..{head}", cwd=repo).split("\0")[:-1]
