import re
import shlex
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import pytest
from click.testing import CliRunner
from loopx_notify.cli import notify
from loopx_notify.settings import TimeOfDay

from loopx_core import (
    AddGoal,
    AddTodo,
    Configure,
    FinishTodo,
    GoalState,
    Health,
    HealthPacket,
    LoopXError,
    Note,
    OpenGate,
    Refused,
    ResolveGate,
    SetGoalState,
    health,
    hookimpl,
    run,
    run_background,
)
from loopx_core.testing import wait_until


def change(kernel, *operations):
    kernel.apply_transition(operations)
    run_background(kernel)


def titles(messages):
    return [message["title"].removeprefix("LoopX project: ") for message in messages]


def packet(kernel):
    return next(packet for packet in health(kernel) if packet.name == "notify (sink)")


@pytest.fixture
def set_clock(monkeypatch):
    def to(text):
        monkeypatch.setattr(time, "time", datetime.fromisoformat(text).timestamp)

    return to


def test_a_gate_comes_once_with_its_commands_and_link(kernel, messages):
    change(kernel, Configure({"notify.link": "https://desk.invalid/"}), OpenGate("Ship\nit?"))
    run_background(kernel)
    (message,) = messages
    assert (message["title"], message["type"]) == ("LoopX project: gate open", "warning")
    assert message["message"].splitlines() == [
        "Gate g1: Ship it?",
        "Look: loopx gate show g1",
        "Answer: loopx gate approve|reject g1",
        f"https://desk.invalid/p/{kernel.project_id}/gates/g1",
    ]


@pytest.mark.parametrize(
    ("settings", "title", "command"),
    [
        ({"command": "touch made"}, "goal done", "loopx goal merge make"),
        ({"stall_turns": 1}, "work stalled", "loopx gate approve|reject g1"),
        ({"max_turns": 1}, "budget spent", "loopx quota show make"),
    ],
)
def test_a_run_tells_how_it_ended(kernel, messages, settings, title, command):
    settings = {"command": "true", "check": "test -f made"} | settings
    kernel.apply_transition(AddGoal("Make it", id="make", settings=settings))
    run(kernel)
    wait_until(lambda: messages)
    assert titles(messages) == [title]
    assert command in messages[0]["message"]


def test_a_hung_service_holds_up_no_turn_nor_another_url_and_no_agent_sees_them(
    project, kernel, service, second, messages, monkeypatch
):
    for limit in ("_TIMEOUT", "_RECEIPT"):
        monkeypatch.setattr(f"loopx_notify.targets.{limit}", 600)
    kernel.apply_transition([AddGoal("Look", settings={"command": "env > seen"}), OpenGate("Eh?")])
    service.awake.clear()
    with ThreadPoolExecutor(1) as threads:
        running = threads.submit(run, kernel)
        try:
            wait_until(lambda: kernel.state().goal("look").proof and second.messages)
            assert messages == []
        finally:
            service.awake.set()
    assert running.result()["decision"] == "done"
    seen = project.git("show", "loopx/look:seen")
    assert ("LOOPX_TURN" in seen, "hush" in seen) == (True, False)


def test_a_service_that_is_slow_to_give_its_receipt_gets_no_repeat(
    kernel, service, messages, monkeypatch
):
    monkeypatch.setattr("apprise.URLBase.socket_read_timeout", 0.01)
    service.patience = 0.2
    service.awake.clear()
    change(kernel, OpenGate("Eh?"))
    assert (len(messages), packet(kernel).status) == (1, Health.OK)


def test_turning_it_on_replays_nothing_even_the_second_time(kernel, service):
    for _ in range(2):
        change(kernel, OpenGate("Old?"), Configure({"plugins.notify": True}))
        change(kernel, OpenGate("New?"))
        change(kernel, Configure({"plugins.notify": False}))
    assert [m["message"][:13] for m in service.messages] == ["Gate g2: New?", "Gate g4: New?"]


def test_a_burst_is_one_message_in_which_no_topic_is_lost(kernel, service, messages):
    gates = [OpenGate(f"Question {n}?") for n in range(510)]
    service.status = 500
    change(kernel, *gates, ResolveGate("g1", approve=True))
    kernel.apply_transition(AddGoal("Small", settings={"command": "touch made"}))
    run(kernel)
    service.status = 200
    run_background(kernel)
    assert titles(messages) == ["gate open (509), goal done"]
    assert "Goal small is done" in messages[0]["message"]
    assert messages[0]["message"].endswith("… and 503 more. See: loopx status")


def test_a_dead_service_loses_nothing_and_costs_the_other_nothing(
    kernel, service, second, messages
):
    service.status = 500
    change(kernel, OpenGate("One?"))
    change(kernel, *(Note("noise", "Noise") for _ in range(600)), OpenGate("Two?"))
    assert titles(second.messages) == ["gate open"] * 2
    found = packet(kernel)
    assert (found.status, found.figures["backlog"] > 600) == (Health.FAILING, True)
    assert re.search(r"URL 1 \(json\): .*500", found.summary)

    service.status = 200
    run_background(kernel)
    assert (titles(messages), len(second.messages)) == (["gate open (2)"], 2)
    assert packet(kernel).status is Health.OK


def test_an_agents_words_are_escaped_and_mention_nobody(kernel, service, messages, monkeypatch):
    monkeypatch.setenv("LOOPX_NOTIFY_URLS", f"{service.url}?format=html")
    change(kernel, OpenGate(f"<!channel> @everyone <b>hi</b> ghp_{'a1' * 15}"))
    text = messages[0]["message"]
    assert not any(part in text for part in ("<b>", "&lt;!channel", "@everyone", "ghp_"))
    assert all(part in text for part in ("everyone", "&lt;", "[redacted]"))


