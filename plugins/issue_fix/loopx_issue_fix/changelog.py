"""Reads from a repository's history whether its fixes come with a changelog entry, and where."""

import re
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

from loopx_github.markup import clip

from loopx_core import GitError, git

from .fixes import Habit
from .place.kinds import looks_like_test

_COMMITS = 100
_SAMPLE = 20
_LEAST = 2
_WORDS = (
    r"change-?logs?|changes|changesets?|news(?:fragments)?|history|release[-_]?notes|whats-?new"
)
_PLACE = re.compile(
    rf"(?i)(?:[^/]+/){{0,2}}?\.?(?:{_WORDS})(?:\.d)?(?=/(?:.*/)?[^/.]+(?:\.[\w-]+)*?"
    r"\.(?:md|rst|txt|ya?ml|bugfix|fix|fixed|feature|misc)$)"
    rf"|(?:[^/]+/){{0,2}}(?:{_WORDS})(?:\.(?:md|rst|txt|adoc|markdown))?$"
)


@lru_cache(maxsize=1)
def habit_of(repo: Path, commit: str) -> Habit | None:
    """The place where at least half of the latest changes that came with tests left an entry."""
    changes = [(id, paths) for id, paths in _changes(repo, commit) if _is_tested_code(paths)]
    entries = defaultdict(list)
    for id, paths in changes[:_SAMPLE]:
        for place, path in {match[0]: p for p in paths if (match := _PLACE.match(p))}.items():
            entries[place].append((id, path))
    if not entries:
        return None
    place, found = max(entries.items(), key=lambda item: len(item[1]))
    if len(found) < max(_LEAST, len(changes[:_SAMPLE]) / 2):
        return None
    return Habit(place, _example(repo, *found[0]))


def _changes(repo: Path, commit: str) -> list[tuple[str, list[str]]]:
    """What each of the latest commits brought to the branch, a merged pull request as one."""
    options = ("--first-parent", "--diff-merges=first-parent", "--name-only", "--no-renames")
    layout = ("-z", "--format=/%H", "--no-show-signature", "--no-follow", f"-{_COMMITS}")
    changes: list[tuple[str, list[str]]] = []
    for field in git("log", *options, *layout, commit, "--", cwd=repo).split("\0"):
        if field.startswith("/"):
            changes.append((field[1:], []))
        elif field:
            changes[-1][1].append(field.removeprefix("\n"))
    return changes


def _is_tested_code(paths: list[str]) -> bool:
    others = [path for path in paths if not (looks_like_test(path) or _PLACE.match(path))]
    return bool(others) and any(map(looks_like_test, paths))


def _example(repo: Path, commit: str, path: str) -> str:
    command = ("--literal-pathspecs", "diff-tree", "-p", "-U2")
    try:
        diff = git(*command, f"{commit}^", commit, "--", path, cwd=repo)
    except GitError:  # It has no parent here, as at the end of a shallow clone.
        return ""
    return clip(f"{path}\n@@{diff.partition('@@')[2]}", 600)
