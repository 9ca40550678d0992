"""Per-test results from `node --test`, Jest, Vitest and Mocha."""

import json
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from loopx_core import JSON, LoopXError, Results, TestOutcome, TestResult, TestRun, parse_json
from loopx_core.builtin.toolchains.reports.events import ask_for, combined, read_events
from loopx_core.builtin.toolchains.reports.files import ending, joined, report_bytes, wrap

_OUTCOMES = {"passed": TestOutcome.PASSED, "failed": TestOutcome.FAILED}
# Reporters can only be named as Node starts. Each needs a destination once there are two, and the
# first is the one that Node would have chosen.
_NODE = """\
case " $* " in *" --test "*) ;; *) exec "$real" "$@" ;; esac
case "$LOOPX_IN_NODE_TESTS" in "$probe"*) exec "$real" "$@" ;; esac
case "$("$real" --version)" in
  v1?.*) exec "$real" "$@" ;;
  v2[012].*) usual=tap ;;
  *) usual=spec ;;
esac
case " $* $NODE_OPTIONS" in
  *--test-reporter-destination*) ;;
  *--test-reporter*) set -- --test-reporter-destination=stdout "$@" ;;
  *) set -- "--test-reporter=$usual" --test-reporter-destination=stdout "$@" ;;
esac
export LOOPX_IN_NODE_TESTS="$probe/parent"
set -- "--test-reporter=$probe/reporter.cjs" \\
  "--test-reporter-destination=$(mktemp "$probe/XXXXXXXX").events" "$@"
"""


def record(run: TestRun) -> dict[str, str]:
    if not shutil.which("node", path=run.env.get("PATH")):
        return {}
    folder = run.scratch / "node"
    folder.mkdir()
    for name in ("probe.cjs", "reporter.cjs"):
        shutil.copyfile(Path(__file__).with_name(name), folder / name)
    ask_for(run, folder)
    preload = f"--require {json.dumps(str(folder / 'probe.cjs'), ensure_ascii=False)}"
    script = f"probe={shlex.quote(str(folder))}\n{_NODE}" + ending(run, '"$real" "$@"', 1)
    return joined(run, "NODE_OPTIONS", preload) | wrap(run, {"node": script})


def results(run: TestRun) -> Results:
    folder = run.scratch / "node"
    return combined([read_events(folder), *map(_report, sorted(folder.glob("*.report")))])


def _report(path: Path) -> Results:
    try:
        if not (text := report_bytes(path).decode()):
            return Results(flaw="The runner was ended before it had reported its tests.")
        files = parse_json(text, "The runner's report")["testResults"]
        return Results([test for file in files for test in _tests(file)])
    except LoopXError as error:
        return Results(flaw=str(error))
    except (ValueError, LookupError, TypeError, AttributeError):
        return Results(flaw="Something other than the runner wrote to the report of its tests.")


def _tests(file: JSON) -> Iterator[TestResult]:
    path, cases = str(file["name"]), file["assertionResults"]
    for case in cases:
        titles = " > ".join(filter(None, [*case["ancestorTitles"], case["title"]]))
        outcome = _OUTCOMES.get(case["status"], TestOutcome.SKIPPED)
        output = "\n".join(case.get("failureMessages") or ())
        yield _result(f"{path}::{titles}", outcome, path, output)
    if file["status"] == "failed" and not any(case["status"] == "failed" for case in cases):
        yield _result(path, TestOutcome.ERROR, path, str(file.get("message") or ""))


def _result(name: str, outcome: TestOutcome, file: str, output: str) -> TestResult:
    message = output.strip().partition("\n    at ")[0]
    return TestResult(name, outcome, file=file, message=message, output=output[:2000])
