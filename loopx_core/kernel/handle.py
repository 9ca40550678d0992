"""`Kernel`: a handle on one project, for one actor."""

from __future__ import annotations

import atexit
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar, cast

from loopx_core.kernel.bookmarks import Bookmarks
from loopx_core.kernel.host import Host
from loopx_core.kernel.open_project import LOANS, OpenProject, default_home, find_root, open_store
from loopx_core.kernel.plugins import PluginKind
from loopx_core.kernel.summary import describe
from loopx_core.kernel.view import State
from loopx_core.state.chain import USER
from loopx_core.state.errors import Forbidden, LoopXError, NotFound, Problem, Refused, require_label
from loopx_core.state.redaction import redact
from loopx_core.state.values import LOOP, Actor, Evidence, Project, Role, Scope
from loopx_core.store.protocol import Store, StoreFault

# A command that only reads starts a fifth faster without the hooks, operations and rules.
# So `requests` is imported by the methods that need it.
if TYPE_CHECKING:
    from loopx_core.kernel.packets import Section, Source, Surface
    from loopx_core.kernel.pipeline import Applied, Pipeline
    from loopx_core.kernel.requests import Change, Ingested
    from loopx_core.kernel.transaction import Transaction
    from loopx_core.state.observations import Observation
    from loopx_core.state.operations import Note

T = TypeVar("T")


