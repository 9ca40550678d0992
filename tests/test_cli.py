"""The command line's contract: JSON fields, exit codes and errors."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

import loopx_core as lx
from loopx_core.cli import main
from loopx_core.cli.demo import demo
from loopx_core.loop.programs.sandbox import NoSandbox, Sandbox


def test_objects_have_the_promised_fields(project):
    goal = project.loopx("goal", "add", "Ship it", "--preset", "quick", "--json").json
    todo = project.loopx("todo", "add", "One", "--json").json
    gate = project.loopx("gate", "add", "Sure?", "--todo", "t1", "--json").json
    decision = project.loopx("quota", "should-run", "--json", code=3).json
    plugin = project.loopx("plugins", "list", "--json").json[0]

    assert (goal["id"], goal["state"], goal["settings"]["max_turns"]) == ("ship-it", "active", 10)
    assert goal["spent"].items() >= {"turns": 0, "tokens": None, "cost_usd": None}.items()
    assert (
        todo.items()
        >= {"id": "t1", "title": "One", "state": "open", "after": [], "proof": None}.items()
    )
    assert gate.items() >= {"id": "g1", "question": "Sure?", "state": "open", "todo": "t1"}.items()
    assert (
        decision.items()
        >= {"task_id": None, "allowed": False, "reason": "Gate g1 needs you: Sure?"}.items()
    )
    assert set(plugin) == {"name", "kind", "distribution", "version", "enabled"}


# In an order in which each can follow the last.
TOUR = """\
goal list, goal show, goal set --check true, goal steer Hello, todo set t1 --priority 0, run --once,
todo show t1, todo claim t3 --as me, todo list, status, todo release t3, todo cancel t3,
todo reopen t3, gate list --all, gate show, gate reject g1, gate approve g2, report, log, health,
verify, export, restore, erase e3, quota show, goal merge, goal pause, goal resume, goal stop,
goal unsteer, goal archive"""


def test_commands_print_json(loop, project):
    loop.goal("write('new', '')", todos=["One", "Two", "Three"])
    loop.kernel.apply_transition([lx.OpenGate(text, todo="t2") for text in ("Sure?", "Really?")])

    for command in TOUR.split(","):
        code = 5 if "--once" in command else 0
        assert project.loopx(*command.split(), "--json", code=code).json, command


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("stats", 2, "Did you mean 'status'"),
        ("merge", 2, "Did you mean 'goal merge'"),
        ("goal remove", 2, "no command 'remove'.\n"),
        ("plugins enable command", 1, "Use: --provider command"),
        ("goal lsit", 2, "Did you mean 'list'"),
        ("todo show parser", 1, "Did you mean 'parse'"),
        ("run gg", 1, "Did you mean 'g'"),
        ("goal set --set stal_turns=2", 2, "Did you mean 'stall_turns'"),
        ("goal set --max-turns many", 2, "must be an amount"),
        ("goal set --provider comand", 1, "Did you mean 'command'"),
        ("goal set --preset quik", 1, "Did you mean 'quick'"),
        ("goal add x --with nothing", 1, "No installed plugin"),
        ("goal add x --id ../up", 1, "cannot be a goal's id"),
        ("todo add x --after prase", 1, "Did you mean 'parse'"),
        ("todo set parse --after \udcff", 1, "There is no todo"),
        ("todo set parse", 2, "Say what to change"),
        ("todo claim --as me --lease soon", 2, "must be a duration"),
        ("restore missing.jsonl", 1, "No such file"),
        ("restore README.md", 1, "not a LoopX export"),
    ],
)
def test_a_mistake_gets_two_lines_and_changes_nothing(
    loop, monkeypatch, capsys, command, code, message
):
    loop.goal(todos=[lx.AddTodo("g", "Parse", id="parse")])
    before = loop.state.head()
    monkeypatch.setattr(sys, "argv", ["loopx", *command.split()])

    assert main() == code

    stdout, stderr = capsys.readouterr()
    assert message in stderr
    assert (stdout, stderr.count("\n") <= 2, loop.state.head()) == ("", True, before)


def test_a_list_shows_fifty_rows_and_says_how_many_more(loop, project):
    loop.goal(todos=[str(n) for n in range(60)])

    assert project.loopx("todo", "list").stdout.splitlines()[50:] == [
        "… and 10 more. Show them with --all."
    ]
    assert len(project.loopx("todo", "list", "--all", "--json").json) == 60


def test_an_agents_text_cannot_drive_the_terminal(loop, project):
    loop.goal(r"result(outcome='blocked', question='\x1b[2J\x1b]0;title\x07Safe?\r\u202e')")

    shown = project.loopx("run", code=3).stdout + project.loopx("gate", "show").stdout

    assert "Safe?" in shown
    assert not set(shown) & set("\x1b\x07\u202e")


def test_the_report_shows_proof_changes_spend_and_questions(loop, project):
    script = "(fix(), result(usage={'tokens': 1200, 'cost_usd': 0.25})) if todo == 't1' else result(question='Why?')"
    loop.calc(script, todos=["Fix", "Ask"]).run()

    text = project.loopx("report").stdout

    assert "- t1 [proven] Fix\n  1 file, +1 -1: calc.py" in text
    assert "at least 1,200 tokens, at least $0.25" in text
    assert "## Open questions\n\n- g1: Why?" in text


@pytest.mark.parametrize("flags", [(), ("--public",), ("--json",)])
def test_an_export_verifies_and_restores(loop, project, tmp_path, flags):
    loop.goal(todos=["Use sk-" + "A1b2" * 8])
    loop.kernel.record_evidence(lx.Note("test.note", "hush", visibility=lx.Visibility.PRIVATE))
    export, elsewhere = tmp_path / "export", {"LOOPX_HOME": str(tmp_path / "home")}
    text = project.loopx("export", *flags).stdout
    export.write_text("\ufeff" + text.replace("\n", "\r\n"), "utf-8")

    project.loopx("restore", export, env=elsewhere)

    assert ("hush" in text, "A1b2" in text) == (flags != ("--public",),) * 2
    for ran in (
        project.loopx("verify", export, "--json"),
        project.loopx("verify", "--json", env=elsewhere),
    ):
        assert ran.json["signature"] == loop.state.head()[1]


def test_an_export_that_is_cut_off_restores_nothing(loop, project, tmp_path):
    loop.goal(todos=["One"])
    (tmp_path / "export").write_text("\n".join(project.loopx("export").stdout.splitlines()[:-1]))

    refused = project.loopx(
        "restore", tmp_path / "export", code=1, env={"LOOPX_HOME": str(tmp_path / "home")}
    )

    assert "2 of its 3 entries" in refused.stderr


def test_the_demo_catches_a_lie_and_a_cheat_and_ends_proven(project, loopx_home):
    text = project.loopx("demo").stdout

    story = [
        "scripted",
        "All tasks complete",
        "is not done",
        "prices.py:4: This line is written for the very input",
        "Accept the work all the same?",
        "is done, proven",
        "loopx goal add",
    ]
    assert [text.index(part) for part in story] == sorted(text.index(part) for part in story)
    assert not loopx_home.exists()


def test_the_demo_runs_where_no_sandbox_works(monkeypatch):
    def none_works(*args, **options):
        raise NoSandbox("No sandbox works here.")

    monkeypatch.setattr(Sandbox, "_choose", none_works)

    ran = CliRunner().invoke(demo, catch_exceptions=False)

    assert (ran.exit_code, "is done, proven" in ran.output) == (0, True)


def test_the_shell_can_complete(project):
    env = {"_LOOPX_COMPLETE": "bash_complete", "COMP_WORDS": "loopx goal me", "COMP_CWORD": "2"}
    assert project.loopx(env=env).stdout == "plain,merge\n"


@pytest.mark.parametrize(
    "command", ["status", "todo add x", "todo claim --as me", "quota should-run", "plugins list"]
)
def test_everyday_commands_import_nothing_heavy(loop, command):
    loop.goal(todos=["One"])
    script = f"import sys, json; from loopx_core.cli import main; sys.argv[1:] = {command.split()}; main(); print(json.dumps(list(sys.modules)))"

    modules = json.loads(
        subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1]
    )

    light = {
        "attr",
        "attrs",
        "cattrs",
        "click",
        "pluggy",
        "typing_extensions",
        "loopx_core",
        *sys.stdlib_module_names,
    }
    others = (
        {name.partition(".")[0] for name in modules if not name.startswith("_")}
        - light
        - {"sitecustomize"}
    )
    # A write runs the hooks of the one capability that is on by default.
    assert others <= ({"loopx_reward_memory"} if command.startswith("todo") else set())
    assert not {"asyncio", "ssl", "importlib.metadata", "loopx_core.loop"} & set(modules)


def test_set_takes_a_list_and_protect_adds_to_what_is_protected(project):
    project.loopx(
        "goal", "add", "g", "--protect", "a", "--set", 'copy=["x", "y"]', "--set", 'check=[ "$A" ]'
    )

    settings = project.loopx("goal", "set", "--protect", "b", "--json").json["settings"]

    assert settings == {"protect": ["a", "b"], "copy": ["x", "y"], "check": '[ "$A" ]'}
