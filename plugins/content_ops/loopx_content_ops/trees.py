"""Files by relative path, from a folder or a commit, with no way out of either."""

import os
import posixpath
import shutil
import stat
import tempfile
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Protocol, Self

from loopx_core import LoopXError, git, git_bytes

MAX_FILE_BYTES = 16 * 1024 * 1024
PAGE_SUFFIXES = (".md", ".markdown", ".mdown", ".mkd", ".mdx")
_MEDIA = (
    *(".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".svg", ".ico"),
    *(".mp4", ".webm", ".mov", ".mp3", ".ogg", ".wav", ".pdf"),
)
_FILTERED = (b"version https://git-lfs", b"\0GITCRYPT")
#: What git ignores and a generator needs: installed packages, and themes that a tool fetched.
_INSTALLED = ("node_modules", "vendor", "_vendor", "themes", ".bundle")


def is_page(path: str) -> bool:
    return path.lower().endswith(PAGE_SUFFIXES)


def is_media(path: str) -> bool:
    return path.lower().endswith(_MEDIA)


def is_inside(path: str) -> bool:
    """Whether `path` is plain and relative. Hidden names are out too: `.git` is one of them."""
    parts = path.split("/")
    return path.isprintable() and "\\" not in path and all(p and p[0] != "." for p in parts)


class Tree(Hashable, Protocol):
    """`read` raises `LoopXError` for a file that is too large or cannot be read."""

    def is_file(self, path: str) -> bool: ...
    def read(self, path: str) -> bytes: ...
    def files(self, below: str = "") -> list[str]:
        """The paths that start with `below`, which is empty or ends in a slash."""


class SiteTree(Tree, Protocol):
    """A tree that a site can be built from. `home` is the folder or checkout that it belongs to."""

    home: Path

    def copy_to(self, folder: Path, site: str) -> None:
        """Lay the files out, with links to what is installed for the site in the folder `site`."""


def text_of(data: bytes) -> str:
    """Bytes that are not UTF-8 become surrogates, which `ContentItem` reports with their line."""
    return data.decode(errors="surrogateescape")


class Folder:
    """A folder on disk. A symbolic link is followed only if it stays inside."""

    def __init__(self, root: Path) -> None:
        self.root = self.home = root.resolve()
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

    def walk(
        self, on_error: Callable[[OSError], None] | None = None, below: str = ""
    ) -> Iterator[str]:
        """Every file, and every link to a folder, that is not hidden, in a stable order."""
        for folder, folders, names in os.walk(self._prefix + below, onerror=on_error):
            links = [name for name in folders if os.path.islink(f"{folder}/{name}")]  # noqa: PTH114
            folders[:] = sorted(n for n in folders if not n.startswith(".") and n != "node_modules")
            prefix = folder.removeprefix(self._prefix)
            for name in sorted(names + links):
                if not name.startswith("."):
                    yield posixpath.join(prefix, name)

    def files(self, below: str = "") -> list[str]:
        """Of a repository, what git does not ignore, and what its submodules hold."""
        if below or not (self.root / ".git").exists():
            return list(self.walk(below=below))
        listing = git("ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=self.root)
        files = []
        for path in dict.fromkeys(filter(None, listing.split("\0"))):
            if self.is_file(path) or (self.root / path).is_symlink():
                files.append(path)
            else:
                files += self.walk(below=posixpath.join(path, ""))
        return files

    def copy_to(self, folder: Path, site: str) -> None:
        files = [path for path in self.files() if not path.startswith(".loopx/")]
        for parent in {posixpath.dirname(path) for path in files}:
            (folder / parent).mkdir(parents=True, exist_ok=True)
        for path in files:
            shutil.copy(self._prefix + path, f"{folder}/{path}", follow_symlinks=False)
        _lend_installed(self.home, folder, site)


def _lend_installed(home: Path, copy: Path, site: str) -> None:
    """Each entry is linked by itself, so that a build can keep its caches beside them."""
    for name in {posixpath.join(top, name) for top in (".", site) for name in _INSTALLED}:
        if (home / name).is_dir() and not (copy / name).is_symlink():
            (copy / name).mkdir(parents=True, exist_ok=True)
            for entry in (home / name).iterdir():
                link = copy / name / entry.name
                if link.is_dir() and not link.is_symlink() and not any(link.iterdir()):
                    link.rmdir()  # A submodule, which a commit holds only as an empty folder.
                if entry.name not in (".cache", ".vite", ".astro") and not os.path.lexists(link):
                    if name.endswith("themes") and entry.is_dir():  # Hugo follows no links.
                        shutil.copytree(
                            entry, link, symlinks=True, ignore=shutil.ignore_patterns(".git")
                        )
                    else:
                        link.symlink_to(entry)


class Overlay:
    """A tree with some files replaced or, by None, removed."""

    def __init__(self, under: SiteTree, changes: Mapping[str, bytes | None]) -> None:
        self._under, self._changes = under, changes
        self.home, self.files, self.copy_to = under.home, under.files, under.copy_to

    def is_file(self, path: str) -> bool:
        return (
            self._changes[path] is not None if path in self._changes else self._under.is_file(path)
        )

    def read(self, path: str) -> bytes:
        data = self._changes.get(path)
        return self._under.read(path) if data is None else data


class Commit:
    """The regular files of a commit, below `folder`."""

    def __init__(self, git_dir: str | Path, commit: str, folder: str = "") -> None:
        self._options = ("--git-dir", git_dir, "--literal-pathspecs")
        self._commit = commit
        self._prefix = posixpath.join(folder, "")
        self.home = Path(git_dir)

    @classmethod
    def of(cls, repository: Path, commit: str) -> Self:
        tree = cls(git("rev-parse", "--absolute-git-dir", cwd=repository), commit)
        tree.home = repository.resolve()
        return tree

    def files(self, below: str = "") -> list[str]:
        return [path for path in self._blobs if path.startswith(below)]

    def copy_to(self, folder: Path, site: str) -> None:
        self._check_out(folder, "--all")
        _lend_installed(self.home, folder, site)

    def _check_out(self, folder: Path, *which: str) -> None:
        """Through the filters that the commit's own attributes name. No index is touched."""
        with tempfile.TemporaryDirectory() as scratch:
            options: tuple[str | Path, ...] = (
                *self._options,
                "--work-tree",
                folder,
                "-c",
                "core.sparseCheckout=false",
            )
            if shutil.which("git-lfs"):  # LoopX's own repository of snapshots sets no filter.
                options += ("-c", "filter.lfs.smudge=git-lfs smudge -- %f")
            run = partial(git, *options, cwd=folder, env={"GIT_INDEX_FILE": f"{scratch}/index"})
            run("read-tree", self._commit)
            run("checkout-index", *which)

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
        data = git_bytes(*self._options, "cat-file", "blob", blob)
        if not data.startswith(_FILTERED):
            return data
        with tempfile.TemporaryDirectory() as folder:
            self._check_out(Path(folder), "--", self._prefix + path)
            data = Folder(Path(folder)).read(self._prefix + path)
        if data.startswith(_FILTERED):
            raise LoopXError(f"cannot read {path}: git-lfs or git-crypt does not give its content")
        return data


def _check_size(path: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise LoopXError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
