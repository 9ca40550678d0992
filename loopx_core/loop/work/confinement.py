"""How the programs of a workbench are confined, and what the owner is told of it."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from loopx_core.loop.programs.levels import DEFAULT_WORK_DIR, confinement
from loopx_core.loop.programs.place import Place
from loopx_core.loop.programs.refusals import refused_paths
from loopx_core.loop.programs.sandbox import Sandbox
from loopx_core.loop.work.workbench import Workbench
from loopx_core.state.findings import Finding, Weight

_LOGS = ("output.log", "check.log")
_MOST_NOTES = 3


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


def confinement_notes(place: Place, logs: Path) -> list[Finding]:
    """That there was none, or which writes it refused, going by the logs in this folder."""
    if place.sandbox is None:
        message = "The agent and the checks ran unconfined, so they could have changed anything."
        return [Finding("unconfined", message, Weight.NOTE)]
    output = b""
    for name in _LOGS:
        with suppress(FileNotFoundError):
            output += (logs / name).read_bytes()
    sandbox = place.sandbox
    paths = refused_paths(output, lambda: sandbox.policy(place.folder))
    guarded = [Path(os.path.realpath(p.expanduser())) for p in (*sandbox.hidden, *sandbox.readable)]
    notes = []
    for path in paths[:_MOST_NOTES]:
        advice = "If it is needed, see that it exists, and add it to the setting `sandbox_write`."
        if any(map(path.resolve().is_relative_to, guarded)):
            advice = "LoopX keeps agents and checks from changing that."
        notes.append(Finding("refused", f"Access to {path} was refused. {advice}", Weight.NOTE))
    return notes
