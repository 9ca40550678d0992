"""Takes a patch through validation, review and approval to a commit on a branch."""

from collections.abc import Iterable

import attrs
from loopx_github.markup import one_line

from loopx_core import (
    Evidence,
    GateState,
    Kernel,
    LoopXError,
    Note,
    Problem,
    Proof,
    Section,
    digest_of,
    headline,
)

from . import branches, memory, proving, views
from .candidates import edited_tests, shown
from .driver import Steps, exclusively
from .fixes import TRIALS, Candidate, Fix, FixState, Impact, Risk, Trial, find_fix, get_fix, subject
from .impact import assess
from .patch import Patch, Preflight, check_patch, patch_between, write_tree
from .settings import NAME, fix_settings
from .suite import Suite

__all__ = [
    "AcceptanceLoop",
    "Approval",
    "Assessment",
    "Commit",
    "Preflight",
    "Review",
    "Risk",
    "StampedPatch",
]


@attrs.frozen(kw_only=True)
class Assessment(Impact):
    """What `patch` touches: `files`, `added`, `removed`, `risk`, `reasons` and more."""

    patch: Patch = attrs.field(repr=False)


@attrs.frozen(kw_only=True)
class Review:
    assessment: Assessment
    evidence: Evidence


@attrs.frozen(kw_only=True)
class StampedPatch:
    """Names an approved change: git's `tree`, on the commit `base`."""

    fix: str
    base: str
    tree: str
    approver: str


@attrs.frozen(kw_only=True)
class Approval:
    """The gate `id` as it stands. `stamped_patch` is None until it is approved."""

    id: str
    fix: str
    state: GateState
    answer: str
    stamped_patch: StampedPatch | None

    @property
    def approved(self) -> bool:
        return self.state is GateState.APPROVED


@attrs.frozen(kw_only=True)
class Commit:
    id: str
    branch: str
    evidence: Evidence


