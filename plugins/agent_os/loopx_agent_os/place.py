"""Where an agent's IPython kernel runs, and what it may see there."""

import re
import subprocess
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

import attrs

from loopx_core import Kernel, Sandbox, TurnRequest, agent_environment, redact, sandbox_for, spawn

from .journal import person_of

_NEVER = ("DEEPSEEK_*", "LOOPX_HOME", "LOOPX_STORE", "LOOPX_PROJECT", "PGPASS*", "PGSERVICE*")
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)$", re.IGNORECASE)
_Started = AbstractContextManager["subprocess.Popen[bytes]"]


@attrs.frozen
class Place:
    home: Path
    _environment: Callable[[], Mapping[str, str]]
    """Worked out when a kernel starts, so that a reply with no cell does not wait for it."""
    _spawn: Callable[..., _Started]

    @classmethod
    def in_turn(cls, turn: TurnRequest, agent: str, passed: Collection[str]) -> Self:
        return cls(homes_of(turn.kernel) / agent, lambda: _cleaned(turn.env, passed), turn.spawn)

    @classmethod
    def outside_turns(
        cls,
        kernel: Kernel,
        agent: str,
        passed: Collection[str],
        workdir: Path | None,
        sandbox: Sandbox | None,
    ) -> Self:
        home = homes_of(kernel) / agent
        folder = workdir.absolute() if workdir else home

        def environment() -> dict[str, str]:
            visible = agent_environment(kernel, kernel.state().settings())
            # With LOOPX_TURN set, a `loopx` that a cell calls is an agent, not the owner.
            return {**_cleaned(visible, passed), "LOOPX_TURN": agent}

        def start(argv: Sequence[str], **options: Any) -> _Started:
            if sandbox:
                around: Sandbox | None = attrs.evolve(sandbox, writable=(*sandbox.writable, folder))
            else:
                around = sandbox_for(kernel.state().settings(), folder, kernel=kernel)
            return spawn(argv, cwd=folder, sandbox=around, **options)

        return cls(home, environment, start)

    def spawn(self, argv: Sequence[str], env: Mapping[str, str], writable: Path) -> _Started:
        """Start a program, with both its outputs on one pipe. `env` adds variables."""
        self.home.mkdir(parents=True, exist_ok=True, mode=0o700)
        return self._spawn(
            argv,
            env={**self._environment(), **env},
            writable=[writable, self.home],
            stderr=subprocess.STDOUT,
        )


def homes_of(kernel: Kernel) -> Path:
    return kernel.home / "agents" / kernel.project_id / person_of(kernel)


def _cleaned(environment: Mapping[str, str], passed: Collection[str]) -> dict[str, str]:
    """Without the model's key and the store, and without other credentials unless `passed`."""
    return {
        name: value
        for name, value in environment.items()
        if not any(fnmatchcase(name, glob) for glob in _NEVER)
        and (name in passed or not (_SECRET_NAME.search(name) or redact(value, ()) != value))
    }
