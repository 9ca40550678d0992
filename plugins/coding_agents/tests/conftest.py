import json
import sys
from pathlib import Path

import pytest

from loopx_core import AddGoal, AddTodo, Kernel, consult, run
from plugins.coding_agents.tests.programs import real_agent, scripted_model  # noqa: F401


class Recorder:
    """Stands in front of a provider, and keeps its receipts as it gave them."""

    def __init__(self, kernel, name):
        self._provider, self.receipts = kernel.plugins.load("provider", name), []
        self.manifest = self._provider.manifest
        kernel.plugins.register(name, self, kind="provider")

    def run(self, request):
        self.receipts.append(self._provider.run(request))
        return self.receipts[-1]


class Turns:
    """Runs a goal of one todo through the real loop, a turn at a time."""

    def __init__(self, kernel, name, options):
        self._kernel, self._recorder = kernel, Recorder(kernel, name)
        layer = {"check": "test -f a.txt", "backoff": 0.01, **settings(name, options)}
        kernel.apply_transition(
            [AddGoal("Write a.txt", id="g", settings=layer), AddTodo("g", "Write it", id="a")]
        )

    def next(self, stop=None):
        run(self._kernel, "g", once=True, stop=stop)
        return self._recorder.receipts.pop()

    def file(self, name):
        """A file of the last turn."""
        last = max(self._kernel.state().turns("g"), key=lambda turn: turn.started_at)
        return (self._kernel.turn_folder(last.id) / name).read_text(errors="replace")


def settings(name, options):
    return {"provider": name, **{f"{name}.{key}": value for key, value in options.items()}}


@pytest.fixture
def turns(kernel):
    """`turns("claude", model="m")` is a `Turns`."""
    return lambda name, **options: Turns(kernel, name, options)


@pytest.fixture
def once(tmp_path_factory):
    """`once("claude", model="m")` is the receipt of one run, which needs no goal or repository."""
    with Kernel.open(tmp_path_factory.mktemp("empty")) as kernel:

        def ask(name, brief="Write a.txt", turn_timeout="30m", **options):
            recorder, layer = Recorder(kernel, name), settings(name, options)
            consult(kernel, brief, settings={"turn_timeout": turn_timeout, **layer})
            return recorder.receipts.pop()

        yield ask


@pytest.fixture
def printer(tmp_path):
    """`printer(output)` is the command of a program that prints that and ends."""

    def command(output, then="exit 0"):
        file = tmp_path / "output"
        file.write_bytes(output if isinstance(output, bytes) else output.encode())
        return ["sh", "-c", f'cat "$0"; {then}', str(file)]

    return command


class StandIn:
    """An ACP agent that answers each method with the given messages. See `acp_stand_in.py`."""

    def __init__(self, folder):
        self._script, self._log = folder / "acp.json", folder / "acp.log"
        source = Path(__file__).with_name("acp_stand_in.py")
        self.command = [sys.executable, "-S", *map(str, (source, self._script, self._log))]

    def plays(self, replies):
        self._script.write_text(json.dumps(replies))
        return self.command

    @property
    def heard(self):
        """What the client sent in the last turn."""
        return [json.loads(line) for line in self._log.read_text().splitlines()]


@pytest.fixture
def stand_in(tmp_path):
    (folder := tmp_path / "acp").mkdir()  # Under Landlock, the project's parent takes no new file.
    return StandIn(folder)
