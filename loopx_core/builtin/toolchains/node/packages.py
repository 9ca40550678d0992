"""Making `node_modules` agree with the lock file."""

import shutil
from pathlib import Path

from loopx_core import JSON, Exit, LoopXError, Preparation, digest_of, parse_json, read_text

_INSTALLERS = {
    "pnpm-lock.yaml": (
        *("pnpm", "install", "--frozen-lockfile", "--prefer-offline"),
        "--config.confirmModulesPurge=false",
    ),
    "yarn.lock": ("yarn", "install", "--frozen-lockfile"),
    "bun.lock": ("bun", "install", "--frozen-lockfile"),
    "bun.lockb": ("bun", "install", "--frozen-lockfile"),
    "npm-shrinkwrap.json": ("npm", "ci", "--prefer-offline", "--no-audit", "--no-fund"),
    "package-lock.json": ("npm", "ci", "--prefer-offline", "--no-audit", "--no-fund"),
}
LOCK_FILES = tuple(_INSTALLERS)
_INSTALLED_FROM = "node_modules/.loopx-lock"


def follow_lock_file(workdir: Preparation) -> Exit | None:
    folder = workdir.folder
    present = [name for name in LOCK_FILES if (folder / name).is_file()]
    if not present:
        return None
    # Of several lock files, one that the work has changed shows which installer is in use.
    name = next(filter(workdir.differs, present), present[0])
    argv, mark = _INSTALLERS[name], folder / _INSTALLED_FROM
    wanted = digest_of(repr((folder / name).read_bytes()))
    if not (folder / "node_modules").is_dir():
        # A project whose owner has installed nothing may have its lock file for something else.
        agrees = not (workdir.differs(name) or (workdir.checkout / "node_modules").is_dir())
    elif argv[0] == "npm" and (known := _npm_agrees(folder, name)) is not None:
        agrees = known
    elif argv[0] == "pnpm" and _pnpm_agrees(folder):
        agrees = True
    elif mark.is_file():
        agrees = mark.read_text() == wanted
    else:
        agrees = argv[0] != "pnpm" and not workdir.differs(name)
    if agrees or not shutil.which(argv[0], path=workdir.env.get("PATH")):
        return None
    ended = workdir.run(argv)
    if ended.code == 0:
        mark.parent.mkdir(exist_ok=True)
        mark.write_text(wanted)
    return ended


def _npm_agrees(folder: Path, name: str) -> bool | None:
    """npm lists what it has installed in a lock file of its own. None where there is no telling."""
    locked = _versions(folder / name)
    installed = _versions(folder / "node_modules/.package-lock.json")
    if locked is None or installed is None:
        return None
    # Optional packages are for other systems, and peers may have been left out on purpose.
    needed = {path for path, p in locked.items() if not (p.get("optional") or p.get("peer"))}
    return needed <= set(installed) and all(
        path in locked and locked[path].get("version") == package.get("version")
        for path, package in installed.items()
    )


def _versions(lock_file: Path) -> dict[str, JSON] | None:
    try:
        packages = parse_json(read_text(lock_file))["packages"]
        return {path: dict(each) for path, each in packages.items() if "node_modules/" in path}
    except (LoopXError, LookupError, TypeError, ValueError, AttributeError):
        return None


def _pnpm_agrees(folder: Path) -> bool:
    """pnpm keeps a copy of the lock file that it last followed."""
    followed = folder / "node_modules/.pnpm/lock.yaml"
    return followed.is_file() and followed.read_bytes() == (folder / "pnpm-lock.yaml").read_bytes()
