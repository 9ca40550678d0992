import pytest
from loopx_agent_os.testing import ScriptedModel
from loopx_learning.rooms import messages, places, queue
from loopx_learning.rooms.worker import Worker
from loopx_workspace.testing import *  # noqa: F403

from loopx_core.testing import wait_until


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


class Room:
    def __init__(self, kernel, name):
        self.kernel, self.place = kernel, places.find(kernel.state(), name)

    def post(self, text, **options):
        return queue.post(self.kernel, self.place, text, **options)

    def ask(self, text, **options):
        """The messages that follow, once nothing is owed."""
        number = self.post(text, **options).number
        return self.settled()[number:]

    def settled(self):
        wait_until(lambda: not self.owed)
        return self.messages

    @property
    def owed(self):
        return queue.queue_of(self.kernel.state(), self.place.id).replies

    @property
    def messages(self):
        return messages.MESSAGES.all(self.kernel.state(), self.place.id)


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
