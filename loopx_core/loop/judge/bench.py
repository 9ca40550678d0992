"""The place in which the judge runs checks."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from attrs import frozen

from loopx_core.kernel.seams import Seams
from loopx_core.loop.judge.answers import Answers
from loopx_core.loop.judge.enabled_toolchains import Toolchains
from loopx_core.loop.programs.logs import Log
from loopx_core.loop.programs.place import Place
from loopx_core.loop.programs.process import Exit
from loopx_core.state.settings import Settings
from loopx_core.system.checkout import Checkout
from loopx_core.system.repository import Repository


@frozen
class Laid:
    """A commit, laid out to be checked.

    `scratch` is a folder outside it that its programs may write to. `set_aside` names what was
    moved out of the way because it cannot land. If the commit's packages could not be installed,
    `failed_setup` says how that ended.
    """

    place: Place
    scratch: Path
    set_aside: Sequence[str] = ()
    failed_setup: Exit | None = None


class Bench(Protocol):
    """A repository, a folder to lay its commits out in, and the rules to judge them by."""

    @property
    def repository(self) -> Repository: ...

    @property
    def settings(self) -> Settings: ...

    @property
    def owner(self) -> Checkout: ...

    @property
    def secrets(self) -> Collection[str]:
        """The values of the owner's own credentials."""

    @property
    def seams(self) -> Seams: ...

    @property
    def toolchains(self) -> Toolchains: ...

    @property
    def answers(self) -> Answers:
        """What checks have said here, and still holds."""

    def laid_out(self, commit: str, *, in_checkout: bool = False) -> AbstractContextManager[Laid]:
        """Hold exactly this commit for the block, with no other check running.

        With `in_checkout` the owner's own folder holds it already, and is used as it is.
        Raises `Interrupted` if the job was told to stop.
        """

    def revealed(self, commit: str) -> AbstractContextManager[Laid]:
        """As `laid_out`, with the files of the hidden check, which no other program can read."""

    def packages_changed_since(self, moment: float) -> bool:
        """Whether an agent has touched the installed packages since then."""

    def log(self) -> Log:
        """Where the output of checks goes."""

    def tell(self, text: str) -> None:
        """Say in a line what is being checked."""
