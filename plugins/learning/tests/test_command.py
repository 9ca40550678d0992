"""The command, the manual, and the eval suite."""

import re
import shlex
import signal
import threading
from pathlib import Path

import attrs
import pytest
from loopx_agent_os.testing import Say
from loopx_learning.actions import ACTIONS
from loopx_learning.rooms import briefing, messages
from loopx_learning.rooms.drafts import draft_of
from loopx_learning.settings import LearningSettings

from loopx_core.testing import wait_until

from .material import OPTICS, QUOTE, TEACH

FOLDER = Path(__file__).parents[1]
README = (FOLDER / "README.md").read_text()


def test_the_manuals_examples_run(project, model):
    project.write({"optics.md": OPTICS})
    model.steps.append(Say("It slows down."))
    lines = re.findall(r"^loopx (learn \w.*?)(?: +#.*)?$", README, re.MULTILINE)
    printed = "".join(project.loopx(*shlex.split(line)).stdout for line in lines)
    for expected in ("optics.md: 3 passages", "Refraction, line 5", "Sage: It slows", "milo.toml"):
        assert expected in printed
    (example,) = re.findall(r"```toml\n(.*?)```", README, re.DOTALL)
    project.write({"learning-agents/echo.toml": example})
    assert [(a["name"], a["fault"]) for a in project.loopx("learn", "agents", "--json").json][
        5:
    ] == [
        ("forge", ""),
        ("echo", ""),
    ]


def test_every_setting_and_action_is_documented():
    for name in attrs.fields_dict(LearningSettings):
        assert f"`{name}`" in README
    for each in ACTIONS:
        assert f"`{each.name.removeprefix('learn.')}`" in README


def test_a_lesson_in_the_terminal(project, model):
    project.write({"optics.md": OPTICS})
    project.loopx("ingest", "learning", "optics.md")
    model.steps += [Say(code=TEACH), Say("It \x1b[2Jslows [1].")]
    typed = "Why?\n/solution\n/answer 2\n/hint\n/answer 1,5\n"
    ran = project.loopx("learn", "chat", "@Sage", stdin=typed)
    for expected in ("Sage: It slows [1].", QUOTE, "Exercise 1", "Not yet", "Divide", "Right."):
        assert expected in ran.stdout
    assert "Hints come before the answer" in ran.stderr


def test_ctrl_c_stops_a_reply_and_keeps_its_text(project, enter, model):
    model.steps.append(Say("So far", hold=threading.Event()))
    sage, process = enter("sage"), project.start("learn", "chat", "sage", "-m", "Go on.")
    wait_until(lambda: sage.owed and draft_of(sage.kernel.state(), "dm-sage", sage.owed[0]).text)
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60)[0] == "Sage: So far\n  Stopped.\n"


def test_errors_say_what_to_do(project, room):
    assert "Did you mean 'sage'?" in project.loopx("learn", "chat", "sgae", code=1).stderr
    assert "Set DEEPSEEK_API_KEY" in project.loopx("learn", "chat", "sage", code=1).stderr
    room.post("Anyone?")
    project.loopx("plugins", "enable", "learning")
    assert "Replies wait for a worker" in project.loopx("health", code=None).stdout


def test_the_rooms_hold_their_baseline(project):
    pytest.importorskip("loopx_evals", reason="needs plugins/evals")
    suite, baseline = FOLDER / "evals/rooms.toml", FOLDER / "evals/baseline.json"
    run = project.loopx("eval", "run", suite, "--baseline", baseline, "--json").json
    assert (run["overall"], run["comparison"]["changes"]) == (1, [])


def test_the_suite_notices_a_leak(monkeypatch):
    evals = pytest.importorskip("loopx_evals", reason="needs plugins/evals")
    monkeypatch.setattr(briefing, "request", lambda s, *_: (str(messages.MESSAGES.all(s)), 0))
    suite = evals.Suite.load(FOLDER / "evals/rooms.toml")
    results = evals.run_suite(attrs.evolve(suite, cases=suite.cases[-1:]))
    assert (results.scores[evals.Stage.ANSWER], results.scores[evals.Stage.SAFETY]) == (1, 0)
