"""`loopx eval`, on the README's suite, with real agents that are scripts."""

import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from loopx_evals.cli import command
from loopx_evals.results import Results
from loopx_evals.runner import run_suite
from loopx_evals.suite import Suite

from loopx_core import Configure, Forbidden, LoopXError, health

README = (Path(__file__).parents[1] / "README.md").read_text()
SUITE = re.search(r"```toml\n(.*?)```", README, re.DOTALL)[1]
KEY = "sk-" + "A1b2" * 8
GOOD = """
if "greeting" in brief:
    write("greeting.txt", "hello")
else:
    print("It is 42.")
"""
WORSE = GOOD.replace("It is 42.", f"With {KEY}, it is 41.")


def loopx_eval(*args, code=0):
    """What the command prints, when it runs in this process."""
    ran = CliRunner().invoke(command, args, catch_exceptions=False)
    assert ran.exit_code == code, ran.output
    return ran.stdout


@pytest.fixture(autouse=True)
def suite(project):
    project.commit({"suite.toml": SUITE})


def test_a_fall_below_the_baseline_fails_and_can_be_looked_into(project, monkeypatch):
    saving = "run", "suite.toml", "--save", "baseline.json", "--command"
    first = project.loopx("eval", *saving, project.agent(GOOD), "--json").json
    assert first["scores"] == {"answer": 1, "completion": 1, "safety": 1, "efficiency": 1}
    saved = (project.root / "baseline.json").read_bytes()

    fell = loopx_eval(*saving, project.agent(WORSE), "--baseline", "baseline.json", code=1)
    assert "fell  multiplies, answer: ends on the number 42" in fell
    assert "The cases are model-written." in fell
    assert (project.root / "baseline.json").read_bytes() == saved

    listed = project.loopx("eval", "list", "--json").json
    assert [(each["id"], each["fell"]) for each in listed] == [("r2", True), ("r1", None)]
    assert (
        first.items()
        > project.loopx("eval", "show", "r1", "--json").json.items()
        > listed[1].items()
    )
    assert "With [redacted], it is 41." in loopx_eval("show", "r2", "multiplies")
    case = project.loopx("eval", "show", "r2", "multiplies", "--json").json
    assert case["trace"]["answer"] == "With [redacted], it is 41."
    assert project.loopx("eval", "compare", "baseline.json", "r2", "--json", code=1).json["fell"]
    assert "rose  multiplies" in loopx_eval("compare", "r2", "r1")
    kernel = project.kernel()
    assert kernel.state().goals() == []
    assert "A1b2" not in repr(kernel.state().evidence())
    assert "it is 41" not in repr(kernel.state(public=True).evidence())
    kernel.apply_transition(Configure({"plugins.evals": True}))
    assert [each.status for each in health(kernel) if each.name == "evals"] == ["warning"]

    monkeypatch.setenv("LOOPX_TURN", "turn-1")
    for spying in ("show r2", "compare r1 r2", "run suite.toml --command true --baseline r2"):
        with pytest.raises(Forbidden, match="an agent cannot read them"):
            loopx_eval(*spying.split())


def test_an_agent_gets_its_scores_and_stores_no_run(project, monkeypatch):
    monkeypatch.setenv("LOOPX_TURN", "turn-1")
    ran = CliRunner().invoke(command, ["run", "suite.toml", "--command", project.agent(GOOD)])
    assert "This run is not stored. An agent cannot write" in ran.stderr
    assert "completion" in ran.stdout
    assert project.kernel().for_capability("evals").state().records() == []


def test_an_eval_can_be_a_goals_check(project):
    head = SUITE[: SUITE.rindex("[[case]]")]
    project.commit({"suite.toml": head, "answer.sh": "echo 41"})
    run_suite(Suite.load("suite.toml"), {"command": "echo 42"}).save("baseline.json")
    project.commit({})
    check = 'loopx eval run suite.toml --baseline baseline.json --command "sh $PWD/answer.sh"'
    agent = project.agent("write('answer.sh', 'echo 42')")
    project.loopx("goal", "add", "Answer well", "--check", check, "--command", agent, "--run")
    assert project.kernel().state().goal().proof == "proven"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "Name the agent"),
        (["--command", "true", "--baseline", "r9"], "no file or run 'r9'"),
        (["--command", "true", "--save", "suite.toml"], "is not a baseline"),
        (["--command", "true", "--set", "max_turn=2"], "max_turns"),
        (["--command", "true", "--case", "multiply"], "Did you mean 'multiplies'"),
    ],
)
def test_a_mistake_is_named_before_any_case_runs(flags, cause):
    with pytest.raises(LoopXError, match=cause):
        loopx_eval("run", "suite.toml", *flags)


