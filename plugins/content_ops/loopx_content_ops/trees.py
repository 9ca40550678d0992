"""Files by relative path, from a folder or a commit, with no way out of either."""

import os
import posixpath
import stat
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Protocol

from loopx_core import LoopXError, git, git_bytes

MAX_FILE_BYTES = 16 * 1024 * 1024
PAGE_SUFFIXES = (".md", ".markdown", ".mdown", ".mkd")


def is_page(path: str) -> bool:
    return path.lower().endswith(PAGE_SUFFIXES)


def is_inside(path: str) -> bool:
    """Whether `path` is plain and relative. Hidden names are out too: `.git` is one of them."""
    parts = path.split("/")
    return path.isprintable() and "\\" not in path and all(p and p[0] != "." for p in parts)


class Tree(Hashable, Protocol):
    """`read` raises `LoopXError` for a file that is too large or cannot be read."""

    def is_file(self, path: str) -> bool: ...
    def read(self, path: str) -> bytes: ...


def text_of(data: bytes) -> str:
    """Bytes that are not UTF-8 become surrogates, which `ContentItem` reports with their line."""
    return data.decode(errors="surrogateescape")


class Folder:
    """A folder on disk. A symbolic link is followed only if it stays inside."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._prefix = os.path.join(self.root, "")  # noqa: PTH118

    def locate(self, path: str) -> Path:
        # On strings, since this runs once for each of thousands of files.
        real = os.path.realpath(self._prefix + path)
        if not real.startswith(self._prefix):
            raise LoopXError(f"{path} leads outside {self.root}")
        return Path(real)

    def is_file(self, path: str) -> bool:
        return os.path.isfile(self._prefix + path)  # noqa: PTH113

    def read(self, path: str) -> bytes:
        file = self.locate(path)
        try:
            facts = file.stat()
            if not stat.S_ISREG(facts.st_mode):
                raise LoopXError(f"cannot read {path}: it is not a plain file")
            _check_size(path, facts.st_size)
            return file.read_bytes()
        except OSError as error:
            raise LoopXError(f"cannot read {path}: {error.strerror}") from None

    def pages(self, on_error: Callable[[OSError], None]) -> Iterator[str]:
        """Every Markdown file that is not hidden, in a stable order."""
        for folder, folders, names in os.walk(self._prefix, onerror=on_error):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            prefix = folder.removeprefix(self._prefix)
            for name in sorted(names):
                if is_page(name) and not name.startswith("."):
                    yield posixpath.join(prefix, name)


class Commit:
    """The regular files of a commit, below `folder`."""

    def __init__(self, git_dir: str | Path, commit: str, folder: str = "") -> None:
        self._options = ("--git-dir", git_dir, "--literal-pathspecs")
        self._commit = commit
        self._prefix = posixpath.join(folder, "")

    @cached_property
    def _blobs(self) -> dict[str, tuple[str, int]]:
        below = ["--", self._prefix] if self._prefix else []
        listing = git(*self._options, "ls-tree", "-rzl", "--full-tree", self._commit, *below)
        blobs = {}
        for row in filter(None, listing.split("\0")):
            facts, path = row.split("\t", 1)
            mode, _, blob, size = facts.split()
            if mode.startswith("100"):
                blobs[path.removeprefix(self._prefix)] = (blob, int(size))
        return blobs

    def is_file(self, path: str) -> bool:
        return path in self._blobs

    def read(self, path: str) -> bytes:
        blob, size = self._blobs[path]
        _check_size(path, size)
        return git_bytes(*self._options, "cat-file", "blob", blob)


def _check_size(path: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise LoopXError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
