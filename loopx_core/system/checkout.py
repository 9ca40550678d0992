"""The owner's checkout, as the owner's own git sees it."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from loopx_core.state.errors import LoopXError
from loopx_core.system.git import GitError, commit_at, git

# Without these filters, git would store in the clear what is meant to be encrypted or kept apart.
_VITAL_FILTERS = {
    "lfs": "Install Git LFS, then run: git lfs install && git lfs pull",
    "git-crypt": "Install git-crypt, then run: git-crypt unlock",
    "crypt": "Set transcrypt up in this clone.",
}


class Survey(NamedTuple):
    head: str
    branch: str
    uncommitted: dict[str, str]


class Checkout:
    """A folder of the owner's, which need not have git. Its configuration is read once."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @property
    def has_git(self) -> bool:
        return (self.root / ".git").exists()

    def git(self, *args: str | Path, input: str | bytes = "") -> str:
        return git(*args, cwd=self.root, input=input)

    def head(self) -> str:
        """The commit that is checked out. Empty if there is none."""
        return commit_at(self.root) if self.has_git else ""

    def branch(self) -> str:
        """The branch that is checked out. Empty if there is none."""
        return self.git("branch", "--show-current") if self.has_git else ""

    def tip(self, branch: str) -> str:
        """The commit that a branch is at. Empty if there is no such branch."""
        return commit_at(self.root, f"refs/heads/{branch}") if branch and self.has_git else ""

    def earlier_tips(self, branch: str) -> list[str]:
        """Where a branch has been, newest first, as far as git remembers."""
        if not self.tip(branch):
            return []
        return self.git("rev-list", "-g", "-500", f"refs/heads/{branch}", "--").split()

    @property
    def signs(self) -> bool:
        return self.is_on("commit.gpgsign")

    @cached_property
    def _folders(self) -> list[Path]:
        options = ("--path-format=absolute", "--git-dir", "--git-common-dir")
        return [Path(line) for line in self.git("rev-parse", *options).split("\n")]

    @property
    def git_dir(self) -> Path:
        """What is this worktree's own, such as its index."""
        return self._folders[0]

    @property
    def common_dir(self) -> Path:
        """What all worktrees of the repository share, such as its objects."""
        return self._folders[1]

    @cached_property
    def config(self) -> list[tuple[str, str]]:
        """Every setting in force here, from every file that git would read, in git's order."""
        entries = (entry.partition("\n") for entry in self.git("config", "-z", "-l").split("\0"))
        return [(name, value if newline else "true") for name, newline, value in entries if name]

    def setting(self, name: str) -> str:
        return dict(self.config).get(name, "")

    def is_on(self, name: str) -> bool:
        return self.setting(name).lower() in ("true", "yes", "on", "1")

    @property
    def promisors(self) -> list[str]:
        """The remotes from which a partial clone gets the objects that it lacks."""
        keys = (re.fullmatch(r"remote\.(.+)\.promisor", name) for name, _ in self.config)
        named = [key[1] for key in keys if key and self.is_on(key[0])]
        return list(filter(None, dict.fromkeys([*named, self.setting("extensions.partialclone")])))

    @property
    def sparse_patterns(self) -> bytes | None:
        """Which paths a sparse checkout has. None for a whole one."""
        if not (self.has_git and self.is_on("core.sparsecheckout")):
            return None
        with suppress(FileNotFoundError):
            return (self.git_dir / "info" / "sparse-checkout").read_bytes()
        return None

    @cached_property
    def hooks(self) -> dict[str, Path]:
        """The hooks that git would run here, by name."""
        if not self.has_git:
            return {}
        # The last is LoopX's own, with which it keeps its git from running any.
        paths = [value for name, value in self.config if name == "core.hookspath"][:-1]
        named = paths[-1] if paths else ""
        folder = self.root / Path(named).expanduser() if named else self.common_dir / "hooks"
        files = (path for path in folder.glob("*") if not path.suffix and path.is_file())
        return {path.name: path for path in files if os.access(path, os.X_OK)}

    def info(self, name: str) -> bytes:
        """A file such as `info/exclude`. Empty if there is none."""
        if self.has_git and (path := self.common_dir / "info" / name).is_file():
            return path.read_bytes()
        return b""

    def global_excludes(self) -> bytes:
        default = f"{os.environ.get('XDG_CONFIG_HOME') or '~/.config'}/git/ignore"
        path = self.root / Path(self.setting("core.excludesfile") or default).expanduser()
        return path.read_bytes() if path.is_file() else b""

    def refs(self) -> str:
        """The branches, remote branches and tags, as the lines of a `packed-refs` file."""
        if not self.has_git:
            return ""
        kinds = ("refs/heads", "refs/remotes", "refs/tags")
        listed = self.git("for-each-ref", "--format=%(objectname) %(refname)", *kinds)
        return f"{listed}\n" if listed else ""

    def untracked(self, *options: str) -> list[str]:
        """The files and folders that are not in git."""
        if not self.has_git:
            return []
        names = self.git("ls-files", "-z", "-o", "--directory", *options)
        return [name.rstrip("/") for name in names.split("\0") if name]

    def uncommitted(self, *, every_file: bool = False) -> dict[str, str]:
        """Each path that `git status` lists, with its two letters."""
        untracked = "-uall" if every_file else "-unormal"
        status = ("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", untracked)
        return {entry[3:]: entry[:2] for entry in self.git(*status).split("\0") if entry}

    def survey(self) -> Survey:
        """HEAD, the branch and every uncommitted file, from one run of git."""
        status = ("--no-optional-locks", "status", "--porcelain=2", "-z", "--no-renames", "-uall")
        headers, files = {}, {}
        for entry in self.git(*status, "--branch", "--no-ahead-behind").split("\0"):
            kind, _, rest = entry.partition(" ")
            if kind == "#":
                name, _, value = rest.partition(" ")
                headers[name] = "" if value in ("(initial)", "(detached)") else value
            elif kind == "?":
                files[rest] = "??"
            elif kind:
                files[rest.split(" ", 9 if kind == "u" else 7)[-1]] = rest[:2]
        return Survey(headers["branch.oid"], headers["branch.head"], files)

    def hashes(self, paths: Iterable[str]) -> dict[str, str]:
        """The id that git would give each of these that is an ordinary file."""
        files = [p for p in paths if (self.root / p).is_file() and not (self.root / p).is_symlink()]
        # git reads a line that starts with a quote as a C string, which can hold any name.
        escaped = (re.sub(r'["\\]', r"\\\g<0>", path).replace("\n", "\\n") for path in files)
        listed = os.fsencode("".join(f'"{path}"\n' for path in escaped))
        ids = self.git("hash-object", "--stdin-paths", input=listed).split() if files else []
        return dict(zip(files, ids, strict=True))

    def submodules(self) -> list[str]:
        if not ((self.root / ".gitmodules").exists() and self.has_git):
            return []
        entries = self.git("ls-files", "-z", "--stage").split("\0")
        return [entry.partition("\t")[2] for entry in entries if entry.startswith("160000")]

    def require_filters(self) -> None:
        """Refuse if git here could not store or check out the project's files as it is meant to."""
        for name in self.filters():
            commands = [
                self.setting(f"filter.{name}.{job}") for job in ("process", "clean", "smudge")
            ]
            family = "git-crypt" if name.startswith("git-crypt") else name
            if not any(commands) and family in _VITAL_FILTERS:
                raise LoopXError(
                    f"The project's files need the git filter {name}, which is not set up here.\n"
                    f"{_VITAL_FILTERS[family]}"
                )
            for program in filter(None, map(_program, commands)):
                if not shutil.which(self.root / program if "/" in program else program):
                    raise LoopXError(
                        f"The git filter {name} runs {program}, which is not installed.\n"
                        "Install it, or put it on the PATH, and try again."
                    )

    def filters(self) -> list[str]:
        """The names of the filters that the project's attributes ask for."""
        if not self.has_git:
            return []
        texts = [self.info("attributes")]
        for name in self.git("ls-files", "-z", "--", ":(glob)**/.gitattributes").split("\0"):
            if name and (self.root / name).is_file():
                texts.append((self.root / name).read_bytes())
        lines = b"\n".join(texts).decode("utf-8-sig", "replace")
        return sorted(set(re.findall(r"(?m)^[^#\n].*?\sfilter=(\S+)", lines)))

    def remote_url(self, remote: str) -> str:
        """Where a remote is. `remote` is its name, or a URL or a path already."""
        if self.has_git:
            with suppress(GitError):
                remote = self.git("remote", "get-url", "--", remote)
        return str(self.root / remote) if (self.root / remote).exists() else remote


def _program(command: str) -> str:
    """The program that a shell command starts, if its first word plainly names one."""
    try:
        first = next(iter(shlex.split(command)), "")
    except ValueError:
        return ""
    is_plain = re.fullmatch(r"[\w./ +-]+", first) and first not in ("exec", "cd", "if", "command")
    return first if is_plain else ""
