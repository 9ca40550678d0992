"""Writes to the owner's repository: objects and refs, never the index or the working tree."""

from pathlib import Path, PurePosixPath

from loopx_core import GitError, Kernel, LoopXError, commit_at, git, is_checked_out, make_commit

from .fixes import Fix


def checkout_of(kernel: Kernel) -> Path:
    if kernel.root is None or not (kernel.root / ".git").exists():
        raise LoopXError("Fixes need a git repository. Run this in the project's checkout.")
    return kernel.root


def head_of(repo: Path) -> str:
    if not (commit := commit_at(repo)):
        raise LoopXError("This repository has no commit yet. Make one first.")
    return commit


def resolve(repo: Path, name: str) -> str:
    """The object that `name` stands for, or "" if there is none."""
    return _optional(repo, "rev-parse", "-q", "--verify", name) or ""


def _optional(repo: Path, *args: str) -> str | None:
    """Git's answer, or None where it says no by exit code 1."""
    try:
        return git(*args, cwd=repo)
    except GitError as error:
        if error.exit_code != 1:
            raise
        return None


def keep(repo: Path, fix: str, id: str) -> None:
    """Save a tree or a commit from `git gc` until it is on a branch."""
    git("update-ref", f"refs/loopx-fix/{fix}", id, cwd=repo)


def release(repo: Path, fix: str) -> None:
    git("update-ref", "-d", f"refs/loopx-fix/{fix}", cwd=repo)


def commit_once(
    repo: Path, fix: Fix, parent: str, tree: str, message: str, *, at: float, author: str = ""
) -> str:
    """A signed commit is new each time, so a second try after a crash takes the one it kept."""
    if kept := resolve(repo, f"refs/loopx-fix/{fix.id}^{{commit}}"):
        made = git("log", "-1", "--no-show-signature", "--format=%P %T %B", kept, cwd=repo)
        if made.strip() == f"{parent} {tree} {message}".strip():
            return kept
    commit = make_commit(repo, parent, tree, message, at=at, author=author)
    keep(repo, fix.id, commit)
    return commit


def require_movable(repo: Path, fix: Fix, commit: str) -> None:
    """Refuse if moving the fix's branch to `commit` would lose or disturb the owner's work."""
    ref = f"refs/heads/{fix.branch}"
    if (now := resolve(repo, ref)) == commit:
        return
    if now not in ("", fix.tip):
        back = f", or move it back to {fix.tip[:10]}" if fix.tip else ""
        raise LoopXError(
            f"The branch {fix.branch} has commits that are not this fix's. Rename it{back}."
        )
    if not now and (clash := _in_the_way(repo, fix.branch)):
        raise LoopXError(
            f"Git cannot have {fix.branch} beside your branch {clash}. Rename that: git branch -m"
        )
    if is_checked_out(repo, fix.branch):
        raise LoopXError(f"The branch {fix.branch} is checked out. Switch to another one first.")


def _in_the_way(repo: Path, branch: str) -> str:
    """A branch is a file, so one named `fix` leaves no room for a folder `fix/`."""
    folders = (str(folder) for folder in PurePosixPath(branch).parents[:-1])
    return next((name for name in folders if resolve(repo, f"refs/heads/{name}")), "")


def move_branch(repo: Path, fix: Fix, commit: str) -> None:
    """Point the fix's branch at `commit`; with "", delete it."""
    ref = f"refs/heads/{fix.branch}"
    now = resolve(repo, ref)
    require_movable(repo, fix, commit)
    if now != commit:
        change = (ref, commit, now) if commit else ("-d", ref, now)
        git("update-ref", "-m", f"loopx fix {fix.id}", *change, cwd=repo)
