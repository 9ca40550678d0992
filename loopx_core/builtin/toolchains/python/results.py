"""Putting the probe into every Python that a check starts."""

import os
import shlex
import shutil
from pathlib import Path

from loopx_core import Results, TestRun
from loopx_core.builtin.toolchains.reports.events import ask_for, read_events
from loopx_core.builtin.toolchains.reports.files import joined, wrap

_FILES = {"startup.py": "sitecustomize.py", "probe.py": "loopx_probe.py"}
_PROGRAMS = ("python", "python3", "pytest", "coverage", "uv", "poetry")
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
    variables = joined(run, "PYTHONPATH", str(folder), os.pathsep)
    if not any(word in run.command for word in ("PYTHONPATH", "make", ".sh")):
        return variables
    # The check may set PYTHONPATH itself, so the probe is put back as each program starts.
    script = f"probe={shlex.quote(str(folder))}\n{_PUT_BACK}"
    return variables | wrap(run, dict.fromkeys(_PROGRAMS, script))


def results(run: TestRun) -> Results:
    return read_events(run.scratch / "python")
