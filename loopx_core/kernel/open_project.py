"""An open project: the user's home, the store, and the checkout around a folder."""

import os
import re
import threading
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from loopx_core.kernel.host import Host
from loopx_core.kernel.plugins import PluginKind, Plugins
from loopx_core.kernel.settings_files import read_layer
from loopx_core.state.chain import digest_of
from loopx_core.state.errors import LoopXError
from loopx_core.state.redaction import secrets_in
from loopx_core.state.settings import Layer
from loopx_core.store.project_files import ProjectFiles
from loopx_core.store.protocol import Store, StoreFault
from loopx_core.system.git import commit_at, git

WITHHELD = "withheld"
"""What `LOOPX_STORE` is inside a turn."""
_LEARNING = threading.Lock()


class Loan(NamedTuple):
    """What a command inside a turn has in place of a home: see `loopx_core.channel`."""

    store: Store
    data: Path
    secrets: tuple[str, ...]


LOANS: dict[Path, Loan] = {}
"""By the home that each stands for."""


CHECKOUT_POINTER = "loopx-checkout"
"""A link in the `.git` of a workdir that the owner has taken, to their checkout."""


def default_home() -> Path:
    return Path(os.environ.get("LOOPX_HOME") or "~/.loopx-core").expanduser().absolute()


def open_store(url: str | None, home: Path, plugins: Plugins) -> Store:
    if home in LOANS:
        return LOANS[home].store
    url = url or os.environ.get("LOOPX_STORE") or f"sqlite://{home}/store.db"
    if url == WITHHELD:
        raise StoreFault("The store is out of a turn's reach.")
    if not (scheme := re.match(r"(\w+)://", url)):
        raise LoopXError("LOOPX_STORE must be a URL, such as sqlite:///path/to/store.db.")
    store: Store = plugins.load(PluginKind.STORE, scheme[1].lower())(url)
    return store


def find_root(start: Path) -> Path:
    """The nearest folder that is a repository or a LoopX project; failing that, `start`."""
    if not start.is_dir():
        raise LoopXError(f"The folder {start} does not exist.")
    marks = (".git", ".loopx/journal", ".loopx-project")
    root = next((f for f in (start, *start.parents) if any((f / m).exists() for m in marks)), start)
    pointer = root / ".git" / CHECKOUT_POINTER
    return pointer.resolve() if pointer.is_symlink() and pointer.is_dir() else root


class OpenProject:
    """What all handles on one project share. Settings files are read once, when first needed."""

    def __init__(
        self, home: Path, store: Store, plugins: Host, root: Path | None, project: str = ""
    ) -> None:
        self.home, self.store, self.plugins, self.root = home, store, plugins, root
        self.files = ProjectFiles(root) if root else None
        self.project = project or self._identify()

    def _identify(self) -> str:
        """An id that survives a move or a clone: that of the repository's first commit."""
        assert self.root is not None
        assert self.files is not None
        if named := self.project_layer.get("project_id"):
            return digest_of(f"named {named}")[:16]
        if registry := self.files.registry():
            return registry["project"]
        # A folder that became a project before its first commit keeps the id it got then.
        by_path = digest_of(f"{self.machine} {self.root}")[:16]
        if self.store.reader().head(by_path)[0] or not (self.root / ".git").exists():
            return by_path
        if not (head := commit_at(self.root)):
            return by_path
        return git("rev-list", "--max-parents=0", "--first-parent", head, cwd=self.root)[:16]

    @cached_property
    def machine(self) -> str:
        """Tells this home from others that share the store."""
        return f"{os.uname().nodename}-{digest_of(str(self.home))[:6]}"

    @cached_property
    def secrets(self) -> tuple[str, ...]:
        """The values to mask in whatever is written, longest first."""
        return LOANS[self.home].secrets if self.home in LOANS else secrets_in(os.environ)

    def keep_secret(self, values: Iterable[str]) -> None:
        with _LEARNING:
            self.secrets = tuple(sorted({*self.secrets, *values}, key=len, reverse=True))

    @property
    def data(self) -> Path:
        """Where plugins keep what they can rebuild."""
        return LOANS[self.home].data if self.home in LOANS else self.home / "plugins"

    def reread_settings(self) -> None:
        user = read_layer(self.home / "settings.toml")
        project = read_layer(self.root / "loopx.toml") if self.root else {}
        self.user_layer, self.project_layer = user, project

    @cached_property
    def user_layer(self) -> Layer:
        return read_layer(self.home / "settings.toml")

    @cached_property
    def project_layer(self) -> Layer:
        return read_layer(self.root / "loopx.toml") if self.root else {}

    @property
    def folder(self) -> Path:
        """This project's share of the home: its snapshots, turn logs and locks."""
        return self.home / "projects" / self.project
