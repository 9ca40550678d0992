"""Objects to work that takes a file out of a git filter, such as git-crypt's or Git LFS's."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from loopx_core import Blob, Finding, Manifest, Submission, git, some_of

_NAME = ".gitattributes"
_VITAL = re.compile(r"(?i)lfs|.*(crypt|sops|agenix|secret|vault).*|(git-?)?age")
_ADVICE = f"Put the filters in {_NAME} back as they were."


class GitFilters:
    manifest = Manifest(api_version=1, summary="Keeps encrypted and LFS files in their filters")
    screens = True

    def verify(self, work: Submission) -> Iterator[Finding]:
        edited = [c.path for c in work.changes if PurePosixPath(c.path).name == _NAME]
        if not edited:
            return
        before, after = work.files(work.before), work.files(work.commit)
        old, new = (_filters(work, files, list(after)) for files in (before, after))
        lost = [path for path in after if _VITAL.fullmatch(old[path]) and new[path] != old[path]]
        for path in (path for path in edited if _VITAL.fullmatch(new.get(path, ""))):
            message = f"This is itself under the filter {new[path]}, so its rules cannot be read."
            yield Finding("git_filter", message, path=path, advice=_ADVICE)
        if lost:
            message = (
                f"This takes the filter {old[lost[0]]} off {some_of(lost)}, "
                "so git would store the plain content."
            )
            for path in edited:
                yield Finding("git_filter", message, path=path, advice=_ADVICE)


def _filters(work: Submission, files: Mapping[str, Blob], paths: Sequence[str]) -> dict[str, str]:
    """The filter that git gives each path, by the attributes among these files alone."""
    blobs = {path: blob for path, blob in files.items() if PurePosixPath(path).name == _NAME}
    with tempfile.TemporaryDirectory() as folder:
        git("init", "-q", "--template=", folder)
        for path, content in zip(blobs, work.read(list(blobs.values())), strict=True):
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(content)
        listed = b"\0".join(map(os.fsencode, paths))
        said = git("check-attr", "-z", "--stdin", "filter", cwd=folder, input=listed).split("\0")
    return dict(zip(said[::3], said[2::3], strict=False))
