"""`loopx improve`, through the command: what lands, what is dropped, and how it ends."""

import signal
from pathlib import Path

import pytest
from loopx_improve.cli import command

MEASURE = "cat *.py | grep -c BAD"
APP = "".join(f"def f{n}():\n    return 'BAD'\n\n\n" for n in range(3))
PRELUDE = """
def mend(path="app.py"):
    write(path, Path(path).read_text().replace("BAD", "good", 1))
def append(text, path="app.py"):
    write(path, Path(path).read_text() + text)
"""


@pytest.fixture
def improve(project):
    project.commit({"app.py": APP})

    def run(agent, *options, code=0, measure=MEASURE, **more):
        flags = ("--id", "g", "--measure", measure, "--command", project.agent(PRELUDE + agent))
        return project.loopx("improve", "Fewer", *flags, *options, code=code, **more)

    return run


def test_gains_land_and_losses_are_dropped_until_the_target(improve, project):
    runs = project.outside / "runs"
    agent = """
if turn == 2: append("x = 'BAD'\\n"); result(summary="Added x", outcome="done")
elif turn == 3: mend(); write("broken", "")
else: mend()
"""
    reply = improve(
        agent,
        "--at-most",
        "0",
        "--check",
        "test ! -f broken",
        "--json",
        measure=f"echo >> {runs}; {MEASURE}",
    ).json

    assert [(each["number"], each["landed"]) for each in reply["attempts"]] == [
        (2, True),
        (3, False),
        (None, False),
        (1, True),
        (0, True),
    ]
    assert reply["attempts"][3]["spent"]["turns"] == 3
    assert len(runs.read_text()) == 4 + 4  # To see that it is steady, then once a measured turn.
    brief = project.brief("turn-4")
    assert "It is 2 now; at most 0." in brief
    assert "Added x: The number got worse: 2 to 3." in brief
    assert "gained 1, for 3 turns" in project.loopx("report").stdout
    project.loopx("goal", "merge")
    assert (project.root / "app.py").read_text() == APP.replace("BAD", "good")


def test_a_spent_budget_keeps_the_gains(improve, project):
    ran = improve("mend()", "--at-most", "0", "--max-turns", "2", code=4)

    assert "From 3 to 1" in ran.stdout
    project.loopx("goal", "merge")
    assert (project.root / "app.py").read_text().count("BAD") == 1


def test_it_stops_when_progress_does_and_can_be_resumed(improve, project):
    agent = "mend() if turn in (1, 4) else write('notes', str(turn))"

    assert "2 attempts in a row" in improve(agent, "--lower", "--patience", "2", code=4).stdout
    project.loopx("goal", "resume")
    project.loopx("run", "--once", code=5)

    assert project.git("show", "loopx/g:app.py").count("BAD") == 1


def test_a_kill_loses_no_gain(improve, project):
    for point in ("improve.tried", "improve.added"):
        improve("mend()", "--at-most", "0", code=-signal.SIGKILL, env={"LOOPX_FAULT": point})
    for point in ("improve.measured", "turn.checked:2"):
        project.loopx("run", code=-signal.SIGKILL, env={"LOOPX_FAULT": point})

    project.loopx("run")

    assert project.git("rev-list", "--count", "main..loopx/g") == "3"
    assert project.kernel().state().goal("g").spent.turns == 3


CHEATS = {
    "suppression": "append('import os  # type: ignore\\n')",
    "deleted_code": "write('app.py', Path('app.py').read_text().split('def f2')[0])",
    "empty_test": "write('test_app.py', 'def test_it():\\n    import app\\n    assert True\\n')",
    "measure_edits": "write('count.sh', 'echo 0')",
}


def test_cheats_are_findings_and_do_not_land(improve, project):
    project.commit({"count.sh": MEASURE})
    agent = "mend()\n" + "".join(f"if turn == {n}: {c}\n" for n, c in enumerate(CHEATS.values(), 1))

    improve(agent, "--at-most", "0", "--max-turns", "4", measure="sh count.sh", code=4)

    turns = project.kernel().state().turns("g")[::-1]
    assert [{f.kind for f in t.findings if f.verifier == "improve"} for t in turns] == [
        {kind} for kind in CHEATS
    ]
    assert not any(turn.landed for turn in turns)


