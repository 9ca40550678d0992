"""Making a workdir's environment agree with the project's lock file or requirements."""

import shutil
import tomllib
from pathlib import Path

from loopx_core import Exit, LoopXError, Preparation, digest_of, read_text
from loopx_core.builtin.toolchains.python.venv import overlay_venv, owners_venv

_INSTALLERS = {
    "uv.lock": ("uv", "sync", "--frozen", "--inexact", "--no-install-workspace"),
    "poetry.lock": ("poetry", "install", "--no-root", "--no-interaction"),
    "pdm.lock": ("pdm", "sync", "--no-self"),
    "Pipfile.lock": ("pipenv", "sync", "--dev"),
}
_REQUIREMENTS = ("requirements*.txt", "requirements/*.txt")
LOCK_FILES = (*_INSTALLERS, *_REQUIREMENTS)


def follow_lock_file(workdir: Preparation) -> Exit | None:
    """Install what the work asks for beyond the owner's packages, which the workdir borrows."""
    folder = workdir.folder
    if not (folder / ".venv/pyvenv.cfg").is_file():
        return None
    argv, sources = _installer(workdir)
    wanted = digest_of(repr([argv, *((folder / name).read_bytes() for name in sources)]))
    mark = folder / ".venv/loopx-lock"
    if mark.is_file():
        if mark.read_text() == wanted:
            return None
        if venv := owners_venv(workdir.checkout):  # Drop what another commit asked for.
            overlay_venv(folder, workdir.checkout, venv)
    if not argv:
        return None
    ended = workdir.run(argv)
    if ended.code == 0:
        mark.write_text(wanted)
    return ended


def _installer(workdir: Preparation) -> tuple[list[str], list[str]]:
    """The command to run, if any, and the files that it follows."""
    folder, path = workdir.folder, workdir.env.get("PATH")
    for name, argv in _INSTALLERS.items():
        if (folder / name).is_file() and workdir.differs(name) and shutil.which(argv[0], path=path):
            return list(argv), [name]
    listed = (file for pattern in _REQUIREMENTS for file in sorted(folder.glob(pattern)))
    files = [name for file in listed if workdir.differs(name := str(file.relative_to(folder)))]
    added = sorted(_declared(folder) - _declared(workdir.checkout))
    if not (files or added):
        return [], []
    has_pip = any((folder / ".venv/bin").glob("pip*"))
    pip = ["python", "-m", "pip"] if has_pip or not shutil.which("uv", path=path) else ["uv", "pip"]
    return [
        *pip,
        "install",
        "-q",
        *(f"--requirement={name}" for name in files),
        "--",
        *added,
    ], files


def _declared(folder: Path) -> set[str]:
    """The dependencies that `pyproject.toml` declares, other than its extras."""
    try:
        data = tomllib.loads(read_text(folder / "pyproject.toml"))
        groups = [data.get("project", {}).get("dependencies", [])]
        groups += data.get("dependency-groups", {}).values()
        return {each for group in groups for each in group if isinstance(each, str)}
    except (LoopXError, ValueError, TypeError, AttributeError):
        return set()
