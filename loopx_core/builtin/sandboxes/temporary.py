"""A temporary folder for sandboxes that cannot give a program an empty one of its own."""

import atexit
import os
import shutil
import stat
import tempfile
from functools import cache
from pathlib import Path

from loopx_core import LoopXError, digest_of


def shared_temporary() -> Path:
    return Path(os.environ.get("TMPDIR") or "/tmp").resolve()


def own_temporary(cwd: Path) -> Path:
    """For the programs that start in `cwd`. It is removed when this process ends."""
    ours = _of_this_process(shared_temporary())
    # The system may have cleared it during a long run, and another user may have taken its name.
    ours.mkdir(mode=0o700, exist_ok=True)
    found = ours.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid():
        raise LoopXError(f"{ours} is not a folder of yours. Remove it.")
    folder = ours / digest_of(str(cwd))[:8]
    folder.mkdir(exist_ok=True)
    return folder


@cache
def _of_this_process(shared: Path) -> Path:
    folder = tempfile.mkdtemp(prefix="loopx-", dir=shared)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
