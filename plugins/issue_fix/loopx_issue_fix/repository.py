"""Reads from the owner's repository, by commit: the working tree plays no part."""

import io
import os
from collections.abc import Iterable
from pathlib import Path

from loopx_core import git_bytes


def read_files(repo: Path, commit: str, paths: Iterable[str]) -> dict[str, str | None]:
    """The text of those paths that are files in `commit`, in order. None for one with NULs."""
    wanted = [path for path in paths if "\n" not in path]
    request = os.fsencode("".join(f"{commit}:{path}\n" for path in wanted))
    reply = io.BytesIO(git_bytes("cat-file", "--batch", cwd=repo, input=request))
    texts = {}
    for path in wanted:
        *_, kind, size = reply.readline().split()
        if not size.isdigit():
            continue
        content = reply.read(int(size) + 1)[:-1]
        if kind == b"blob":
            texts[path] = None if b"\0" in content else content.decode("utf-8-sig", "replace")
    return texts
