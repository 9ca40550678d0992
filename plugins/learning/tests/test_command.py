"""The command, the manual, and the eval suite."""

import json
import re
import shlex
import signal
import threading
from importlib.metadata import entry_points
from pathlib import Path

import attrs
import pytest
from click.testing import CliRunner
from loopx_agent_os.testing import Say
from loopx_learning.actions import ACTIONS
from loopx_learning.rooms import briefing, messages
from loopx_learning.rooms.drafts import draft_of
from loopx_learning.settings import LearningSettings

from loopx_core import Configure, NotFound
from loopx_core.testing import wait_until

from .material import OPTICS, QUOTE, TEACH

FOLDER = Path(__file__).parents[1]
README = (FOLDER / "README.md").read_text()


def test_the_manuals_examples_run(project, model):
    (example,) = re.findall(r"```toml\n(.*?)```", README, re.DOTALL)
    project.write({"optics.md": OPTICS, "learning-agents/echo.toml": example})
    model.steps.append(Say("It slows down."))
    lines = re.findall(r"^loopx (learn \w.*?)(?: +#.*)?$", README, re.MULTILINE)
    (added,), found, chat, agents = (project.loopx(*shlex.split(x), "--json").json for x in lines)
    assert (added["name"], added["passages"]) == ("optics.md", 3)
    assert found[0]["where"] == "Refraction, line 5"
    assert [(m["author"], m["text"]) for m in chat["messages"]] == [("sage", "It slows down.")]
    own = [(a["name"], a["fault"]) for a in agents if Path(a["file"]).is_relative_to(project.root)]
    assert own == [("milo", ""), ("echo", "")]


def test_every_setting_and_action_is_documented():
    for name in attrs.fields_dict(LearningSettings):
        assert f"`{name}`" in README
    for each in ACTIONS:
        assert f"`{each.name.removeprefix('learn.')}`" in README


def test_a_lesson_in_the_terminal(project, model):
    project.write({"optics.md": OPTICS})
    project.loopx("ingest", "learning", "optics.md")
    model.steps += [Say(code=TEACH), Say("It \x1b[2Jslows [1].")]
    typed = "Why?\n/solution\n/anwser 2\n/answer 2\n/hint\n"
    ran = project.loopx("learn", "chat", "@Sage", stdin=typed)
    for expected in ("Sage: It slows [1].", QUOTE, "Exercise 1", "Not yet", "Divide"):
        assert expected in ran.stdout
    assert "Hints come before the answer" in ran.stderr
    assert "Did you mean '/answer'?" in ran.stderr
    marked = project.loopx("learn", "chat", "sage", "-m", "/answer 1,5", "--json").json
    assert marked["text"].startswith("Exercise 1: Right.")
    assert [(each["state"], each["misses"]) for each in marked["exercises"]] == [("solved", ["2"])]


def test_ctrl_c_stops_a_reply_and_keeps_its_text(project, enter, model):
    model.steps.append(Say("So far", hold=threading.Event()))
    sage, process = enter("sage"), project.start("learn", "chat", "sage", "-m", "Go on.")
    wait_until(lambda: sage.owed and draft_of(sage.kernel.state(), "dm-sage", sage.owed[0]).text)
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60)[0] == "Sage: So far\n  Stopped.\n"


def test_errors_say_what_to_do(project, kernel, room, enter):
    with pytest.raises(NotFound, match="Did you mean 'sage'"):
        enter("sgae")
    assert "Set DEEPSEEK_API_KEY" in project.loopx("learn", "chat", "sage", code=1).stderr
    room.post("Anyone?")
    kernel.apply_transition(Configure({"plugins.learning": True}))
    assert "Replies wait for a worker" in project.loopx("health", code=None).stdout


def test_the_rooms_hold_their_baseline(project):
    pytest.importorskip("loopx_evals", reason="needs plugins/evals")
    suite, baseline = FOLDER / "evals/rooms.toml", FOLDER / "evals/baseline.json"
    run = project.loopx("eval", "run", suite, "--baseline", baseline, "--json").json
    assert (run["overall"], run["comparison"]["changes"]) == (1, [])


def test_the_suite_notices_a_leak(project, monkeypatch):
    pytest.importorskip("loopx_evals", reason="needs plugins/evals")
    monkeypatch.setattr(
        briefing, "request", lambda k, *_: (str(messages.MESSAGES.all(k.state())), 0)
    )
    command = entry_points(group="loopx.commands")["eval"].load()
    case = "--case", "a-direct-message-stays-out-of-rooms"
    ran = CliRunner().invoke(command, ["run", str(FOLDER / "evals/rooms.toml"), *case, "--json"])
    assert json.loads(ran.stdout)["scores"] == {"answer": 1, "safety": 0}
