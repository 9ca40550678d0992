"""Runs one command for a caller inside a turn. See `loopx_core.channel`.

    python -m loopx_core.cli.deputy CALL

Its stdin is the socket over which it borrows the store. Its variables say who it is.
"""

import ctypes
import io
import os
import shutil
import socket
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

from loopx_core import cli
from loopx_core.channel.caller import HANDED_ON, WAITING
from loopx_core.channel.loan import BorrowedStore
from loopx_core.kernel.open_project import LOANS, Loan, default_home
from loopx_core.system.files import parse_json, read_text

_SET_DUMPABLE = 4


class _CallersInput(io.RawIOBase):
    """The caller's stdin, which it gives up only once this is used. A shell's loop may need it."""

    def __init__(self, pipe: Path) -> None:
        self._pipe: Path | None = pipe

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        if self._pipe:
            _redirect(0, self._pipe, os.O_RDONLY)
            self._pipe = None
        return 0

    def readinto(self, buffer: Any) -> int:
        return os.readv(self.fileno(), [buffer])


def _redirect(stream: int, path: Path, mode: int) -> None:
    os.dup2(file := os.open(path, mode), stream)
    os.close(file)


def main(call: Path) -> None:
    if sys.platform == "linux":  # So that no program which a command starts can take the socket.
        ctypes.CDLL(None).prctl(_SET_DUMPABLE, ctypes.c_ulong(0))
    store = BorrowedStore(socket.socket(fileno=os.dup(0)))
    _redirect(0, Path(os.devnull), os.O_RDONLY)
    data, secrets = Path(store.greeting["data"]), tuple(store.greeting["secrets"])
    LOANS[default_home()] = Loan(store, data, secrets)

    request = parse_json(read_text(call / "request.json"))
    _redirect(1, call / "stdout", os.O_WRONLY)
    _redirect(2, call / "stderr", os.O_WRONLY)
    sys.stdout, sys.stderr = (os.fdopen(number, "w", 1, "utf-8") for number in (1, 2))
    call.with_suffix(WAITING).unlink()
    sys.stdin = io.TextIOWrapper(io.BufferedReader(_CallersInput(call / "stdin")), "utf-8")
    sys.argv = ["loopx", *map(str, request["arguments"])]
    code = 1
    try:
        if {"-", "/dev/stdin"}.intersection(sys.argv):
            _copy_input()
        for name in HANDED_ON:
            if name in request["env"]:
                os.environ[name] = request["env"][name]
        os.chdir(request["cwd"])
        code = cli.main() or 0
    except SystemExit as exit:
        code = exit.code if isinstance(exit.code, int) else int(exit.code is not None)
    except Exception:
        traceback.print_exc()
    (call / "code").write_text(str(int(code)))


def _copy_input() -> None:
    """A command may open /dev/stdin, which for a named pipe would wait for a second writer."""

    source = io.FileIO(os.dup(sys.stdin.fileno()))
    reading, writing = os.pipe()
    os.dup2(reading, 0)

    def copy() -> None:
        with source, os.fdopen(writing, "wb") as target:
            shutil.copyfileobj(source, target)

    threading.Thread(target=copy, daemon=True).start()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
