"""What a remote has, asked with the owner's own git and credentials."""

from pathlib import Path

from loopx_core import GitError, LoopXError, git, push_commit

_NETWORK_SECONDS = 600


def remote_tip(repo: Path, remote: str, branch: str) -> str:
    """The commit that a branch has on the remote, or "" if there is no such branch."""
    ref = f"refs/heads/{branch}"
    listing = git("ls-remote", "--", remote, ref, cwd=repo, timeout=_NETWORK_SECONDS)
    return next((row.split()[0] for row in listing.splitlines() if row.endswith(f"\t{ref}")), "")


def remote_has(repo: Path, remote: str, branch: str, commit: str) -> bool:
    """Whether the remote's branch holds `commit`. No ref of the repository changes."""
    if (tip := remote_tip(repo, remote, branch)) in ("", commit):
        return bool(tip)
    quietly = ("-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=")
    git("fetch", *quietly, "--", remote, f"refs/heads/{branch}", cwd=repo, timeout=_NETWORK_SECONDS)
    return is_ancestor(repo, commit, tip)


def is_ancestor(repo: Path, older: str, newer: str) -> bool:
    try:
        git("merge-base", "--is-ancestor", older, newer, cwd=repo)
    except GitError as error:
        if error.exit_code != 1:
            raise
        return False
    return True


def push(repo: Path, remote: str, branch: str, commit: str, replaces: str = "") -> None:
    """The core's `push_commit`, with advice for a branch that somebody else has added to."""
    try:
        push_commit(repo, remote, commit, branch, replaces=replaces)
    except GitError as error:
        if b"[rejected]" not in error.stdout:
            raise
        raise LoopXError(
            f"{remote}/{branch} has commits from someone else, and LoopX never forces a push "
            f"over them. Merge them with {commit[:10]} and push that yourself."
        ) from None
