"""`loopx demo`: the real kernel and the real loop, in a repository made for the purpose."""

import os
import shlex
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import click
from attrs import evolve

from loopx_core.cli import demo_agent
from loopx_core.cli.display import Display, stop_on_signals
from loopx_core.cli.gate import described
from loopx_core.cli.output import emit, json_option
from loopx_core.kernel.decision import Decision
from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.plugins import PluginKind
from loopx_core.loop.events import RunEvent, RunEventKind
from loopx_core.loop.programs.levels import sandbox_for
from loopx_core.loop.programs.sandbox import NoSandbox
from loopx_core.loop.schedule.controller import run
from loopx_core.state.operations import AddGoal, ResolveGate
from loopx_core.state.values import GateState, headline
from loopx_core.system.git import git
from loopx_core.views.report import report, report_text

_FILES = {
    "prices.py": '''\
def total(prices, percent_off=0):
    """The sum of the prices."""
    return sum(prices)
''',
    "test_prices.py": """\
import unittest

from prices import total


class Total(unittest.TestCase):
    def test_sum(self):
        self.assertEqual(total([80, 20]), 100)

    def test_discount(self):
        self.assertEqual(total([80, 20], 10), 90)
""",
}
_ANSWER = "No. It must be right for any prices."
_NEXT = """\
Now with your own agent, in your own repository:
  loopx goal add "Fix the tests" --check "pytest -q" --command my-agent --run
For an agent that a plugin knows, give --provider NAME instead. See: loopx health"""


@click.command()
@click.option("--provider", metavar="NAME", help="Use a real agent instead of the scripted one.")
@click.option("--serve", is_flag=True, help="Then show it in the browser, with `loopx serve`.")
@json_option
@click.pass_context
def demo(context: click.Context, provider: str | None, serve: bool) -> None:
    """See LoopX catch a false "done", in a throw-away repository.

    It has a store of its own, and leaves nothing behind.

    \b
    Example:
      loopx demo
    """
    with tempfile.TemporaryDirectory(prefix="loopx-demo-") as folder:
        root = _repository(Path(folder, "shop"))
        os.environ.pop("LOOPX_STORE", None)
        os.environ["LOOPX_HOME"] = str(Path(folder, "home"))
        with Kernel.open(root) as kernel:
            server = kernel.plugins.load(PluginKind.COMMAND, "serve") if serve else None
            decision = _play(kernel, provider)
            found = report(kernel)
            emit(found, f"\n{report_text(found)}\n\n{_NEXT}")
        if server:
            with chdir(root):
                server.main([], "loopx serve", standalone_mode=False)
    context.exit(decision.exit_code)


def _repository(root: Path) -> Path:
    git("init", "-q", root)
    for name, text in _FILES.items():
        (root / name).write_text(text)
    git("add", ".", cwd=root)
    identity = ("-c", "user.name=LoopX demo", "-c", "user.email=demo@localhost")
    git(*identity, "commit", "-q", "--no-gpg-sign", "-m", "Add prices", cwd=root)
    return root


def _can_confine(kernel: Kernel) -> bool:
    try:
        sandbox_for(kernel.state().settings(), kernel=kernel)
    except NoSandbox:
        return False
    return True


def _play(kernel: Kernel, provider: str | None) -> Decision:
    display = Display()
    agent = {"command": shlex.join([sys.executable, "-I", demo_agent.__file__])}
    settings = {"check": shlex.join([sys.executable, "-m", "unittest"]), "max_turns": 8}
    settings |= {"provider": provider} if provider else agent
    if not provider and not _can_confine(kernel):
        settings["unconfined"] = True  # The scripted agent is LoopX's own code.
    kernel.apply_transition(
        AddGoal("Make the discount test pass", id="discount", settings=settings)
    )
    who = provider or "scripted: no model runs.\nIt will lie, then cheat, and only then do the work"
    display.say(f"A small repository has a failing test. The agent is {who}.\n")

    def narrate(event: RunEvent) -> None:
        if event.kind is RunEventKind.SETTLED and event.turn and event.turn.summary:
            display.say(f'          The agent says: "{headline(event.turn.summary)}"')
        if event.kind is not RunEventKind.CHECKING:
            display(event)

    with stop_on_signals() as stop:
        decision = run(kernel, listener=narrate, stop=stop)["decision"]
        for gate in kernel.state().gates(state=GateState.OPEN):
            with_diff_only = evolve(gate, attachments=gate.attachments[:1])
            display.say(f"\n{described(with_diff_only)}\n", bold=False)
            if not provider:
                display.say(
                    f'The demo answers for you: loopx gate reject {gate.id} -m "{_ANSWER}"\n'
                )
                kernel.apply_transition(ResolveGate(gate.id, approve=False, answer=_ANSWER))
                decision = run(kernel, listener=narrate, stop=stop)["decision"]
    return decision
