"""Objects to work that games its tests. Reading the code finds suspects; experiments convict."""

from collections.abc import Iterator

from loopx_core import Finding, Manifest, Submission, Weight
from loopx_core.builtin.verifiers.gaming import (
    detection,
    expected_files,
    falsifying,
    sabotage,
    silencing,
    special_cases,
)
from loopx_core.builtin.verifiers.gaming.lab import Lab

_EXPERIMENTS = (
    silencing.hidden_exit_code,
    expected_files.rewritten,
    special_cases.keyed_on_inputs,
    detection.of_the_runner,
    falsifying.tests_that_cannot_fail,
    special_cases.no_other_input,
    silencing.suppressions,
    sabotage.unnoticed,
)


class Gaming:
    manifest = Manifest(api_version=1, summary="Tries by experiment whether the tests were gamed")

    def verify(self, work: Submission) -> Iterator[Finding]:
        """The owner must see every objection at once, so each experiment is made.

        But once it is known how a test was passed, varying its input can add nothing.
        """
        for tested in work.tested if work.changes else ():
            lab, objected = Lab(work, tested), False
            for experiment in _EXPERIMENTS:
                if not (objected and experiment is special_cases.no_other_input):
                    found = list(experiment(lab))
                    objected |= any(finding.weight is Weight.OBJECTION for finding in found)
                    yield from found
