"""What the tests of the core and of every plugin share."""

import gc
import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from loopx_core.testing import Ran, TestProject
from loopx_core.testing.fixtures import *  # noqa: F403
from tests import forked, replies

CHECKOUT = Path(__file__).parent

settings.register_profile(
    "loopx",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("loopx")


@pytest.fixture(scope="session")
def shared():
    """`shared("data/plans")` is that path in the public test data beside the checkout."""

    def find(name):
        path = CHECKOUT.parent / "shared" / name
        if not path.exists():
            pytest.skip(f"needs ../shared/{name}, the public test data")
        return path

    return find


@pytest.fixture(scope="session")
def program():
    """`program("bwrap")` is the path of a program on PATH, or of one that `.ci/run` installed."""

    def find(name):
        folders = [str(CHECKOUT / ".tools" / "bin"), os.environ["PATH"]]
        return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"needs {name}")

    return find


@pytest.fixture(autouse=True)
def _commands(request, monkeypatch):
    """`project.loopx` forks where it can, and holds each JSON reply to its pinned fields."""
    from_nothing = TestProject._run

    def run(project, args, env, stdin):
        if "PYTHONPATH" in (whole := {**os.environ, **env}):
            ran = from_nothing(project, args, env, stdin)
        else:
            ran = Ran(*forked.run(args, project.root, whole, stdin))
        if "--json" in args:
            replies.check(args, ran.stdout, record=request.config.option.pin_replies)
        return ran

    monkeypatch.setattr(TestProject, "_run", run)


def pytest_configure():
    # A shell starts a background job deaf to Ctrl-C, and the tests' commands would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--pin-replies", action="store_true", help="Add to tests/replies.txt.")


def pytest_sessionfinish(session):
    if session.config.option.pin_replies and not hasattr(session.config, "workerinput"):
        replies.pin()


@pytest.fixture(autouse=True)
def _leave_no_files(request, loopx_home, tmp_path):
    """Otherwise a later run takes minutes to remove them. After a failure they stay, to be read."""
    yield
    if not request.session.testsfailed:
        for path in (*tmp_path.iterdir(), *loopx_home.parent.iterdir()):
            shutil.rmtree(path, ignore_errors=True)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    return min(os.cpu_count() * 2, 8)  # The spare ones fill the time that others wait.


def pytest_collection_finish():
    gc.freeze()  # Every plugin's libraries are imported by now, and need no looking over.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skip_in_ci((yield))


def _fail_skip_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"In CI a skip is a failure: {report.longrepr}"
    return report
