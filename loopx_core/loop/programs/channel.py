"""LoopX's end of a channel: it starts a deputy for each call. See `loopx_core.channel`."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from loopx_core.channel.caller import ABOUT, FOLDER, VARIABLE, WAITING
from loopx_core.kernel.handle import Kernel
from loopx_core.loop.programs.place import Place
from loopx_core.loop.programs.process import spawned
from loopx_core.state.errors import LoopXError
from loopx_core.system.faults import fault_point
from loopx_core.system.files import remove

_TICK = 0.05
_AT_ONCE = 16


class Channel:
    """The channel in a job's folder `exchange`. No agent can reach its folder `own`."""

    def __init__(self, kernel: Kernel, exchange: Path, own: Path) -> None:
        self._kernel, self._folder, self._own = kernel, exchange / FOLDER, own
        self._closed = threading.Event()
        self._listener = threading.Thread(target=self._listen, name="channel", daemon=True)
        self._calls: dict[str, tuple[threading.Thread, socket.socket]] = {}
        self._place: Place

    def open_to(self, place: Place) -> Place:
        """The place, with `loopx` working there. Calls are run with the latest one's rights."""
        self._own.mkdir(parents=True, exist_ok=True)
        (hidden := self._own / "mark").touch()
        about = {"LOOPX_HOME": str(self._kernel.home), "HOME": os.environ.get("HOME")}
        if not (self._folder / ABOUT).is_file():
            remove(self._folder)  # An agent may have left a link there.
            self._folder.mkdir(parents=True)
            with (self._folder / ABOUT).open("x") as file:
                json.dump({**about, "hidden": str(hidden)}, file)
        self._place = place
        if not self._listener.ident:
            self._listener.start()
        return evolve(place, env={**place.env, VARIABLE: str(self._folder)})

    def close(self) -> None:
        self._closed.set()
        if not self._listener.ident:
            return
        self._listener.join()
        for thread, connection in self._calls.values():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            thread.join()
        remove(self._own)
        with suppress(OSError):
            remove(self._folder)

    def _listen(self) -> None:
        while not self._closed.wait(_TICK):
            with suppress(OSError):  # The agent can do what it likes to the folder.
                names = [path.stem for path in self._folder.glob(f"*{WAITING}")]
                for name in names:
                    if re.fullmatch(r"[\da-f]{16}", name) and name not in self._calls:
                        self._take(name)

    def _take(self, name: str) -> None:
        if sum(thread.is_alive() for thread, _ in self._calls.values()) < _AT_ONCE:
            ours, theirs = socket.socketpair()
            thread = threading.Thread(target=self._serve, args=[name, ours, theirs], daemon=True)
            self._calls[name] = thread, ours
            thread.start()

    def _serve(self, name: str, ours: socket.socket, theirs: socket.socket) -> None:
        from loopx_core.channel.loan import lend

        kernel, place = self._kernel, self._for_deputy(self._place)
        argv = [sys.executable, "-P", "-m", "loopx_core.cli.deputy", str(self._folder / name)]
        with (
            suppress(LoopXError, OSError),  # The caller says that it got no answer.
            ours,
            theirs,
            spawned(
                place.confine(argv),
                place.folder,
                place.env,
                place.mark,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            ) as deputy,
        ):
            theirs.close()
            fault_point("channel.called")
            lend(kernel.store, ours, {"data": str(self._own), "secrets": kernel.secrets})
            while deputy.poll() is None and not self._closed.wait(_TICK):
                pass

    def _for_deputy(self, place: Place) -> Place:
        """Its code comes from LoopX's own search paths, and none from the workdir."""
        ours = {name: os.environ.get(name) for name in place.env if not name.startswith("LOOPX_")}
        env = {name: value for name, value in {**place.env, **ours}.items() if value is not None}
        sandbox, kernel = place.sandbox, self._kernel
        if sandbox:
            needed = kernel.home / "settings.toml", kernel.project_folder / "git"
            sandbox = evolve(
                sandbox,
                readable=(*sandbox.readable, *needed),
                writable=(*sandbox.writable, self._own),
            )
        return evolve(place, folder=Path("/"), env=env, sandbox=sandbox)
