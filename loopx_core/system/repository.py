"""Commits, trees and blobs of one git repository. Nothing here touches a ref or a work tree."""

import io
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from loopx_core.state.errors import LoopXError
from loopx_core.state.redaction import redact
from loopx_core.system.files import MAX_BYTES
from loopx_core.system.git import GitError, git_bytes

EXECUTABLE, LINK, SUBMODULE = "100755", "120000", "160000"
NAME_LARGE_FILES = ("-c", "core.bigFileThreshold=1m")

_PATHS_AT_ONCE = 500  # A command line has only so much room.


class Blob(NamedTuple):
    """One version of a file: its mode as git writes it, such as `100644`, and its object id."""

    mode: str
    id: str


class Change(NamedTuple):
    """One path that differs between two commits. A side where it is absent is None."""

    path: str
    old: Blob | None
    new: Blob | None
    added: int
    removed: int


class Repository:
    """git run in `folder`, with `options` before each command and `env` added."""

    def __init__(
        self, folder: Path, options: Sequence[str | Path] = (), env: Mapping[str, str] | None = None
    ) -> None:
        self._folder, self._options, self.env = folder, options, env or {}
        self._trees: dict[str, str] = {}
        self._sizes: dict[str, int] = {}

    def git_bytes(
        self,
        *args: str | Path,
        input: str | bytes = "",
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> bytes:
        env = {**self.env, **(env or {})}
        return git_bytes(
            *self._options, *args, cwd=self._folder, input=input, env=env, timeout=timeout
        )

    def git(
        self,
        *args: str | Path,
        input: str | bytes = "",
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> str:
        output = self.git_bytes(*args, input=input, env=env, timeout=timeout)
        return os.fsdecode(output).removesuffix("\n")

    def holds(self, commit: str) -> bool:
        """Whether a commit is here. A partial clone does not ask its remote for it."""
        if commit not in self._trees:
            with suppress(GitError):
                self._trees[commit] = self._find_tree(commit, {"GIT_NO_LAZY_FETCH": "1"})
        return commit in self._trees

    def tree(self, commit: str) -> str:
        if commit not in self._trees:
            self._trees[commit] = self._find_tree(commit, {})
        return self._trees[commit]

    def _find_tree(self, commit: str, env: Mapping[str, str]) -> str:
        return self.git("rev-parse", "--verify", "--end-of-options", f"{commit}^{{tree}}", env=env)

    def same(self, one: str, other: str) -> bool:
        return one == other or self.tree(one) == self.tree(other)

    def contains(self, commit: str, ancestor: str) -> bool:
        return commit == ancestor or not self.git("rev-list", "-1", ancestor, f"^{commit}")

    @cached_property
    def identity(self) -> tuple[str, str]:
        """The owner's git name and address, or LoopX's where there is none."""
        found = {"user.name": "LoopX", "user.email": "loopx@localhost"}
        with suppress(GitError):
            for line in self.git("config", "--get-regexp", r"^user\.(name|email)$").splitlines():
                name, _, value = line.partition(" ")
                if value:
                    found[name] = value
        return found["user.name"], found["user.email"]

    def commit(
        self,
        tree: str,
        message: str,
        *parents: str,
        author: Mapping[str, str] | None = None,
        sign: bool = False,
    ) -> str:
        """A new commit in the owner's name. `author` has `GIT_AUTHOR_*` variables of another."""
        name, email = self.identity
        people = {f"GIT_{role}_NAME": name for role in ("AUTHOR", "COMMITTER")}
        people |= {f"GIT_{role}_EMAIL": email for role in ("AUTHOR", "COMMITTER")}
        lineage = [part for parent in parents if parent for part in ("-p", parent)]
        # Somebody else's message is theirs, and stays as they wrote it.
        text = (message if author else redact(message)).replace("\0", "").strip() + "\n"
        signing = "--gpg-sign" if sign else "--no-gpg-sign"
        env = {**people, **(author or {})}
        commit = self.git("commit-tree", signing, tree, *lineage, input=text, env=env)
        self._trees[commit] = tree
        return commit

    def changes(self, old: str, new: str) -> list[Change]:
        if self.same(old, new):
            return []
        fields = self.git(
            "diff-tree", "-r", "-z", "--no-renames", "--raw", "--numstat", old, new
        ).split("\0")
        # First come two fields for each path, its sides and its name; then one with its counts.
        count, found = len(fields) // 3, []
        for n, stat in enumerate(fields[2 * count : 3 * count]):
            old_mode, new_mode, old_id, new_id, _ = fields[2 * n][1:].split()
            added, removed = (int(number.replace("-", "0")) for number in stat.split("\t")[:2])
            sides = _blob(old_mode, old_id), _blob(new_mode, new_id)
            found.append(Change(fields[2 * n + 1], *sides, added, removed))
        return found

    def paths(self, old: str, new: str) -> list[str]:
        """The paths that differ. Unlike `changes`, this reads no file."""
        names = self.git("diff-tree", "-r", "-z", "--no-renames", "--name-only", old, new)
        return [name for name in names.split("\0") if name]

    def patch(
        self,
        old: str,
        new: str,
        limit: int,
        paths: Sequence[str] = (),
        *,
        context: int = 3,
        readable: bool = False,
    ) -> str:
        """The diff, of everything or of some paths, cut at `limit` bytes.

        A `readable` one is for the owner: it decrypts what their git does, and only names a file
        that is larger than 1 MiB.
        """
        listed = paths[:_PATHS_AT_ONCE]
        with tempfile.NamedTemporaryFile() as file:
            options = ("-c", "core.quotepath=false", "--literal-pathspecs")
            diff = ("diff-tree", "-p", "-M", f"-U{context}", f"--output={file.name}")
            if readable:
                self.git(*NAME_LARGE_FILES, *options, *diff, "--textconv", old, new, "--", *listed)
            else:
                self.git(*options, *diff, old, new, "--", *listed)
            text = file.read(limit).decode(errors="replace")
            if file.read(1) or len(paths) > _PATHS_AT_ONCE:
                return f"{text}\n[The rest of the diff is left out.]\n"
            return text

    def file(self, commit: str, path: str) -> bytes | None:
        """The content of one file, or None if the commit has no such file."""
        try:
            return self.git_bytes("cat-file", "blob", f"{commit}:{path}")
        except GitError:
            return None

    def sizes(self, blobs: Sequence[Blob | None]) -> list[int]:
        """The size of each in bytes. An absent file, or a submodule, has none."""
        ids = [blob.id for blob in blobs if blob and blob.mode != SUBMODULE]
        found = self._sizes  # Each verifier asks, so the latest answer is kept.
        if not all(id in found for id in ids):
            lines = self.git("cat-file", "--batch-check", input="".join(f"{id}\n" for id in ids))
            found = self._sizes = dict(map(_header, lines.splitlines()))
        return [found.get(blob.id, 0) if blob else 0 for blob in blobs]

    def read(self, blobs: Sequence[Blob | None]) -> Iterator[bytes]:
        """The content of each, in order. Empty for what is absent, or larger than 32 MiB."""
        batch: list[str] = []
        total = 0
        for blob, size in zip(blobs, self.sizes(blobs), strict=True):
            wanted = blob is not None and 0 < size <= MAX_BYTES
            batch.append(blob.id if blob and wanted else "")
            total += size if wanted else 0
            if total > MAX_BYTES:
                yield from self._contents(batch)
                batch, total = [], 0
        yield from self._contents(batch)

    def _contents(self, ids: Sequence[str]) -> Iterator[bytes]:
        listed = "".join(f"{id}\n" for id in ids if id)
        output = io.BytesIO(self.git_bytes("cat-file", "--batch", input=listed) if listed else b"")
        for id in ids:
            if id:
                _, size = _header(output.readline().decode())
                yield output.read(size + 1)[:-1]
            else:
                yield b""

    def write(self, contents: Sequence[bytes]) -> list[Blob]:
        if not contents:
            return []
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, str(number)) for number in range(len(contents))]
            for path, content in zip(paths, contents, strict=True):
                path.write_bytes(content)
            listed = b"\n".join(map(bytes, paths))
            ids = self.git("hash-object", "-w", "--no-filters", "--stdin-paths", input=listed)
        return [Blob("100644", id) for id in ids.split()]

    def graft(self, commit: str, files: Mapping[str, Blob | None]) -> str:
        """A commit like this one, with some files replaced or removed."""
        if not files:
            return commit
        gone = Blob("0", "0" * len(commit))
        lines = "".join(f"{' '.join(blob or gone)}\t{path}\0" for path, blob in files.items())
        with tempfile.TemporaryDirectory() as folder:
            index = {"GIT_INDEX_FILE": f"{folder}/index"}
            self.git("read-tree", commit, env=index)
            self.git(
                "update-index",
                "--replace",
                "-z",
                "--index-info",
                input=os.fsencode(lines),
                env=index,
            )
            return self.commit(self.git("write-tree", env=index), "For a check", commit)

    def merge(self, ours: str, theirs: str, base: str = "") -> tuple[str, tuple[str, ...]]:
        """The merged tree, and the paths that conflict. These hold both sides, with markers.

        `base` is an ancestor of `theirs`: only what `theirs` changed since then is brought in.
        """
        if base:
            if self.same(ours, base):
                return self.tree(theirs), ()
            # git can be told the base only from 2.40, so `ours` gets it as a parent.
            ours = self.commit(self.tree(ours), "For a merge", base)
        options = ("--write-tree", "--name-only", "--no-messages", "-z")
        try:
            output = self.git("merge-tree", *options, ours, theirs)
        except GitError as error:
            if "usage:" in error.stderr:
                raise LoopXError("Merging needs git 2.38 or later. Upgrade git.") from None
            if error.exit_code != 1 or not error.stdout:
                raise
            output = os.fsdecode(error.stdout)
        tree, *paths = output.rstrip("\0").split("\0")
        return tree, tuple(paths)

    def with_markers(self, commit: str, paths: Sequence[str]) -> tuple[str, ...]:
        """Those of `paths` that still hold conflict markers."""
        search, found = ("--literal-pathspecs", "grep", "-lzE", "^(<{7}|>{7}) ", commit), ""
        for start in range(0, len(paths), _PATHS_AT_ONCE):
            try:
                found += self.git(*search, "--", *paths[start : start + _PATHS_AT_ONCE])
            except GitError as error:
                if error.exit_code != 1:
                    raise
        return tuple(name.partition(":")[2] for name in found.split("\0") if name)


def _blob(mode: str, id: str) -> Blob | None:
    return Blob(mode, id) if int(mode) else None


def _header(line: str) -> tuple[str, int]:
    """`cat-file` gives "ID TYPE SIZE", or else "ID missing"."""
    id, *_, size = line.split()
    if not size.isdecimal():
        raise GitError(f"git failed: the object {id} is {size}.", 128, b"", "")
    return id, int(size)
