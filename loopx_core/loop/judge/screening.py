"""Asking the verifiers that need no check whether work may leave this machine."""

from loopx_core.kernel.plugins import PluginKind
from loopx_core.loop.judge.bench import Bench
from loopx_core.loop.judge.checks import Checker
from loopx_core.loop.judge.findings import sealed
from loopx_core.loop.judge.protection import Protection
from loopx_core.loop.judge.verifier import Submission
from loopx_core.state.findings import Finding, Weight


def screen(bench: Bench, before: str, commit: str) -> list[Finding]:
    """The objections of each verifier that `screens`. Raises `PluginFault` for a broken one."""
    changes, protection = bench.repository.changes(before, commit), Protection(bench, [], before)
    work = Submission(bench, Checker(bench), protection, before, commit, changes, [])
    findings: list[Finding] = []
    kind, seams = PluginKind.VERIFIER, bench.seams
    for name in seams.names(kind):
        if getattr(seams.load(kind, name), "screens", False):
            findings += seams.call(kind, name, "verify", lambda v: list(v.verify(work) or ()))
    work.close()
    return sealed(work, [finding for finding in findings if finding.weight is Weight.OBJECTION])
