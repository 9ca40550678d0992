"""Running git."""

import os
import signal
from collections.abc import Mapping
from pathlib import Path

from loopx_core.state.errors import LoopXError
from loopx_core.state.redaction import redact

# Set when LoopX is called from a git hook, these would aim every command at that repository.
REPOSITORY_VARIABLES = frozenset(
    f"GIT_{name}"
    for name in ("DIR", "WORK_TREE", "INDEX_FILE", "OBJECT_DIRECTORY", "COMMON_DIR", "PREFIX")
)


class GitError(LoopXError):
    """git failed. Its exit code and both its outputs are attributes."""

    def __init__(self, message: str, exit_code: int, stdout: bytes, stderr: str) -> None:
        super().__init__(message)
        self.exit_code, self.stdout, self.stderr = exit_code, stdout, stderr

    @property
    def lacked_room(self) -> bool:
        """Whether a disk was full, so that the same command may work later."""
        signs = ("No space left", "Disk quota", "File too large", "Out of diskspace")
        return self.exit_code == -signal.SIGXFSZ or any(sign in self.stderr for sign in signs)


def git_bytes(
    *args: str | Path,
    cwd: str | Path | None = None,
    input: str | bytes | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    hooks: bool = False,
    warnings: list[str] | None = None,
) -> bytes:
    """Run git with no prompts, and return its output. `env` adds variables.

    The repository's hooks run only with `hooks`. What git warns of is added to `warnings`.
    """
    import subprocess
    import tempfile

    inherited = {k: v for k, v in os.environ.items() if k not in REPOSITORY_VARIABLES}
    no_hooks = () if hooks else ("-c", "core.hooksPath=/dev/null")
    try:
        # A pipe would kill git, half way through its work, if it spoke after LoopX had died.
        with tempfile.TemporaryFile() as errors:
            done = subprocess.run(
                ["git", *no_hooks, "-c", "core.fsmonitor=false", *args],
                cwd=cwd,
                input=input.encode(errors="replace") if isinstance(input, str) else input or b"",
                env={**inherited, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **(env or {})},
                stdout=subprocess.PIPE,
                stderr=errors,
                timeout=timeout,
                start_new_session=True,  # Ctrl-C must not cut a snapshot short.
            )
            errors.seek(0)
            said = errors.read().decode(errors="replace").strip()
    except FileNotFoundError as error:
        cause = "git is not installed" if error.filename == "git" else f"{cwd} does not exist"
        raise GitError(f"Cannot run git: {cause}.", 127, b"", "") from None
    except subprocess.TimeoutExpired:
        raise GitError(f"git gave no answer in {timeout:g} s.", -1, b"", "") from None
    if warnings is not None:
        warnings += said.splitlines()
    if done.returncode:
        stderr = redact(said)
        cause = (
            " ".join([line.strip() for line in stderr.splitlines() if line.strip()][:3])
            or f"exit code {done.returncode}"
        )
        raise GitError(f"git failed: {cause}", done.returncode, done.stdout, stderr)
    return done.stdout


def git(
    *args: str | Path,
    cwd: str | Path | None = None,
    input: str | bytes | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> str:
    """Like `git_bytes`, as text without its last newline. Odd bytes in paths survive."""
    output = git_bytes(*args, cwd=cwd, input=input, env=env, timeout=timeout)
    return os.fsdecode(output).removesuffix("\n")


def commit_at(folder: Path, revision: str = "HEAD") -> str:
    """The commit that `revision` names in a repository, or "" if it names none."""
    try:
        return git(
            "rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}", cwd=folder
        )
    except GitError as error:
        if error.exit_code != 1:
            raise
        return ""


def is_checked_out(folder: Path, branch: str) -> bool:
    """Whether any worktree of a repository is on a branch, which must then not be moved."""
    return f"branch refs/heads/{branch}" in git(
        "worktree", "list", "--porcelain", cwd=folder
    ).split("\n")
