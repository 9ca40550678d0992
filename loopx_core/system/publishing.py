"""Committing and pushing in the owner's repository, as the owner's own git would."""

import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from loopx_core.state.errors import LoopXError, Refused
from loopx_core.system import lfs
from loopx_core.system.checkout import Checkout
from loopx_core.system.git import GitError, git, git_bytes
from loopx_core.system.repository import Repository

_NETWORK_SECONDS = 600


def make_tree(repository: Path, parent: str, files: Mapping[str, bytes | None]) -> str:
    """The tree of the commit `parent`, if any, with files written or, by None, removed.

    The files pass through the filters that the commit's `.gitattributes` name, such as LFS and
    git-crypt. The checkout, its index and the refs stay as they are.
    """
    owner = Checkout(repository)
    owner.require_filters()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "work")
        folder.mkdir()
        for name, content in files.items():
            path = PurePosixPath(name)
            if path.is_absolute() or not path.parts or {"..", ".git"} & set(path.parts):
                raise Refused(f"{name!r} is not a path inside the repository.")
            if content is not None:
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(content)
        where = ("--git-dir", owner.git_dir, "--work-tree", folder)
        whole = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")
        scene = Repository(folder, (*where, *whole), {"GIT_INDEX_FILE": f"{scratch}/index"})
        scene.git("read-tree", parent or "--empty")
        listed = os.fsencode("".join(f"{PurePosixPath(name)}\0" for name in files))
        update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        scene.git("-c", "core.fileMode=false", *update, input=listed)
        return scene.git("write-tree")


def make_commit(
    repository: Path,
    parent: str,
    tree: str,
    message: str,
    *,
    at: float | None = None,
    author: str = "",
) -> str:
    """A commit in the owner's name, signed if their git signs. No ref moves.

    `author` is another's `Name <address>`. With a time `at`, the same arguments give the same
    commit, unless it is signed.
    """
    people = {}
    if at is not None:
        people = {f"GIT_{role}_DATE": f"@{int(at)} +0000" for role in ("AUTHOR", "COMMITTER")}
    if named := re.fullmatch(r"([^<>]*\w[^<>]*) <([^<>]+)>", author):
        people |= {"GIT_AUTHOR_NAME": named[1], "GIT_AUTHOR_EMAIL": named[2]}
    return commit_as_owner(Checkout(repository), tree, message, [parent], people)


def commit_as_owner(
    owner: Checkout, tree: str, message: str, parents: list[str], author: Mapping[str, str]
) -> str:
    try:
        return Repository(owner.root).commit(
            tree, message, *parents, author=author or None, sign=owner.signs
        )
    except GitError as error:
        if not owner.signs:
            raise
        raise LoopXError(
            f"Your git signs commits, and could not: {error}\n"
            "Nothing was changed. See that this works, and try again: git commit --allow-empty"
        ) from None


def push_commit(
    repository: Path, remote: str, commit: str, branch: str, *, replaces: str = ""
) -> None:
    """Make a remote's branch this commit, with its LFS files, after the `pre-push` hook.

    The push must move the branch forward, unless that is still at the commit `replaces`.
    Raises `GitError`; its `stdout` has `[rejected]` if the branch is somewhere else.
    """
    owner, ref = Checkout(repository), f"refs/heads/{branch}"
    if "lfs" in owner.filters():  # The hook that would do this need not be installed.
        owner.require_filters()
        git(*lfs.command(owner, remote, "push"), commit, cwd=repository, timeout=3600)
    options = ["-q", "--porcelain", "--no-follow-tags", "--recurse-submodules=no"]
    if replaces:
        options.append(f"--force-with-lease={ref}:{replaces}")
    arguments = ("push", *options, "--", remote, f"{commit}:{ref}")
    git_bytes(*arguments, cwd=repository, timeout=_NETWORK_SECONDS, hooks=True)
