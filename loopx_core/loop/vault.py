"""LoopX's own git directory for a project. It holds every snapshot, and no agent writes to it."""

import io
import os
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from loopx_core.kernel.handle import Kernel
from loopx_core.state.errors import LoopXError
from loopx_core.state.redaction import redact
from loopx_core.system.files import file_lock, remove, write_atomically
from loopx_core.system.git import GitError, git, git_bytes

# Snapshots have no refs: the store names them. So git must never collect garbage here.
_CONFIG = {
    "gc.auto": "0",
    "gc.pruneExpire": "never",
    "maintenance.auto": "false",
    "core.fsync": "objects",
    "core.fsyncMethod": "batch",
    "core.safecrlf": "false",
    "uploadpack.allowAnySHA1InWant": "true",
}
_BY_PRODUCTS = ("__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", "node_modules/")
_NEVER_WORK = (*_BY_PRODUCTS, "/.venv", "/.loopx/", "/.loopx-project/")
_REMOTE_TIMEOUT = 600
_RETRY_AFTER = (0.2, 1.0)
_SUBMODULE = "160000"
_FETCHED = "refs/loopx/fetched"
_MAX_PACKS = 30
_BLOBS_AT_ONCE = 100
_PATHS_AT_ONCE = 500  # A command line has only so much room.
FETCH = (
    "fetch",
    "-q",
    "--no-tags",
    "--no-write-fetch-head",
    "--no-auto-gc",
    "--no-recurse-submodules",
)


class Blob(NamedTuple):
    mode: str
    id: str


class Change(NamedTuple):
    """One path that differs between two trees. A side where it is absent is None."""

    path: str
    old: Blob | None
    new: Blob | None
    added: int
    removed: int