class Kernel:
    """Reads and changes one project's state. Threads may share it. Get one from `open`."""

    def __init__(self, opened: OpenProject, actor: Actor, capability: str = "") -> None:
        self._opened, self.actor, self.capability = opened, actor, capability

    @classmethod
    def open(
        cls,
        path: str | Path = ".",
        *,
        home: str | Path | None = None,
        store: str | None = None,
        actor: Actor | None = None,
    ) -> Self:
        """The project around `path`. Nothing is written there until something changes.

        `home` and `store` default to `LOOPX_HOME` and `LOOPX_STORE`. The actor is the owner,
        except inside a turn, where it is always that turn's agent.
        """
        opened = locate(path, home, store)
        if turn := current_turn(opened.home):
            actor = Actor(Role.AGENT, turn)
        if opened.files:
            opened.files.require_in(opened.store.reader(), opened.project, opened.store.location)
        return cls(opened, actor or Actor(Role.OWNER))

    @classmethod
    def behind(cls, state: State) -> Self:
        """A handle on the project that a view shows, with the same actor."""
        return cls(state._opened, state.actor, state.capability)

    def acting_as(self, actor: Actor) -> Kernel:
        """A handle for another actor. An agent cannot become anything but an agent."""
        if self.actor.role is Role.AGENT and actor.role is not Role.AGENT:
            raise Forbidden("Inside a turn, LoopX acts as that turn's agent. Ask the owner.")
        require_label(str(actor), "An actor's name")
        return Kernel(self._opened, actor, self.capability)

    def for_capability(self, name: str) -> Kernel:
        """A handle with the same actor that reads and writes this capability's records.

        `NAME@PERSON` has records of its own, for somebody other than the owner. What is private
        there is seen only through a handle of that very name, and not in the owner's log.
        """
        if "/" in require_label(name, "A capability's name"):
            raise LoopXError(f"A capability's name cannot hold a slash: {name!r}.")
        return Kernel(self._opened, self.actor, name)

    def as_loop(self) -> Kernel:
        """The handle that the loop works through. It alone can record turns and proofs."""
        return Kernel(self._opened, LOOP)

    def for_project(self, id: str) -> Kernel:
        """A handle on any project in the store, with its settings files read afresh."""
        opened = self._opened
        if id != opened.project and (
            id == USER or not id.isalnum() or not opened.store.reader().head(id)[0]
        ):
            raise NotFound(f"There is no project {id!r:.60}.")
        return Kernel(_reopened(opened, id), self.actor, self.capability)

    def reread_settings(self) -> None:
        """Take in edits to the settings files. If one is bad, it raises and nothing changes."""
        self._opened.reread_settings()

    def for_goal(self, id: str) -> Kernel:
        """A handle on the checkout in which a goal was added, if this machine still has it."""
        opened, path = self._opened, self.state().goal(id).root
        if not path or Path(path) == opened.root or not Path(path).is_dir():
            return self
        there = OpenProject(opened.home, opened.store, opened.plugins, Path(path))
        return (
            Kernel(there, self.actor, self.capability) if there.project == opened.project else self
        )

    def projects(self) -> list[Project]:
        """Every project in the store, by name."""
        state = self.state(public=True)
        found = (state.find(Project, id) for id in self.store.reader().chains() if id != USER)
        return sorted(filter(None, found), key=lambda project: (project.name, project.id))

    @property
    def project_id(self) -> str:
        return self._opened.project

    @property
    def root(self) -> Path | None:
        """The owner's checkout; None if this machine has none."""
        return self._opened.root

    @property
    def home(self) -> Path:
        return self._opened.home

    @property
    def machine(self) -> str:
        """The name that tells this home from others that share the store."""
        return self._opened.machine

    @property
    def project_folder(self) -> Path:
        """This project's share of the home: its snapshots, turn logs and locks."""
        return self._opened.folder

    def redact(self, text: str) -> str:
        """The text, with credentials masked as they are in public evidence."""
        return redact(text, self._opened.secrets)

    @property
    def secrets(self) -> tuple[str, ...]:
        """The values that are masked in all that this process writes, longest first."""
        return self._opened.secrets

    def keep_secret(self, values: Iterable[str]) -> None:
        """Add to `secrets`, which start as the environment's variables that are named like one."""
        self._opened.keep_secret(values)

    def turn_folder(self, turn: str) -> Path:
        """Where a turn that ran on this machine has its private files, until they expire.

        They are `brief.md`, `output.log`, `activity.log`, `check.log` and `diff.patch`.
        """
        return self._opened.folder / "turns" / self.state().turn(turn).id

    @property
    def store(self) -> Store:
        return self._opened.store

    @property
    def plugins(self) -> Host:
        return self._opened.plugins

    def register(self, name: str, plugin: object, kind: str = PluginKind.CAPABILITY) -> None:
        """Add a plugin of any kind to this kernel without packaging it.

        It is on unless a setting turns it off.
        """
        self._opened.plugins.register(name, plugin, PluginKind(kind))

    def state(self, *, public: bool = False) -> State:
        """A view for this thread. Each call on it sees what is committed; `now` stays fixed."""
        return State(self._opened, self.store.reader(), self.actor, self.capability, public=public)

    def bookmarks(self, scope: Scope = Scope.PROJECT) -> Bookmarks:
        return Bookmarks(
            self.store, USER if scope == Scope.USER else self.project_id, self.capability
        )

    def wait_for_change(self, version: int | None, timeout: float) -> int:
        """Block until any project changes, or for `timeout`. Pass what the last call returned."""
        return self.store.wait(version, timeout)

    def ingest(self, capability: str, source: Source) -> Ingested:
        """Have a capability read input, and validate the result. Nothing is written."""
        from loopx_core.kernel import requests

        return requests.ingest(self, capability, source)

    def validate(self, observation: Observation) -> tuple[Problem, ...]:
        """What the enabled capabilities, and this handle's own, would object to just now."""
        from loopx_core.kernel import requests

        return requests.validate(self, observation)

    def apply_transition(
        self, change: Change, *, key: str = "", scope: Scope = Scope.PROJECT
    ) -> Applied:
        """Make a change, whole or not at all. A second call with the same `key` does nothing.

        `change` is a `Transition`, an observation, operations, or a function that is given the
        state inside the transaction and returns operations. Raises `Refused` if a rule or a
        capability objects.
        """
        from loopx_core.kernel import requests

        return requests.apply(self, change, key, scope)

    def record_evidence(
        self, evidence: Note | Sequence[Problem], *, key: str = "", scope: Scope = Scope.PROJECT
    ) -> Evidence:
        """Add a note, or problems as `change.refused`. No capability can veto this."""
        from loopx_core.kernel import requests

        return requests.record(self, evidence, key, scope)

    def transact(self, body: Callable[[Transaction], T]) -> T:
        """Run `body` in one transaction, and return its result. If it raises, nothing is written.

        Use it where a change has steps that must see each other. `body` may run more than once.
        """
        from loopx_core.kernel.transaction import Transaction

        result, _ = self._transact(
            lambda pipeline: body(Transaction(pipeline, self.actor, self.capability))
        )
        return cast(T, result)

    def _transact(
        self, body: Callable[[Pipeline], T], scope: Scope = Scope.PROJECT, key: str = ""
    ) -> tuple[T | None, Applied]:
        from loopx_core.kernel.pipeline import transact

        opened = self._opened
        result, applied = transact(
            opened, self.actor, body, scope=scope, key=key and f"{self.capability}/{key}"
        )
        if applied.erased:
            from loopx_core.kernel.erasing import scrub

            everywhere = opened.home.glob("projects/*")
            scrub(everywhere if scope == Scope.USER else [opened.folder], applied.erased)
        if opened.root and scope != Scope.USER:
            if opened.project not in _unmirrored:
                self._remember_root()
            _unmirrored[opened.project] = self
            if applied.ids("evidence.erased"):
                self.refresh_files()
        return result, applied

    def _remember_root(self) -> None:
        marks, name = Bookmarks(self.store, self.project_id, ""), f"root/{self._opened.machine}"
        if marks.get(name) != str(self.root):
            marks.set(name, str(self.root))

    def project(
        self,
        surface: Surface,
        goal: str | None = None,
        todo: str | None = None,
        *,
        public: bool = False,
    ) -> list[Section]:
        """Every enabled capability's sections, redacted. One that fails says so in its place."""
        from loopx_core.kernel import requests

        return requests.project(self, surface, goal, todo, public)

    def _view(
        self,
        capability: str,
        goal: str | None = None,
        todo: str | None = None,
        public: bool = False,
    ) -> State:
        return State(
            self._opened,
            self.store.reader(),
            self.actor,
            capability,
            public=public,
            goal_id=goal,
            todo_id=todo,
        )

    def refresh_files(self) -> None:
        """Bring the project's `.loopx/` up to date. `close` and the program's exit do so too."""
        opened = self._opened
        if opened.files and opened.root and opened.root.is_dir() and opened.home not in LOANS:
            _unmirrored.pop(opened.project, None)
            view = self.as_loop().state(public=True)
            opened.files.refresh(
                self.store.reader(), opened.project, self.store.location, lambda: describe(view)
            )

    def close(self) -> None:
        self.refresh_files()
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def current_turn(home: Path) -> str:
    """The turn that this process is part of. A kernel with a home of its own is in none."""
    return os.environ.get("LOOPX_TURN", "") if home == default_home() else ""


