"""Opens one pull request for a proposal, and brings it up to date."""

from collections.abc import Sequence
from pathlib import Path

import attrs

from loopx_core import HTTPUnreachable, LoopXError, fault_point

from . import remote
from .client import GitHub, GitHubError
from .markup import plain
from .routes import target_remote
from .values import Proposal, Route


@attrs.frozen
class Head:
    ref: str
    sha: str


@attrs.frozen
class PullRequest:
    """A pull request as GitHub has it now. `state` is `open` or `closed`."""

    number: int
    html_url: str
    state: str
    head: Head
    title: str = ""
    body: str | None = None
    merged: bool = False


def read_pull(github: GitHub, number: int) -> PullRequest:
    """The pull request with this number."""
    return github.get(PullRequest, f"/pulls/{number}")


def require_public(repo: Path, github: GitHub, route: Route, base: str) -> None:
    """Refuse unless the target has `base`: a push takes along all that is under the work."""
    where = target_remote(repo, github, route)
    if remote.remote_has(repo, where, route.target, base):
        return
    if not remote.remote_tip(repo, where, route.target):
        raise LoopXError(f"{where} has no branch {route.target}. Push it, or set github.target.")
    raise LoopXError(
        f"The work rests on commit {base[:10]}, which {where}/{route.target} does not have. "
        "Push that first, or set github.target."
    )


def publish(
    repo: Path,
    github: GitHub,
    proposal: Proposal,
    *,
    number: int | None = None,
    earlier: Proposal | None = None,
    tried: Sequence[Proposal] = (),
) -> PullRequest:
    """Push the proposal's commit from `repo`, and open its pull request or update `number`.

    Call it only for what the owner has approved. It is safe to repeat. `earlier` is what was last
    published, and `tried` are those approved since, which a crash may have published in part.
    Their commits may be replaced, and their text too unless somebody has edited that.
    """
    ours = [earlier, *tried] if earlier else tried
    github.require_token()
    if number is None or (earlier and earlier.base != proposal.base):
        require_public(repo, github, proposal.route, proposal.base)
    _push(repo, proposal, [each.commit for each in ours])
    fault_point("github.pushed")
    pull = _open(github, proposal) if number is None else read_pull(github, number)
    if changes := _text_changes(pull, ours, proposal):
        pull = github.send(PullRequest, "PATCH", f"/pulls/{pull.number}", changes)
        fault_point("github.updated")
    return pull


def _push(repo: Path, proposal: Proposal, ours: Sequence[str]) -> None:
    where, branch, commit = proposal.route.remote, proposal.branch, proposal.commit
    if ours and (tip := remote.remote_tip(repo, where, branch)) in ours:
        if tip != commit:
            remote.push(repo, where, branch, commit, replaces=tip)
        return
    # Where work was taken out, a branch that holds the commit holds that work too.
    shortened = bool(ours) and not remote.is_ancestor(repo, ours[0], commit)
    if shortened or not remote.remote_has(repo, where, branch, commit):
        remote.push(repo, where, branch, commit)


def _text_changes(pull: PullRequest, ours: Sequence[Proposal], new: Proposal) -> dict[str, str]:
    """What is to change, of the text that is still as LoopX wrote it."""
    changes, body = {}, plain(pull.body or "")
    if pull.title != new.title and any(pull.title == each.title for each in ours):
        changes["title"] = new.title
    if body != plain(new.body) and any(body == plain(each.body) for each in ours):
        changes["body"] = new.body
    return changes


def _open(github: GitHub, proposal: Proposal) -> PullRequest:
    """An earlier try may have opened it, whether or not its answer came back."""
    if pull := _existing(github, proposal):
        return pull
    route = proposal.route
    request = {
        "title": proposal.title,
        "body": proposal.body,
        "base": route.target,
        "head": proposal.branch,
        "draft": proposal.draft,
    }
    if route.source != route.repository:
        request |= {"head": _qualified(proposal), "head_repo": route.source}
    try:
        pull = github.send(PullRequest, "POST", "/pulls", request)
    except (HTTPUnreachable, GitHubError) as error:
        refused = isinstance(error, GitHubError) and error.status < 500 and error.status != 422
        if refused or not (pull := _existing(github, proposal)):
            raise
    fault_point("github.opened")
    return pull


def _existing(github: GitHub, proposal: Proposal) -> PullRequest | None:
    """A closed one with other commits is from an earlier branch of the same name."""
    query = {"head": _qualified(proposal), "base": proposal.route.target, "state": "all"}
    for pull in github.each(PullRequest, "/pulls", **query):
        current = pull.state == "open" or pull.head.sha == proposal.commit
        if pull.head.ref == proposal.branch and current:
            return pull
    return None


def _qualified(proposal: Proposal) -> str:
    return f"{proposal.route.source.partition('/')[0]}:{proposal.branch}"
