from contextlib import ExitStack

import pytest
from loopx_agent_os.testing import ScriptedModel
from loopx_learning.rooms.worker import Worker
from loopx_learning.site.server import Server
from loopx_workspace.testing import *  # noqa: F403

from plugins.agent_os.tests.real_server.stand_in import real_model, real_server  # noqa: F401

from .people import Person, Room


@pytest.fixture(autouse=True)
def no_model(monkeypatch):
    monkeypatch.delenv("DEEPSEEK_BASE_URL", raising=False)


@pytest.fixture
def model(loopx_home, no_model, monkeypatch):
    """An empty script, which the environment points at."""
    with ScriptedModel() as scripted:
        for name, value in scripted.environment.items():
            monkeypatch.setenv(name, value)
        yield scripted


@pytest.fixture
def learning(kernel):
    return kernel.for_capability("learning")


@pytest.fixture
def worker(kernel, model):
    with Worker(kernel) as running:
        yield running


@pytest.fixture
def enter(learning):
    return lambda name: Room(learning, name)


@pytest.fixture
def room(enter):
    return enter("study-room")


@pytest.fixture
def at(workspace):
    """The address of one of the learning pages."""
    return lambda path="/": workspace.url(path, plugin="learning")


@pytest.fixture
def site(kernel):
    """The learners' own server."""
    with Server(kernel) as running:
        yield running


@pytest.fixture
def enrol(kernel, site):
    """`enrol("Ada")` is a learner who has joined, and is signed in."""
    with ExitStack() as stack:
        yield lambda name: stack.enter_context(Person(kernel, name, site.url))


@pytest.fixture
def ada(enrol):
    return enrol("Ada")


@pytest.fixture
def bo(enrol):
    return enrol("Bo")


@pytest.fixture
def class_worker(program, worker):
    """A class's agents need the sandbox."""
    program("bwrap")
    return worker
