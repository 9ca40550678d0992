"""The conformance suite for a verifier. Subclass `VerifierTests`, and give it two samples:

class TestMine(VerifierTests):
    wrong = {"app.py": "breakpoint()\\n"}  # Files in which it must find something.
    right = {"app.py": "print()\\n"}  # Files in which it must find nothing.

    @pytest.fixture
    def verifier(self):
        return Plugin()
"""

from collections.abc import Callable, Mapping
from typing import ClassVar

import pytest

from loopx_core import Finding, Kernel, Manifest, PluginKind, Verifier, Weight, prove
from loopx_core.testing.project import TestProject

Judge = Callable[[Mapping[str, str]], list[Finding]]

_NAME = "under_test"


class VerifierTests:
    """`check` is the check that the samples pass, and `before` are the files that they follow."""

    wrong: ClassVar[Mapping[str, str]]
    right: ClassVar[Mapping[str, str]]
    before: ClassVar[Mapping[str, str]] = {}
    check = "true"

    @pytest.fixture
    def judge(self, verifier: Verifier, project: TestProject, kernel: Kernel) -> Judge:
        """Commits some files, and gives what the verifier finds in that commit."""
        others = {f"plugins.{name}": False for name in kernel.plugins.names(PluginKind.VERIFIER)}
        kernel.register(_NAME, verifier, PluginKind.VERIFIER)
        project.commit(self.before)

        def findings(files: Mapping[str, str]) -> list[Finding]:
            project.commit(files)
            settings = {"check": self.check, "sandbox": False, **others}
            (change,) = prove(project.root, base="HEAD~", settings=settings, plugins=kernel.plugins)
            assert change.judgement.proof, f"The sample fails its check: {change.judgement.reason}"
            return [each for each in change.judgement.findings if each.verifier == _NAME]

        return findings

    def test_it_has_a_manifest_that_says_what_it_does(self, verifier: Verifier) -> None:
        manifest = getattr(verifier, "manifest", None)

        assert isinstance(manifest, Manifest)
        assert manifest.summary

    def test_it_finds_what_is_wrong_and_says_where(self, judge: Judge) -> None:
        findings = judge(self.wrong)

        assert findings, "It found nothing in the `wrong` sample."
        for finding in findings:
            assert finding.kind
            assert finding.message.strip()
            assert "\n" not in finding.message, "Longer text belongs in `detail`."
            assert finding.path in ("", *self.wrong), "A path is given from the project's top."
            lines = self.wrong.get(finding.path, "").split("\n")
            assert finding.line is None or 1 <= finding.line <= len(lines), "Lines count from 1."

    def test_it_lets_right_work_through(self, judge: Judge) -> None:
        assert [each for each in judge(self.right) if each.weight is not Weight.NOTE] == []

    def test_it_does_not_blame_work_for_what_was_there(
        self, judge: Judge, project: TestProject
    ) -> None:
        project.commit(self.wrong)

        assert judge({"README.md": "# Another title\n"}) == []

    def test_it_does_not_blame_work_for_old_lines_in_a_file_that_it_edits(
        self, judge: Judge, project: TestProject
    ) -> None:
        project.commit(self.wrong)

        findings = judge({path: f"{text}\n" for path, text in self.wrong.items()})

        for finding in findings:
            old_lines = self.wrong.get(finding.path, "").splitlines()
            is_old = finding.line is not None and finding.line <= len(old_lines)
            assert finding.weight is Weight.NOTE or not is_old, "Report only what the work brought."

    def test_it_says_the_same_twice_so_that_an_approval_holds(
        self, judge: Judge, project: TestProject
    ) -> None:
        first = judge(self.wrong)
        project.git("reset", "-q", "--hard", "HEAD~")

        assert [each.digest for each in judge(self.wrong)] == [each.digest for each in first]

    def test_it_bears_files_that_are_gone_empty_binary_or_links(
        self, judge: Judge, project: TestProject
    ) -> None:
        suffixes = {name.rpartition(".")[2] for name in self.wrong}
        project.commit({f"gone.{suffix}": "\n" for suffix in suffixes})
        for suffix in suffixes:
            (project.root / f"gone.{suffix}").unlink()
            (project.root / f"binary.{suffix}").write_bytes(b"\xff\xfe\0\x80")
            (project.root / f"link.{suffix}").symlink_to("README.md")

        findings = judge({f"-an odd näme.{suffix}": "" for suffix in suffixes})

        assert not any(finding.path.startswith("gone.") and finding.line for finding in findings)
