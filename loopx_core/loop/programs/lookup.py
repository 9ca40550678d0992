"""Whether a shell command's program is there, found out without starting it."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from loopx_core.system.checkout import Checkout
from loopx_core.system.patterns import matches

_SEPARATORS = ("&&", ";", "|")
_HARMLESS = {"cd", "echo", "printf", "set", "test", "[", "true", "false", ":", "umask", "ulimit"}
# After one of these, only the shell can tell what runs.
_OPAQUE = {"export", "source", ".", "eval", "if", "for", "while", "until", "case", "!", "{", "("}
_OPAQUE |= {"exec", "command", "exit", "trap", "alias", "unset", "read", "wait", "time", "type"}
_ASSIGNMENT = re.compile(r"\w+=")
_LITERAL = re.compile(r"[\w./@+ -]+")
_INTERPRETER = re.compile(r"(ba|da|z)?sh|python[\d.]*|node|ruby|perl")


class Lookup:
    """Looks in a checkout and on the PATH. When in doubt, it takes a program to be there."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._on_path: dict[str, bool] = {}

    def fault(self, command: str, *, brought: Sequence[str] | None, in_git: bool = True) -> str:
        """Why the command cannot start. Empty if nothing is known to be missing.

        `brought` are the patterns of the files outside git that it sees, or None for all. Unless
        the checkout is what is `in_git` for it, the project's own files are not looked for.
        """
        for name, is_program in _needs(command):
            if is_program and "/" not in name:
                if not self._is_on_path(name):
                    return f"{name} is not installed, or not on the PATH."
            elif in_git or name.startswith("/"):
                path = self._root / name
                if not path.exists():
                    return f"there is no {name}."
                if is_program and not os.access(path, os.X_OK):
                    return f"{name} is not executable."
                if brought is not None and self._is_left_behind(name, brought):
                    return f"{name} is not in git, and so not in the workdir."
        return ""

    def _is_on_path(self, name: str) -> bool:
        if name not in self._on_path:
            self._on_path[name] = shutil.which(name, path=self._path) is not None
        return self._on_path[name]

    @cached_property
    def _path(self) -> str:
        """A toolchain may put the programs of the project's own environment on the PATH."""
        own = [*self._root.glob("*/bin"), *self._root.glob("*/.bin"), Path(sys.executable).parent]
        return os.pathsep.join([*os.get_exec_path(), *map(str, own)])

    def _is_left_behind(self, name: str, brought: Sequence[str]) -> bool:
        path = Path(name)
        if path.is_absolute() or path.parent.name in ("bin", ".bin"):
            return False
        return str(path) in self._untracked and not matches(str(path), brought)

    @cached_property
    def _untracked(self) -> set[str]:
        checkout, listing = Checkout(self._root), ("ls-files", "-z", "-o", "--exclude-standard")
        return set(checkout.git(*listing).split("\0")) if checkout.has_git else set()


@lru_cache(maxsize=1024)
def _needs(command: str) -> tuple[tuple[str, bool], ...]:
    """The first real program of a command, and its script if it has one. Each says if it runs.

    What comes later may be built or installed by the first, and so is not asked for.
    """
    moved = False
    for words in _simple_commands(command):
        while words and _ASSIGNMENT.match(words[0]) and not words[0].startswith("PATH="):
            words = words[1:]
        if not words or words[0] in _HARMLESS:
            moved |= words[:1] == ["cd"]
            continue
        if words[0] in _OPAQUE or not _LITERAL.fullmatch(words[0]):
            break
        needs = [(words[0], True)]
        if _INTERPRETER.fullmatch(Path(words[0]).name):
            scripts = (word for word in words[1:2] if _LITERAL.fullmatch(word))
            needs += [(word, False) for word in scripts if Path(word).suffix and word[0] != "-"]
        return tuple(
            (name, runs)
            for name, runs in needs
            if not moved or name.startswith("/") or (runs and "/" not in name)
        )
    return ()


def _simple_commands(command: str) -> Iterator[list[str]]:
    if "||" in command or "\n" in command.strip():
        return
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words: list[str] = []
    try:
        for word in lexer:
            if word in _SEPARATORS:
                yield words
                words = []
            elif word.startswith(">"):  # It may be writing the very program that comes next.
                break
            else:
                words.append(word)
    except ValueError:
        return
    yield words
