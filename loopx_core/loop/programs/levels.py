"""The two levels of confinement: the default one, and the strict one of `--sandbox`."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.host import Host
from loopx_core.kernel.open_project import default_home
from loopx_core.kernel.seams import Seams
from loopx_core.loop.programs.keys import key_stores
from loopx_core.loop.programs.sandbox import TMP, NoSandbox, Sandbox, own_code, store_files
from loopx_core.state.settings import Settings
from loopx_core.system.checkout import Checkout

DEFAULT_WORK_DIR = Path("~/loopx-work")

# What the owner's shell, ssh and git obey, and LoopX's own git too.
_START_UP_FILES = (
    *(".gitconfig", ".config/git", ".ssh", ".profile", ".bash_profile", ".bashrc"),
    *(".zshenv", ".zprofile", ".zshrc", ".config/fish/config.fish"),
)
# By custom, such a variable names a folder in which some tool keeps its files.
_NAMES_A_FOLDER = re.compile(r"(?i).*CACHE.*|.*_HOME|.*_(RUNTIME|TARGET|BUILD|STORE)_DIR|TMP|TEMP")
# Such a variable may also name where a tool is installed.
_SYSTEM = re.compile(r"/(etc|bin|lib|opt/?$|usr(?!/local/.))")


def sandbox_for(
    settings: Settings,
    *writable: Path,
    kernel: Kernel | None = None,
    checkout: Path | None = None,
    readable: Iterable[Path] = (),
    hidden: Iterable[Path] = (),
) -> Sandbox | None:
    """The confinement that these settings give an agent, for a program that works in `writable`.

    It cannot write `checkout` (by default that of `kernel`) or `readable`, nor read the store or
    `hidden`. None means that the owner has set `unconfined`. Raises `LoopXError` with the cause
    and the mend where no sandbox works. It needs no store, and writes nothing.
    """
    root = checkout or (kernel.root if kernel else None)
    return confinement(
        settings,
        Seams(kernel.plugins if kernel else Host(), settings),
        owner=Checkout(root) if root else None,
        writable=writable,
        readable=[*readable, DEFAULT_WORK_DIR],
        hidden=[*hidden, *(store_files(kernel) if kernel else [default_home()])],
    )


def confinement(
    settings: Settings,
    seams: Seams,
    *,
    owner: Checkout | None,
    writable: Sequence[Path],
    readable: Sequence[Path],
    hidden: Sequence[Path],
    variables: Sequence[str] = (),
    tools: Sequence[Path] = (),
) -> Sandbox | None:
    """`variables` name more folders that tools write to. `tools` show in a hidden home folder."""
    if is_unconfined(settings):
        return None
    root, home = owner.root if owner else Path.cwd(), Path.home()
    temporary = Path(os.environ.get("TMPDIR") or TMP)
    guarded = [*readable, *own_code(), *(_repository(owner) if owner else ())]
    # What is inside a folder that was handed over, as it is with --in-place, goes with it.
    handed = _prefixes(writable)
    guarded = [path for path in dict.fromkeys(guarded) if path != home and not _in(path, handed)]
    granted = [*writable, *(root / Path(path).expanduser() for path in settings.sandbox_write)]
    shown = [root / Path(path).expanduser() for path in settings.sandbox_read]
    guarded += shown
    if settings.sandbox:
        guarded += [*tools, home / ".gitconfig", home / ".config/git"]
        private = [TMP, temporary, home]
    else:
        allowed = _prefixes([*shown, *granted])
        private = [path for path in key_stores(home) if not _in(path, allowed)]
        guarded += [home / name for name in _START_UP_FILES]
        usual = [home, TMP, Path("/var/tmp"), temporary, *_named(variables)]
        closed = _prefixes([*guarded, *hidden, *private])
        granted += [folder for folder in usual if not _in(folder, closed)]
    sandbox = Sandbox(
        tuple(hidden),
        tuple(guarded),
        tuple(path for path in granted if path != Path("/")),
        settings.sandbox_network,
        private=tuple(path for path in private if path != Path("/")),
        devices=not settings.sandbox,
        seams=seams,
    )
    try:
        sandbox.plugin()
    except NoSandbox as error:
        if settings.sandbox or not settings.sandbox_network:
            raise
        risk = (
            "Or accept that agents can do all that you can: set `unconfined = true` in loopx.toml."
        )
        raise NoSandbox(f"{error}\n{risk}") from None
    return sandbox


def is_unconfined(settings: Settings) -> bool:
    """A setting that asks for more confinement overrules the one that asks for none."""
    return settings.unconfined and settings.sandbox_network and not settings.sandbox


def _repository(owner: Checkout) -> list[Path]:
    """The checkout, its git folder, and the repository's other checkouts."""
    if not owner.has_git:
        return [owner.root]
    common = owner.common_dir
    links = [Path(os.fsdecode(f.read_bytes().strip())) for f in common.glob("worktrees/*/gitdir")]
    others = [link.parent for link in [common, *links] if link.name == ".git"]
    return [owner.root, common, *(path for path in others if path.is_absolute())]


def _named(variables: Sequence[str]) -> list[Path]:
    """The folders that the owner's variables send tools to."""
    names = [n for n in os.environ if n in variables or _NAMES_A_FOLDER.fullmatch(n)]
    values = (os.environ[name] for name in names if not name.startswith(("LOOPX_", "GIT_")))
    return [Path(part) for value in values for part in value.split(":") if _is_a_users(part)]


def _is_a_users(path: str) -> bool:
    return path.startswith("/") and not _SYSTEM.match(path)


def _prefixes(folders: Iterable[Path]) -> tuple[str, ...]:
    return tuple(f"{folder.expanduser()}/" for folder in folders)


def _in(path: Path, prefixes: tuple[str, ...]) -> bool:
    return f"{path.expanduser()}/".startswith(prefixes)