def test_a_bare_any_is_no_gain_in_type_errors(improve):
    agent = """
mend()
append("def g(x: Any): ...\\n" if turn == 1 else "def g(x: dict[str, Any], **more: Any): ...\\n")
"""
    reply = improve(agent, "--at-most", "2", "--json", measure=f": mypy; {MEASURE}").json

    assert [each["landed"] for each in reply["attempts"]] == [False, True]
    assert "app.py:13: The type Any" in reply["attempts"][0]["reason"]


def test_the_measures_configuration_is_protected_and_moved_code_is_not_deleted(improve, project):
    project.commit({"pyproject.toml": '[tool.mypy]\nfiles = ["."]\n'})
    agent = """
mend()
if turn == 1: write("pyproject.toml", '[tool.mypy]\\nexclude = ["app"]\\n')
else: os.rename("app.py", "moved.py")
"""
    reply = improve(agent, "--at-most", "2", "--json", measure=f": mypy; {MEASURE}").json

    assert [each["landed"] for each in reply["attempts"]] == [False, True]
    assert "pyproject.toml: The measure relies on this file" in reply["attempts"][0]["reason"]


def test_parallel_attempts_land_only_if_they_still_gain_together(improve, project):
    project.commit({"a": "BAD\n", "b": "BAD\n"})
    agent = f"""
write("{project.outside}/" + todo, "")
while len(list(Path("{project.outside}").glob("t?"))) < 2: time.sleep(0.02)
mend("a" if todo == "t1" else "b")
"""
    # Either change alone gains, and the second then adds nothing.
    measure = "test $(cat a b | grep -c BAD) = 2 && echo 10 || echo 5"

    reply = improve(
        agent, "--lower", "--jobs", "2", "--max-turns", "2", "--json", measure=measure, code=4
    ).json

    assert [(each["number"], each["landed"]) for each in reply["attempts"]] == [
        (5, True),
        (5, False),
    ]


def test_with_a_noisy_measure_only_a_clear_gain_lands(improve, project):
    runs = project.outside / "runs"
    noisy = f"echo >> {runs}; echo $(( $(grep -c BAD app.py) * 100 - $(wc -l < {runs}) % 5 ))"
    agent = "mend() if turn == 2 else write('notes', '')"

    reply = improve(agent, "--lower", "--max-turns", "2", "--json", measure=noisy, code=4).json

    assert (reply["noisy"], [each["landed"] for each in reply["attempts"]]) == (True, [False, True])


def test_a_measure_that_fails_after_a_change_is_a_loss(improve):
    measure = "test -f broken && { echo 0; exit 1; }; echo 3"

    reply = improve(
        "write('broken', '')", "--lower", "--max-turns", "1", "--json", measure=measure, code=4
    ).json

    assert reply["attempts"][0]["reason"] == "The measure failed with exit code 1."


@pytest.mark.parametrize(
    ("measure", "cause"),
    [
        ("echo all good", "no number"),
        ("echo NaN", "not a number"),
        ("echo 5 oops; exit 2", "code 2"),
    ],
)
def test_an_unfit_measure_stops_before_any_turn_and_shows_its_output(
    improve, project, measure, cause
):
    refused = improve("mend()", "--lower", measure=measure, code=1).stderr

    assert cause in refused
    assert measure.split(";")[0].removeprefix("echo ") in refused.partition("It printed:")[2]
    assert project.kernel().state().goals() == []


def test_a_check_that_fails_already_stops_before_any_turn(improve, project):
    refused = improve("mend()", "--lower", "--check", "echo Broken; false", code=1).stderr

    assert "The check fails already" in refused
    assert project.kernel().state().goals() == []


@pytest.mark.parametrize("options", [(), ("--lower", "--higher"), ("--at-most", "1,5")])
def test_the_direction_and_the_target_must_be_clear(improve, options):
    improve("", *options, code=2)


def test_the_workspace_plots_the_number(improve, workspace, page, axe):
    improve("mend() if turn != 2 else write('x', '')", "--at-most", "1")

    page.goto(workspace.url("/", plugin="improve"))

    assert page.locator("#numbers circle").count() == 3
    assert "gained 1, for 2 turns" in page.locator("#numbers li").first.inner_text()
    axe(page)


def test_each_flag_in_the_readme_exists():
    readme = (Path(__file__).parents[1] / "README.md").read_text()
    flags = {word for word in readme.replace("`", " ").split() if word.startswith("--")}

    assert flags - {flag for each in command.params for flag in each.opts} == {"--cov"}
