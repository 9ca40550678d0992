"""Running a check once, so that its runners report each test."""

import re
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from attrs import evolve

from loopx_core.loop.judge.bench import Laid
from loopx_core.loop.judge.enabled_toolchains import Toolchains
from loopx_core.loop.judge.plain_text import last_lines, plain
from loopx_core.loop.judge.toolchain import Results, TestRun, Toolchain
from loopx_core.loop.programs.process import Exit
from loopx_core.state.redaction import clipped, redact
from loopx_core.state.results import TestOutcome, TestResult
from loopx_core.system.files import MAX_BYTES, remove

MAX_TESTS = 200_000

_WITH_OUTPUT = 200
_SEVERITY = list(TestOutcome)


def recorded(
    toolchains: Toolchains,
    laid: Laid,
    command: str,
    *,
    only: Sequence[TestResult],
    variables: Mapping[str, str],
    timeout: float,
    on_output: Callable[[bytes], None],
    goes_on: bool = False,
) -> tuple[Exit, Results]:
    """How the command ended, and its tests."""
    place, output = laid.place, bytearray()

    def keep(chunk: bytes) -> None:
        on_output(chunk)
        if len(output) <= MAX_BYTES:
            output.extend(chunk)

    laid.scratch.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix="run-", dir=laid.scratch))
    try:
        env = {**place.env, **variables}
        started = scratch.stat().st_mtime_ns
        run = TestRun(command, place.folder, scratch, env, started, tuple(only), goes_on)
        for added in toolchains.ask("record", lambda toolchain: dict(toolchain.record(run))):
            env.update(added)
        ended = evolve(place, env=env).shell(command, timeout, keep)
        return ended, _results(toolchains, run, output, place.folder)
    finally:
        remove(scratch)


def _results(toolchains: Toolchains, run: TestRun, output: bytearray, folder: Path) -> Results:
    too_long = len(output) > MAX_BYTES
    text = "" if too_long else plain(output.decode(errors="replace"))
    tests: list[TestResult] = []
    flaws: list[str] = []

    def results(toolchain: Toolchain) -> Results:
        if toolchain.conventions.last_resort and (tests or flaws):
            return Results()
        found = toolchain.results(run, text)
        if not all(isinstance(test, TestResult) for test in found.tests):
            raise TypeError("its results must be TestResult values")
        return found

    for found in toolchains.ask("results", results):
        tests += found.tests
        flaws += [found.flaw] if found.flaw else []
    if too_long and not tests:
        flaws.append("The check printed more than the limit of 32 MiB.")
    if len(tests) > MAX_TESTS:
        return Results(flaw=f"The check reported more than the limit of {MAX_TESTS:,} tests.")
    return Results(tuple(_tidied(tests, folder)), flaws[0] if flaws else "")


def _tidied(tests: Iterable[TestResult], folder: Path) -> Iterable[TestResult]:
    """Each name once, with its worst outcome, and with nothing that is only true of this run."""
    found: dict[str, TestResult] = {}
    top, failures = f"{folder}/", 0
    for test in tests:
        name = re.sub(r"\b0x[0-9a-f]{9,}", "0x", plain(test.name[:1000]).replace(top, ""))
        name = " ".join(name.split("\n"))
        if name in found and _SEVERITY.index(found[name].outcome) >= _SEVERITY.index(test.outcome):
            continue
        failures += test.failed
        detailed = test.failed and failures <= _WITH_OUTPUT
        message = plain(test.message[:5000]).replace(top, "").strip()
        found[name] = TestResult(
            name,
            test.outcome,
            file=test.file.removeprefix(top).removeprefix("./"),
            message=clipped(redact(message), 500) if message else "",
            output=last_lines(test.output.replace(top, ""), 2000) if detailed else "",
        )
    return found.values()
