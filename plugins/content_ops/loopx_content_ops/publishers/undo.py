"""Changes several files of a folder so that all change or none, even if LoopX is killed.

The old files are copied to a journal first. A second process, this file run as a script, waits for
the first to end and puts back whatever the journal still lists. It needs no package.
"""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

_LIST = "files.json"


def change_all(
    files: Mapping[Path, bytes | None], journal: Path, after_each: Callable[[], None]
) -> None:
    """None removes a file. Raises `OSError`, with every file as it was."""
    journal.parent.mkdir(parents=True, exist_ok=True)
    with journal.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        undo(journal)  # After a power cut, nothing else has.
        _record(files, journal)
        with subprocess.Popen(
            [sys.executable, "-I", "-S", __file__, journal],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        ):
            for file, data in files.items():
                _put(file, data)
                after_each()
            (journal / _LIST).unlink()
    for file in (file for file, data in files.items() if data is None):
        with suppress(OSError):  # A folder that is not empty stays.
            file.parent.rmdir()


def undo(journal: Path) -> None:
    """A file that somebody has changed since is left alone."""
    if (journal / _LIST).exists():
        listed = json.loads((journal / _LIST).read_text())
        for number, (name, written) in enumerate(listed["files"]):
            file, old = Path(name), journal / str(number)
            with suppress(OSError):
                _draft_of(file).unlink()
            if _digest(file.read_bytes() if file.is_file() else None) == written:
                with suppress(NotADirectoryError):
                    _put(file, old.read_bytes() if old.exists() else None)
        for folder in sorted(listed["folders"], reverse=True):
            with suppress(OSError):
                Path(folder).rmdir()
    shutil.rmtree(journal, ignore_errors=True)


def _record(files: Mapping[Path, bytes | None], journal: Path) -> None:
    journal.mkdir()
    for number, file in enumerate(files):
        if file.is_file():
            _put(journal / str(number), file.read_bytes())
    folders = {str(folder) for file in files for folder in file.parents if not folder.exists()}
    listed = {
        "files": [(str(file), _digest(data)) for file, data in files.items()],
        "folders": list(folders),
    }
    _put(journal / _LIST, json.dumps(listed).encode())


def _put(file: Path, data: bytes | None) -> None:
    if data is None:
        file.unlink(missing_ok=True)
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    with _draft_of(file).open("wb") as draft:
        draft.write(data)
        draft.flush()
        os.fsync(draft.fileno())
    if file.is_file():
        shutil.copymode(file, _draft_of(file))
    _draft_of(file).replace(file)


def _draft_of(file: Path) -> Path:
    return file.with_name(".loopx-new")


def _digest(data: bytes | None) -> str:
    return "" if data is None else hashlib.sha256(data).hexdigest()


if __name__ == "__main__":
    sys.stdin.buffer.read()
    undo(Path(sys.argv[1]))
