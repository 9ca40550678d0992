"""Objects to a symbolic link that leaves the tree. It would dangle, or lead to other files."""

import os
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from loopx_core import Finding, Manifest, Submission

_LINK = "120000"
_MOST_STEPS = 40
_ADVICE = "Make links relative, and keep them inside the project."


class Links:
    manifest = Manifest(api_version=1, summary="Keeps symbolic links inside the project")

    def verify(self, work: Submission) -> Iterator[Finding]:
        added = [change.path for change in work.changes if change.new and change.new.mode == _LINK]
        if not added:
            return
        links = {path: b for path, b in work.files(work.commit).items() if b.mode == _LINK}
        targets = dict(zip(links, map(os.fsdecode, work.read(list(links.values()))), strict=True))
        for path in added:
            if _leaves(path, targets):
                message = f"This link leads out of the project, to {targets[path]}."
                yield Finding("link", message, path=path, advice=_ADVICE)


def _leaves(path: str, targets: Mapping[str, str]) -> bool:
    """Follow a path as the system would, through the tree's links. `.git` is outside too."""
    here: list[str] = []
    ahead, steps = list(PurePosixPath(path).parts), 0
    while ahead and steps < _MOST_STEPS:
        part = ahead.pop(0)
        if part.startswith("/") or part.lower() == ".git" or (part == ".." and not here):
            return True
        if part == "..":
            here.pop()
        elif (target := targets.get("/".join([*here, part]))) is not None:
            ahead, steps = [*PurePosixPath(target).parts, *ahead], steps + 1
        else:
            here.append(part)
    return False
