"""What LoopX's own probes write from inside a runner: one file of JSON lines for each session.

A line is a test with its outcome, or a test that has begun and has none yet. The last is `"end"`.
"""

import json
from collections.abc import Iterable
from pathlib import Path

from loopx_core import LoopXError, Results, TestOutcome, TestResult, TestRun
from loopx_core.builtin.toolchains.reports.files import report_bytes

_UNFINISHED = "It began, and the run ended before it did."


def ask_for(run: TestRun, folder: Path) -> None:
    """Tell the probes in `folder` which tests are wanted, if not all, and whether to go on."""
    if run.goes_on:
        (folder / "goes-on").touch()
    if run.only:
        files = {str(run.folder / test.file) if test.file else "" for test in run.only}
        wanted = {
            "top": f"{run.folder}/",
            "names": [test.name for test in run.only],
            "files": [] if "" in files else sorted(files),
        }
        (folder / "only.json").write_text(json.dumps(wanted), "ascii")


def read_events(folder: Path) -> Results:
    return combined(map(_session, sorted(folder.glob("*.events"))))


def combined(parts: Iterable[Results]) -> Results:
    found = list(parts)
    flaw = next((part.flaw for part in found if part.flaw), "")
    return Results([test for part in found for test in part.tests], flaw)


def _session(path: Path) -> Results:
    tests: list[TestResult] = []
    running: dict[str, TestResult] = {}
    try:
        lines = report_bytes(path).split(b"\n")[:-1]
        ended = lines[-1:] == [b'"end"']
        for event in map(json.loads, lines[:-1] if ended else lines):
            name, outcome = str(event["name"]), event.get("outcome")
            texts = {key: str(event.get(key) or "") for key in ("file", "message", "output")}
            if outcome:
                running.pop(name, None)
                tests.append(TestResult(name, TestOutcome(outcome), **texts))
            else:
                texts["message"] = _UNFINISHED
                running[name] = TestResult(name, TestOutcome.FAILED, **texts)
    except LoopXError as error:
        return Results(flaw=str(error))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return Results(flaw="Something other than the runner wrote to the report of its tests.")
    flaw = "" if ended else "The runner was ended before it had reported all its tests."
    return Results([*tests, *running.values()], flaw)
