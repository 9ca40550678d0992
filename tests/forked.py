"""Running `loopx` in a fork of a process that has made the imports with which every command starts.

That spares each of some hundreds of commands a quarter of a second. `project.start`, the docs'
examples and the install tests start the program from nothing.
"""

import atexit
import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["loopx_core.cli", "concurrent.futures.thread", "pluggy", "psutil"])


def run(args, cwd, env, stdin):
    """The exit code, stdout and stderr."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        streams[0].write_text(stdin, "utf-8")
        process = _FORKS.Process(target=_main, args=([*map(os.fspath, args)], cwd, env, streams))
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        return process.exitcode, *(path.read_text("utf-8") for path in streams[1:])


def _main(args, cwd, env, streams):
    from loopx_core.__main__ import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND), number)
    sys.stdin = os.fdopen(0, encoding="utf-8")
    sys.argv = ["loopx", *args]
    try:
        sys.exit(main())
    finally:
        atexit._run_exitfuncs()  # A fork would leave without them.
