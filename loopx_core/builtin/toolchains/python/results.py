"""Putting the probe into every Python that a check starts."""

import os
import re
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

from loopx_core import Results, TestRun
from loopx_core.builtin.toolchains.reports.events import ask_for, read_events
from loopx_core.builtin.toolchains.reports.files import joined, wrap

_FILES = {"startup.py": "sitecustomize.py", "probe.py": "loopx_probe.py"}
_PROGRAMS = ("python", "python3", "pytest", "coverage", "uv", "poetry")
_LARGEST_SCRIPT = 256 * 1024
_VARIABLE = "LOOPX_PYTHON_PROBE"
FINDS_THE_PROBE = f"import os, sys; sys.path[:0] = filter(None, [os.environ.get({_VARIABLE!r})])\n"
"""A `.pth` file by which an environment loads the probe, whatever becomes of `PYTHONPATH`."""
_PUT_BACK = """\
case ":$PYTHONPATH:" in
  *":$probe:"*) ;;
  *) export PYTHONPATH="$probe${PYTHONPATH:+:$PYTHONPATH}" ;;
esac
exec "$real" "$@"
"""


def record(run: TestRun) -> dict[str, str]:
    folder = run.scratch / "python"
    folder.mkdir()
    for source, name in _FILES.items():
        shutil.copyfile(Path(__file__).with_name(source), folder / name)
    ask_for(run, folder)
    variables = joined(run, "PYTHONPATH", str(folder), os.pathsep) | {_VARIABLE: str(folder)}
    if not _sets_the_path(run):
        return variables
    # The check sets PYTHONPATH itself, so the probe is put back as each program starts.
    script = f"probe={shlex.quote(str(folder))}\n{_PUT_BACK}"
    return variables | wrap(run, dict.fromkeys(_PROGRAMS, script))


def _sets_the_path(run: TestRun) -> bool:
    """Whether the check does, or a script or a makefile that it names."""
    names = re.findall(r"[\w./-]{1,200}", run.command)
    files = (run.folder / {"make": "Makefile"}.get(name, name) for name in names)
    small = (path for path in files if path.is_file() and path.stat().st_size < _LARGEST_SCRIPT)
    return "PYTHONPATH" in run.command or any(b"PYTHONPATH=" in _packed(path) for path in small)


def _packed(path: Path) -> bytes:
    with suppress(OSError):
        return re.sub(rb"[ :?+]", b"", path.read_bytes())
    return b""


def results(run: TestRun) -> Results:
    return read_events(run.scratch / "python")
