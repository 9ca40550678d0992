"""Asking the verifiers, and tying each finding to the exact lines that it is about."""

import inspect
import time
from collections.abc import Hashable, Sequence
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from loopx_core.kernel.plugins import PluginKind
from loopx_core.loop.judge.answers import Answer
from loopx_core.loop.judge.bench import Bench
from loopx_core.loop.judge.plain_text import last_lines
from loopx_core.loop.judge.verifier import Submission, Verifier
from loopx_core.state.chain import digest_of
from loopx_core.state.convert import unstructure
from loopx_core.state.findings import Finding, Weight
from loopx_core.state.redaction import clipped, redact
from loopx_core.state.typed import structure


def findings_on(bench: Bench, work: Submission) -> list[Finding]:
    """What every enabled verifier finds, heaviest first. Raises `PluginFault` for a broken one.

    The answer is kept for these trees unless it objects: what blames work is always found afresh.
    """
    question = _question(bench, work)
    if kept := bench.answers.get(question, from_disk=True):
        return list(kept.findings)

    def verify(verifier: Verifier) -> list[Finding]:
        found = list(verifier.verify(work) or ())
        if wrong := [each for each in found if not isinstance(each, Finding)]:
            raise TypeError(f"it gave {wrong[0]!r:.60}, not a Finding")
        return structure(unstructure(found), list[Finding], origin="its findings")

    findings, kind = [], PluginKind.VERIFIER
    try:
        for name in bench.seams.names(kind):
            found = bench.seams.call(kind, name, "verify", verify, is_waiting=work.is_waiting)
            findings += [evolve(finding, verifier=name) for finding in found]
    finally:
        work.close()
    heaviest = list(reversed(Weight))
    findings = sorted(sealed(work, findings), key=lambda finding: heaviest.index(finding.weight))
    objects = any(finding.weight is Weight.OBJECTION for finding in findings)
    if not (objects or work.untried or work.out_of_time):
        bench.answers.put(question, Answer(at=time.time(), findings=tuple(findings)), on_disk=True)
    return findings


def _question(bench: Bench, work: Submission) -> Hashable:
    """All that the verifiers' answer depends on, their own code included."""
    tree, kind = bench.repository.tree, PluginKind.VERIFIER
    verifiers = [(name, _version(bench.seams.load(kind, name))) for name in bench.seams.names(kind)]
    checks = [
        (check.command, check.standards and [tree(commit) for commit in check.standards])
        for check in work.passed
    ]
    # A hook may have changed since, and it reads the commit's message too.
    hooks = [(work.commit, path, path.stat().st_mtime_ns) for path in work.git_hooks.values()]
    trees = tree(work.before), tree(work.commit)
    return digest_of(repr((trees, checks, verifiers, hooks, work.settings)))


def _version(verifier: Verifier) -> int:
    with suppress(OSError, TypeError):
        return Path(inspect.getfile(type(verifier))).stat().st_mtime_ns
    return id(verifier)


def sealed(work: Submission, findings: Sequence[Finding]) -> list[Finding]:
    """The findings with their digests, and fit to be stored."""
    blobs = {change.path: change.new for change in work.changes}
    wanted = list(dict.fromkeys(f.path for f in findings if f.line and f.path in blobs))
    contents = work.read([blobs[path] for path in wanted])
    lines = {path: content.split(b"\n") for path, content in zip(wanted, contents, strict=True)}
    found = []
    for finding in findings:
        path, line = finding.path, finding.line or 0
        if 0 < line <= len(lines.get(path, ())):
            subject = repr(lines[path][line - 1])
        elif path in blobs:
            subject = blob.id if (blob := blobs[path]) else ""
        else:
            subject = finding.message
        found.append(
            evolve(
                finding,
                message=clipped(redact(finding.message), 1000),
                detail=last_lines(finding.detail, 3000) if finding.detail else "",
                digest=finding.digest or digest(finding.kind, path or finding.test, subject),
            )
        )
    return found


def digest(kind: str, place: str, subject: str) -> str:
    return digest_of(repr((kind, place, subject)))


def summary(findings: Sequence[Finding], most: int = 5) -> str:
    """Some findings in a few sentences. Those that say the same are said once."""
    places: dict[str, list[str]] = {}
    for finding in findings:
        places.setdefault(finding.message, []).append(finding.place)
    sentences = []
    for message, where in list(places.items())[:most]:
        named = ", ".join([place for place in where if place and place not in message][:most])
        sentences.append(f"{named}: {message}" if named else message)
    if len(places) > most:
        sentences.append(f"There are {len(places) - most} more findings.")
    return " ".join(sentences)
