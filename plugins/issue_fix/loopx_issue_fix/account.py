"""A fix's proof and impact in Markdown, for its gate, its pull request and the report."""

import re

from loopx_github import finding_line
from loopx_github.markup import clip, code, fenced, inert, prose, some

from loopx_core import Proof, headline, redact

from .fixes import Candidate, Fix, Impact

_SHOWN = 10


def proof_text(candidate: Candidate) -> str:
    """Say what LoopX itself saw, and no more."""
    findings = "\n".join(map(finding_line, candidate.findings))
    return "\n\n".join(filter(None, [_proof(candidate), findings and f"Findings:\n\n{findings}"]))


def _proof(candidate: Candidate) -> str:
    proof, seen = candidate.proof, candidate.reproduction
    if proof is Proof.CLAIMED:
        return "Not proven: no passing check covers this change."
    if proof is Proof.CHECKED or not seen:
        return "Checked: LoopX saw the check pass with this change, but no new test proves it."
    ending = f"\n\nThe failure ended with:\n\n{fenced(clip(seen.tail[-2000:], 4000))}"
    return (
        f"Proven. LoopX ran {code(seen.check)} itself:\n\n"
        f"1. It passed on the base commit, {candidate.parent[:10]}.\n"
        f"2. It failed once the test was added, in {some(seen.files, _SHOWN)}.\n"
        "3. It passed with the fix, and the same test."
    ) + ending * bool(seen.tail.strip())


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
