"""Health fails where `run` would, names the cause, and gives a mend that works."""

import re
import shlex
import sys
import threading

import pytest
from attrs import frozen

import loopx_core as lx
from loopx_core.kernel import health as probing
from loopx_core.loop.programs.lookup import Lookup


@frozen
class Model:
    model: str = ""


def faults(project, kernel=None):
    packets = lx.health(kernel or project.kernel())
    return {p.name: f"{p.summary}\n{p.advice}" for p in packets if p.status == "failing"}


def follow(project, advice, **blanks):
    """Run the command that some advice gives."""
    words = shlex.split(re.search(r": loopx (.*)", advice)[1])
    project.loopx(*(blanks.get(word, word) for word in words))


def add(kernel, id="g", **settings):
    kernel.apply_transition(lx.AddGoal("Work", id=id, settings=settings))


@pytest.fixture
def install(project, monkeypatch):
    """`install(kind, source)` installs the plugin `odd`, and returns what uninstalls it."""

    def put(group, source):
        (project.outside / "odd-1.dist-info").mkdir()
        points = project.outside / "odd-1.dist-info" / "entry_points.txt"
        points.with_name("METADATA").write_text("Name: odd")
        points.write_text(f"[loopx.{group}]\nodd = odd_{group}:Odd\n")
        (project.outside / f"odd_{group}.py").write_text(source)
        monkeypatch.syspath_prepend(project.outside)
        monkeypatch.setenv("PYTHONPATH", str(project.outside))
        return points.unlink

    return put


@pytest.mark.parametrize("setting", ["command", "check"])
def test_the_older_of_two_goals_has_a_missing_program(project, kernel, setting):
    add(kernel, "older", **{"command": "true", setting: "pytset -q"})
    add(kernel, "newer", command="true")
    assert "pytset is not installed" in project.loopx("health", code=1).stdout
    follow(project, faults(project)["goal older"], CMD="true")
    assert faults(project) == {}


def test_a_misspelt_provider_is_named_with_the_nearest(project, kernel):
    add(kernel)
    project.write({"loopx.toml": 'provider = "comand"'})
    assert re.search(r"Did you mean 'command'\?\n.* in loopx.toml", faults(project)["comand"])


def test_each_goals_own_provider_settings_are_asked_about(project, kernel):
    class Picky:
        manifest = lx.Manifest(api_version=1, settings=Model)
        run = print

        def health(self, state):
            model = state.settings(state.goal_id).table("picky", Model).model
            return lx.HealthPacket(lx.Health.FAILING if model else lx.Health.OK, f"No {model}.")

    kernel.register("picky", Picky(), "provider")
    add(kernel, "older", provider="picky", **{"picky.model": "huge"})
    add(kernel, "newer", provider="picky")
    assert faults(project, kernel) == {"picky": "No huge.\nIt is needed by goal older."}


def test_a_refused_key_fails_until_the_owner_has_it_tried_again(project, kernel):
    class Locked:
        def run(self, request):
            return lx.Receipt(failure=lx.FailureKind.AUTH, detail="The key is not valid.")

    kernel.register("locked", Locked(), "provider")
    add(kernel, provider="locked")
    lx.run(kernel)
    fault = faults(project, kernel)["goal g"]
    assert "The key is not valid" in fault
    follow(project, fault)
    assert [(p.name, p.status) for p in lx.health(kernel) if "refused" in p.summary] == [
        ("locked", "warning")
    ]


def test_what_only_a_run_can_find_is_kept_until_one_starts(project, kernel):
    add(kernel, command="true", check="sh -c pytset", max_turns=1)
    with pytest.raises(lx.LoopXError):
        lx.run(kernel)
    assert any("last run could not start" in packet.summary for packet in lx.health(kernel))
    kernel.apply_transition(lx.EditGoal("g", settings={"check": "true"}))
    lx.run(kernel)
    assert not any("could not start" in packet.summary for packet in lx.health(kernel))


