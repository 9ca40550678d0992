"""Which of a project's files are its tests. The judge's toolchains say, and the owner may add."""

from fnmatch import fnmatchcase
from functools import cache

from loopx_core import State

from .settings import fix_settings


class Suite:
    """Tells tests, and the files that configure their runner, by their paths."""

    def __init__(self, state: State, goal: str | None = None) -> None:
        self._globs = fix_settings(state, goal).tests
        self._is_usual_test = cache(state.toolchain_files("tests", goal))
        self.is_configuration = state.toolchain_files("configuration", goal)

    def is_test(self, path: str) -> bool:
        return self._is_usual_test(path) or any(fnmatchcase(path, glob) for glob in self._globs)
