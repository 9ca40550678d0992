"""Whether Python in a workdir would import the project from the owner's checkout."""

import os
import re
import shutil
from pathlib import Path

from loopx_core import Preparation

# Prints each place, other than the current folder, that Python would import the project from.
_IMPORT_PATHS = """\
import sys
print(*sys.path, sep="\\n")
for name, module in list(sys.modules.items()):
    if "editable" in name:
        print(*getattr(module, "MAPPING", {}).values(), sep="\\n")
"""


def imported_from_checkout(check: str, workdir: Preparation) -> str:
    """A folder of the checkout that the check's Python would import from, if there is one."""
    root, path = workdir.checkout, workdir.env.get("PATH")
    if not any((root / name).exists() for name in ("pyproject.toml", "setup.py", "setup.cfg")):
        return ""
    candidates = (_named_python(check), "python", "python3")
    python = next(filter(None, (shutil.which(name, path=path) for name in candidates)), None)
    if python is None:
        return ""
    for line in workdir.run([python, "-c", _IMPORT_PATHS]).tail.splitlines():
        installed = "site-packages" in line or "/lib/python" in line
        folder = Path(line)
        if folder.is_relative_to(root) and not (installed or folder.is_relative_to(workdir.folder)):
            return line
    return ""


def _named_python(check: str) -> str:
    """The Python that a check names by its path, itself or through a program of its environment."""
    for word in re.findall(r"[^\s;&|()'\"]*/[^\s;&|()'\"]+", check):
        program = Path(os.path.expandvars(os.path.expanduser(word)))  # noqa: PTH111
        if not program.is_absolute():
            continue  # It is the workdir's own.
        if re.fullmatch(r"python[\d.]*", program.name):
            return str(program)
        if program.parent.name == "bin" and program.with_name("python").exists():
            return str(program.with_name("python"))
    return ""
