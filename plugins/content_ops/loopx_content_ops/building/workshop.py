"""A scratch copy of a site, in which its generator runs confined."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import attrs

from loopx_core import (
    GitError,
    Kernel,
    LoopXError,
    Role,
    Sandbox,
    agent_environment,
    git,
    printable,
    redact,
    sandbox_for,
    spawn,
)

from ..habits import habits_of
from ..settings import NO_BUILD, ContentSettings
from ..site import Site
from ..trees import Folder
from .output import Output

_ERROR_LINES, _LOG_BYTES = 12, 512 * 1024
_COMPLAINT = re.compile(r"(?i)\b(error|fatal|exception|warn(ing)?|aborted|could not|cannot)\b")


class BuildFailed(LoopXError):
    """The message is the gist of what the generator said, and `complaints` all its errors."""

    def __init__(self, message: str, complaints: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.complaints = complaints


def why_no_build(site: Site | None, settings: ContentSettings) -> str:
    """Empty if the site can be built here."""
    if settings.build == NO_BUILD:
        return f'content_ops.build is "{NO_BUILD}"'
    if site is None:
        return "LoopX does not have the site's files"
    if settings.build:
        return ""
    if not habits_of(site).command(Path(), future=False):
        return "no command is known for it; set content_ops.build"
    programs = [site.generator.value]
    if site.is_file(site.key("Gemfile")) and site.is_file(site.key("Gemfile.lock")):
        programs.append("bundle")
    found = any(shutil.which(name, path=_search_path(site)) for name in programs)
    return "" if found else f"{site.generator} is not installed"


def _search_path(site: Site) -> str:
    """The site's own virtual environment comes first, and LoopX's last."""
    own = [home / ".venv/bin" for home in (site.tree.home / site.root, site.tree.home)]
    return os.pathsep.join(map(str, [*own, *os.get_exec_path(), Path(sys.executable).parent]))


@contextmanager
def workshop(kernel: Kernel, site: Site, settings: ContentSettings) -> Iterator["Workshop"]:
    with tempfile.TemporaryDirectory(prefix="loopx-site-", ignore_cleanup_errors=True) as scratch:
        yield Workshop(kernel, site, settings, Path(scratch).resolve())


class Workshop:
    def __init__(
        self, kernel: Kernel, site: Site, settings: ContentSettings, scratch: Path
    ) -> None:
        self._kernel, self._site, self._settings, self._scratch = kernel, site, settings, scratch
        self._habits, self._builds = habits_of(site), 0
        # Under its own name, by which a theme's example site finds the theme.
        self._copy = scratch / "source" / (site.tree.home.name or "site")
        self._copy.mkdir(parents=True)
        (scratch / "tmp").mkdir()
        if (site.tree.home / ".git").exists():
            with suppress(GitError):  # For the dates of pages. Hugo's enableGitInfo needs it.
                git("clone", "-q", "--shared", "--no-checkout", site.tree.home, self._copy)
        site.tree.copy_to(self._copy, str(site.workdir))
        self._changed: set[str] = set()
        if site.drafts:
            shutil.rmtree(self._copy / site.drafts, ignore_errors=True)

    def build(self, changes: Mapping[str, bytes | None], *, future: bool = False) -> Output:
        """The site as it is, with only these changes. Raises `BuildFailed`."""
        site, folder = self._site, Folder(self._copy)
        undone = self._changed - changes.keys()
        originals = {key: site.read(key) if site.is_file(key) else None for key in undone}
        for key, data in {**originals, **changes}.items():
            file = folder.locate(site.path(key))
            try:
                file.unlink(missing_ok=True)
                if data is not None:
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.write_bytes(data)
            except OSError as error:
                raise BuildFailed(f"{key} cannot be written: {error.strerror}") from None
        self._changed = set(changes)
        self._builds += 1
        output = self._scratch / f"output{self._builds}"
        self._run(output, future=future)
        if self._settings.output:
            made = Path(self._copy, site.workdir, self._settings.output)
            if made.is_dir() and made.resolve().is_relative_to(self._scratch):
                made.rename(output)
        if not output.is_dir() or output.is_symlink():
            raise BuildFailed(
                "it wrote no site; write to $LOOPX_CONTENT_OUTPUT, or set content_ops.output"
            )
        return Output(output, self._habits.base_url, site.text(site.key("netlify.toml")))

    def _run(self, output: Path, *, future: bool) -> None:
        settings, site = self._settings, self._site
        argv = (
            ["sh", "-c", settings.build]
            if settings.build
            else self._habits.command(output, future=future)
        )
        env = agent_environment(self._kernel, self._kernel.state().settings()) | {
            "PATH": _search_path(site),
            "LOOPX_CONTENT_OUTPUT": str(output),
            "XDG_CACHE_HOME": str(self._scratch / "cache"),
            "TMPDIR": str(self._scratch / "tmp"),
            "NO_COLOR": "1",
        }
        with tempfile.TemporaryFile() as log:
            try:
                with spawn(
                    argv,
                    cwd=self._copy / site.workdir,
                    env=env,
                    sandbox=self._sandbox(),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                ) as process:
                    code = process.wait(settings.build_timeout)
            except subprocess.TimeoutExpired:
                raise BuildFailed(f"it took more than {settings.build_timeout}") from None
            if code:
                log.seek(max(0, log.tell() - _LOG_BYTES))
                said = log.read().decode(errors="replace").replace(f"{self._copy}/", "")
                lines = [line.strip()[:500] for line in printable(redact(said)).splitlines()]
                errors = [line for line in lines if re.match("(?i)error", line)]
                raise BuildFailed(_gist(lines) or f"it exited with {code}", errors)

    def _sandbox(self) -> Sandbox | None:
        """Tighter than an agent's: a draft can hold code, and a build needs to write only here."""
        kernel, home = self._kernel, self._site.tree.home
        try:
            usual = sandbox_for(
                kernel.state().settings(), self._scratch, kernel=kernel, readable=[home]
            )
        except LoopXError:
            if kernel.actor.role is Role.AGENT:
                return None  # It runs inside a turn, under whatever confines the agent itself.
            raise
        if usual is None:
            return None
        tight = attrs.evolve(usual, writable=(self._scratch,), network=self._settings.build_network)
        try:
            tight.plugin()
        except LoopXError:  # Not every system's sandbox can cut the network.
            return attrs.evolve(tight, network=True)
        return tight


def _gist(log: Sequence[str]) -> str:
    """The lines that complain, without a stack trace, and the last few."""
    lines = [line for line in log if line and not re.match(r"from /|at .*:\d+:\d+|File \"/", line)]
    kept = [at for at, line in enumerate(lines) if _COMPLAINT.search(line)][-_ERROR_LINES:]
    last = range(len(lines))[-2 if kept else -_ERROR_LINES :]
    return "\n".join(dict.fromkeys(lines[at] for at in sorted({*kept, *last})))
