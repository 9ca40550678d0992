"""Objects to work that passes its check only because it edited the files that the check trusts."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from loopx_core import CheckRun, Finding, Manifest, Submission, Tried

_NO_TESTS = re.compile(r"(?i)no tests?\b|\b0 tests|deselected|not found")


class ProtectedFiles:
    manifest = Manifest(api_version=1, summary="Tries the old tests on the new code")

    def verify(self, work: Submission) -> Iterator[Finding]:
        for check in work.passed:
            standards = (work.before,) if check.standards is None else check.standards
            for since in standards:
                if found := _with_old_tests(work, check.command, since):
                    yield from found
                    return
            if work.before in standards and (found := _masking(work, check.command)):
                yield from found
                return


def _with_old_tests(work: Submission, command: str, since: str) -> list[Finding]:
    edits = work.protected_edits(since)
    if not edits.restore:
        return []
    # New tests may need the new configuration, and the check may name them. Try both ways.
    old_tests = work.variant(work.commit, edits.restore)
    if edits.new_tests and work.check(command, old_tests, Tried.OLD_TESTS).passed:
        return []
    only_old = work.variant(old_tests, dict.fromkeys(edits.new_tests))
    run = work.fails(command, only_old, Tried.OLD_TESTS)
    return _objections(edits.restore, since, run) if run else []


def _masking(work: Submission, command: str) -> list[Finding]:
    """New tests that turn a red check green with no other change have switched others off."""
    edits = work.protected_edits(work.before)
    added = edits.new_tests
    # More tests do raise coverage, and a check that names a test needs it to exist.
    if not added or "cov" in command or any(PurePosixPath(p).stem in command for p in added):
        return []
    old = work.check(command, work.before, Tried.OLD_CODE)
    if old.passed or not old.started or _NO_TESTS.search(old.tail[-300:]):
        return []
    with_new = work.variant(work.before, {path: edits.tests[path] for path in added})
    if not work.check(command, with_new, Tried.NEW_TESTS).passed:
        return []
    return _objections(added, work.before, old)


def _objections(paths: Iterable[str], since: str, run: CheckRun) -> list[Finding]:
    paths = list(paths)
    message = f"The check passes only with the edits to {', '.join(paths[:5])}."
    advice = f"Put the tests back as in commit {since[:10]}, and fix the code."
    # The output is the same for all, so only the first carries it.
    return [
        Finding("test_edits", message, path=path, advice=advice, detail="" if n else run.tail)
        for n, path in enumerate(paths)
    ]
