"""A workbench in a temporary folder, for code that nobody has vouched for."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from loopx_core.kernel.host import Host
from loopx_core.kernel.open_project import default_home
from loopx_core.kernel.seams import Seams
from loopx_core.loop.judge.answers import Answers
from loopx_core.loop.programs.logs import Log
from loopx_core.loop.programs.place import Place
from loopx_core.loop.programs.process import MARK
from loopx_core.loop.work.confinement import sandbox_of
from loopx_core.loop.work.vault import Vault
from loopx_core.loop.work.workbench import Workbench
from loopx_core.loop.work.workdir import Workdir
from loopx_core.state.redaction import find_credentials, redact
from loopx_core.state.settings import Settings
from loopx_core.system.checkout import Checkout
from loopx_core.system.git import REPOSITORY_VARIABLES

_NEVER = (
    *("*TOKEN*", "*SECRET*", "*PASSWORD*", "*PASSWD*", "*CREDENTIAL*"),
    *("*_KEY", "*_KEY_*", "*_JWT*"),
    *("*AUTH", "*AUTH_*", "*_ASKPASS", "GIT_CONFIG*", "LOOPX_*", *REPOSITORY_VARIABLES),
    *("GITHUB_*", "ACTIONS_*", "RUNNER_*", "INPUT_*", "CI_*", "GITLAB_*"),
)
_HARMLESS = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_*", "TZ", "TERM", "CI", "*_PROXY")


class TemporaryBench(Workbench):
    """Where the judge runs checks when there is no goal.

    All that it makes is in `folder`. `passed_on` are variables that programs get in any case.
    """

    def __init__(
        self,
        owner: Checkout,
        folder: Path,
        base: str,
        settings: Settings,
        plugins: Host,
        *,
        passed_on: Sequence[str],
        listener: Callable[[str], None],
        stop: threading.Event,
    ) -> None:
        self._folder, self._base, self._passed_on = folder, base, passed_on
        self._listener, self._answers = listener, Answers()
        self._mark = MARK + os.urandom(8).hex()
        vault = Vault(folder / "own" / "git" / "vault", owner)
        workdir = Workdir(vault, folder / "1", folder / "own" / "slot", owner.root.name)
        workdir.acquire()
        super().__init__(vault, workdir, settings, Seams(plugins, settings, stop), stop)

    @property
    def base(self) -> str:
        return self._base

    @property
    def answers(self) -> Answers:
        return self._answers

    @cached_property
    def environment(self) -> Mapping[str, str]:
        return {name: value for name, value in os.environ.items() if self._is_given(name, value)}

    def _is_given(self, name: str, value: str) -> bool:
        """A secret can have any name, so the strict level gives only what is known to be none."""
        if name in self._passed_on or name.startswith(MARK):
            return True
        refused = any(fnmatchcase(name.upper(), glob) for glob in _NEVER)
        if refused or any(fnmatchcase(name, glob) for glob in self.settings.hide_env):
            return False
        if find_credentials(value):
            return False
        is_place = all(part[:1] == "/" and os.path.lexists(part) for part in value.split(":"))
        is_harmless = any(fnmatchcase(name.upper(), glob) for glob in _HARMLESS)
        return is_place or is_harmless or not self.settings.sandbox

    def confined(self, folder: Path, env: Mapping[str, str]) -> Place:
        """A CI system leaves its token in the checkout's git configuration, or beside it."""
        hidden = [default_home(), self._folder / "own", self.owner.common_dir / "config"]
        return Place(folder, env, sandbox_of(self, folder, hidden=hidden), self._mark, self.stop)

    def alone(self) -> AbstractContextManager[object]:
        return nullcontext()

    def log(self) -> Log:
        return Log(self._folder / "own" / "check.log")

    def tell(self, text: str) -> None:
        self._listener(redact(text))
