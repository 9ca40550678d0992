"""Patterns of paths, which match as they do in `.gitignore`."""

import re
from collections.abc import Iterable
from functools import lru_cache

from pathspec import GitIgnoreSpec

from loopx_core.state.errors import Refused


def matches(path: str, patterns: Iterable[str]) -> bool:
    """Whether git would ignore `path` by these lines. The path of a folder ends with a slash."""
    spec = _compiled(tuple(patterns))
    if all(pattern.include is not False for pattern in spec.patterns):
        return spec.match_file(path)
    # git decides on each folder on the way down, and lets nothing back in from one that matches.
    folders = (path[: slash.end()] for slash in re.finditer("/", path.rstrip("/")))
    return any(_matches_itself(spec, each) for each in [*folders, path])


def _matches_itself(spec: GitIgnoreSpec, path: str) -> bool:
    """What the last pattern says that names this very path, and not a folder above it."""
    for pattern in reversed(spec.patterns):
        if result := pattern.match_file(path):
            match = result.match
            # pathspec has a group for the slash after a folder that a pattern names.
            names_a_folder = match.lastindex is not None
            is_any_folder = str(pattern.pattern).lstrip("!") in ("*/", "**/")
            ends_at_its_slash = path.endswith("/") and (is_any_folder or match.end() == len(path))
            if names_a_folder == ends_at_its_slash:
                return bool(pattern.include)
    return False


def literally(path: str) -> str:
    """The pattern that matches one path from the top, whatever characters it holds."""
    return "/" + re.sub(r"[\\*?\[ !#]", r"\\\g<0>", path)


@lru_cache(maxsize=256)
def _compiled(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    # A shell completes a path as ./src, which in a .gitignore would match nothing.
    lines = [re.sub(r"^(!?)\./", r"\1/", pattern) for pattern in patterns]
    try:
        return GitIgnoreSpec.from_lines(lines, backend="simple")
    except ValueError as error:
        raise Refused(f"{error}. Write it as you would in .gitignore.") from None
