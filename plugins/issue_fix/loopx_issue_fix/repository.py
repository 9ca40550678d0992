"""Reads from the owner's repository, by commit: the working tree plays no part."""

import io
import os
from collections.abc import Iterable
from pathlib import Path

from loopx_core import git_bytes


def list_files(repo: Path, commit: str, *folders: str) -> list[str]:
    """The paths that a commit has directly in `folders`, each given as `.` or as `NAME/`."""
    arguments = ("ls-tree", "-z", "--name-only", commit, "--", *folders)
    return os.fsdecode(git_bytes("--literal-pathspecs", *arguments, cwd=repo)).split("\0")[:-1]


def read_files(repo: Path, commit: str, paths: Iterable[str]) -> dict[str, str | None]:
    """The text of those paths that are files in `commit`, in order. None for one with NULs."""
    return read_blobs(repo, {path: f"{commit}:{path}" for path in paths if "\n" not in path})


def read_blobs(repo: Path, names: dict[str, str]) -> dict[str, str | None]:
    """Like `read_files`, given git's name for the content of each path."""
    request = os.fsencode("".join(f"{name}\n" for name in names.values()))
    reply = io.BytesIO(git_bytes("cat-file", "--batch", cwd=repo, input=request))
    texts = {}
    for path in names:
        *_, kind, size = reply.readline().split()
        if not size.isdigit():
            continue
        content = reply.read(int(size) + 1)[:-1]
        if kind == b"blob":
            texts[path] = None if b"\0" in content else content.decode("utf-8-sig", "replace")
    return texts
