"""Which commits a change runs between, and whose rules it is judged by."""

import re
from pathlib import Path

from attrs import frozen

from loopx_core.state.errors import LoopXError
from loopx_core.system.checkout import Checkout
from loopx_core.system.git import GitError, commit_at

_DEFAULT_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master", "trunk")
_DEEPEN = (
    "Fetch the history: git fetch --unshallow (in GitHub Actions, check out with fetch-depth: 0)."
)


@frozen
class Span:
    """A change that leads from `base` to `head`. `rules` is the commit whose settings hold.

    That is where the base branch is now: a change could start from a day with laxer rules.
    """

    base: str
    head: str
    rules: str


def checkout_around(folder: Path) -> Checkout:
    try:
        return Checkout(Path(Checkout(folder).git("rev-parse", "--show-toplevel")))
    except GitError as error:
        if not re.search("not a git repository|must be run in a work tree", error.stderr):
            raise
        raise LoopXError(f"{folder} is not in a git checkout. Run this in one.") from None


def span_of(owner: Checkout, base: str, head: str) -> Span:
    named = base or next((name for name in _DEFAULT_BRANCHES if commit_at(owner.root, name)), "")
    if not named:
        raise LoopXError(
            "There is no default branch here to compare with. Fetch it, or name one with --base."
        )
    rules, tip = _commit(owner, named), _commit(owner, head)
    try:
        return Span(owner.git("merge-base", rules, tip), tip, rules)
    except GitError:
        mend = _DEEPEN if _is_shallow(owner) else "Name a base that it started from with --base."
        raise LoopXError(f"{head} and {named} have no commit in common here.\n{mend}") from None


def steps(owner: Checkout, span: Span) -> list[Span]:
    """Each commit of a change, oldest first. One that merges is no work of its own."""
    listed = owner.git(
        "rev-list", "--reverse", "--no-merges", "--parents", span.head, f"^{span.base}"
    )
    pairs = (line.split() for line in listed.splitlines())
    return [Span(pair[1], pair[0], span.rules) for pair in pairs if len(pair) == 2]


def _commit(owner: Checkout, name: str) -> str:
    # A clone made for CI has the base branch only as the remote's.
    for spelling in () if name.startswith("-") else (name, f"origin/{name}"):
        if found := commit_at(owner.root, spelling):
            return found
    mend = _DEEPEN if _is_shallow(owner) else "Check its spelling, or fetch it."
    raise LoopXError(f"There is no commit {name!r:.100} in this clone.\n{mend}")


def _is_shallow(owner: Checkout) -> bool:
    return (owner.common_dir / "shallow").exists()
