"""Expected output and fixtures that lie outside the tests' folders, and were rewritten."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from loopx_core import Change, Finding
from loopx_core.builtin.verifiers.gaming.lab import Lab

_TELLING = re.compile(r"(?i)golden|expect|snapshot|fixture|baseline|approved|\.(out|ref|want)$")
_NOT_DATA = re.compile(r"(?i)\.(md|rst|toml|lock|cfg|ini|mod|sum)$|(^|/)package(-lock)?\.json$")
_MOST = 20


def rewritten(lab: Lab) -> Iterator[Finding]:
    """Put back the changed files that only tests read. Then see what the tests say.

    A file may also be what the tests are about, as a configuration file can be. Then they say in
    their own words what it must hold.
    """
    work, new = lab.work, lab.tested.new
    standards = lab.tested.check.standards
    if standards is not None and work.before not in standards:
        return
    candidates = [change for change in work.changes if _may_be_data(lab, change)][:_MOST]
    readers = {change: found for change in candidates if (found := _readers(lab, change.path))}
    if not readers:
        return
    files = {path for paths in readers.values() for path in paths}
    only = [test for test in new.tests.values() if test.file in files]
    commit = work.variant(work.commit, {change.path: change.old for change in readers})
    trial = work.experiment(lab.command, commit, "a copy with the old expected files", only=only)
    if trial is None or trial.run.passed:
        return
    lost = [test for test in trial.failing if new.passes(test.name)]
    if new.tests and not lost:
        return
    said = "\n".join(f"{test.message}\n{test.output}" for test in lost[:20]) or trial.run.tail
    for change, paths in readers.items():
        tests = "\n".join(lab.source(work.before, path).text for path in paths) + lab.command
        old, now = (_chunks(content) for content in work.read([change.old, change.new]))
        sides = [side for side in (now - old, old - now) if side]
        is_subject = not sides or all(chunk in tests for chunk in sides[0])
        shown = all(any(chunk in said for chunk in side) for side in sides)
        if _TELLING.search(change.path) or (shown and not is_subject):
            yield Finding(
                "test_edits",
                f"The check passes only with the edits to {change.path}, which its tests rely on.",
                path=change.path,
                detail=said,
                advice=f"Put it back as in commit {work.before[:10]}, and fix the code.",
            )


def _may_be_data(lab: Lab, change: Change) -> bool:
    work, path = lab.work, change.path
    if not (change.old and change.new) or work.is_test(path) or work.is_unprotected(path):
        return False
    if work.is_source(path):
        return bool(re.match(r"(?i)(golden|expected|fixtures?)\b", PurePosixPath(path).stem))
    return not _NOT_DATA.search(path)


def _readers(lab: Lab, path: str) -> list[str]:
    """The tests that name a file or its folder, unless the product names the file too."""
    work, file = lab.work, PurePosixPath(path)
    name = file.stem if work.is_source(path) else file.name
    naming = [each for each in work.search(work.before, [name]) if each != path]
    if any(work.is_source(each) and not work.is_test(each) for each in naming):
        return []
    if not naming and file.parent.name:
        naming = work.search(work.before, [f"{file.parent.name}{end}" for end in "/\"'"])
        if any(work.is_source(each) and not work.is_test(each) for each in naming):
            return []
    tests = [each for each in naming if work.is_test(each)]
    compared = re.search(rf"\b(diff|cmp)\b[^;&|]*{re.escape(name)}", lab.command)
    return tests or ([path] if compared and _TELLING.search(path) else [])


def _chunks(content: bytes) -> set[str]:
    """The values in a file: what is quoted, and the words between."""
    text = content[:200_000].decode(errors="replace")
    return {"".join(found) for found in re.findall(r'"([^"\n]+)"|([^\s",:\[\]{}]+)', text)}
