"""Giving a workdir what the owner's checkout has and git does not: packages and local files."""

import base64
import filecmp
import hashlib
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from loopx_core.state.errors import LoopXError
from loopx_core.state.settings import Settings
from loopx_core.system.files import remove
from loopx_core.system.git import git

# What installing a usual project leaves among its own files.
_INSTALLED = ("node_modules", "_version.py", "*.egg-info", "*.so", "*.mo", "Cargo.lock")
_SCRIPT_SIZE = 256 * 1024


def to_copy(root: Path, settings: Settings) -> list[str]:
    """Paths under `root` to copy into a workdir: the `copy` setting's, and the usual ones."""
    for pattern in settings.copy:
        if not (matches := _matches(root, pattern)):
            raise LoopXError(f"copy: nothing in {root} matches {pattern!r}.")
        if any((root / path / "CMakeCache.txt").exists() for path in matches):
            raise LoopXError(
                f"copy: {pattern!r} is a CMake build folder, so a copy would build your checkout.\n"
                "Make it in the check or in `setup`, as in: cmake -B build"
            )
    usual = [] if settings.setup else _installed(root)
    return list(dict.fromkeys([*borrowed(root, settings), *usual]))


def borrowed(root: Path, settings: Settings) -> list[str]:
    """The submodules, and what `copy` names or has in a folder that it names, unless git has it."""
    named = _named(root, settings)
    inside = [p for p in untracked(root) if named.intersection(Path(p).parents)] if named else []
    return [*local_files(root, settings), *inside, *submodules(root)]


def local_files(root: Path, settings: Settings) -> list[str]:
    """What `copy` names, and git has no part of."""
    named = _named(root, settings)
    if named and (root / ".git").exists():
        absent = {Path(name) for name in untracked(root)}
        named = {path for path in named if absent.intersection([path, *path.parents])}
    return sorted(map(str, named))


def _named(root: Path, settings: Settings) -> set[Path]:
    return {path for pattern in settings.copy for path in _matches(root, pattern)}


def _matches(root: Path, pattern: str) -> list[Path]:
    if Path(pattern).is_absolute() or ".." in Path(pattern).parts or not Path(pattern).parts:
        raise LoopXError(f"copy: {pattern!r} must be a path inside the project.")
    return [path.relative_to(root) for path in root.glob(pattern)]


def _installed(root: Path) -> list[str]:
    names = ["node_modules"] * (root / "node_modules").is_dir()
    ignored = untracked(root, "-i", "--exclude-standard")
    return names + [p for p in ignored if any(fnmatchcase(Path(p).name, g) for g in _INSTALLED)]


def untracked(root: Path, *options: str) -> list[str]:
    """The files and folders of the owner's checkout that are not in git."""
    if not (root / ".git").exists():
        return []
    names = git("ls-files", "-z", "-o", "--directory", *options, cwd=root)
    return [name.rstrip("/") for name in names.split("\0") if name]


def stamp(root: Path, settings: Settings) -> list[tuple[str, int]]:
    """A value that changes when the owner installs something, or edits a file that is copied."""
    paths = [root / "node_modules", root / "node_modules" / ".package-lock.json"]
    if venv := owners_venv(root):
        paths += [venv / "bin", *venv.glob("lib/*/site-packages/*.pth")]
    paths = [] if settings.setup else paths
    paths += [root / path for path in _named(root, settings) if (root / path).is_file()]
    return sorted((str(path), path.stat().st_mtime_ns) for path in paths if path.exists())


def submodules(root: Path) -> list[str]:
    if not ((root / ".gitmodules").exists() and (root / ".git").exists()):
        return []
    entries = git("ls-files", "-z", "--stage", cwd=root).split("\0")
    return [entry.partition("\t")[2] for entry in entries if entry.startswith("160000")]


def copy_into(folder: Path, root: Path, name: str) -> None:
    source, target = root / name, folder / name
    if not source.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    if not target.parent.resolve().is_relative_to(folder):
        raise LoopXError(f"{name} cannot be copied: a link in its path leads out of the workdir.")
    remove(target)
    if source.is_dir():
        shutil.copytree(source, target, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    else:
        shutil.copy2(source, target)


def edited(folder: Path, root: Path, name: str, since: float) -> Iterator[str]:
    """The files of a copy that have been edited since it was made."""
    files = [folder / name] * (folder / name).is_file()
    files += (Path(parent, file) for parent, _, names in os.walk(folder / name) for file in names)
    for file in files:
        if file.lstat().st_mtime >= since and file.resolve() == file:
            path = str(file.relative_to(folder))
            if filecmp.cmpfiles(root, folder, [path])[1] and not _installs(folder, root, path):
                yield path


def _installs(folder: Path, root: Path, path: str) -> bool:
    """Whether a change in `node_modules` is one that the next install would make too.

    Those are another version of a package, and the patches that patch-package, pnpm and Yarn keep.
    """
    if not (package := re.match(r"(.*/)?node_modules/(@[^/]+/)?[^/]+", path)):
        return False
    same, _, _ = filecmp.cmpfiles(root, folder, [f"{package[0]}/package.json"])
    return not same or any(folder.glob("patches/*.patch")) or (folder / ".yarn/patches").exists()


def owners_venv(root: Path) -> Path | None:
    """The virtual environment that the project is worked on in, if it has one."""
    active = Path(os.environ.get("VIRTUAL_ENV") or root / ".venv")
    usual = (root / name for name in (".venv", "venv", "env", ".env"))
    found = [venv for venv in (active, *usual) if (venv / "pyvenv.cfg").is_file()]
    ours = (venv for venv in found if venv.is_relative_to(root) or any(_pointers(venv, root)))
    return next(ours, None) or _poetrys_venv(root)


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


def redirected(env: Mapping[str, str], root: Path, folder: Path) -> dict[str, str]:
    """The environment, with search paths that led into the checkout leading into the workdir."""
    moved = dict(env)
    for name in {"PATH", "PYTHONPATH", "NODE_PATH"} & set(env):
        paths = (Path(part) for part in env[name].split(os.pathsep))
        twins = ((p, folder / p.relative_to(root) if p.is_relative_to(root) else p) for p in paths)
        moved[name] = os.pathsep.join(str(new if new.exists() else old) for old, new in twins)
    return activated(moved, folder)


def activated(env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """The environment, with the folder's own `.venv` active if it has one."""
    venv = folder / ".venv"
    if not (venv / "pyvenv.cfg").is_file():
        return dict(env)
    return {**env, "VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin{os.pathsep}{env.get('PATH', '')}"}
