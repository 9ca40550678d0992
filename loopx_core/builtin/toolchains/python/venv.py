"""Lending a workdir the owner's virtual environment, without letting it write there."""

import base64
import hashlib
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from loopx_core import remove
from loopx_core.builtin.toolchains.python.results import FINDS_THE_PROBE

_SCRIPT_SIZE = 256 * 1024
_ACTIVE = ("VIRTUAL_ENV", "CONDA_PREFIX")


def owners_venv(root: Path) -> Path | None:
    """The virtual environment that the project is worked on in, if it has one."""
    active = Path(os.environ.get("VIRTUAL_ENV") or root / ".venv")
    usual = (root / name for name in (".venv", "venv", "env", ".env"))
    found = [venv for venv in (active, *usual) if (venv / "pyvenv.cfg").is_file()]
    ours = (venv for venv in found if venv.is_relative_to(root) or any(_pointers(venv, root)))
    return next(ours, None) or _poetrys_venv(root)


def owners_packages(root: Path) -> list[Path]:
    """Every place where `pip install` could change what the owner's own Python imports."""
    found = [Path(os.environ[name]) for name in _ACTIVE if os.environ.get(name)]
    if venv := owners_venv(root):
        found.append(venv)
    for program in filter(None, map(shutil.which, ("python", "python3"))):
        for prefix in {Path(program).parent.parent, Path(program).resolve().parent.parent}:
            found += prefix.glob("lib/python3*/site-packages")
    home = Path.home()
    return [*found, *home.glob(".local/lib/python3*"), home / ".pyenv/versions"]


def _poetrys_venv(root: Path) -> Path | None:
    """Poetry names one after the project's path, and so would give a workdir an empty one."""
    if not (root / "pyproject.toml").exists():
        return None
    usual = "~/Library/Caches" if sys.platform == "darwin" else os.environ.get("XDG_CACHE_HOME")
    cache = os.environ.get("POETRY_CACHE_DIR") or f"{usual or '~/.cache'}/pypoetry"
    folder = Path(os.environ.get("POETRY_VIRTUALENVS_PATH") or f"{cache}/virtualenvs").expanduser()
    mark = base64.urlsafe_b64encode(hashlib.sha256(bytes(root.resolve())).digest())[:8].decode()
    found = (config.parent for config in folder.glob(f"*-{mark}-py*/pyvenv.cfg"))
    return max(found, key=lambda venv: (venv / "bin").stat().st_mtime, default=None)


def _pointers(venv: Path, root: Path) -> Iterator[Path]:
    """The files by which editable installs lead into the checkout."""
    for pattern in ("*.pth", "*.egg-link", "_*editable*.py"):
        for path in venv.glob(f"lib/*/site-packages/{pattern}"):
            if _moved(content := path.read_bytes(), root, Path("/")) != content:
                yield path


def _moved(content: bytes, old: Path, new: Path) -> bytes:
    for ending in (b"/", b"\n", b"\r", b"'", b'"'):
        content = (content + b"\n").replace(bytes(old) + ending, bytes(new) + ending)[:-1]
    return content


def overlay_venv(folder: Path, root: Path, venv: Path) -> list[str]:
    """Make `.venv` in the workdir: the owner's packages, with editable ones pointing here.

    What the agent installs goes into it, so the owner's environment stays as it is. Returns its
    names: a check may call it by the one that it has in the checkout.
    """
    overlay = folder / ".venv"
    remove(overlay)
    (overlay / "bin").mkdir(parents=True)
    shutil.copyfile(venv / "pyvenv.cfg", overlay / "pyvenv.cfg")
    for program in (path for path in (venv / "bin").iterdir() if path.is_file()):
        _link_program(program, overlay / "bin" / program.name, venv, overlay)
    pointers = set(_pointers(venv, root))
    for packages in venv.glob("lib/*/site-packages"):
        ours = overlay / packages.relative_to(venv)
        ours.mkdir(parents=True)
        # Python reads these files in name order, and the others may import the owner's packages.
        (ours / "!owner.pth").write_bytes(bytes(packages) + b"\n")
        (ours / "loopx-probe.pth").write_text(FINDS_THE_PROBE, "ascii")
        for path in {*packages.glob("*.pth"), *(p for p in pointers if p.parent == packages)}:
            (ours / path.name).write_bytes(_moved(path.read_bytes(), root, folder))
    if venv.parent != root or venv.name == overlay.name:
        return [overlay.name]
    remove(folder / venv.name)
    (folder / venv.name).symlink_to(overlay.name)
    return [overlay.name, venv.name]


def _link_program(program: Path, target: Path, venv: Path, overlay: Path) -> None:
    if program.is_symlink() or program.stat().st_size > _SCRIPT_SIZE:
        target.symlink_to(program.resolve())
        return
    content = program.read_bytes()
    if b"\0" not in content:
        content = _moved(content, venv, overlay)
    shebang, _, body = content.partition(b"\n")
    if shebang.startswith(b"#!" + bytes(overlay)) and (b" " in shebang or len(shebang) > 127):
        python = bytes(overlay / "bin" / "python")  # No kernel takes such a first line.
        content = b"#!/bin/sh\n'''exec' \"" + python + b'" "$0" "$@"\n\' \'\'\'\n' + body
    target.write_bytes(content)
    shutil.copymode(program, target)
