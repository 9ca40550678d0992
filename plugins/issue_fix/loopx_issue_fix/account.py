"""A fix's proof and impact in Markdown, for its gate, its pull request and the report."""

from collections.abc import Sequence

from loopx_github.markup import clip, code, fenced

from loopx_core import Proof, redact

from .fixes import Candidate, Fix, Impact

_SHOWN = 10


def proof_text(candidate: Candidate) -> str:
    """Say what LoopX itself saw, and no more."""
    proof, seen = candidate.proof, candidate.reproduction
    if proof is Proof.CLAIMED:
        return "Not proven: no passing check covers this change."
    if proof is Proof.CHECKED or not seen:
        return "Checked: LoopX saw the check pass with this change, but no new test proves it."
    ending = f"\n\nThe failure ended with:\n\n{fenced(clip(seen.tail[-2000:], 4000))}"
    return (
        f"Proven. LoopX ran {code(seen.check)} itself:\n\n"
        f"1. It passed on the base commit, {candidate.parent[:10]}.\n"
        f"2. It failed once the test was added, in {_names(seen.files)}.\n"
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
            *(f"- {label}: {_names(names)}" for label, names in lists.items() if names),
        ]
    )


def pull_body(fix: Fix, approver: str) -> str:
    assert fix.candidate
    parts = [f"Fixes #{fix.issue}."] if fix.issue else []
    if summary := fix.candidate.summary:
        parts += ["## The agent's account", fenced(clip(summary, 4000))]
    parts += ["## Proof", proof_text(fix.candidate), "## Impact", impact_text(fix.candidate.impact)]
    return redact("\n\n".join([*parts, f"Approved by {code(approver)} at LoopX gate {fix.gate}."]))


def _reason(reason: str) -> str:
    what, colon, names = reason.partition(": ")
    return f"{what}: {code(clip(names, 600))}" if colon else what


def _names(names: Sequence[str]) -> str:
    more = f" and {len(names) - _SHOWN} more" * (len(names) > _SHOWN)
    return ", ".join(code(clip(name, 200)) for name in names[:_SHOWN]) + more
