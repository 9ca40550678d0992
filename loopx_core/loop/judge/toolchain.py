"""The seam for toolchains. A toolchain knows one ecosystem, so that the loop need know none."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from attrs import field, frozen

from loopx_core.loop.programs.process import Exit
from loopx_core.state.results import TestResult


@frozen(kw_only=True)
class Conventions:
    """What an ecosystem's files are. Each tuple holds patterns, written as in `.gitignore`."""

    sources: tuple[str, ...] = ()
    """Code in its language."""
    tests: tuple[str, ...] = ()
    """Tests and their data. Existing ones are protected, and new ones are welcome."""
    configuration: tuple[str, ...] = ()
    """What configures its test runners. It is protected whether it is old or new."""
    mixed: tuple[str, ...] = ()
    """Files of which only a part may belong to the tests. `Toolchain.split` tells the parts."""
    read_by: Mapping[str, tuple[str, ...]] = field(factory=dict)
    """For a program's name, the files that are protected when a check runs that program.

    It needs one of them, so a new one is taken as a new check, which has nothing to compare with.
    """
    configured_by: Mapping[str, tuple[str, ...]] = field(factory=dict)
    """The same, for files that the program can do without. A new one is an edit, too."""
    takes_over: str = ""
    """A regular expression for what, in a new test among `sources`, switches other tests off."""
    packages: tuple[str, ...] = ()
    """Folders of installed packages. They stay in place during a check, though git ignores them."""
    caches: tuple[str, ...] = ()
    """What builds and runners keep between runs. It stays in place during a check too."""
    stale: tuple[str, ...] = ()
    """Caches that can hide an edit, and are removed before each check."""
    never_work: tuple[str, ...] = ()
    """By-products that never land, even if the project does not ignore them."""
    installed: tuple[str, ...] = ()
    """Ignored files that installing leaves in the owner's checkout. A workdir gets copies."""
    lock_files: tuple[str, ...] = ()
    """What says which packages to install. When one changes, `setup` runs again."""
    search_paths: tuple[str, ...] = ()
    """Variables that list folders. Those in the owner's checkout are moved to the workdir."""
    folder_variables: tuple[str, ...] = ()
    """Variables that name folders which its tools write to. Confined programs may do so too."""
    in_home: tuple[str, ...] = ()
    """Paths from `~` that its tools need, and that hold no credential. `--sandbox` shows them."""
    check_variables: Mapping[str, str] = field(factory=dict)
    """Variables that every check gets."""
    cannot_start: str = ""
    """A regular expression for the line by which a runner says that it never came to the tests."""
    last_resort: bool = False
    """Whether its `results` are asked for only when no other toolchain has any."""


@frozen
class Command:
    """A line of shell that a check runs: the check itself, or one that it leads to.

    One that is `in_script` stands in a shell script, and may well run the product itself.
    """

    text: str
    in_script: bool = False

    @property
    def words(self) -> list[str]:
        return re.findall(r"[\w-]+", self.text)


@frozen(kw_only=True)
class Calls:
    """What a command runs: further `commands`, and the paths of `scripts` that judge the work."""

    commands: tuple[Command, ...] = ()
    scripts: tuple[str, ...] = ()


class OldCode(Protocol):
    """The project as it was before the work."""

    def read(self, path: str) -> str:
        """The text of a file. Empty if there is none."""

    def mentions(self, word: str, patterns: Sequence[str]) -> bool:
        """Whether any file that matches one of these globs has the word, in any letter case."""


@frozen
class MixedFile:
    """A changed file that may hold both code and tests. A side that is absent has no text.

    `words` are those of every command that the checks run.
    """

    path: str
    old: str
    new: str
    words: frozenset[str]
    project: OldCode


@frozen
class Split:
    """A mixed file's two halves, put together crosswise.

    `old_tests` is the new text with the old test parts, or None if they cannot be told apart.
    `new_tests` is the old text with the new test parts.
    """

    old_tests: str | None
    new_tests: str


class Preparation(Protocol):
    """A workdir that is being made ready, beside the owner's checkout. Never write to that."""

    @property
    def checkout(self) -> Path: ...

    @property
    def folder(self) -> Path: ...

    @property
    def env(self) -> Mapping[str, str]:
        """The environment that programs get here."""

    def copy(self, path: str) -> None:
        """Copy a file or a folder from the checkout, if it is there. The copy never lands."""

    def differs(self, path: str) -> bool:
        """Whether a file here is not as the checkout has it."""

    def run(self, argv: Sequence[str]) -> Exit:
        """Run a program here, confined as a check is."""


@frozen
class TestRun:
    """One run of the check `command` in `folder`, with the variables `env`.

    `scratch` is a folder for this run alone, which it may write to. `started` is the time by the
    file system's clock, in nanoseconds. If `only` names tests, no others are needed; to run more
    is never wrong, only slower. With `goes_on`, a runner should exit with 0 although tests fail,
    so that the later commands of the check run too.
    """

    __test__ = False

    command: str
    folder: Path
    scratch: Path
    env: Mapping[str, str]
    started: int
    only: tuple[TestResult, ...] = ()
    goes_on: bool = False


@frozen
class Results:
    """The tests of one run. If its report is cut short or unreadable, `flaw` says so."""

    tests: Sequence[TestResult] = ()
    flaw: str = ""


class Toolchain(Protocol):
    """Knows one ecosystem. Subclass this, and override what that ecosystem has.

    It has a `manifest`. Every enabled toolchain is asked about every project, perhaps from
    several threads, so each method must answer "nothing" for a project that is not its own.
    """

    conventions: Conventions = Conventions()

    def calls(self, command: Command, project: OldCode) -> Calls:
        """What a command runs in turn, such as a task that a build file defines."""
        return Calls()

    def split(self, file: MixedFile) -> Split:
        """Tell the tests from the code, in a file that `conventions.mixed` matches."""
        return Split(file.new, file.old)

    def record(self, run: TestRun) -> Mapping[str, str]:
        """Variables that make its runners report each test, and run just `run.only`.

        They must not change whether any command passes, except as `run.goes_on` asks. Add to the
        values in `run.env`.
        """
        return {}

    def results(self, run: TestRun, output: str) -> Results:
        """The tests that ran, from files that the run left or from what it printed."""
        return Results()

    def prepare(self, workdir: Preparation) -> Iterable[str]:
        """Lend a new workdir the owner's packages. Returns the paths made, which never land."""
        return ()

    def borrowed(self, checkout: Path) -> Iterable[Path]:
        """The owner's installed packages, wherever they are. No agent or check can write there."""
        return ()

    def watched(self, checkout: Path) -> Iterable[Path]:
        """The owner's files that change when they install something. Then `prepare` runs again."""
        return ()

    def install(self, workdir: Preparation) -> Exit | None:
        """Make the packages agree with the lock file. Returns how the installer ended, if it ran.

        It is called before every turn and check, so it must be quick when they agree already.
        """
        return None

    def is_installed(self, path: str, workdir: Preparation) -> bool:
        """Whether a change to a borrowed package is one that installing would make too.

        Any other is an edit by hand, which cannot land and so is undone during a check.
        """
        return False

    def environment(self, folder: Path, env: Mapping[str, str]) -> Mapping[str, str]:
        """The variables to set for programs that run in `folder`."""
        return {}

    def obstacle(self, check: str, workdir: Preparation) -> str:
        """Why the check would not test the work here, and the mend. Empty if it would."""
        return ""
