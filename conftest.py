"""What the tests of the core and of every plugin share."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from loopx_core.testing.fixtures import *  # noqa: F403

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
