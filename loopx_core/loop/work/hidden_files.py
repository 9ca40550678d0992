"""The files of the hidden check."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from glob import glob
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
    named = [
        path.resolve() for path in _named(root, settings.hidden_check) if not _is_program(path)
    ]
    holders = {root, Path.home(), *root.parents, *Path.home().parents}
    own = [path for path in named if path not in holders and not _is_tracked(owner, path)]
    return list(dict.fromkeys([*given, *own]))


def _named(root: Path, command: str) -> Iterator[Path]:
    """The files that a shell command names: plainly, in quotes, or by a pattern."""
    command = re.sub(r"\$\{?HOME\}?", "~", command)
    words = re.findall(r"""[^\s;&|()<>='":]+""", command)
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    with suppress(ValueError):  # A quote that is never closed.
        words += [part for word in lexer for part in re.split("[=:]", word) if part]
    for word in (word for word in words if len(word) < 250):
        folder, name = (Path.home(), word[2:]) if word.startswith("~/") else (root, word)
        if (folder / name).exists():
            yield folder / name
        elif re.search(r"\w", name):  # A bare * may be an operator.
            yield from (folder / each for each in sorted(glob(name, root_dir=folder)))  # noqa: PTH207


def _is_program(path: Path) -> bool:
    is_environment = (path / "bin").is_dir() or (path / ".bin").is_dir()
    if is_environment or len(path.parts) < 3:
        return True
    return path.parent.name in ("bin", ".bin") or any(part in _SYSTEM for part in path.parts[1:2])


def _is_tracked(owner: Checkout, path: Path) -> bool:
    if not (owner.has_git and path.is_relative_to(owner.root)):
        return False
    return bool(owner.git("--literal-pathspecs", "ls-files", "--", path))
