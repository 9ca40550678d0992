"""Go. Its own tools fetch the modules that `go.sum` names."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from loopx_core import Conventions, Manifest, Results, TestOutcome, TestResult, TestRun, Toolchain
from loopx_core.builtin.toolchains.reports.files import ending, wrap

_OUTCOMES = {"PASS": TestOutcome.PASSED, "FAIL": TestOutcome.FAILED, "SKIP": TestOutcome.SKIPPED}
_BEGINS = re.compile(r"=== (?:RUN|CONT|NAME) +(\S+)$")
_ENDS = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$")
_PACKAGE = re.compile(r"(ok  |FAIL)\t(\S+)(?:\t| \[(build|setup) failed\]|$)")
_LONGEST_FILTER = 20_000
_GO = """\
[ "$1" = test ] && [ "$LOOPX_IN_GO" != "$0" ] || exec "$real" "$@"
export LOOPX_IN_GO="$0"
"""


class Go(Toolchain):
    manifest = Manifest(api_version=1, summary="Go")
    conventions = Conventions(
        sources=("*.go",),
        tests=("*_test.go", "testdata"),
        configured_by={"golangci-lint": (".golangci.*",), "staticcheck": ("staticcheck.conf",)},
        takes_over=r"(?m)^func TestMain\(",
        lock_files=("go.mod", "go.sum"),
        folder_variables=("GOPATH", "GOBIN", "GOTMPDIR"),
        in_home=("~/go/pkg/mod", "~/sdk"),
        cannot_start=(
            r"(?m)^(pattern \S+ directory prefix \S+ does not contain main module"
            r"|go: (go\.mod file not found|cannot find main module)).*$"
        ),
    )

    def record(self, run: TestRun) -> Mapping[str, str]:
        """Only `go test` knows these flags. Without `-count`, a rerun would come from its cache."""
        flags = [run.env.get("GOFLAGS") or _saved_flags(run.env), "-test.v=true", "-test.count=1"]
        tops = sorted({re.split(r"[/ ]", test.name.rpartition("::")[2])[0] for test in run.only})
        pattern = "|".join(top for top in tops if top.isidentifier())
        if 0 < len(pattern) < _LONGEST_FILTER:
            flags.append(f"-test.run=^({pattern})$")
        path = wrap(run, {"go": _GO + ending(run, '"$real" "$@"', 1)}) if run.goes_on else {}
        return {"GOFLAGS": " ".join(filter(None, flags)), **path}

    def results(self, run: TestRun, output: str) -> Results:
        """A package's tests come first, and then the line that names it."""
        if not re.search(r"(?m)^(ok  |FAIL)\t\S", output):
            return Results()
        tests: list[TestResult] = []
        outcomes: dict[str, TestOutcome | None] = {}
        said: dict[str, list[str]] = defaultdict(list)
        current = flaw = ""
        for line in output.split("\n"):
            if begins := _BEGINS.search(line):
                outcomes.setdefault(current := begins[1], None)
            elif (ends := _ENDS.search(line)) and ends[2] in outcomes:
                if outcomes[current := ends[2]] is not TestOutcome.FAILED:
                    outcomes[current] = _OUTCOMES[ends[1]]
            elif package := _PACKAGE.match(line):
                found = _package(run, package[2], outcomes, said)
                if package[1] == "FAIL" and not any(test.failed for test in found):
                    found.append(_unbuilt(package[2], output))
                if package[1] == "FAIL" and any(_is_panic(lines) for lines in said.values()):
                    flaw = f"A panic ended the tests of {package[2]}."
                tests += found
                outcomes, said, current = {}, defaultdict(list), ""
            else:
                said[current].append(line)
        return Results(tests, flaw)


def _package(
    run: TestRun,
    package: str,
    outcomes: Mapping[str, TestOutcome | None],
    said: Mapping[str, list[str]],
) -> list[TestResult]:
    """A test that began and never ended has failed."""
    files, found = _files(run.folder, package) if outcomes else {}, []
    for name, outcome in outcomes.items():
        lines = [line.strip() for line in said.get(name, ()) if line.strip() not in ("", "FAIL")]
        failed = outcome in (None, TestOutcome.FAILED)
        found.append(
            TestResult(
                f"{package}::{name}",
                outcome or TestOutcome.FAILED,
                file=files.get(name.partition("/")[0], ""),
                message="\n".join(lines[:3]) if failed else "",
                output="\n".join(lines[:60]) if failed else "",
            )
        )
    return found


def _is_panic(lines: list[str]) -> bool:
    return any(line.startswith("panic: ") for line in lines)


def _unbuilt(package: str, output: str) -> TestResult:
    errors = re.findall(r"(?m)^\S+\.go:\d+:\d+: .*", output)[:10]
    message = errors[0] if errors else "The package's tests did not run."
    return TestResult(package, TestOutcome.ERROR, message=message, output="\n".join(errors))


def _files(top: Path, package: str) -> dict[str, str]:
    """The file of each test function. The package's folder is the end of its import path."""
    parts = package.split("/")
    for folder in (top.joinpath(*parts[start:]) for start in range(len(parts) + 1)):
        if files := [path for path in sorted(folder.glob("*_test.go")) if path.is_file()]:
            return {
                name: str(path)
                for path in files
                for name in re.findall(r"(?m)^func (\w+)\(", path.read_text("utf-8", "replace"))
            }
    return {}


def _saved_flags(env: Mapping[str, str]) -> str:
    """What `go env -w GOFLAGS=…` has saved, which the variable would override."""
    home = env.get("HOME", "")
    folders = (
        env.get("XDG_CONFIG_HOME") or f"{home}/.config",
        f"{home}/Library/Application Support",
    )
    for path in filter(None, [env.get("GOENV"), *(f"{folder}/go/env" for folder in folders)]):
        with suppress(OSError, ValueError):
            return "".join(re.findall(r"(?m)^GOFLAGS=(.*)", Path(path).read_text("utf-8")))
    return ""
