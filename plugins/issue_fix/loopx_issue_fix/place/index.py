"""The index of a repository's code, tests and history. It moves from commit to commit by diff."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tantivy import Document

from loopx_core import commit_at, file_lock, git, git_bytes, write_atomically

from ..repository import read_blobs
from .kinds import Kind, kind_of
from .search import Collection, document

MAX_FILE_BYTES = 2**20
HISTORY = 3000
"""How many of the latest commits count."""
_WIDE = 15
"""A commit to more files than this says nothing about any one of them."""
_BATCH = 500
_FORMAT = 1


class Index:
    """One commit's `code` and `tests` by path, and its `commits` by id.

    `history` has the paths that each commit changed, the latest commit first.
    """

    def __init__(self, repo: Path, folder: Path, commit: str) -> None:
        self.repo, self.commit = repo, commit
        marker = folder / "state.json"
        state = json.loads(marker.read_bytes()) if marker.exists() else {}
        if state.get("format") != _FORMAT or not commit_at(repo, state["commit"]):
            state = {"commit": "", "history": {}}
            shutil.rmtree(folder, ignore_errors=True)
        self.code, self.tests = Collection(folder / Kind.CODE), Collection(folder / Kind.TEST)
        self.commits = Collection(folder / "commits")
        self.history: dict[str, list[str]] = state["history"]
        if state["commit"] != commit:
            marker.unlink(missing_ok=True)  # After a crash in between, all is built anew.
            self._update_files(state["commit"])
            self._update_history()
            state = {"format": _FORMAT, "commit": commit, "history": self.history}
            write_atomically(marker, json.dumps(state))

    def _update_files(self, old: str) -> None:
        start = old or git("hash-object", "-t", "tree", "--stdin", cwd=self.repo)
        listing = git("diff-tree", "-r", "-z", "--no-renames", start, self.commit, cwd=self.repo)
        *fields, _ = listing.split("\0")
        changed: dict[Kind, dict[str, str]] = {kind: {} for kind in Kind}
        for row, path in zip(fields[::2], fields[1::2], strict=True):
            _, mode, _, blob, _ = row.split()
            if kind := kind_of(path):
                changed[kind][path] = blob if mode.startswith("100") else ""
        for kind, collection in ((Kind.CODE, self.code), (Kind.TEST, self.tests)):
            if blobs := changed[kind]:
                collection.update(blobs if old else (), self._documents(blobs))

    def _documents(self, blobs: dict[str, str]) -> Iterator[Document]:
        present = [(path, blob) for path, blob in blobs.items() if blob]
        request = "".join(f"{blob}\n" for _, blob in present)
        sizes = git("cat-file", "--batch-check=%(objectsize)", cwd=self.repo, input=request)
        small = [
            file
            for file, size in zip(present, sizes.splitlines(), strict=True)
            if size.isdigit() and int(size) <= MAX_FILE_BYTES
        ]
        for start in range(0, len(small), _BATCH):
            for path, text in read_blobs(self.repo, dict(small[start : start + _BATCH])).items():
                if text is not None:
                    name = path.rpartition("/")[2].lower()
                    yield document(path, path.rpartition(".")[0], text, tag=name)

    def _update_history(self) -> None:
        known = self.history
        latest = git("rev-list", "--no-merges", f"-{HISTORY}", self.commit, cwd=self.repo).split()
        messages = self._read_commits([id for id in latest if id not in known])
        self.history = {id: known[id] for id in latest}
        added = (document(id, "", message) for id, message in messages.items() if self.history[id])
        self.commits.update(known.keys() - self.history.keys(), added)

    def _read_commits(self, ids: list[str]) -> dict[str, str]:
        """Add these commits to `history`, and return their messages."""
        if not ids:
            return {}
        # No path begins with a slash, so that marks where a commit's fields begin.
        layout = ("--format=/%H%x00%B", "-z", "--name-only", "--no-renames", "--no-notes")
        options = ("--no-walk", "--stdin", "--no-show-signature", "--no-follow", *layout)
        log = git_bytes("log", *options, cwd=self.repo, input="\n".join(ids) + "\n")
        fields, messages = iter(log.decode(errors="replace").split("\0")), {}
        changed: list[str] = []
        for field in fields:
            if field.startswith("/"):
                messages[field[1:]] = next(fields)[:2000]
                changed = self.history[field[1:]] = []
            elif kind_of(path := field.removeprefix("\n")):
                changed.append(path)
        self.history |= {id: [] for id in messages if len(self.history[id]) > _WIDE}
        return messages


@contextmanager
def open_index(repo: Path, commit: str, folder: Path) -> Iterator[Index]:
    """The index in `folder`, brought to `commit`. One process has it at a time."""
    with file_lock(folder.with_suffix(".lock")):
        yield Index(repo, folder, commit)