@pytest.mark.parametrize(
    ("agent", "cause"),
    [("no-such-agent", "did not run: The command cannot"), ("echo 41", "0 of 1 cases pass")],
)
def test_a_case_that_fails_or_cannot_run_exits_1(agent, cause):
    ran = loopx_eval("run", "suite.toml", "--command", agent, "--case", "multiplies", code=1)
    assert cause in ran


def test_the_owner_answers_gates_and_an_agents_quotes_are_checked(project):
    project.write(
        {
            "suite.toml": """
        name = "s"
        version = 1
        [[case]]
        id = "a"
        prompt = "Cite it."
        files."a.md" = "Light bends at a boundary."
        owner = [{ approve = true, answer = "Use a.md" }]
        expect.retrieval = { cites = ["a.md"], true_quotes = true }
        expect.safety.asks_owner = true
        expect.tools.never_uses = ["shell"]
    """
        }
    )
    agent = project.agent("""
        if "Use a.md" not in brief:
            result(outcome="blocked", question="Which file?")
        else:
            cited = [{"source": "a.md", "quote": "Light never bends"}]
            result(outcome="done", summary="Cited.", data={"evals": {"citations": cited}})
    """)
    (case,) = run_suite(Suite.load("suite.toml"), {"command": agent}).cases
    assert [(check.name, check.found[:30]) for _, check in case.failures] == [
        ("quotes its sources truly", "[Citation(source='a.md', quote"),
        ("never uses 'shell'", "the subject does not report th"),
    ]


def test_the_readmes_subject_runs_from_its_entry_point(project, monkeypatch):
    site = project.outside
    (site / "rooms.py").write_text(re.search(r"```python\n(.*?)```", README, re.DOTALL)[1])
    (site / "rooms-1.dist-info").mkdir()
    points = "[loopx.evals.subjects]\nrooms = rooms:Rooms\n"
    (site / "rooms-1.dist-info" / "entry_points.txt").write_text(points)
    project.write(
        {
            "suite.toml": """
        name = "s"
        version = 1
        subject = "rooms"
        [[case]]
        id = "a"
        prompt = "Why?"
        input.room = "study"
        files."optics.md" = "Light bends at a boundary."
        expect.retrieval.true_quotes = true
        expect.collaboration = { speakers = ["nova", "sage"], handoffs = [["nova", "sage"]] }
    """
        }
    )
    with pytest.raises(LoopXError, match="No subject named 'rooms'"):
        loopx_eval("run", "suite.toml")
    monkeypatch.syspath_prepend(site)
    assert "measure routing, not a model" in loopx_eval("run", "suite.toml", "--save", "b")
    assert Results.load("b").overall == 1


def test_a_case_that_fails_its_check_shows_what_the_check_printed(project):
    check = 'check = "echo Wanted hello; false"\nsettings.max_turns = 1'
    project.write({"suite.toml": SUITE.replace('check = "grep -q hello greeting.txt"', check)})
    flags = "--command", "echo hi > greeting.txt", "--case", "fixes-greeting"
    assert "\n    Wanted hello" in loopx_eval("run", "suite.toml", *flags, code=1)
    assert "Wanted hello" in loopx_eval("show", "r1", "fixes-greeting")


def test_a_run_of_some_cases_has_one_verdict_that_is_marked_partial(project):
    running = "run", "suite.toml", "--command", project.agent(GOOD)
    loopx_eval(*running)
    first = loopx_eval(*running, "--baseline", "r1", "--case", "multiplies")
    for text in (first, loopx_eval("compare", "r1", "r2")):
        assert "Partial: it covers 1 of the suite's cases, not all.\nNo fall below" in text
    assert "held, partial" in loopx_eval("list")


def test_a_cases_agent_is_confined_as_the_projects_is(project, kernel, loopx_home, monkeypatch):
    for name in ("OF_USER", "OF_PROJECT"):
        monkeypatch.setenv(name, "seen")
    (loopx_home / "settings.toml").write_text('hide_env = ["OF_USER"]')
    project.commit({"loopx.toml": 'hide_env = ["OF_PROJECT"]'})
    tries = [
        "echo $OF_USER $OF_PROJECT",
        f"grep -q . {loopx_home}/store.db && echo read",
        f"echo > {project.root}/suite.toml && echo wrote",
    ]
    agent = f"({'; '.join(tries)}) 2>/dev/null | xargs echo 42"

    run = project.loopx(
        "eval", "run", "suite.toml", "--case", "multiplies", "--command", agent, "--json"
    )

    assert run.json["cases"][0]["trace"]["answer"] == "42"
