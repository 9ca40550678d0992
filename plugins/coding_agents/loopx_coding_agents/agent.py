"""What the three providers share: their settings, finding the program, and the shape of a turn."""

import os
import shlex
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Generic, Self, TypeVar

from attrs import frozen

from loopx_coding_agents.account import Account, resumable
from loopx_coding_agents.failures import CannotStart, cause
from loopx_coding_agents.local_files import lent
from loopx_core import (
    FailureKind,
    Health,
    HealthPacket,
    Receipt,
    Settings,
    State,
    TurnRequest,
    headline,
)

_PROBE_SECONDS = 30
_TRY_IT = "See that it starts in a terminal."


@frozen
class Words:
    """Part of a command line: a list, or text that is split as a shell would. Nothing expands."""

    words: tuple[str, ...] = ()

    @classmethod
    def parse(cls, value: object) -> Self:
        if isinstance(value, str):
            try:
                value = shlex.split(value)
            except ValueError as error:
                raise ValueError(f"cannot be split into words: {str(error).lower()}.") from None
        if not isinstance(value, list | tuple) or not all(isinstance(v, str) for v in value):
            raise ValueError(f"must be text, or a list of text, not {value!r:.60}.")
        if any("\0" in word for word in value):
            raise ValueError("must not hold a NUL character.")
        return cls(tuple(value))

    def __str__(self) -> str:
        return shlex.join(self.words)


@frozen(kw_only=True)
class Options:
    command: Words = Words()
    model: str = ""
    args: Words = Words()


T = TypeVar("T", bound=Options)


class Agent(ABC, Generic[T]):
    """A provider that runs a coding agent's own program."""

    name: ClassVar[str]
    install: ClassVar[str]
    local_files: ClassVar[tuple[str, ...]]
    """Where a project has its settings for this agent."""
    options: type[T]

    @abstractmethod
    def attempt(self, command: Sequence[str], options: T, account: Account) -> None:
        """Run the program once, in `account.session` if there is one, and fill in the account."""

    def default_command(self) -> Sequence[str]:
        return [self.name]

    def trouble(self, command: Sequence[str]) -> str:
        """What seems to be wrong, and on a second line what to do. Calls no model."""
        return ""

    def run(self, request: TurnRequest) -> Receipt:
        options = request.settings.table(self.name, self.options)
        try:
            command = self._command(options, request.kernel.root)
            account = Account(request, session := resumable(request))
            with lent(request, self.local_files):
                self.attempt(command, options, account)
                if session and _stillborn(account):
                    request.activity("The session cannot be resumed. Starting a new one.")
                    self.attempt(command, options, account := Account(request, None))
        except (CannotStart, OSError) as error:
            return Receipt(failure=FailureKind.SETUP, detail=" ".join(str(error).splitlines()))
        return account.receipt()

    def detect(self, settings: Settings) -> bool:
        options = settings.table(self.name, self.options)
        try:
            return bool(options.command.words or self._command(options, None))
        except CannotStart:
            return False

    def health(self, state: State) -> HealthPacket:
        options = state.settings(state.goal_id, state.todo_id).table(self.name, self.options)
        try:
            command = self._command(options, state.root)
        except CannotStart as error:
            summary, _, advice = str(error).partition("\n")
            return HealthPacket(Health.FAILING, summary, advice)
        if options.command.words:
            # The setting may be in a cloned repository's loopx.toml, so only a turn starts it.
            return HealthPacket(Health.OK, f"{command[0]} is installed.")
        return self._examine(command)

    def _examine(self, command: Sequence[str]) -> HealthPacket:
        shown = shlex.join(command)
        try:
            version = probe(*command, "--version")
            fault, _, advice = self.trouble(command).partition("\n")
        except subprocess.TimeoutExpired:
            return HealthPacket(Health.WARNING, f"{shown} is slow to answer.", _TRY_IT)
        except OSError as error:
            return HealthPacket(Health.FAILING, f"{shown} does not run: {error}", self.install)
        if version.returncode:
            summary = f"{shown} does not tell its version: {cause(version.stderr)}"
            return HealthPacket(Health.WARNING, summary, _TRY_IT)
        figures = {"version": headline(version.stdout)}
        summary = f"{shown}, version {figures['version']}"
        if fault:
            return HealthPacket(Health.WARNING, f"{summary}. {fault}", advice, figures)
        return HealthPacket(Health.OK, f"{summary}.", figures=figures)

    def _command(self, options: T, root: Path | None) -> list[str]:
        """A relative path starts at the project's `root`, wherever LoopX was started."""
        program, *rest = options.command.words or self.default_command()
        named = os.path.expanduser(program)  # noqa: PTH111
        if not (path := shutil.which(root / named if root and "/" in named else named)):
            raise CannotStart(f"`{program}` is not installed, or not on PATH.\n{self.install}")
        return [str(Path(path).absolute()), *rest]


def _stillborn(account: Account) -> bool:
    """Whether a run failed at once, as it does in a session that is gone, damaged or too long."""
    kind = account.failure and account.failure.kind
    return kind in (FailureKind.ERROR, FailureKind.SETUP) and not account.worked


def probe(*argv: str) -> "subprocess.CompletedProcess[str]":
    """Ask a program about itself, away from the project, whose files it might otherwise obey."""
    return subprocess.run(
        argv,
        cwd="/",
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        timeout=_PROBE_SECONDS,
    )


def own_folder(variable: str, default: str, name: str = "") -> Path:
    """A folder of the agent's, made now because the sandbox cannot open up one that is missing."""
    folder = Path(os.environ.get(variable) or Path.home() / default, name)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
