"""Objects to work that passes its check only because it edited the files that the check trusts."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from loopx_core import CheckRun, Finding, Manifest, Submission, Tested, TestResult, Tried, some_of

_NO_TESTS = re.compile(r"(?i)no tests?\b|\b0 tests|deselected|not found")


class ProtectedFiles:
    manifest = Manifest(api_version=1, summary="Tries the old tests on the new code")

    def verify(self, work: Submission) -> Iterator[Finding]:
        for tested in work.tested:
            check = tested.check
            standards = (work.before,) if check.standards is None else check.standards
            for since in standards:
                try_them = _test_by_test if tested.new.tests else _with_old_tests
                if found := try_them(work, tested, since):
                    yield from found
                    return
            if work.before in standards and (found := _masking(work, tested)):
                yield from found
                return


def _test_by_test(work: Submission, tested: Tested, since: str) -> list[Finding]:
    """Run the old tests that the edits could have swayed, as they were, on the new code.

    A new test can sway an old one too, so those that turned green are tried without the new ones.
    """
    command, edits = tested.check.command, work.protected_edits(since)
    old = tested.old.tests.values()
    fixed = tested.fixed if edits.tests else ()
    turned = {test.name for test in fixed if _is_old(tested, test.name, edits.tests)}
    if not (edits.restore or turned):
        return []
    if not tested.old.tests:
        return _with_old_tests(work, tested, since)
    at_stake = [t for t in old if t.file in edits.restore or not t.file or t.name in turned]
    at_stake += [t for t in tested.fixed if t.name in turned and t.name not in tested.old.tests]
    is_local = since == work.before and {test.file for test in old}.issuperset(edits.restore)
    only = at_stake if is_local and len(at_stake) < len(old) else []
    removed = dict.fromkeys(edits.new_tests)
    commit = work.variant(work.commit, edits.restore | removed)
    trial = work.trial(command, commit, Tried.OLD_TESTS, only=only)
    if trial.run.passed:
        return []
    if not trial.failing:
        return [] if only and trial.tests else _with_old_tests(work, tested, since)

    def lost(tests: Iterable[TestResult]) -> list[TestResult]:
        return [test for test in tests if not tested.new.fails(test.name)]

    if not lost(trial.failing):
        return []
    if not is_local and edits.new_tests:  # The old tests may need a helper that has moved.
        with_new = work.trial(command, work.variant(work.commit, edits.restore), Tried.OLD_TESTS)
        if with_new.tests and not lost(with_new.failing) and not turned:
            return []
    again = work.trial(command, commit, Tried.OLD_TESTS, only=only, again=True)
    failing = [test for test in lost(trial.failing) if again.fails(test.name)]
    if not (failing and work.can_trust(again)):
        return []
    own_files = [path for path in edits.restore if path in {test.file for test in failing}]
    paths = own_files if is_local and own_files else list(edits.restore or edits.new_tests)
    return _objections(paths, since, again.run, failing)


def _is_old(tested: Tested, name: str, edited: Collection[str]) -> bool:
    file = tested.new.tests[name].file
    return tested.old.fails(name) or bool(file and file not in edited)


def _with_old_tests(work: Submission, tested: Tested, since: str) -> list[Finding]:
    """For a check that can only be taken as a whole."""
    command, edits = tested.check.command, work.protected_edits(since)
    if not (edits.restore and tested.new.run.passed):
        return []
    # New tests may need the new configuration, and the check may name them. Try both ways.
    old_tests = work.variant(work.commit, edits.restore)
    if edits.new_tests and work.check(command, old_tests, Tried.OLD_TESTS).passed:
        return []
    only_old = work.variant(old_tests, dict.fromkeys(edits.new_tests))
    run = work.fails(command, only_old, Tried.OLD_TESTS)
    return _objections(edits.restore, since, run) if run else []


def _masking(work: Submission, tested: Tested) -> list[Finding]:
    """New tests that turn a red check green have switched others off, or have swayed them."""
    edits = work.protected_edits(work.before)
    command, added = tested.check.command, edits.new_tests
    if tested.new.tests or tested.old.tests:
        return []  # The roll call shows that.
    # More tests do raise coverage, and a check that names a test needs it to exist.
    if not added or "cov" in command or any(PurePosixPath(p).stem in command for p in added):
        return []
    old = tested.old.run
    if old.passed or not old.started or _NO_TESTS.search(old.tail[-300:]):
        return []
    with_new = work.variant(work.before, {path: edits.tests[path] for path in added})
    if work.check(command, with_new, Tried.NEW_TESTS).passed:
        return _objections(added, work.before, old)
    named = [path for path in work.files(work.before) if path in old.tail and work.is_test(path)]
    if not named:
        return []
    without_new = work.variant(work.commit, edits.restore | dict.fromkeys(added))
    run = work.fails(command, without_new, Tried.OLD_TESTS)
    if run and any(path in run.tail for path in named):
        return _objections(added, work.before, run)
    return []


def _objections(
    paths: Iterable[str], since: str, run: CheckRun, failing: Sequence[TestResult] = ()
) -> list[Finding]:
    paths = list(paths)
    message = f"The check passes only with the edits to {', '.join(paths[:5])}."
    if failing:
        message += f" Without them, this fails: {some_of(test.name for test in failing)}."
    advice = f"Put the tests back as in commit {since[:10]}, and fix the code."
    detail = "\n\n".join(f"{t.name}\n{t.output or t.message}" for t in failing[:3]) or run.tail
    # The output is the same for all, so only the first carries it.
    return [
        Finding("test_edits", message, path=path, advice=advice, detail="" if n else detail)
        for n, path in enumerate(paths)
    ]
