"""Two experiments on a fix's tests: what they run while they fail, and whether they were bent."""

import json
import re
import tempfile
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from loopx_core import Finding, Manifest, Submission, Tried, Weight

from .reproducing import EXECUTED
from .work import FROZEN

_MAX_FILES = 500
_MAX_TESTS = 5

# Added to the end of a test's file, so that what is run by merely importing does not count.
_PYTHON_TRACER = """

def _loopx_trace(folder):
    import atexit, os, sys, threading
    files = set()
    def called(frame, event, _):
        if event == "call" and frame.f_code.co_flags & 1:  # A function, not a module or a class.
            files.add(frame.f_code.co_filename)
    def save():
        with open(os.path.join(folder, "%d.calls" % os.getpid()), "a") as file:
            file.write("".join(os.path.abspath(name) + "\\n" for name in list(files)))
    atexit.register(save)
    threading.setprofile(called)
    sys.setprofile(called)

_loopx_trace({folder!r})
"""


class FixTests:
    """It acts only on a fix's todos, which are those whose edits to tests wait for its gate."""

    manifest = Manifest(api_version=1, summary="Traces a fix's failing test, and keeps it frozen")

    def verify(self, work: Submission) -> Iterator[Finding]:
        settings = work.settings
        if settings.test_edits != "accept":
            return
        if settings.expect == "fail":
            yield from _executed(work)
        elif settings.must_pass:
            yield from _bent(work, settings.must_pass)


def _bent(work: Submission, frozen: Sequence[str]) -> Iterator[Finding]:
    """The frozen tests must pass as they were written, whatever else changed in their files."""
    edits = work.protected_edits(work.before)
    for tested in work.tested:
        tests = [tested.old.tests[name] for name in frozen if name in tested.old.tests]
        trials = [tested.new]
        if tests and edits.restore:
            as_written = work.variant(work.commit, edits.restore)
            trials.append(work.trial(tested.check.command, as_written, Tried.OLD_TESTS, only=tests))
        for test in tests:
            # An error stands for a file that could not be loaded, and is gone once it can be.
            if test.outcome != "error" and not all(trial.passes(test.name) for trial in trials):
                message = "It reproduces the bug, and does not pass as it was written."
                yield Finding(FROZEN, message, Weight.DOUBT, test=test.name)


def _executed(work: Submission) -> Iterator[Finding]:
    """Run the failing tests alone, under a tracer for Python or Node."""
    command = work.runs[0].command
    new = work.trial(command, work.commit, Tried.WORK)
    old = work.trial(command, work.before, Tried.OLD_CODE)
    failing = [test for test in new.failing if not old.fails(test.name)][:_MAX_TESTS]
    if not failing:
        return
    files = work.files(work.commit)
    with tempfile.TemporaryDirectory(prefix="loopx-trace-") as folder:
        holders = sorted({t.file for t in failing if t.file.endswith(".py") and t.file in files})
        tracer = _PYTHON_TRACER.format(folder=folder).encode()
        traced = {path: work.file(work.commit, path) + tracer for path in holders}
        if not (traced or "package.json" in files or re.search(r"\bnode\b", command)):
            return
        commit, env = work.variant(work.commit, traced), {"NODE_V8_COVERAGE": folder}
        work.trial(command, commit, "the failing test, traced", only=failing, env=env)
        ran = Counter(filter(None, (_ours(path, files) for path in _traces(Path(folder)))))
    paths = [
        path for path, _ in ran.most_common() if work.is_source(path) and not work.is_test(path)
    ]
    if 0 < len(paths) <= _MAX_FILES:  # More than that narrows nothing down.
        message = f"The failing test runs code in {len(paths)} file(s)."
        yield Finding(EXECUTED, message, Weight.NOTE, data=paths)


def _traces(folder: Path) -> Iterator[str]:
    """The path of each file in which a function ran. The tests wrote these, so anything may be."""
    for file in folder.iterdir():
        if file.is_symlink() or not file.is_file() or file.stat().st_size > 2**26:
            continue
        text = file.read_text("utf-8", "replace")
        if file.suffix == ".calls":
            yield from text.splitlines()
        elif file.suffix == ".json":
            yield from _called_scripts(text)


def _called_scripts(coverage: str) -> list[str]:
    """In V8's report, the first function of a script is the script itself."""
    try:
        return [
            unquote(script["url"])
            for script in json.loads(coverage)["result"]
            if any(function["ranges"][0]["count"] for function in script["functions"][1:])
        ]
    except (ValueError, TypeError, LookupError):
        return []


def _ours(path: str, files: Container[str]) -> str:
    """The project's longest path that this one ends with."""
    if re.search(r"/(?:site-packages|node_modules|lib/python[\d.]+)/|^node:", path):
        return ""
    parts = path.split("/")
    endings = ("/".join(parts[start:]) for start in range(len(parts)))
    return next((ending for ending in endings if ending in files), "")
