"""Reading input within the limits, and writing files that are never half there."""

import fcntl
import json
import os
import re
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path

from loopx_core.state.convert import JSON
from loopx_core.state.errors import LoopXError

MAX_BYTES = 32 * 1024 * 1024
MAX_DEPTH = 100


def read_bytes(path: str | Path) -> bytes:
    """A file's bytes. Refuses more than 32 MiB without reading the rest."""
    try:
        with Path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size  # Zero for a pipe.
            data = file.read(min(size or MAX_BYTES, MAX_BYTES) + 1)
    except OSError as error:
        raise LoopXError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise LoopXError(f"{path} is larger than the limit of 32 MiB. Split it.")
    return data


def read_text(path: str | Path) -> str:
    """A UTF-8 file's text, without its byte-order mark. Line ends are left as they are."""
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise LoopXError(f"{path}:{line}: this is not UTF-8 text. Save it as UTF-8.") from None


def parse_json(text: str, origin: str = "input", *, unique_keys: bool = False) -> JSON:
    """Parse JSON of at most 32 MiB, nested at most 100 deep. Errors name `origin` and the line.

    Of a key that comes twice in one object, as in Codex's output, the last value is taken.
    `unique_keys` refuses that, and is for what someone typed.
    """
    if len(text) > MAX_BYTES:
        raise LoopXError(f"{origin} is larger than the limit of 32 MiB. Split it.")
    too_deep = LoopXError(f"{origin} is nested deeper than the limit of {MAX_DEPTH}.")
    try:
        hook = _without_repeats if unique_keys else None
        data = json.loads(text.removeprefix("\ufeff"), object_pairs_hook=hook)
    except RecursionError:
        raise too_deep from None
    except json.JSONDecodeError as error:
        raise LoopXError(
            f"{origin}:{error.lineno}:{error.colno}: not valid JSON: {error.msg}."
        ) from None
    except ValueError as error:
        raise LoopXError(f"{origin}: not valid JSON: {error}.") from None
    if text.count("[") + text.count("{") > MAX_DEPTH:
        brackets = re.sub(r'"(?:[^"\\]++|\\.)*+"|[^"\[\]{}]++', "", text)
        if max(accumulate(1 if b in "[{" else -1 for b in brackets), default=0) > MAX_DEPTH:
            raise too_deep
    return data


def _without_repeats(pairs: list[tuple[str, JSON]]) -> dict[str, JSON]:
    if len(found := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key[:80]!r} comes twice in one object")
    return found


def write_atomically(path: str | Path, data: str | bytes, *, durable: bool = True) -> None:
    """Replace a file in one step, keeping its mode. A symbolic link is written through.

    Without `durable`, a power cut may lose the write: for files that can be made again.
    """
    target = Path(os.path.realpath(path))
    content = data.encode(errors="replace") if isinstance(data, str) else data
    if target.is_char_device():  # Such as /dev/null, which root could replace.
        target.write_bytes(content)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{os.getpid()}-{threading.get_ident()}.tmp")
    try:
        with draft.open("wb") as file:
            if target.exists():
                os.fchmod(file.fileno(), target.stat().st_mode & 0o7777)
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        error.filename = os.fspath(path)  # The draft's name would mean nothing to the user.
        raise
    finally:
        draft.unlink(missing_ok=True)


def remove(path: Path) -> None:
    """Delete a file, a link or a whole folder, if it is there. Links are never followed."""
    import shutil

    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:  # Some tools, such as Go, make their caches read-only.
        unlock(path)
        shutil.rmtree(path)


def unlock(folder: Path) -> None:
    """Give the owner back the right to read and change everything in a folder."""
    folder.chmod(folder.stat().st_mode | 0o700)
    for parent, folders, files in os.walk(folder):
        for names, rights in ((folders, 0o700), (files, 0o400)):
            for path in (Path(parent, name) for name in names):
                mode = path.lstat().st_mode
                if mode & rights != rights and not path.is_symlink():
                    path.chmod(mode | rights)


def link_or_copy(source: Path, target: Path) -> None:
    """Give a file that never changes a second name. It appears whole, or not at all."""
    import shutil

    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target)
    except FileExistsError:
        return
    except OSError:  # Another file system, or one without links.
        draft = target.with_name(f".{os.getpid()}-{threading.get_ident()}.tmp")
        shutil.copy2(source, draft)
        draft.replace(target)


@contextmanager
def file_lock(path: Path, *, wait: bool = True) -> Iterator[bool]:
    """Hold a lock that ends with its process. Without `wait`, yields False if it is taken."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            held = False
        else:
            held = True
        yield held