class Vault:
    def __init__(self, kernel: Kernel, remote: str = "") -> None:
        self._kernel, self._root, self._remote = kernel, kernel.root, remote
        self.path = kernel.state().snapshots
        self._trees: dict[str, str] = {}
        self._shared: set[str] = set()
        with file_lock(self.path.with_name("git.lock")):
            if not self.path.exists():
                self._create()
        self._exclude()

    def _create(self) -> None:
        draft = self.path.with_name(f"git-{os.getpid()}")
        remove(draft)
        if self._root and (self._root / ".git").exists():
            git("clone", "-q", "--bare", "--template=", self._root, draft)
        else:
            git("init", "-q", "--bare", "--template=", draft)
        with (draft / "config").open("a") as config:
            for name, value in _CONFIG.items():
                config.write("[{}]\n{} = {}\n".format(*name.split("."), value))
        draft.rename(self.path)

    def _exclude(self) -> None:
        """Keep by-products, and whatever the owner excludes, out of snapshots."""
        target, wanted = self.path / "info" / "exclude", [*_NEVER_WORK]
        if self._root and (owners := self._root / ".git" / "info" / "exclude").is_file():
            wanted += owners.read_text("utf-8", "replace").splitlines()
        if self._root and self._kernel.home.is_relative_to(self._root):
            wanted.append(f"/{self._kernel.home.relative_to(self._root)}/")
        if not target.exists() or target.read_text("utf-8").splitlines() != wanted:
            write_atomically(target, "\n".join([*wanted, ""]), durable=False)

    def git(
        self, *args: str | Path, input: str | bytes = "", env: Mapping[str, str] | None = None
    ) -> str:
        return git("--git-dir", self.path, *args, cwd=self.path, input=input, env=env)

    def has(self, commit: str) -> bool:
        """Whether a commit is here, after asking the remote and the owner's repository for it.

        A remote that cannot be reached may well have it, so that is an error and not a no.
        """
        sources = filter(None, (self._remote, self._root))
        if self._holds(commit) or any(self._fetch(str(source), commit) for source in sources):
            return True
        if self._remote:
            self._ask_remote("ls-remote", "--", self._remote, "HEAD")
        return False

    def _holds(self, commit: str) -> bool:
        with suppress(GitError):
            return bool(self.tree(commit))
        return False

    def _fetch(self, source: str, commit: str) -> bool:
        """A pack arrives whole or not at all. The ref spares the next fetch what came before."""
        fetch = (*FETCH, "--update-shallow", "--", source, f"+{commit}:{_FETCHED}")
        with file_lock(self.path.with_name("fetch.lock")), suppress(GitError):
            self._transfer("-c", "fetch.unpackLimit=1", *fetch)
            if len(list(self.path.glob("objects/pack/*.pack"))) > _MAX_PACKS:
                # This form of repack keeps the objects that no ref leads to.
                self.git("repack", "-q", "-d", "-n", "--geometric=2", "--no-write-bitmap-index")
        return self._holds(commit)

    def need(self, commit: str) -> str:
        if not self.has(commit):
            raise LoopXError(
                f"Commit {commit[:10]} is not on this machine.\n"
                "Fetch it into your repository, or set `remote` to one that all workers share."
            )
        return commit

    def share(self, commit: str) -> None:
        """Put a commit where other machines can get it, before the store names it."""
        if self._remote and commit not in self._shared:
            refspec = f"{commit}:refs/loopx/{commit}"
            self._ask_remote("push", "-q", "--no-follow-tags", "--", self._remote, refspec)
            self._shared.add(commit)

    def _ask_remote(self, *args: str) -> None:
        """Networks hiccup, and of two workers that push the same commit one is refused at first."""
        for pause in _RETRY_AFTER:
            with suppress(GitError):
                return self._transfer(*args)
            time.sleep(pause)
        try:
            return self._transfer(*args)
        except GitError as error:
            message = f"The `remote` that the workers share cannot be used: {error}"
            raise GitError(message, error.exit_code, error.stdout, error.stderr) from None

    def _transfer(self, *args: str) -> None:
        git("--git-dir", self.path, *args, cwd=self.path, timeout=_REMOTE_TIMEOUT)

    def tree(self, commit: str) -> str:
        if commit not in self._trees:
            self._trees[commit] = self.git(
                "rev-parse", "--verify", "--end-of-options", f"{commit}^{{tree}}"
            )
        return self._trees[commit]

    def same(self, one: str, other: str) -> bool:
        return one == other or self.tree(one) == self.tree(other)

    def contains(self, commit: str, ancestor: str) -> bool:
        return not self.git("rev-list", "-1", ancestor, f"^{commit}")

    @cached_property
    def identity(self) -> tuple[str, str]:
        """The owner's git name and address, or LoopX's where there is none."""
        found = {"user.name": "LoopX", "user.email": "loopx@localhost"}
        with suppress(GitError):
            lines = git(
                "config", "--get-regexp", r"^user\.(name|email)$", cwd=self._root or self.path
            )
            found |= {k: v for k, _, v in (line.partition(" ") for line in lines.splitlines()) if v}
        return found["user.name"], found["user.email"]

    @cached_property
    def tags(self) -> str:
        """The tags, as a `packed-refs` file. Builds that take their version from git need them."""
        return "".join(
            f"{line}\n"
            for line in self.git(
                "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"
            ).splitlines()
        )

    def commit(self, tree: str, message: str, *parents: str) -> str:
        name, email = self.identity
        people = {f"GIT_{role}_NAME": name for role in ("AUTHOR", "COMMITTER")}
        people |= {f"GIT_{role}_EMAIL": email for role in ("AUTHOR", "COMMITTER")}
        lineage = [part for parent in parents if parent for part in ("-p", parent)]
        text = redact(message).replace("\0", "").strip() + "\n"
        commit = self.git("commit-tree", "--no-gpg-sign", tree, *lineage, input=text, env=people)
        self._trees[commit] = tree
        return commit

    def changes(self, old: str, new: str) -> list[Change]:
        if self.same(old, new):
            return []
        fields = self.git(
            "diff-tree", "-r", "-z", "--no-renames", "--raw", "--numstat", old, new
        ).split("\0")
        count, found = len(fields) // 3, []
        for n, stat in enumerate(fields[2 * count : 3 * count]):
            old_mode, new_mode, old_id, new_id, _ = fields[2 * n][1:].split()
            sides = [
                Blob(m, id) if int(m) else None
                for m, id in ((old_mode, old_id), (new_mode, new_id))
            ]
            lines = [int(number.replace("-", "0")) for number in stat.split("\t")[:2]]
            found.append(Change(fields[2 * n + 1], sides[0], sides[1], lines[0], lines[1]))
        return found

    def patch(self, old: str, new: str, limit: int) -> str:
        """The diff, cut at `limit` bytes, without ever holding more."""
        with tempfile.NamedTemporaryFile() as file:
            self.git(
                "-c",
                "core.quotepath=false",
                "diff-tree",
                "-p",
                "-M",
                f"--output={file.name}",
                old,
                new,
            )
            text = file.read(limit).decode(errors="replace")
            return text + "\n[The rest of the diff is left out.]\n" * bool(file.read(1))

    def read(self, blobs: Sequence[Blob | None]) -> Iterator[bytes]:
        """The content of each, in order. An absent file, or a submodule, has none."""
        for start in range(0, len(blobs), _BLOBS_AT_ONCE):
            batch = blobs[start : start + _BLOBS_AT_ONCE]
            ids = [blob.id if blob and blob.mode != _SUBMODULE else "" for blob in batch]
            wanted = "".join(f"{id}\n" for id in ids if id)
            output = io.BytesIO(
                git_bytes("--git-dir", self.path, "cat-file", "--batch", input=wanted)
            )
            for id in ids:
                yield _next_object(output) if id else b""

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
        """The merged tree, and the paths that conflict. These hold both sides, with markers."""
        if base:
            root = self.commit(self.tree(base), "Base")
            ours, theirs = (self.commit(self.tree(side), "Side", root) for side in (ours, theirs))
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


def _next_object(output: io.BytesIO) -> bytes:
    """`cat-file --batch` gives "ID TYPE SIZE", the content and a newline, or else "ID missing"."""
    id, *_, size = output.readline().decode().split()
    if not size.isdecimal():
        raise GitError(f"git failed: the object {id} is {size}.", 128, b"", "")
    return output.read(int(size) + 1)[:-1]
