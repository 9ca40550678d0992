"""Asking the verifiers, and tying each finding to the exact lines that it is about."""

from collections.abc import Sequence

from attrs import evolve

from loopx_core.kernel.plugins import PluginKind
from loopx_core.loop.judge.bench import Bench
from loopx_core.loop.judge.verifier import Submission, Verifier
from loopx_core.state.chain import digest_of
from loopx_core.state.convert import unstructure
from loopx_core.state.findings import Finding, Weight
from loopx_core.state.redaction import clipped, redact
from loopx_core.state.typed import structure


def findings_on(bench: Bench, work: Submission) -> list[Finding]:
    """What every enabled verifier finds, heaviest first. Raises `PluginFault` for a broken one."""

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
    return sorted(sealed(work, findings), key=lambda finding: heaviest.index(finding.weight))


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
                detail=redact(finding.detail)[-3000:],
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
