"""Checks a patch against a commit. Git parses and applies; the checkout is never touched."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path, PurePosixPath

import attrs

from loopx_core import GitError, Problem, git, git_bytes

from .envelope import Diff, MalformedError, readings

MAX_PATCH_BYTES = 32 * 2**20

# The owner's `apply.*` settings must not change what an approved patch does.
_APPLY = ("-c", "apply.ignoreWhitespace=no", "apply", "--whitespace=nowarn")
_SUMMARY = re.compile(
    r"^ (?P<verb>create|delete|rename|copy|mode change)"
    r"(?: mode)?(?: (?P<first>\d{6})(?: => (?P<second>\d{6}))?)?(?: (?P<path>.*))?$",
    re.MULTILINE,
)
_FILE_FAULT = re.compile(r"^error: (?!patch failed)(.+): ([^:\n]+)$", re.MULTILINE)
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


class Change(StrEnum):
    ADDED = "added"
    MODIFIED = "modified"
    DELETED = "deleted"
    RENAMED = "renamed"
    COPIED = "copied"


_VERBS = {
    "create": Change.ADDED,
    "delete": Change.DELETED,
    "rename": Change.RENAMED,
    "copy": Change.COPIED,
}


@attrs.frozen
class FileChange:
    """What a patch does to one file. `mode` is set when the patch gives the file one."""

    path: str
    added: int = 0
    removed: int = 0
    binary: bool = False
    change: Change = Change.MODIFIED
    old_path: str | None = None
    mode: str | None = None


@attrs.frozen
class Patch:
    """A diff that is known to apply to the commit `base`."""

    base: str
    diff: Diff
    changes: tuple[FileChange, ...] = attrs.field(repr=False)


@attrs.frozen(kw_only=True)
class Preflight:
    """The patch, to hand to `analyze_impact` as it is, or every reason to refuse it.

    A problem's `where` is its file, if it belongs to one.
    """

    normalized_patch: Patch | None = None
    errors: tuple[Problem, ...] = ()

    @property
    def passed(self) -> bool:
        return not self.errors


def check_patch(repo: Path, base: str, data: str | bytes) -> Preflight:
    """Check that `data` applies to the commit `base`, writing nothing to the repository."""
    raw = data.encode(errors="surrogateescape") if isinstance(data, str) else data
    if len(raw) > MAX_PATCH_BYTES:
        return Preflight(errors=(Problem("the patch is over the limit of 32 MiB"),))
    refusals = []
    try:
        with _index_of(repo, base) as env:
            for diff in readings(raw):
                preflight = _check_reading(repo, base, diff, env)
                if preflight.passed:
                    return preflight
                refusals.append(preflight)
    except MalformedError as error:
        return Preflight(errors=(_malformed(raw, str(error), error.line),))
    return refusals[0]


def write_tree(repo: Path, patch: Patch) -> str:
    """Store the patched tree and return its id, which every spelling of one patch shares."""
    with _index_of(repo, patch.base) as env:
        _apply(repo, patch.diff, env, "--cached")
        return git("write-tree", cwd=repo, env=env)


def patch_between(repo: Path, base: str, head: str) -> Patch:
    """Return git's own account of how `head`, a commit or a tree, differs from `base`."""
    text = git_bytes("diff-tree", "-p", "--binary", "-M", base, head, cwd=repo)
    diff = next(readings(text))
    return Patch(base, diff, list_changes(repo, diff) if text else ())


def list_changes(repo: Path, diff: Diff) -> tuple[FileChange, ...]:
    """Return the diff's files in its own order, whether or not it applies."""
    return _parse_changes(repo, diff, _apply(repo, diff, {}, "--numstat", "--summary", "-z"))


@contextmanager
def _index_of(repo: Path, commit: str) -> Iterator[dict[str, str]]:
    """Yield the environment in which git sees a throw-away index that holds `commit`."""
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        git("-c", "core.splitIndex=false", "read-tree", commit, cwd=repo, env=env)
        yield env


def _apply(repo: Path, diff: Diff, env: dict[str, str], *flags: str) -> str:
    return os.fsdecode(
        git_bytes(*_APPLY, *diff.options, *flags, cwd=repo, input=diff.text, env=env)
    )


def _check_reading(repo: Path, base: str, diff: Diff, env: dict[str, str]) -> Preflight:
    try:
        listing = _apply(repo, diff, env, "--cached", "--check", "--numstat", "--summary", "-z")
    except GitError as error:
        return Preflight(errors=_explain(repo, base, diff, env, error.stderr))
    changes = _parse_changes(repo, diff, listing)
    errors = _unsafe_paths(changes) or _collisions(repo, changes, env)
    return Preflight(normalized_patch=None if errors else Patch(base, diff, changes), errors=errors)


