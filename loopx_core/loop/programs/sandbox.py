"""`Sandbox`: which paths a program is to have, and the plugin that holds it to that."""

import os
import shutil
import site
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from attrs import field, frozen

from loopx_core.kernel.discovery import entry_points
from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.host import Host
from loopx_core.kernel.open_project import default_home
from loopx_core.kernel.plugins import PluginKind
from loopx_core.kernel.seams import Seams
from loopx_core.loop.programs.keys import key_stores
from loopx_core.loop.programs.policy import Access, Confiner, Policy, Rule
from loopx_core.state.errors import LoopXError
from loopx_core.state.settings import Settings

TMP = Path("/tmp")


class NoSandbox(LoopXError):
    """No enabled sandbox can hold a policy on this machine."""


@frozen
class Sandbox:
    """What a program may touch. The machine is read-only, apart from the `writable` paths.

    `hidden` paths cannot be read. Nor can `private` folders, of which the program may get empty
    ones of its own. The deepest path decides, so `readable` and `writable` ones show through,
    and a `readable` one inside a `writable` one is protected. Missing paths are skipped.
    Without `network`, not even loopback is shared. `devices` lends it those of the machine.
    """

    hidden: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()
    network: bool = True
    private: tuple[Path, ...] = field(default=(TMP,), kw_only=True)
    devices: bool = field(default=False, kw_only=True)
    _seams: Seams = field(
        factory=lambda: Seams(Host(), Settings()), kw_only=True, eq=False, repr=False
    )

    @classmethod
    def around(cls, kernel: Kernel, *writable: Path, readable: Iterable[Path] = ()) -> "Sandbox":
        """One that hides the store and the owner's keys. Raises `LoopXError` if none works."""
        seams = Seams(
            kernel.plugins, kernel.state().settings(), faults=kernel.as_loop().bookmarks()
        )
        mirrors = kernel.root.glob(".loopx*") if kernel.root else ()
        hidden, private = (*store_files(kernel), *mirrors), (TMP, *key_stores(Path.home()))
        sandbox = cls(hidden, tuple(readable), writable, private=private, seams=seams)
        sandbox.plugin()
        return sandbox

    def plugin(self) -> str:
        """The name of the plugin that would hold it. Raises `LoopXError` if none can."""
        return self._choose(Policy(cwd=Path("/"), network=self.network, devices=self.devices))

    def wrap(self, argv: Sequence[str], cwd: Path, writable: Iterable[Path] = ()) -> list[str]:
        """The command line that runs `argv` inside, with these `writable` paths besides."""
        policy = self.policy(cwd, writable, program=argv[0])

        def wrap(confiner: Confiner) -> list[str]:
            wrapped = confiner.wrap(policy, argv)
            if not (isinstance(wrapped, list) and wrapped):
                raise TypeError(f"it gave {wrapped!r:.60}, not a command line")
            return [os.fspath(word) for word in wrapped]

        return self._seams.call(PluginKind.SANDBOX, self._choose(policy), "wrap", wrap)

    def policy(self, cwd: Path, writable: Iterable[Path] = (), program: str = "") -> Policy:
        """What a plugin is told to hold, for a program that starts in `cwd`."""
        private, hidden = _existing(self.private), _existing(self.hidden)
        readable = _existing(self.readable)
        # A private folder would hide the programs that are installed in it.
        shown = _existing(_programs_in(private.values(), program))
        writes = _existing([*self.writable, *writable])
        guarded = {**readable, **hidden}
        opened = [real for path, real in writes.items() if not _leads_into(guarded, path, real)]
        wanted = dict.fromkeys([*shown.values(), *readable.values()], Access.READ)
        wanted |= dict.fromkeys(opened, Access.WRITE)
        wanted |= dict.fromkeys(hidden.values(), Access.HIDE)
        emptied = set(private.values()).difference(opened, readable.values())
        wanted |= dict.fromkeys(emptied, Access.EMPTY)
        rules = tuple(_without_repeats(wanted))
        return Policy(cwd=cwd.resolve(), rules=rules, network=self.network, devices=self.devices)

    def _choose(self, policy: Policy) -> str:
        kind, obstacles = PluginKind.SANDBOX, []
        ranks = {n: getattr(self._seams.load(kind, n), "rank", 0) for n in self._seams.names(kind)}
        for name in sorted(ranks, key=ranks.__getitem__):
            obstacle = self._seams.call(kind, name, "obstacle", lambda c: c.obstacle(policy))
            if not obstacle:
                return name
            obstacles.append(f"- {name}: {obstacle}")
        causes = obstacles or ["- No sandbox is enabled. See: loopx plugins list"]
        raise NoSandbox("\n".join(["No sandbox works here. Nothing was run without it.", *causes]))


