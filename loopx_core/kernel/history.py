"""A project's whole history: verifying, exporting and restoring it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loopx_core.kernel.handle import Kernel, current_turn, locate
from loopx_core.kernel.open_project import OpenProject
from loopx_core.state.chain import USER, Entry
from loopx_core.state.errors import Forbidden, LoopXError
from loopx_core.state.values import Actor, Role, Scope
from loopx_core.store import archive
from loopx_core.store.archive import Verification


def verify(kernel: Kernel) -> Verification:
    """Check the project's chain and the user's. Raises `LoopXError` at the first fault."""
    archive.verify(kernel.store, USER)
    return archive.verify(kernel.store, kernel.project_id)


def export(kernel: Kernel, *, public: bool, scope: Scope = Scope.PROJECT) -> Iterator[str]:
    if kernel.actor.role is Role.AGENT and not public:
        raise Forbidden("An agent can export only public evidence. Add --public.")
    with kernel.store.snapshot() as reader:
        yield from archive.export(
            reader, USER if scope is Scope.USER else kernel.project_id, public=public
        )


@contextmanager
def _opened(path: Path) -> Iterator[tuple[str, Iterator[Entry]]]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        yield archive.parse_export(archive.lines_of(file, str(path)), str(path))


def verify_export(path: Path) -> Verification:
    with _opened(path) as (chain, entries):
        return archive.summarise(chain, entries)


def restore(path: Path | None) -> int:
    """Restore the current folder's project, from an export or else from its own files."""
    opened = locate(".", None, None)
    if current_turn(opened.home) or opened.files is None:
        raise Forbidden("An agent cannot restore a store. Ask the owner.")
    if path is None:
        if not (opened.files.folder / "journal").is_dir():
            raise LoopXError(
                f"There is no journal in {opened.files.folder}. Name an export: loopx restore FILE"
            )
        chain = opened.project
        added = archive.restore(opened.store, chain, opened.files.entries())
    else:
        with _opened(path) as (chain, entries):
            if (
                chain not in (USER, opened.project)
                and opened.store.reader().head(opened.project)[0]
            ):
                raise LoopXError(
                    f"{path} is of another project than this folder's. Restore it in its own."
                )
            added = archive.restore(opened.store, chain, entries)
    if chain != USER:
        kernel = Kernel(
            OpenProject(opened.home, opened.store, opened.plugins, opened.root, chain),
            Actor(Role.OWNER),
        )
        kernel._remember_root()
        kernel.refresh_files()
    return added
