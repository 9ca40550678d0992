"""Patterns of paths, which match as they do in `.gitignore`."""

import re
from collections.abc import Iterable
from functools import lru_cache

from pathspec import GitIgnoreSpec

from loopx_core.state.errors import Refused


def matches(path: str, patterns: Iterable[str]) -> bool:
    """Whether git would ignore `path` by these lines. The path of a folder ends with a slash."""
    return _compiled(tuple(patterns)).matches(path)


def literally(path: str) -> str:
    """The pattern that matches one path from the top, whatever characters it holds."""
    return "/" + re.sub(r"[\\*?\[ !#]", r"\\\g<0>", path)


class _Patterns:
    def __init__(self, spec: GitIgnoreSpec) -> None:
        self._spec = spec
        self._has_exceptions = any(pattern.include is False for pattern in spec.patterns)
        self._last_first = [(each.regex, each) for each in reversed(spec.patterns) if each.regex]
        self._matches_folder = lru_cache(maxsize=1024)(self._matches_itself)

    def matches(self, path: str) -> bool:
        if not self._has_exceptions:
            return self._spec.match_file(path)
        # git decides on each folder on the way down, and lets nothing out of one that matches.
        folders = (path[: slash.end()] for slash in re.finditer("/", path.rstrip("/")))
        return any(map(self._matches_folder, folders)) or self._matches_itself(path)

    def _matches_itself(self, path: str) -> bool:
        """What the last pattern says that names this very path, and not a folder above it."""
        for regex, pattern in self._last_first:
            if match := regex.search(path):
                # pathspec has a group for the slash after a folder that a pattern names.
                names_a_folder = match.lastindex is not None
                is_any_folder = str(pattern.pattern).lstrip("!") in ("*/", "**/")
                is_to_its_end = is_any_folder or match.end() == len(path)
                if names_a_folder == (path.endswith("/") and is_to_its_end):
                    return bool(pattern.include)
        return False


@lru_cache(maxsize=256)
def _compiled(patterns: tuple[str, ...]) -> _Patterns:
    # A shell completes a path as ./src, which in a .gitignore would match nothing.
    lines = [re.sub(r"^(!?)\./", r"\1/", pattern) for pattern in patterns]
    try:
        return _Patterns(GitIgnoreSpec.from_lines(lines, backend="simple"))
    except ValueError as error:
        raise Refused(f"{error}. Write it as you would in .gitignore.") from None