def _parse_changes(repo: Path, diff: Diff, listing: str) -> tuple[FileChange, ...]:
    *rows, summary = listing.split("\0")
    changes = []
    for added, removed, path in (row.split("\t", 2) for row in rows):
        binary = added == "-"
        counts = (0, 0) if binary else (int(added), int(removed))
        changes.append(FileChange(path, *counts, binary=binary))
    positions = {change.path: at for at, change in enumerate(changes)}
    moves = _moves(repo, diff, changes)
    at = 0
    for line in _SUMMARY.finditer(summary):
        change = _VERBS.get(line["verb"])
        if change in (Change.RENAMED, Change.COPIED):
            at, old_path = next(moves, (at, None))
            changes[at] = attrs.evolve(changes[at], change=change, old_path=old_path)
            continue
        at = positions.get(line["path"], at)  # A moved file's mode change has no path.
        mode = None if change is Change.DELETED else line["second"] or line["first"]
        changes[at] = attrs.evolve(changes[at], change=change or changes[at].change, mode=mode)
    return tuple(changes)


def _moves(repo: Path, diff: Diff, changes: list[FileChange]) -> Iterator[tuple[int, str]]:
    """Yield each moved file's position and old path, which git lists only for the reverse."""
    rows = _apply(repo, diff, {}, "--reverse", "--numstat", "-z").split("\0")[:-1]
    for at, row in enumerate(reversed(rows)):
        old_path = row.split("\t", 2)[2]
        if old_path != changes[at].path:
            yield at, old_path


def _unsafe_paths(changes: tuple[FileChange, ...]) -> tuple[Problem, ...]:
    errors = []
    for path in (path for change in changes for path in (change.old_path, change.path) if path):
        parts = path.lower().split("/")
        if not parts[0] or ".." in parts:
            errors.append(Problem("the path is outside the repository", path))
        elif ".git" in parts:
            errors.append(Problem("the path is inside .git", path))
        elif _CONTROL.search(path):
            errors.append(Problem("the path holds a control character", ascii(path)))
    return tuple(errors)


def _collisions(
    repo: Path, changes: tuple[FileChange, ...], env: dict[str, str]
) -> tuple[Problem, ...]:
    """Find paths that would be both a file and a folder, which `--check` does not look for."""
    new = {c.path for c in changes if c.change not in (Change.MODIFIED, Change.DELETED)}
    if not new:
        return ()
    gone = {c.old_path or c.path for c in changes if c.change in (Change.DELETED, Change.RENAMED)}
    tracked = os.fsdecode(git_bytes("ls-files", "-z", cwd=repo, env=env)).split("\0")
    files = (set(tracked) - gone) | new
    parents = {path.rpartition("/")[0] for path in files}
    folders = parents | {str(above) for path in parents for above in PurePosixPath(path).parents}
    clashes = sorted((files & folders) - {""})
    return tuple(Problem("it would be both a file and a folder", path) for path in clashes)


def _explain(
    repo: Path, base: str, diff: Diff, env: dict[str, str], stderr: str
) -> tuple[Problem, ...]:
    """Turn git's refusal into a file and a cause for each fault."""
    try:
        changes = list_changes(repo, diff)
    except GitError:
        return (_unparsed(diff, stderr),)
    if unsafe := _unsafe_paths(changes):
        return unsafe
    if path := re.search(r"cannot apply binary patch to '(.+)' without full index", stderr):
        return (Problem("its content is missing; make the patch with --binary", path[1]),)
    if path := re.search(r"affected file '(.+)' is beyond a symbolic link", stderr):
        return (Problem("the path leads through a symbolic link", path[1]),)
    lines = dict(re.findall(r"^error: patch failed: (.+):(\d+)$", stderr, re.MULTILINE))
    hint = "; only white space or line ends differ" if _applies_loosely(repo, diff, env) else ""
    errors = tuple(
        Problem(_stale(cause, base, lines.get(path)) + hint, path)
        for path, cause in _FILE_FAULT.findall(stderr)
    )
    return errors or (Problem(_first_error(stderr)),)


def _stale(cause: str, base: str, line: str | None) -> str:
    if cause == "patch does not apply":
        what = f"the hunk at line {line}" if line else "the change"
        return f"stale: {what} does not match commit {base[:10]}"
    return cause.replace("in index", f"in commit {base[:10]}")


def _applies_loosely(repo: Path, diff: Diff, env: dict[str, str]) -> bool:
    try:
        _apply(repo, diff, env, "--cached", "--check", "--ignore-whitespace")
    except GitError:
        return False
    return True


def _unparsed(diff: Diff, stderr: str) -> Problem:
    if "No valid patches" in stderr or "unrecognized input" in stderr:
        return Problem("no unified diff found; make one with `git diff`")
    line = re.search(r"line (\d+)", stderr)
    cause = re.sub(r" (?:\(line \d+\)|(?:at|on) line \d+)", "", _first_error(stderr))
    return _malformed(diff.text, cause, int(line[1]) if line else 0)


def _first_error(stderr: str) -> str:
    found = re.search(r"^(?:error|fatal): (.*)$", stderr, re.MULTILINE)
    return found[1] if found else stderr.strip()


def _malformed(text: bytes, cause: str, line: int) -> Problem:
    """Blame the file whose header is the last one above `line`."""
    above = b"\n".join(text.split(b"\n", line)[:line]).decode(errors="replace")
    names = re.findall(r"^[ >]*(?:\+\+\+|---) (?!/dev/null)(?:[ab]/)?([^\t\r\n]+)", above, re.M)
    where = f" at line {line}" if line else ""
    return Problem(f"malformed patch{where}: {cause}", names[-1] if names else "")
