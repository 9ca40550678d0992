"""All the enabled toolchains, asked as one."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import TypeVar

from loopx_core.kernel.plugins import PluginKind
from loopx_core.kernel.seams import Seams
from loopx_core.loop.judge.toolchain import Conventions, Toolchain

T = TypeVar("T")


class Toolchains:
    """Every method raises `PluginFault` for a toolchain that is broken."""

    def __init__(self, seams: Seams) -> None:
        self._seams = seams

    @cached_property
    def _loaded(self) -> dict[str, Toolchain]:
        kind = PluginKind.TOOLCHAIN
        found = {name: self._seams.load(kind, name) for name in self._seams.names(kind)}
        return dict(sorted(found.items(), key=lambda item: item[1].conventions.last_resort))

    @cached_property
    def conventions(self) -> dict[str, Conventions]:
        """Each toolchain's, by its name."""
        return {name: toolchain.conventions for name, toolchain in self._loaded.items()}

    def patterns(self, *fields: str) -> tuple[str, ...]:
        """The entries that any toolchain has in these fields of its conventions."""
        return tuple(
            pattern
            for conventions in self.conventions.values()
            for name in fields
            for pattern in getattr(conventions, name)
        )

    def cannot_start(self, output: str) -> str:
        """The line of a check's output that says it never came to the tests, if there is one."""
        for conventions in self.conventions.values():
            if conventions.cannot_start and (said := re.search(conventions.cannot_start, output)):
                return said[0].strip()
        return ""

    def ask(
        self,
        method: str,
        question: Callable[[Toolchain], T],
        *,
        is_waiting: Callable[[], bool] = lambda: False,
    ) -> Iterator[T]:
        """The answer of each toolchain that has a `method` of its own, which `question` calls."""
        inherited = getattr(Toolchain, method)
        for name, toolchain in self._loaded.items():
            if getattr(type(toolchain), method, inherited) is not inherited:
                call = partial(self._seams.call, PluginKind.TOOLCHAIN, name, method)
                yield call(question, is_waiting=is_waiting)