def locate(path: str | Path, home: str | Path | None, store: str | None) -> OpenProject:
    plugins, folder = Host(), Path(home).absolute() if home else default_home()
    try:
        backend = open_store(store, folder, plugins)
        if not (current_turn(folder) and (project := os.environ.get("LOOPX_PROJECT"))):
            return OpenProject(folder, backend, plugins, find_root(Path(path).resolve()))
        if backend.reader().head(project)[0]:
            return _reopened(OpenProject(folder, backend, plugins, None, project), project)
    except StoreFault:
        if not current_turn(folder):
            raise
    except OSError as error:
        if not current_turn(folder):
            raise LoopXError(f"Cannot open {error.filename or folder}: {error.strerror}.") from None
    raise Forbidden(
        "A program in a turn cannot open the store.\n"
        "Run the command `loopx`, or report through $LOOPX_RESULT."
    )


def _reopened(near: OpenProject, project: str) -> OpenProject:
    """A project of the same store, in the folder where this machine last changed it."""
    beside = partial(OpenProject, near.home, near.store, near.plugins)
    if near.root and project == near.project:
        return beside(near.root, project)
    path = Bookmarks(near.store, project, "").get(f"root/{near.machine}")
    # The folder may have gone, or hold another project by now.
    if not (path and Path(path).is_dir()):
        return beside(None, project)
    try:
        there = beside(Path(path))
    except Refused:  # Its loopx.toml is bad, which should fail only those who read settings.
        return beside(Path(path), project)
    return there if there.project == project else beside(None, project)


_unmirrored: dict[str, Kernel] = {}
"""The projects that this process has changed since it last wrote their files."""


@atexit.register
def _refresh_all() -> None:
    for kernel in list(_unmirrored.values()):
        with suppress(LoopXError, OSError):  # The next command tries again, and says why.
            kernel.refresh_files()
