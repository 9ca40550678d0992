"""Patterns of paths, which match as they do in `.gitignore`."""

import re
from collections.abc import Iterable
from functools import lru_cache

from pathspec import GitIgnoreSpec

from loopx_core.state.errors import Refused


def matches(path: str, patterns: Iterable[str]) -> bool:
    """Whether git would ignore `path` by these lines. The path of a folder ends with a slash."""
    spec = _compiled(tuple(patterns))
    if not spec.patterns:
        return False
    # Like git, let nothing back in from a folder that is matched itself.
    folders = (path[: slash.end()] for slash in re.finditer("/", path.rstrip("/")))
    if any(pattern.include is False for pattern in spec.patterns):
        return any(map(spec.match_file, [*folders, path]))
    return spec.match_file(path)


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