def test_it_can_be_on_for_one_goal(kernel, service):
    loud = AddGoal("Loud", id="loud", settings={"plugins.notify": True})
    change(kernel, loud, AddGoal("Quiet", id="quiet"))
    change(kernel, OpenGate("A?", goal="loud"), OpenGate("B?", goal="quiet"), OpenGate("C?"))
    assert titles(service.messages) == ["gate open"]
    assert "goal loud" in service.messages[0]["message"]


def test_failing_health_is_told_when_it_begins_and_at_most_hourly(kernel, messages, set_clock):
    class Disk:
        status = Health.OK

        @hookimpl
        def health(self):
            return HealthPacket(self.status, "It is full.", "Make room.")

    kernel.register("disk", disk := Disk())
    told = []
    for at, disk.status in [
        ("09:00", Health.FAILING),
        ("09:05", Health.OK),
        ("09:10", Health.FAILING),
        ("10:05", Health.FAILING),
        ("12:00", Health.FAILING),
    ]:
        set_clock(f"2040-01-01 {at}")
        run_background(kernel)
        told.append(len(messages))
    assert told == [1, 1, 1, 2, 2]
    assert messages[0]["message"] == "disk is failing: It is full. Make room.\nLook: loopx health"


def test_the_digest_comes_once_a_day_when_there_is_news(kernel, messages, set_clock):
    set_clock("2040-01-01 15:00")
    todos = [AddTodo("ship", title) for title in ("Old", "New", "Left")]
    change(kernel, AddGoal("Ship", id="ship"), *todos, FinishTodo("t1"))
    change(kernel, Configure({"notify.digest": "8am"}))
    change(kernel, FinishTodo("t2"))
    counts = []
    for at in ("02 07:59", "02 08:00", "02 23:00", "03 09:00"):
        set_clock(f"2040-01-{at}")
        run_background(kernel)
        counts.append(len(messages))
    assert counts == [0, 1, 1, 1]
    assert messages[0]["message"].splitlines() == [
        "Todos done: 1 claimed",
        "Goal ship: 2 of 3 todos done",
        "Read: loopx report",
    ]


def test_the_digest_has_the_spend_and_open_gates_where_it_is_on(kernel, messages, set_clock):
    change(kernel, Configure({"notify.digest": "08:00"}), OpenGate("Ship it?"))
    kernel.apply_transition(AddGoal("Small", settings={"command": "touch made"}))
    run(kernel)
    quiet = AddGoal("Quiet", id="quiet", settings={"plugins.notify": False})
    left_out = [quiet, AddTodo("quiet", "Hush", id="hush"), FinishTodo("hush"), AddGoal("Old")]
    left_out += [OpenGate("Hush?", goal="quiet"), OpenGate("Old?", goal="old")]
    kernel.apply_transition([*left_out, SetGoalState("old", GoalState.ARCHIVED)])
    set_clock("2140-01-01 09:00")
    run_background(kernel)
    spent, *rest = messages[-1]["message"].splitlines()
    assert spent.startswith("Spent: 1 turn")
    assert rest == [
        "Todos done: 1 claimed",
        "Goals done: small",
        "Gates that wait for you: 1",
        "- g1: Ship it?",
        "Read: loopx report",
    ]


@pytest.mark.parametrize("text", ["18:00", "18.00", "18:00:00", "6pm", " 6:00 P.M. "])
def test_a_time_is_read_as_people_write_it(text):
    assert TimeOfDay.parse(text) == TimeOfDay(18, 0)


def test_a_doubtful_time_is_refused(kernel):
    for value in ("8", "24:00", "13pm", "8:60", True, 8.3):
        with pytest.raises(Refused, match="must be a time of day"):
            kernel.apply_transition(Configure({"notify.digest": value}))


def test_the_readmes_first_use_works(project, service):
    readme = (Path(__file__).parents[1] / "README.md").read_text()
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", readme, re.DOTALL))
    project.write({"loopx.toml": blocks["toml"]})
    kernel = project.kernel()
    kernel.apply_transition(OpenGate("Old?"))
    _export, enable, test = (shlex.split(line)[1:] for line in blocks["sh"].splitlines())
    project.loopx(*enable)
    sent = [{"target": "URL 1 (json)", "sent": True, "error": ""}]
    assert project.loopx(*test, "--json").json == sent
    change(kernel, OpenGate("New?"))
    assert titles(service.messages) == ["test", "gate open"]
    assert service.messages[0]["message"].endswith(f"example.org/p/{kernel.project_id}")


def test_the_test_names_each_failure_but_no_url(kernel, service, second):
    def test(urls):
        env = {"LOOPX_NOTIFY_URLS": urls}
        return CliRunner().invoke(notify, "test", env=env, catch_exceptions=False)

    kernel.apply_transition(Configure({"notify.link": "http://127.0.0.1:8642"}))
    second.status = 403
    several = f"ntfy://127.0.0.1:{service.server_port}/hush-one/hush-two?mode=private"
    ran = test(f"{service.url},{second.url} hush-typo {several}")
    lines = [" ".join(line.split()) for line in ran.output.splitlines()]
    assert (ran.exit_code, "hush" in ran.output, len(service.messages)) == (1, False, 1)
    assert lines[0] == "URL 1 (json) sent"
    assert re.match(r"URL 2 \(json\) failed: .*403", lines[1])
    assert lines[2].startswith("URL 3 failed: Apprise cannot read it.")
    assert lines[3] == "URL 4 (ntfy) failed: It has 2 recipients. Give each a URL of its own."
    assert lines[4].endswith("loopx plugins enable notify")
    assert "stay signed out" in lines[5]
    with pytest.raises(LoopXError, match="LOOPX_NOTIFY_URLS is not set"):
        test(" ")