def test_a_broken_plugin_is_turned_off_where_it_is_on(project, install):
    install("capabilities", "raise ImportError('no module named yaml')")
    add(project.kernel(), command="true", **{"plugins.odd": True})
    follow(project, faults(project)["odd"])
    assert faults(project) == {}


def test_a_plugin_that_was_uninstalled_is_named_until_it_is_forgotten(project, install):
    uninstall = install("sinks", "")
    add(project.kernel(), command="true", **{"plugins.odd": True})
    project.loopx("plugins", "enable", "odd")
    uninstall()
    for _ in ("the goal", "the project"):
        follow(project, faults(project)["settings"])
    assert faults(project) == {}


def test_a_misspelt_table_fails_health_and_stops_a_run(project, kernel, install):
    install("capabilities", "")
    add(kernel, command="true")
    project.write({"loopx.toml": "[oddd]\nforbid = ['x']"})
    assert re.match("In loopx.toml: .*'oddd'.*Did you mean 'odd'", faults(project)["settings"])
    assert "Did you mean 'odd'" in project.loopx("run", code=1).stderr


@pytest.mark.parametrize(
    ("text", "cause"), [("max_turns = [", "not valid TOML"), ("max_turn = 3", "'max_turns'?")]
)
def test_a_bad_settings_file_is_a_failing_part(project, text, cause):
    project.write({"loopx.toml": text})
    (packet,) = project.loopx("health", "--json", code=1).json
    assert (packet["name"], cause in packet["summary"]) == ("settings", True)


def test_a_part_that_hangs_exits_or_talks_nonsense_fails_alone(project, kernel, monkeypatch):
    def capability(answer):
        return type("Odd", (), {"health": lx.hookimpl(lambda self: answer())})()

    kernel.register("exits", capability(sys.exit))
    kernel.register("babbles", capability(lambda: "fine"))
    assert set(faults(project, kernel)) == {"exits", "babbles"}

    monkeypatch.setattr(probing, "PATIENCE", 0.01)
    release = threading.Event()
    (packet,) = probing.answers(kernel, [probing.Probe("hangs", release.wait)])
    release.set()
    assert (packet.status, packet.summary) == ("failing", "It gave no answer in 0.01 s.")


@pytest.mark.parametrize(
    ("command", "fault"),
    [
        ("A=1 nosuch -q", "nosuch is not installed"),
        ("cd sub && nosuch", "nosuch is not installed"),
        ("sh absent.sh", "there is no absent.sh"),
        ("./README.md", "not executable"),
        ("sh new.sh", "not in git"),
        ("sh copied.sh", ""),
        ("cd sub && ./tool", ""),
        ("git status && ./built", ""),
        ("nosuch || true", ""),
        ("PATH=bin nosuch", ""),
        (". env.sh; nosuch", ""),
        ("$AGENT --go", ""),
        ("echo 'unclosed", ""),
    ],
)
def test_a_program_is_missing_only_beyond_doubt(project, command, fault):
    project.write({"new.sh": "", "copied.sh": ""})
    found = Lookup(project.root).fault(command, brought=["copied.sh"])
    assert (fault in found, bool(found)) == (True, bool(fault))


@pytest.mark.parametrize("setting", ["command", "check"])
def test_the_next_todos_own_program_is_looked_for(project, kernel, setting):
    add(kernel, command="true")
    kernel.apply_transition(lx.AddTodo("g", "Go", settings={setting: "pytset -q"}))
    fault = faults(project)["goal g"]
    assert "pytset is not installed" in fault
    follow(project, fault, CMD="true", **{"command=COMMAND": "command=true"})
    assert faults(project) == {}


def test_health_says_when_no_confinement_can_be_had_or_none_is_wanted(project, kernel):
    off = {f"plugins.{name}": False for name in kernel.plugins.names("sandbox")}
    add(kernel, command="true", **off)
    assert "`unconfined = true` in loopx.toml" in faults(project)["sandbox"]
    project.write({"loopx.toml": "unconfined = true"})
    (packet,) = (packet for packet in lx.health(project.kernel()) if packet.name == "sandbox")
    assert packet.status == "warning"
