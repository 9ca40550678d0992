"""A real IPython kernel in a process of its own. Called an interpreter here: LoopX has a kernel."""

import contextlib
import json
import os
import queue
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import attrs
import zmq
from jupyter_client.blocking.client import BlockingKernelClient
from jupyter_client.connect import write_connection_file

from loopx_core import LoopXError

from . import sdk
from .limits import MIB, Watchdog
from .output import Cell, CellStatus, Output
from .place import Place
from .prompt import RESTARTED
from .settings import AgentSettings

START_SECONDS = 120
GRACE_SECONDS = 3
"""How long an interrupted cell has to end before its kernel is killed."""

_TICK_MS = 50
_PIPE_BYTES = 1024 * 1024  # No pipe holds more, so one read of this size empties it.
_SOCKETS = 5
_END_OF_INPUT = "\x04"


class Interpreter:
    """One kernel process, from start to end. When `alive` turns false, make another."""

    def __init__(self, place: Place, manual: Mapping[str, str], settings: AgentSettings) -> None:
        """`manual` maps each action's name to its help."""
        self.id = secrets.token_hex(8)
        self._output_chars = settings.output_chars
        with contextlib.ExitStack() as cleanup:
            folder = _socket_folder()
            cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
            self._process = _start(place, folder, _setup(place, manual, settings), cleanup)
            self._watchdog = cleanup.enter_context(
                Watchdog(self._process.pid, place.home, settings)
            )
            assert self._process.stdout is not None
            self._pipe = self._process.stdout.fileno()
            os.set_blocking(self._pipe, False)
            context = zmq.Context()
            cleanup.callback(context.destroy, linger=0)
            self._client = BlockingKernelClient(context=context)
            self._client.load_connection_file(str(folder / "connection.json"))
            self._connect(folder)
            self._cleanup = cleanup.pop_all()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        """End the kernel and what it started."""
        self._cleanup.close()

    def execute(
        self, code: str, *, seconds: float, stop: Callable[[], bool], bridge: Callable[[str], str]
    ) -> Cell:
        """Run one cell to its end. `bridge` answers each call that the cell makes on `loop`."""
        request = self._client.execute(code, allow_stdin=True, stop_on_error=False)
        cell = _Running(request, Output(self._output_chars), bridge)
        deadline, self._watchdog.busy = time.monotonic() + seconds, True
        while not cell.idle and self.alive and not cell.interrupted:
            if stop():
                self._interrupt(cell, CellStatus.STOPPED, "The cell was stopped.")
            elif time.monotonic() > deadline:
                note = f"The cell was interrupted at its limit of {seconds:g} s."
                self._interrupt(cell, CellStatus.TIMEOUT, note)
            else:
                self._receive(cell)
        self._read_pipe(cell.output)
        self._watchdog.busy = False
        if not cell.idle:
            self._give_up(cell)
        text = "\n".join(filter(None, [cell.output.text(), *cell.notes]))
        return Cell(code, cell.status, text or "[no output]", tuple(cell.output.plots))

    def _connect(self, folder: Path) -> None:
        deadline = time.monotonic() + START_SECONDS
        # A request to a peer that is not yet connected is dropped. Connecting only to sockets
        # that exist, stdin first, means that stdin is ready by the time any cell runs.
        while len(list(folder.glob("ipc-*"))) < _SOCKETS:
            self._check_start(deadline)
            time.sleep(0.01)
        client = self._client
        self._poller = zmq.Poller()
        for channel in (client.stdin_channel, client.shell_channel, client.iopub_channel):
            self._poller.register(channel.socket, zmq.POLLIN)
        self._poller.register(self._pipe, zmq.POLLIN)
        hello = _Running("", Output(self._output_chars), str)
        while not hello.idle:  # The first broadcasts can precede the subscription, so ask again.
            self._check_start(deadline)
            hello.request = client.kernel_info()
            while not client.shell_channel.socket.poll(_TICK_MS):
                self._check_start(deadline)
            self._receive_until(hello, time.monotonic() + 1)

    def _check_start(self, deadline: float) -> None:
        if self.alive and time.monotonic() < deadline:
            return
        output = Output(1000)
        self._read_pipe(output)
        cause = output.text().rpartition("\n")[2] or "it gave no answer"
        raise LoopXError(f"The IPython kernel did not start: {cause}")

    def _receive_until(self, cell: "_Running", deadline: float) -> None:
        while not cell.idle and self.alive and time.monotonic() < deadline:
            self._receive(cell)

    def _receive(self, cell: "_Running") -> None:
        ready = dict(self._poller.poll(_TICK_MS))
        client = self._client
        if self._pipe in ready:
            self._read_pipe(cell.output)
        if client.shell_channel.socket in ready:
            client.shell_channel.socket.recv_multipart()  # It repeats what was broadcast.
        if client.iopub_channel.socket in ready:
            cell.take(client.iopub_channel.get_msg())
        elif client.stdin_channel.socket in ready:
            client.input(cell.answer(client.stdin_channel.get_msg()))

    def _read_pipe(self, output: Output) -> None:
        with contextlib.suppress(BlockingIOError):
            output.write_bytes(os.read(self._pipe, _PIPE_BYTES))

    def _interrupt(self, cell: "_Running", status: CellStatus, note: str) -> None:
        """Interrupt by message, which crosses a sandbox; a signal would end the sandbox itself."""
        cell.status, cell.bridge = status, lambda _: json.dumps({"end": note})
        cell.notes.append(f"[{note}]")
        control = self._client.control_channel
        deadline = time.monotonic() + GRACE_SECONDS
        while not cell.idle and self.alive and time.monotonic() < deadline:
            control.send(self._client.session.msg("interrupt_request", {}))
            with contextlib.suppress(queue.Empty):
                control.get_msg(timeout=1)
            self._receive_until(cell, time.monotonic() + 1)

    def _give_up(self, cell: "_Running") -> None:
        self.close()
        if limit := self._watchdog.cause:
            cell.status, cause = CellStatus.DIED, f"was ended at its limit of {limit}"
        elif cell.interrupted:
            cause = "ignored the interrupt and was killed"
        else:
            cell.status, cause = CellStatus.DIED, f"died ({_why(self._process.returncode)})"
        cell.notes.append(f"[The kernel {cause}. {RESTARTED}]")


