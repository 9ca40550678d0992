"""What the owner is told about the confinement of a turn."""

import os
from contextlib import suppress
from pathlib import Path

from loopx_core.loop.programs.place import Place
from loopx_core.loop.programs.refusals import refused_paths
from loopx_core.state.findings import Finding, Weight

_LOGS = ("output.log", "check.log")
_MOST = 3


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
    for path in paths[:_MOST]:
        advice = "If it is needed, see that it exists, and add it to the setting `sandbox_write`."
        if any(map(path.resolve().is_relative_to, guarded)):
            advice = "LoopX keeps agents and checks from changing that."
        notes.append(Finding("refused", f"Access to {path} was refused. {advice}", Weight.NOTE))
    return notes
