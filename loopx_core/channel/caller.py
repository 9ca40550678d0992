"""The agent's end of a channel. Every command imports this, so it must stay light."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

VARIABLE = "LOOPX_CHANNEL"
FOLDER = ".loopx"
"""The channel's name in a workdir's folder `exchange`."""
ABOUT = "about.json"
WAITING = ".call"
"""Ends the name of a call that no deputy has taken yet."""

_PATIENCE = 120.0
HANDED_ON = ("PATH", "PYTHONPATH", "VIRTUAL_ENV", "TMPDIR", "TZ")
"""The variables of the caller that the command gets. None of them bears on who it is."""


def find_channel() -> Path | None:
    """That of the turn which this process is part of, even if its variables were cleared.

    A process that was given a home of its own, as a test is, is part of none.
    """
    for folder, is_guess in _candidates():
        with suppress(OSError, ValueError, LookupError):
            about = json.loads((folder / ABOUT).read_bytes())
            if is_guess and _can_open(about["hidden"]):
                continue  # It is the owner, who has looked into a workdir.
            name = "LOOPX_HOME" if os.environ.get("LOOPX_HOME") else "HOME"
            return folder if os.environ.get(name) in (None, about[name]) else None
    return None


def _candidates() -> Iterator[tuple[Path, bool]]:
    if named := os.environ.get(VARIABLE):
        yield Path(named), False
    with suppress(OSError):  # Only Linux shows the variables of a process's ancestors.
        pid, start = os.getppid(), f"{VARIABLE}=".encode()
        while pid:
            for entry in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                if entry.startswith(start):
                    yield Path(os.fsdecode(entry.removeprefix(start))), False
            pid = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
    with suppress(OSError):
        for parent in Path.cwd().parents:
            if parent.name == "work":
                yield parent.with_name("exchange") / FOLDER, True


def _can_open(path: str) -> bool:
    try:
        os.close(os.open(path, os.O_RDONLY))
    except OSError:
        return False
    return True


def call(channel: Path, arguments: Sequence[str]) -> int:
    """Have a deputy run a command. Returns its exit code."""
    import shutil
    import threading

    folder = channel / os.urandom(8).hex()
    waiting = folder.with_suffix(WAITING)
    try:
        folder.mkdir(mode=0o700)
        for name in ("stdin", "stdout", "stderr"):
            os.mkfifo(folder / name)
        env = {name: os.environ[name] for name in HANDED_ON if name in os.environ}
        request = {"arguments": list(arguments), "cwd": str(Path.cwd()), "env": env}
        (folder / "request.json").write_text(json.dumps(request))
        feeder, *relays = (
            threading.Thread(target=_relay, args=[folder / name, number], daemon=True)
            for number, name in enumerate(("stdin", "stdout", "stderr"))
        )
        for thread in (feeder, *relays):
            thread.start()
        waiting.touch()
        for thread in relays:
            thread.join(_PATIENCE)
            if waiting.exists():
                raise TimeoutError("it gave no answer")
            thread.join()
        return int((folder / "code").read_text())
    except (OSError, ValueError) as error:
        advice = "Report through $LOOPX_RESULT instead."
        print(f"Error: LoopX cannot be reached from here: {error}.\n{advice}", file=sys.stderr)
        return 1
    finally:
        with suppress(OSError):
            waiting.unlink()
        shutil.rmtree(folder, ignore_errors=True)


def _relay(pipe: Path, stream: int) -> None:
    """Opening a pipe waits for the deputy. So stdin is left alone unless the command reads it."""
    with suppress(OSError), pipe.open("rb" if stream else "wb", buffering=0) as file:
        source, target = (file.fileno(), stream) if stream else (stream, file.fileno())
        while data := os.read(source, 65536):
            while data:
                data = data[os.write(target, data) :]
