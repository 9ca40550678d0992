"""The program that runs as the IPython kernel, and the `loop` object that cells see.

It runs on the agent's side of the sandbox, as a script, and imports nothing of LoopX. Nothing
here is trusted: the host checks every call again.
"""

import builtins
import contextlib
import json
import os
import resource
import shutil
import signal
import sys
import threading
from pathlib import Path
from typing import Any

import psutil

CALL_MARK = "\x00loop:"
"""Sets a bridge call apart from an `input()` prompt. Both use Jupyter's stdin channel."""

MAX_CALL_CHARS = 1024 * 1024
MAX_PLOT_CHARS = 4 * 1024 * 1024


class ActionError(Exception):
    """The host refused or could not perform an action."""

    def _render_traceback_(self) -> list[str]:
        return [f"ActionError: {self}"]


class CellEnded(BaseException):
    """The host ended the run. Not an `Exception`, so that `except Exception` lets it pass."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class Loop:
    """A name under `loop`. Calling it asks the host to perform the action of that name."""

    ActionError = ActionError

    def __init__(self, kernel: Any, manual: dict[str, str], name: str = "") -> None:
        self._kernel, self._manual, self._name = kernel, manual, name
        self._prefix = f"{name}." if name else ""
        pages = [text for key, text in manual.items() if f"{key}.".startswith(self._prefix)]
        self.__doc__ = "\n".join(pages) or f"There is no action named loop.{name}."

    def __getattr__(self, name: str) -> "Loop":
        if name.startswith("_"):
            raise AttributeError(name)
        return Loop(self._kernel, self._manual, self._prefix + name)

    def __dir__(self) -> set[str]:
        below = (key for key in self._manual if key.startswith(self._prefix))
        return {key.removeprefix(self._prefix).partition(".")[0] for key in below}

    def __repr__(self) -> str:
        return str(self.__doc__)

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        if threading.current_thread() is not threading.main_thread():
            raise ActionError("Call `loop` from the cell itself, not from a thread.")
        reply = json.loads(self._kernel.raw_input(CALL_MARK + _pack(self._name, args, kwargs)))
        if "end" in reply:
            raise CellEnded(reply["end"])
        if "error" in reply:
            raise ActionError(reply["error"])
        return reply["value"]


def _pack(name: str, args: tuple[object, ...], kwargs: dict[str, object]) -> str:
    try:
        packet = json.dumps({"action": name, "args": args, "kwargs": kwargs}, allow_nan=False)
    except (TypeError, ValueError) as problem:
        raise ActionError(f"loop.{name} takes only JSON values: {problem}.") from None
    if len(packet) > MAX_CALL_CHARS:
        raise ActionError(f"The arguments of loop.{name} are over the limit of 1 MiB.")
    return packet


def _bounded(value: Any, limit: int) -> Any:
    """Shorten the strings of an outgoing message, so that no cell decides the host's memory."""
    if isinstance(value, dict):
        return {
            key: item if _is_plot(key, item) else _bounded(item, limit)
            for key, item in value.items()
            if not key.startswith("image/") or _is_plot(key, item)
        }
    if isinstance(value, list):
        return [_bounded(item, limit) for item in value]
    if isinstance(value, str) and len(value) > limit:
        half = limit // 2
        return f"{value[:half]}[... {len(value) - 2 * half} characters left out ...]{value[-half:]}"
    return value


def _is_plot(key: str, item: Any) -> bool:
    return key == "image/png" and len(item) <= MAX_PLOT_CHARS


def _exit_with_host(lifeline: int, folder: Path) -> None:
    """The host holds the other end of the pipe, so it closes however the host dies."""
    os.read(lifeline, 1)
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            child.kill()
    shutil.rmtree(folder, ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)


def _adapt(shell: Any) -> None:
    """Fit the shell to a reader who sees only text and has no terminal."""

    def show_exit_code() -> None:
        if code := shell.user_ns.get("_exit_code"):
            print(f"[the last shell command exited with {code}]")

    shell.events.register("pre_execute", lambda: shell.user_ns.pop("_exit_code", None))
    shell.events.register("post_execute", show_exit_code)
    shell.ask_exit = sys.exit  # `exit()` ends the cell, not the kernel.


def _hold_back(caps: dict[str, int]) -> None:
    """A kernel with limits shares its machine, so it also gives way to other programs."""
    for name, most in caps.items():
        resource.setrlimit(getattr(resource, name), (most, most))
    if caps:
        os.nice(19)
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy would reserve memory for each core.


def main(folder: Path) -> None:
    """Serve cells until the host goes away. `folder` holds the connection and `setup.json`."""
    if os.getpgrp() != os.getpid():
        os.setpgid(0, 0)  # ipykernel interrupts a cell's children only if it leads their group.
    threading.Thread(target=_exit_with_host, args=(os.dup(0), folder), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    # Nobody can attach a debugger here, and importing it would slow every start.
    modules: dict[str, Any] = sys.modules
    modules["debugpy"] = None
    from ipykernel.kernelapp import IPKernelApp
    from traitlets.config import Config

    setup = json.loads((folder / "setup.json").read_bytes())
    _hold_back(setup["caps"])
    config = Config(
        HistoryManager={"enabled": False},
        InteractiveShell={"colors": "nocolor", "xmode": "Plain", "display_page": True},
    )
    # With no stream class, Python, C code and child processes all write to the host's pipe: in
    # order, and no faster than the host reads.
    app: Any = IPKernelApp.instance(config=config, outstream_class=None)
    app.initialize(["-f", str(folder / "connection.json")])
    del modules["debugpy"]
    serialize = app.session.serialize

    def serialize_bounded(message: dict[str, Any], ident: Any = None) -> Any:
        content = message["content"]
        if isinstance(content, dict) and not content.get("prompt", "").startswith(CALL_MARK):
            message = {**message, "content": _bounded(content, setup["output_chars"])}
        return serialize(message, ident)

    app.session.serialize = serialize_bounded
    _adapt(app.shell)
    loop: Any = Loop(app.kernel, setup["manual"])
    loop.home = Path(setup["home"])
    vars(builtins)["loop"] = sys.modules["loop"] = loop  # Outlives `%reset`; `import loop` works.
    # Only now may cells import from their folder: a project's `json.py` must not break the start.
    sys.path.insert(0, "")
    app.start()


if __name__ == "__main__":
    main(Path(__file__).parent)