def store_files(kernel: Kernel) -> list[Path]:
    """LoopX's home, a store that is kept elsewhere, and what holds a shared store's password."""
    database = Path(kernel.store.location)
    beside = database.parent.glob(f"{database.name}*") if database.is_absolute() else ()
    homes = [kernel.home]
    # A scratch store, such as an eval's, must not open the owner's own to its agents. Inside a
    # turn that one is hidden already, apart from the turn's workdir.
    if not os.environ.get("LOOPX_TURN"):
        homes.append(default_home())
    return [*homes, *beside, *map(Path, getattr(kernel.store, "secret_files", ()))]


@cache
def own_code() -> tuple[Path, ...]:
    """Where Python, LoopX and its plugins are installed. Editable ones are outside the prefix."""
    folders = [Path(sys.prefix), Path(sys.base_prefix)]
    if site.ENABLE_USER_SITE:
        folders.append(Path(site.getusersitepackages()))
    names = {point.target.partition(":")[0].partition(".")[0].strip() for point in entry_points()}
    for spec in filter(None, map(find_spec, sorted(filter(str.isidentifier, names)))):
        folders += map(Path, spec.submodule_search_locations or filter(None, [spec.origin]))
    return tuple(dict.fromkeys(folders))


def _existing(paths: Iterable[Path]) -> dict[Path, Path]:
    """Each path that exists, with where it really is."""
    found = {}
    for path in paths:
        named = path.expanduser()
        if os.path.exists(named):  # noqa: PTH110  `Path.exists` raises where it may not look.
            found[named] = Path(os.path.realpath(named))
    return found


def _leads_into(guarded: Mapping[Path, Path], path: Path, real: Path) -> bool:
    """Whether a link leads a path into what is guarded. An agent may have made it for that."""
    if path == real:
        return False
    around = [named for named, folder in guarded.items() if real.is_relative_to(folder)]
    return bool(around) and not any(map(path.is_relative_to, around))


def _programs_in(folders: Iterable[Path], program: str) -> Iterator[Path]:
    """The installations in these folders that the PATH, `program` and LoopX itself need."""
    for folder in folders:
        yield from (path for path in own_code() if path.resolve().is_relative_to(folder))
        places = [Path(entry) for entry in os.get_exec_path()]
        if found := program and shutil.which(program):
            places += [Path(found).parent, Path(found).resolve().parent]
            yield from (p for p in (Path(found), Path(found).resolve()) if p.parent == folder)
        for place in places:
            if place != folder and place.is_relative_to(folder):
                yield from _installation(place, folder)


def _installation(place: Path, top: Path) -> list[Path]:
    """A folder of programs, with what they load. Directly under `top` it has other neighbours."""
    if place.name != "bin":
        return [place]
    if top in (place.parent, place.parent.parent):
        return [place, *(place.with_name(name) for name in ("lib", "libexec", "pyvenv.cfg"))]
    return [place.parent]


def _without_repeats(wanted: Mapping[Path, Access]) -> Iterator[Rule]:
    """The rules in order, less those that say what holds there already. Each costs time."""
    around: list[Rule] = []
    for path in sorted(wanted):
        while around and around[-1].path.parts != path.parts[: len(around[-1].path.parts)]:
            around.pop()
        inherited = around[-1].access if around else Access.READ
        if wanted[path] is not inherited or inherited is Access.EMPTY:
            around.append(Rule(path, wanted[path]))
            yield around[-1]
