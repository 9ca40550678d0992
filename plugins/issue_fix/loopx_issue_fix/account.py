"""A fix's proof and impact in Markdown, for its gate, its pull request and the report."""

import re
from collections.abc import Iterator

from loopx_github import finding_line
from loopx_github.markup import clip, code, fenced, inert, prose, some

from loopx_core import Proof, headline, redact

from .fixes import Candidate, Fix, Impact, Reproduction

_SHOWN = 10


def proof_text(candidate: Candidate) -> str:
    """Say what LoopX itself saw, and no more."""
    parts = [_verdict(candidate)]
    if seen := candidate.reproduction:
        parts += _failures(seen)
    if failing := candidate.still_failing:
        parts.append(f"These failed before the fix, and still do: {some(failing, _SHOWN)}.")
    if edited := candidate.edited_tests:
        parts.append(
            f"It passes only with its changes to existing tests, in {some(edited, _SHOWN)}."
        )
    if findings := candidate.findings:
        parts.append("Findings:\n\n" + "\n".join(map(finding_line, findings)))
    return "\n\n".join(parts)


def _verdict(candidate: Candidate) -> str:
    proof, seen = candidate.proof, candidate.reproduction
    if proof is Proof.CLAIMED:
        return "Not proven: no passing check covers this change."
    if seen and seen.doubt:
        return f"Checked: a test fails without this change, but {seen.doubt}."
    if proof is Proof.CHECKED and seen and candidate.findings:
        return "Checked: a test fails without this change and passes with it, but see the findings."
    if proof is Proof.CHECKED or not seen:
        return "Checked: LoopX saw the check pass with this change, but no new test proves it."
    what = some(seen.tests, _SHOWN) or "it"
    when = "already" if seen.red_already else f"with the tests in {some(seen.files, _SHOWN)}"
    return (
        f"Proven. LoopX ran {code(seen.check)} itself:\n\n"
        f"1. On the base commit, {candidate.parent[:10]}, {what} failed {when}.\n"
        "2. With the fix, the same tests pass, and none fails that passed before."
    )


def _failures(seen: Reproduction) -> Iterator[str]:
    if seen.reported:
        yield f"The report says:\n\n{fenced(seen.reported)}"
    if seen.tail.strip():
        yield f"Without the fix, the test ended with:\n\n{fenced(clip(seen.tail[-2000:], 4000))}"


def impact_text(impact: Impact) -> str:
    lists = {
        "Files": impact.files,
        "Tests added": impact.tests_added,
        "Tests removed": impact.tests_removed,
        "Dependencies": impact.dependencies,
        "CI": impact.ci,
        "Migrations": impact.migrations,
        "Binaries": impact.binaries,
        "Mode changes": impact.mode_changes,
        "Credentials in": impact.credentials,
        "Code owners": impact.owners,
    }
    return "\n".join(
        [
            f"- Risk: {impact.risk}",
            *(f"  - {_reason(reason)}" for reason in impact.reasons),
            f"- Size: {len(impact.files)} file(s), +{impact.added} -{impact.removed}",
            *(f"- {label}: {some(names, _SHOWN)}" for label, names in lists.items() if names),
        ]
    )


def title_of(fix: Fix) -> str:
    """The title of the fix's first commit and of its pull request."""
    prefix = "Fix: " if fix.goal and not re.match(r"(?i)fix\b", fix.title) else ""
    return headline(inert(redact(prefix + fix.title)))


def summary_text(candidate: Candidate) -> str:
    """The agent's account, in which nothing is a link, a mention or an order to GitHub."""
    lines = clip(candidate.summary, 4000).splitlines()
    return "\n".join(f"> {prose(line)}".rstrip() for line in lines)


def _reason(reason: str) -> str:
    what, colon, names = reason.partition(": ")
    return f"{what}: {code(clip(names, 600))}" if colon else what
