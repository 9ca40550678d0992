import json
import sys
from pathlib import Path

import pytest

from loopx_core import AddGoal, AddTodo, run
from plugins.coding_agents.tests.programs import real_agent, scripted_model  # noqa: F401


class Turns:
    """Runs a goal of one todo through the real loop, a turn at a time, and sees the receipts."""

    def __init__(self, kernel, name, settings):
        self._kernel, self._provider = kernel, kernel.plugins.load("provider", name)
        self._receipts = []
        self.manifest = self._provider.manifest
        kernel.plugins.register(name, self, kind="provider")
        objective = settings.pop("objective", "Write a.txt")
        layer = {"provider": name, "check": "test -f a.txt", "backoff": 0.01, **settings}
        kernel.apply_transition(
            [AddGoal(objective, id="g", settings=layer), AddTodo("g", "Write it", id="a")]
        )

    def run(self, request):
        self._receipts.append(self._provider.run(request))
        return self._receipts[-1]

    def next(self, stop=None):
        run(self._kernel, "g", once=True, stop=stop)
        return self._receipts.pop()

    def file(self, name):
        """A file of the last turn."""
        last = max(self._kernel.state().turns("g"), key=lambda turn: turn.started_at)
        return (self._kernel.turn_folder(last.id) / name).read_text(errors="replace")


@pytest.fixture
def turns(kernel):
    """`turns("claude", model="m", goal={"turn_timeout": 1})` is a `Turns`."""

    def start(name, goal=(), **options):
        own = {f"{name}.{key}": value for key, value in options.items()}
        return Turns(kernel, name, {**dict(goal), **own})

    return start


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
    return StandIn(tmp_path)