class AcceptanceLoop:
    """Each method is one transition, and safe to repeat: after a crash, make the same calls again.

    It works on `kernel`'s project, by default the repository of the current folder.
    """

    def __init__(self, kernel: Kernel | None = None) -> None:
        self._kernel = (kernel or Kernel.open()).for_capability(NAME)
        self._repo = branches.checkout_of(self._kernel)

    def validate_patch(self, patch_data: str | bytes, *, check: str = "") -> Preflight:
        """Check that a unified diff applies to `HEAD`.

        With `check`, or the setting `prove`, also run the patch's code: its tests must make the
        check fail on `HEAD`, and the whole patch must make it pass.
        """
        preflight = check_patch(self._repo, branches.head_of(self._repo), patch_data)
        if not (patch := preflight.normalized_patch):
            return preflight
        if check := check or self._default_check():
            try:
                proving.try_patch(self._kernel, patch, check)
            except proving.TurnedAway as refusal:
                return Preflight(errors=refusal.problems)
        summary = f"A patch to {len(patch.changes)} file(s) applies to {patch.base[:10]}."
        self._note(patch, Note(f"{NAME}.validated", summary, data={"base": patch.base}))
        return preflight

    def reject(self, errors: Iterable[Problem | str]) -> Evidence:
        """Record why a patch was refused."""
        causes = [str(error) for error in errors]
        summary = headline("; ".join(causes[:3]), 500) or "The patch was refused."
        return self._kernel.record_evidence(Note(f"{NAME}.refused", summary, data=causes[:1000]))

    def analyze_impact(self, patch: Patch | None) -> Review:
        if not isinstance(patch, Patch):
            raise LoopXError("Give the `normalized_patch` of a preflight that passed.")
        impact = assess(self._repo, patch, Suite(self._kernel.state()))
        summary = f"Its risk is {impact.risk}: {impact.reasons[0]}"
        data = {"added": impact.added, "removed": impact.removed, "reasons": impact.reasons}
        evidence = self._note(patch, Note(f"{NAME}.assessed", summary, data=data))
        assessment = Assessment(**attrs.asdict(impact, recurse=False), patch=patch)
        return Review(assessment=assessment, evidence=evidence)

    def request_approval(self, assessment: Assessment, *, title: str = "") -> Approval:
        """Open the gate for this patch on this base, or return the one that there is.

        A new fix takes `title` for its commit; by default, a mail's subject or the first path.
        """
        patch = assessment.patch
        tree = write_tree(self._repo, patch)
        # The owner reads git's account of the change, whatever else the sender's text held.
        change = patch_between(self._repo, patch.base, tree)
        if not change.changes:
            raise LoopXError("The patch changes nothing.")
        with exclusively(self._kernel):
            state, id = self._kernel.state(), f"patch-{digest_of(subject(patch.base, tree))[:10]}"
            fix = find_fix(state, id) or _new_fix(id, patch, title)
            trial = TRIALS.get(state, subject(patch.base, tree)) or Trial("", Proof.CLAIMED)
            candidate = Candidate(
                parent=fix.tip or patch.base,
                tree=tree,
                impact=assess(self._repo, change, Suite(state)),
                proof=trial.proof,
                reproduction=trial.reproduction,
                findings=shown(trial.findings),
                edited_tests=edited_tests(trial.findings),
            )
            steps = Steps(self._kernel, fix)
            if fix.state in (FixState.FIXING, FixState.REVIEW, FixState.ROLLED_BACK):
                steps.offer(candidate, change.diff.text)
            steps.delegate()
        return self._approval(steps.fix)

    def commit(self, stamped_patch: StampedPatch | None) -> Commit:
        """Put an approved patch on its branch. The working tree and the index stay as they are."""
        if not isinstance(stamped_patch, StampedPatch):
            raise LoopXError("Only an approved patch can be committed. See: loopx gate list")
        with exclusively(self._kernel):
            steps = Steps(self._kernel, stamped_patch.fix)
            evidence = steps.commit(stamped_patch.base, stamped_patch.tree)
        return Commit(id=steps.fix.tip, branch=steps.fix.branch, evidence=evidence)

    def rollback(self, fix: str) -> Evidence:
        """Undo a fix's commits, given its id. Its approval goes with them."""
        with exclusively(self._kernel):
            evidence = Steps(self._kernel, fix).roll_back()
        memory.catch_up(self._kernel)
        return evidence

    def project_to_dashboard(self, evidence: Evidence) -> Section:
        """Return the board of fixes, which shows the one that `evidence` is about."""
        if isinstance(evidence.data, dict) and "fix" in evidence.data:
            get_fix(self._kernel.state(), evidence.data["fix"])
        self._kernel.refresh_files()
        return attrs.evolve(views.board(self._kernel.state(public=True)), capability=NAME)

    def _default_check(self) -> str:
        state = self._kernel.state()
        if not fix_settings(state).prove:
            return ""
        if not (check := state.settings().check):
            raise LoopXError(f"{NAME}.prove needs the project's check. Set `check` in loopx.toml.")
        return check

    def _note(self, patch: Patch, note: Note) -> Evidence:
        key = f"{note.kind}/{patch.base}/{digest_of(patch.diff.text)}"
        return self._kernel.record_evidence(note, key=key)

    def _approval(self, fix: Fix) -> Approval:
        assert fix.candidate
        gate, stamped = self._kernel.state().gate(fix.gate), None
        if gate.state is GateState.APPROVED:
            base, tree = fix.candidate.parent, fix.candidate.tree
            stamped = StampedPatch(fix=fix.id, base=base, tree=tree, approver=gate.resolved_by)
        return Approval(
            id=gate.id, fix=fix.id, state=gate.state, answer=gate.answer, stamped_patch=stamped
        )


def _new_fix(id: str, patch: Patch, title: str) -> Fix:
    by_path = f"Patch {patch.changes[0].path}"
    if more := len(patch.changes) - 1:
        by_path += f" and {more} more"
    title = one_line(title) or patch.diff.subject or by_path
    return Fix(id=id, title=title, state=FixState.FIXING, author=patch.diff.author)
