"""Reports each test of pytest and of unittest, from inside the check's Python. See `events`.

It runs in the project's Python, which may be older than LoopX's and has none of its packages.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HERE = Path(__file__).parent
_INSIDE = "LOOPX_IN_TESTS"
_GOES_ON = (_HERE / "goes-on").exists()
_TESTS_FAILED, _NO_TESTS = 1, 5  # pytest's exit codes
_SEVERITY = ("passed", "skipped", "expected_failure", "failed")


class Wanted:
    """The tests that LoopX has asked for. By default, all."""

    def __init__(self) -> None:
        path = _HERE / "only.json"
        asked = json.loads(path.read_text("ascii")) if path.exists() else {}
        self._top = asked.get("top", "")
        self._names = {name.partition("[")[0] for name in asked.get("names", ())}
        self._files = set(asked.get("files", ()))

    @property
    def are_all(self) -> bool:
        return not self._names

    def test(self, name: str) -> bool:
        return not self._names or name.replace(self._top, "").partition("[")[0] in self._names

    def file(self, path: Path) -> bool:
        return not self._files or str(path) in self._files or path.name == "__init__.py"


@contextmanager
def session() -> Iterator[Callable[..., None]]:
    """Runs that the tests themselves start are no part of the check, and report nothing."""
    os.environ[_INSIDE] = str(_HERE)
    with (_HERE / f"{os.urandom(8).hex()}.events").open("w", buffering=1) as file:

        def write(**event: str) -> None:
            file.write(json.dumps({key: text[-8000:] for key, text in event.items()}) + "\n")

        try:
            yield write
        finally:
            os.environ.pop(_INSIDE, None)
        file.write('"end"\n')


def _is_nested() -> bool:
    return os.environ.get(_INSIDE) == str(_HERE)


def join_tox(module: Any) -> None:
    """tox gives its commands few of its variables, so each is led to the probe again."""
    create = module.ExecuteRequest.__init__

    def create_with_probe(self: Any, *arguments: Any, **options: Any) -> None:
        create(self, *arguments, **options)
        if not _is_nested():
            folders = filter(None, [str(_HERE), self.env.get("PYTHONPATH")])
            self.env = {**self.env, "PYTHONPATH": os.pathsep.join(folders)}

    module.ExecuteRequest.__init__ = create_with_probe


def join_pytest(config: Any) -> None:
    config.default_plugins = (*config.default_plugins, __name__)


def pytest_configure(config: Any) -> None:
    import pytest

    is_worker = getattr(config, "workerinput", {}).get("loopx") == str(_HERE)
    if _is_nested() and not is_worker:
        return
    root, wanted = str(getattr(config, "rootpath", None) or config.rootdir), Wanted()
    # The check fails either way. This way, one red test does not hide what the others would say.
    config.option.continue_on_collection_errors, config.option.maxfail = True, 0

    def named(report: Any) -> dict[str, str]:
        path, separator, rest = report.nodeid.partition("::")
        file = os.path.normpath(Path(root, path))
        return {"name": file + separator + rest, "file": file}

    class Selector:
        def pytest_collection_modifyitems(self, items: list[Any]) -> None:
            items[:] = [item for item in items if wanted.test(named(item)["name"])]

        def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
            is_unwanted = collection_path.is_file() and not wanted.file(collection_path)
            return True if is_unwanted else None

        def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
            are_elsewhere = exitstatus == _NO_TESTS and not wanted.are_all
            if not is_worker and (are_elsewhere or (_GOES_ON and exitstatus == _TESTS_FAILED)):
                session.exitstatus = 0

        @pytest.hookimpl(optionalhook=True)
        def pytest_configure_node(self, node: Any) -> None:
            node.workerinput["loopx"] = str(_HERE)

    if int(pytest.__version__.partition(".")[0]) < 7:
        del Selector.pytest_ignore_collect
    config.pluginmanager.register(Selector())
    if not is_worker:
        config.pluginmanager.register(_PytestReporter(named))


class _PytestReporter:
    def __init__(self, named: Callable[[Any], dict[str, str]]) -> None:
        self._named, self._session = named, session()
        self._write = self._session.__enter__()
        self._worst: dict[str, dict[str, str]] = {}

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._write(**self._named(report), outcome="error", **_cause(report))

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.outcome == "rerun":
            return
        if report.when == "setup":
            self._write(**self._named(report))
        event = {"outcome": report.outcome}
        if report.failed:
            event.update(_cause(report))
        elif hasattr(report, "wasxfail") and report.skipped:
            event["outcome"] = "expected_failure"
        earlier = self._worst.get(report.nodeid, event)
        worst = max(earlier, event, key=lambda each: _SEVERITY.index(each["outcome"]))
        self._worst[report.nodeid] = worst
        # A test that ends the run has had its set-up, which alone is no pass.
        if report.when == "teardown" or report.failed:
            self._write(**self._named(report), **worst)

    def pytest_unconfigure(self) -> None:
        self._session.__exit__(None, None, None)


def _cause(report: Any) -> dict[str, str]:
    output = report.longreprtext
    crash = getattr(getattr(report.longrepr, "reprcrash", None), "message", "")
    last = [line[1:].strip() for line in output.splitlines() if line.startswith("E  ")][-1:]
    return {"message": (crash or "".join(last))[:500], "output": output}


def join_unittest(runner: Any) -> None:
    run = runner.TextTestRunner.run

    def run_and_report(self: Any, suite: Any) -> Any:
        if _is_nested():
            return run(self, suite)
        make = self._makeResult
        with session() as write:
            self._makeResult = lambda: _reporting(make(), write)
            self.failfast = False
            _select(suite, Wanted())
            result = run(self, suite)
        del self._makeResult
        if _GOES_ON:  # They have been printed. What is left in these lists decides the exit code.
            result.failures, result.errors, result.unexpectedSuccesses = [], [], []
        return result

    runner.TextTestRunner.run = run_and_report


def _select(suite: Any, wanted: Wanted) -> bool:
    """Drop the unwanted tests from a suite. Returns whether anything of it is left."""
    if not isinstance(getattr(suite, "_tests", None), list):
        return not hasattr(suite, "id") or _is_unloaded(suite) or wanted.test(suite.id())
    suite._tests[:] = [test for test in suite._tests if _select(test, wanted)]
    return bool(suite._tests)


def _is_unloaded(test: Any) -> bool:
    return type(test).__name__ in ("_FailedTest", "_ErrorHolder")


def _reporting(result: Any, write: Callable[..., None]) -> Any:
    """Have a unittest result also write down what it is told."""
    import traceback

    def report(test: Any, outcome: str, error: Any = None) -> None:
        test = getattr(test, "test_case", test)  # That of a subtest.
        event = {"name": test.id(), "outcome": outcome}
        if not type(test).__module__.startswith(("unittest", "doctest")):
            event["file"] = getattr(sys.modules.get(type(test).__module__), "__file__", "") or ""
        if error and outcome == "failed":
            said = "".join(traceback.format_exception_only(*error[:2]))
            event["message"] = said.strip().splitlines()[-1] if _is_unloaded(test) else said[:500]
            event["output"] = "".join(traceback.format_exception(*error))
            event["outcome"] = "error" if _is_unloaded(test) else outcome
        write(**event)

    def follow(method: str, then: Callable[..., None]) -> None:
        original = getattr(result, method)

        def both(*arguments: Any) -> None:
            then(*arguments)
            original(*arguments)

        setattr(result, method, both)

    follow("startTest", lambda test: report(test, ""))
    follow("addSuccess", lambda test: report(test, "passed"))
    follow("addFailure", lambda test, error: report(test, "failed", error))
    follow("addError", lambda test, error: report(test, "failed", error))
    follow("addSubTest", lambda test, _, error: report(test, "failed", error) if error else None)
    follow("addSkip", lambda test, _: report(test, "skipped"))
    follow("addExpectedFailure", lambda test, _: report(test, "expected_failure"))
    follow("addUnexpectedSuccess", lambda test: report(test, "failed"))
    return result
