"""Per-test results from `cargo test`, whose only stable report is what it prints."""

import re
import shlex

from loopx_core import Results, TestOutcome, TestResult, TestRun
from loopx_core.builtin.toolchains.reports.files import ending, wrap

_OUTCOMES = {"ok": TestOutcome.PASSED, "FAILED": TestOutcome.FAILED, "ignored": TestOutcome.SKIPPED}
_TARGET = re.compile(r" +(?:Running (?:unittests )?(\S+) \(.*?([^/]+)-\w+\)|Doc-tests (\S+))$")
_TEST = re.compile(r"test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)\b")
_SAID = re.compile(r"(?ms)^---- (.+?) stdout ----\n(.*?)(?=^---- |^failures:$)")
_MOST_FILTERS = 200
# `--quiet` would print dots for names, and the first target to fail would hide the others.
_CARGO = """\
case "$1 $2" in "test "* | "+"*" test") ;; *) exec "$real" "$@" ;; esac
[ "$LOOPX_IN_CARGO" = "$0" ] && exec "$real" "$@"
export LOOPX_IN_CARGO="$0" CARGO_TERM_QUIET=false
going_on=--no-fail-fast rest=--
for word; do
  shift
  case "$word" in
    -q | --quiet | --no-fail-fast) ;;
    test) set -- "$@" test $going_on; going_on= ;;
    --) set -- "$@" --; rest= ;;
    *) set -- "$@" "$word" ;;
  esac
done
"""


def record(run: TestRun) -> dict[str, str]:
    names = sorted({test.name.partition("::")[2] for test in run.only})
    usable = len(names) <= _MOST_FILTERS and all(re.fullmatch(r"[\w:]+", name) for name in names)
    command = f'"$real" "$@" $rest {shlex.join(names if usable else ())}'
    return wrap(run, {"cargo": _CARGO + ending(run, command, 101)})


def results(output: str) -> Results:
    """A test's name starts with its target, and a unit test's file follows from its module."""
    if not re.search(r"(?m)^(running \d+ tests?$|error: could not compile)", output):
        return Results()
    said, tests = dict(_SAID.findall(output)), []
    target, file, announced, counted, open_runs = "", "", 0, 0, 0
    for line in output.split("\n"):
        if found := _TARGET.match(line):
            is_own_file = (found[1] or "").startswith("tests/")
            target = found[1] if is_own_file else found[2] or f"{found[3]} (docs)"
            file = target if is_own_file else ""
        elif found := re.fullmatch(r"running (\d{1,9}) tests?", line):
            announced, open_runs = announced + int(found[1]), open_runs + 1
        elif line.startswith("test result: "):
            open_runs -= 1
        elif found := _TEST.match(line):
            counted += 1
            text = said.get(found[1], "").strip().partition("\nnote: run with")[0]
            message = re.sub(r"^thread .* panicked at .*\n", "", text)
            name = re.sub(r" ?\(line \d+\)", "", found[1])
            outcome = _OUTCOMES[found[2]]
            tests.append(
                TestResult(f"{target}::{name}", outcome, file=file, message=message, output=text)
            )
    if "error: could not compile" in output:
        errors = re.findall(r"(?m)^error(?:\[\w+\])?: .*(?:\n +--> .*)?", output)[:10]
        texts = {"message": errors[0], "output": "\n".join(errors)}
        tests.append(TestResult("the compiler", TestOutcome.ERROR, **texts))
    if open_runs:
        return Results(tests, "A test program ended before it had run all its tests.")
    if counted != announced:
        # With --nocapture, what the tests print is mixed with their results.
        return Results(flaw=f"cargo announced {announced:,} tests, and {counted:,} could be read.")
    return Results(tests)
