"""A goal's work, as commits in the owner's repository."""

from pathlib import Path
from typing import NamedTuple

from loopx_core import Kernel, fetch_snapshot, git

from .remote import fetch
from .routes import checkout_of


class Work(NamedTuple):
    base: str
    head: str
    commits: tuple[str, ...]


def work_of(kernel: Kernel, id: str) -> Work:
    goal, repo = kernel.state().goal(id), checkout_of(kernel)
    if goal.head == goal.base:
        return Work(goal.base, goal.head, ())
    fetch(repo, fetch_snapshot(kernel, goal.head), goal.head)
    commits = git("rev-list", f"{goal.base}..{goal.head}", cwd=repo).split()
    return Work(goal.base, goal.head, tuple(commits))


def squashed(repo: Path, base: str, head: str, message: str) -> str:
    return git("commit-tree", "-p", base, f"{head}^{{tree}}", cwd=repo, input=f"{message}\n")
