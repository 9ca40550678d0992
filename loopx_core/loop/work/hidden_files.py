"""The files of the hidden check."""

import re
from pathlib import Path

from loopx_core.state.errors import LoopXError
from loopx_core.state.settings import Settings
from loopx_core.system.checkout import Checkout

_SYSTEM = ("bin", "sbin", "dev", "etc", "lib", "proc", "usr")


def hidden_files(owner: Checkout, settings: Settings) -> list[Path]:
    """The `hidden_files`, and what the hidden check names that git does not have.

    Programs are not among those, nor are the folders that hold the project or the home folder.
    """
    if not settings.hidden_check:
        return []
    root = owner.root
    given = [(root / Path(name).expanduser()).resolve() for name in settings.hidden_files]
    for path in given:
        if not path.exists():
            raise LoopXError(f"hidden_files: there is no {path}.")
        if _is_tracked(owner, path):
            raise LoopXError(f"{path} is in git, so the agent can read it. Keep it out of git.")
    words = re.findall(
        r"""[^\s;&|()<>='":]+""", re.sub(r"\$\{?HOME\}?", "~", settings.hidden_check)
    )
    named = []
    for word in words:
        path = Path.home() / word[2:] if word.startswith("~/") else root / word
        if len(word) < 250 and path.exists() and not _is_program(path):
            named.append(path.resolve())
    holders = {root, Path.home(), *root.parents, *Path.home().parents}
    own = [path for path in named if path not in holders and not _is_tracked(owner, path)]
    return list(dict.fromkeys([*given, *own]))


def _is_program(path: Path) -> bool:
    is_environment = (path / "bin").is_dir() or (path / ".bin").is_dir()
    if is_environment or len(path.parts) < 3:
        return True
    return path.parent.name in ("bin", ".bin") or any(part in _SYSTEM for part in path.parts[1:2])


def _is_tracked(owner: Checkout, path: Path) -> bool:
    if not (owner.has_git and path.is_relative_to(owner.root)):
        return False
    return bool(owner.git("--literal-pathspecs", "ls-files", "--", path))
