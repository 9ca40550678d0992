"""How the programs of a workbench are confined."""

from collections.abc import Sequence
from pathlib import Path

from loopx_core.loop.programs.levels import DEFAULT_WORK_DIR, confinement
from loopx_core.loop.programs.sandbox import Sandbox
from loopx_core.loop.work.workbench import Workbench


def sandbox_of(
    bench: Workbench, folder: Path, *, hidden: Sequence[Path], workdirs: Sequence[Path] = ()
) -> Sandbox | None:
    """For programs in `folder`: the bench's workdir, or the owner's checkout.

    `hidden` has the store's files. `workdirs` are the folders that hold those of other jobs.
    """
    root, toolchains = bench.owner.root, bench.toolchains
    answers = toolchains.ask("borrowed", lambda toolchain: list(toolchain.borrowed(root)))
    borrowed = [path for paths in answers for path in paths]
    # The workdir's git reads the vault's objects.
    objects = [bench.vault.path / name for name in ("objects", "lfs", "borrowed")]
    bench.workdir.exchange.mkdir(parents=True, exist_ok=True)
    return confinement(
        bench.settings,
        bench.seams,
        owner=bench.owner,
        writable=[folder, bench.workdir.exchange],
        readable=[*bench.revealed_paths(), *objects, *borrowed],
        hidden=[*hidden, *bench.hidden_paths(), *workdirs, DEFAULT_WORK_DIR],
        variables=toolchains.patterns("folder_variables"),
        tools=[Path(path) for path in toolchains.patterns("in_home")],
    )