def _why(code: int) -> str:
    """A sandbox reports a signal as a shell does, as 128 plus its number."""
    number = -code if code < 0 else code - 128
    return (number in signal.valid_signals() and signal.strsignal(number)) or f"exit code {code}"


_NO_INPUT = "[Nobody can answer input() here, so it raised EOFError.]"


@attrs.define
class _Running:
    """What is known so far about the request that the kernel is working on."""

    request: str
    output: Output
    bridge: Callable[[str], str]
    status: CellStatus = CellStatus.OK
    notes: list[str] = attrs.Factory(list)
    idle: bool = False

    @property
    def interrupted(self) -> bool:
        return self.status in (CellStatus.TIMEOUT, CellStatus.STOPPED)

    def take(self, message: Mapping[str, Any]) -> None:
        if message["parent_header"].get("msg_id") != self.request:
            return
        content = message["content"]
        match message["msg_type"]:
            case "execute_result" | "display_data":
                self.output.display(content["data"])
            case "error":
                self.output.write_line("\n".join(content["traceback"]))
                if self.status is CellStatus.OK:
                    self.status = CellStatus.ERROR
            case "status":
                self.idle = content["execution_state"] == "idle"

    def answer(self, message: Mapping[str, Any]) -> str:
        prompt = str(message["content"]["prompt"])
        if prompt.startswith(sdk.CALL_MARK):
            return self.bridge(prompt.removeprefix(sdk.CALL_MARK))
        if _NO_INPUT not in self.notes:
            self.notes.append(_NO_INPUT)
        return _END_OF_INPUT


def _setup(place: Place, manual: Mapping[str, str], settings: AgentSettings) -> object:
    """What the kernel's program is told."""
    caps = {"RLIMIT_DATA": settings.max_memory * MIB, "RLIMIT_FSIZE": settings.max_disk * MIB}
    return {
        "manual": manual,
        "output_chars": settings.output_chars,
        "home": str(place.home),
        "caps": {name: most for name, most in caps.items() if most},
    }


def _socket_folder() -> Path:
    """A private folder for the kernel's sockets, whose paths may hold only about 100 bytes."""
    parent = tempfile.gettempdir()
    short = parent if len(os.fsencode(parent)) < 70 else "/tmp"
    return Path(tempfile.mkdtemp(prefix="loopx-ipy-", dir=short))


def _start(
    place: Place, folder: Path, setup: object, cleanup: contextlib.ExitStack
) -> "subprocess.Popen[bytes]":
    key = secrets.token_hex(32).encode()
    connection = str(folder / "connection.json")
    write_connection_file(connection, transport="ipc", ip=str(folder / "ipc"), key=key)
    (folder / "setup.json").write_text(json.dumps(setup), encoding="utf-8")
    script = str(folder / "sdk.py")
    shutil.copyfile(sdk.__file__, script)  # A sandbox need not show where we are installed.
    own = {"IPYTHONDIR": str(folder / "ipython"), "JUPYTER_RUNTIME_DIR": str(folder)}
    # In a sandbox matplotlib cannot write to its usual folder, and says so in the cell's output.
    own["MPLCONFIGDIR"] = str(place.home / ".matplotlib")
    starting = place.spawn([sys.executable, "-P", "-u", "-X", "utf8", script], own, folder)
    # The sandbox dies with the thread that started it, and a caller's thread may be short-lived.
    parent = cleanup.enter_context(ThreadPoolExecutor(1, "agent-os-kernel"))
    try:
        return parent.submit(cleanup.enter_context, starting).result()
    except OSError as problem:
        raise LoopXError(f"The IPython kernel did not start: {problem}") from problem
