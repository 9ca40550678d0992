"""Secrets are masked when they are written, and erasing reaches the logs."""

import json
import os

import pytest
from hypothesis import given, strategies as st

import loopx_core as lx
from loopx_core.loop.programs.logs import Log

SECRET = "tulip-Meadow-77"


def all_that_is_written(project, loopx_home):
    """As a reader gets it whose environment has no secret."""
    with project.kernel() as kernel:
        state = kernel.state(public=True)
        shown = [state.goals(), state.todos(), state.gates(), state.turns(), state.evidence()]
        shown += [lx.report(kernel), lx.status(kernel, public=True)]
    files = [*loopx_home.glob("projects/*/turns/*/*"), *project.root.glob(".loopx/**/*.*")]
    messages = project.git("log", "--all", "--format=%B")
    return "\n".join([repr(shown), messages, *(file.read_text() for file in files)])


def quoting(value):
    """An agent that repeats a value wherever it can."""
    report = {"summary": "It is %s.", "next": "Use %s", "tried": ["%s"], "question": "Is it %s?"}
    first = f"printf '{json.dumps(report)}' $v $v $v $v"
    second = """printf '{"summary": "It was %s."}' $v"""
    return f"v={value}; echo $v; if test -f a; then touch b; {second}; else touch a; {first}; fi > $LOOPX_RESULT"


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("variable", "$DB_PASSWORD"),
        ("url", "$(echo $DATABASE_URL | cut -d: -f3 | cut -d@ -f1)"),
        ("copy", "$(. ./.env; echo $STRIPE)"),
        ("include", "$(cut -d'\"' -f4 config/local.json)"),
        ("command", "$2"),
    ],
)
def test_no_reader_needs_to_know_a_secret(project, loopx_home, source, value):
    project.commit({".gitignore": ".env\nlocal.json\n", "agent.sh": quoting(value)})
    env, flags, check = {}, ["--command", "sh agent.sh"], f"echo {value}; test -f b"
    match source:
        case "variable":
            env = {"DB_PASSWORD": SECRET}
        case "url":
            env = {"DATABASE_URL": f"postgres://app:{SECRET}@db/app"}
        case "copy":
            project.write({".env": f"STRIPE={SECRET}\n"})
            flags += ["--set", "copy=.env"]
        case "include":
            project.write({"config/local.json": json.dumps({"api_key": SECRET})})
            project.commit({".worktreeinclude": "\ufeff# Local\r\nlocal.json\r\n", "config/a": ""})
        case "command":
            flags = ["--command", f"sh agent.sh --token {SECRET}"]
    project.loopx("goal", "add", "Do it", "--check", check, *flags, "--run", env=env, code=3)
    project.loopx("gate", "approve", "g1")
    project.loopx("run", env=env)

    written = all_that_is_written(project, loopx_home)
    assert ("It is [redacted]." in written, "It was [redacted]." in written) == (True, True)
    assert SECRET not in written


@given(st.lists(st.integers(0, 60)))
def test_a_log_masks_a_secret_however_it_is_cut(tmp_path_factory, cuts):
    text = f"t {SECRET}{SECRET} tulip tulip-{SECRET} tulip".encode()
    path, ends = tmp_path_factory.mktemp("log") / "log", sorted(cuts)

    with Log(path, [SECRET]) as log:
        for start, end in zip([0, *ends], [*ends, None], strict=True):
            log.write(text[start:end])

    assert path.read_text() == "t [redacted][redacted] tulip tulip-[redacted] tulip"


def test_a_value_that_merely_looks_secret_spoils_no_text_of_the_owners(loop, project):
    project.write({".env": "PLAN=premium2024\n"})
    loop.goal("write('premium2024', '')", objective="Add premium2024", check="test -f premium2024")

    assert (loop.run(), loop.state.goal("g").objective) == ("done", "Add premium2024")


def logs(loopx_home):
    return "\n".join(path.read_text() for path in loopx_home.glob("projects/*/turns/*/*"))


def test_erasing_a_turn_reaches_its_logs_and_later_briefs(loop, project, loopx_home):
    said = 'Zoë\'s door code is "4471", she says'
    agent = f"""
        write(str(turn), ''); print(json.dumps(brief), 'Kept.')
        result(outcome='progress', summary={said!r} if turn == 1 else '')
    """
    loop.goal(agent, max_turns=2).run()
    assert said in project.brief("turn-2")

    project.loopx("erase", loop.state.evidence(subject="turn/turn-1")[-1].id)

    assert "4471" not in logs(loopx_home)
    assert "[erased]" in project.brief("turn-2")
    assert "Kept." in logs(loopx_home)


def test_erasing_a_record_reaches_a_brief_that_has_only_its_start(loop, loopx_home):
    text = "The supplier's secret price is " + "low " * 2000

    class Notes:
        @lx.hookimpl
        def project(self, surface, state):
            return [lx.Section("Notes", record.value) for record in state.records()]

    loop.kernel.register("notes", Notes())
    notes = loop.kernel.for_capability("notes")
    notes.apply_transition(lx.PutRecord("price", text))
    loop.goal("write('a', '')").run()
    assert "supplier's secret price is low" in logs(loopx_home)

    notes.apply_transition(lx.DeleteRecord("price", erase=True))

    assert ("supplier" in logs(loopx_home), "low low" in logs(loopx_home)) == (False, False)


def sparse_file(path, start=b""):
    path.write_bytes(start)
    os.truncate(path, 3 * 2**30)


@pytest.mark.parametrize("start", [b"", b'{"seq":1,"payload":"'])
def test_an_export_with_an_endless_line_is_refused(project, start):
    sparse_file(path := project.outside / "export", start)

    assert "this line is too long" in project.loopx("verify", path, code=1).stderr


def test_a_huge_settings_file_of_the_agents_is_dropped_unread(loop):
    loop.goal("write('a', ''); write('loopx.toml', ''); os.truncate('loopx.toml', 2 * 2**30)")

    assert loop.run() == "done"
    assert "over the limit of 32 MiB" in loop.notices
    assert [change.path for change in loop.turns[0].files] == ["a"]
