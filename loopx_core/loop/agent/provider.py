"""The seam between the loop and an agent."""

import subprocess
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Protocol

from attrs import field, frozen

from loopx_core.kernel.handle import Kernel
from loopx_core.loop.programs.logs import Log
from loopx_core.loop.programs.place import Place
from loopx_core.loop.programs.process import Exit, execute, spawned
from loopx_core.state.convert import JSON
from loopx_core.state.quota import Usage
from loopx_core.state.settings import Settings
from loopx_core.state.values import FailureKind, Goal, Outcome, Session, Todo


@frozen(kw_only=True)
class Receipt:
    """A provider's account of one turn. A result file that the agent wrote adds to it.

    With no `failure` and no `outcome`, a change to the files claims "done". `usage` is this
    turn's own share. `detail` is a failure's cause, and `reset_at` the end of a usage limit.
    `data` is for capabilities, by name.
    """

    outcome: Outcome | None = None
    summary: str = ""
    usage: Usage = Usage()
    session: Session | None = None
    failure: FailureKind | None = None
    detail: str = ""
    reset_at: float | None = None
    data: Mapping[str, JSON] = field(factory=dict)


@frozen(kw_only=True)
class TurnRequest:
    """What a provider is given for one turn.

    `kernel` acts as the turn's agent, on records in the provider's name. `session` is the one
    that this provider last returned for this todo. The agent may write to `workdir`, and to the
    folder of `result_file`. Start programs with `execute` or `spawn`: they get `env`, are
    confined, and end with the turn, even if LoopX is killed. `cost_left` is the dollars that the
    turn may spend, for an agent that takes a limit. It is None if there is no such budget.
    """

    kernel: Kernel
    turn: str
    goal: Goal
    todo: Todo
    settings: Settings
    brief: str
    result_file: Path
    session: Session | None
    cost_left: float | None = None
    _place: Place
    _deadline: float
    _output: Log
    _on_activity: Callable[[str], None]
    _on_checkpoint: Callable[[Receipt], None]
    _out_of_budget: threading.Event = field(factory=threading.Event)

    @property
    def workdir(self) -> Path:
        return self._place.folder

    @property
    def env(self) -> Mapping[str, str]:
        return self._place.env

    @property
    def sandboxed(self) -> bool:
        """Whether programs are confined, as they are unless the owner has set `unconfined`."""
        return self._place.sandbox is not None

    @property
    def stop(self) -> threading.Event:
        """Set when the owner interrupts the turn. Return soon after."""
        return self._place.stop

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    @property
    def over(self) -> bool:
        """Whether the turn must end now. The loop itself records why."""
        return self.stop.is_set() or self._out_of_budget.is_set() or not self.seconds_left

    def activity(self, text: str) -> None:
        """Say in a line what the agent is doing, for the progress display and `log --follow`."""
        self._on_activity(text)

    def log(self, data: bytes) -> None:
        """Add to the turn's private `output.log`."""
        self._output.write(data)

    def checkpoint(self, receipt: Receipt) -> None:
        """Report the usage and session so far. The turn is `over` once that spends a budget."""
        self._on_checkpoint(receipt)

    def execute(
        self,
        argv: Sequence[str],
        *,
        stdin: str = "",
        on_line: Callable[[bytes], None] | None = None,
        env: Mapping[str, str] | None = None,
        writable: Iterable[Path] = (),
        read_only: Collection[Path] = (),
        interrupt_with: int | None = None,
    ) -> Exit:
        """Run a program until it ends or the turn is over, and log its output.

        `on_line` gets each line of stdout up to 32 MiB; without it, output shows as activity.
        `env` replaces the turn's environment. `writable` is the agent's own configuration, and
        `read_only` are folders that it is to go without, such as the home folder. The signal
        `interrupt_with` gives the program three seconds for last words.
        """

        def on_output(chunk: bytes) -> None:
            self.log(chunk)
            if not on_line:
                self.activity(chunk[-2000:].decode(errors="replace"))

        return execute(
            self._place.without(read_only).confine(argv, writable),
            self.workdir,
            self.env if env is None else env,
            self._place.mark,
            timeout=self.seconds_left,
            stop=_Over(self),
            on_output=on_output,
            on_line=on_line,
            stdin=stdin,
            interrupt_with=interrupt_with,
        )

    @contextmanager
    def spawn(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        writable: Iterable[Path] = (),
        stdin: int | IO[bytes] = subprocess.PIPE,
        stdout: int | IO[bytes] = subprocess.PIPE,
        stderr: int | IO[bytes] = subprocess.PIPE,
    ) -> Iterator["subprocess.Popen[bytes]"]:
        """Start a program to talk to. It ends with the block. Watch `over` yourself."""
        with spawned(
            self._place.confine(argv, writable),
            self.workdir,
            self.env if env is None else env,
            self._place.mark,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
        ) as process:
            yield process


@frozen
class _Over:
    request: TurnRequest

    def is_set(self) -> bool:
        return self.request.over


class Provider(Protocol):
    """Runs one turn of an agent. Turns may run side by side, in threads, on one instance.

    It has a `manifest`. It may also have `detect(settings) -> bool`, to be chosen when the owner
    names no provider, and `health(state) -> HealthPacket`, which must not be failing for a run
    to start, and `reports(settings)`, where the manifest's `reports` depends on settings.
    """

    def run(self, request: TurnRequest) -> Receipt: ...
