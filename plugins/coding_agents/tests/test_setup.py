"""Finding an agent, its health and its settings, the demo, and the README's examples."""

import re
import subprocess
from pathlib import Path

import pytest
from loopx_coding_agents.agent import Words

from loopx_core import AddGoal, LoopXError, health, run, unstructure
from plugins.coding_agents.tests.scripts import DONE, WRITE

README = (Path(__file__).parents[1] / "README.md").read_text()


def packets(kernel):
    return {packet.name: unstructure(packet) for packet in health(kernel)}


def add_goal(kernel, **settings):
    kernel.apply_transition(AddGoal("Anything", settings=settings))


def refusal(kernel):
    with pytest.raises(LoopXError) as raised:
        run(kernel)
    return str(raised.value)


def test_health_says_what_is_installed_and_what_is_wrong(real_agent, kernel, monkeypatch):
    real_agent("claude", [DONE])
    real_agent("codex", [DONE])
    add_goal(kernel, provider="claude,codex,acp")
    found = packets(kernel)
    assert [found[name]["status"] for name in ("claude", "codex", "acp")] == ["ok", "ok", "failing"]
    assert "2.1.358" in found["claude"]["summary"]
    assert "acp.command" in found["acp"]["advice"]

    monkeypatch.delenv("ANTHROPIC_API_KEY")
    (Path.home() / ".codex/config.toml").unlink()
    found = packets(kernel)
    assert (found["claude"]["status"], found["codex"]["status"]) == ("warning", "warning")
    assert "claude auth login" in found["claude"]["advice"]
    assert "codex login" in found["codex"]["advice"]


def test_health_names_the_line_of_a_broken_codex_configuration(real_agent, kernel):
    real_agent("codex", [DONE])
    (Path.home() / ".codex/config.toml").write_text('model = "m"\nmodel_provider = own\n')
    assert "line 2" in packets(kernel)["codex"]["summary"]


def test_health_starts_no_program_that_a_repository_names(project, monkeypatch):
    started, names = project.outside / "started", ("claude", "codex", "acp")
    settings = "".join(f'[{name}]\ncommand = "./opencode"\n' for name in names)
    project.commit(
        {"loopx.toml": settings, "opencode": f"#!/bin/sh\ntouch {started}\n", "src/a": ""}
    )
    (project.root / "opencode").chmod(0o755)
    monkeypatch.chdir(project.root / "src")
    with project.kernel() as kernel:
        found = packets(kernel)
    assert {found[name]["summary"] for name in names} == {f"{project.root}/opencode is installed."}
    assert not started.exists()


def test_an_agent_is_asked_its_version_away_from_the_project(kernel, tmp_path, monkeypatch):
    (program := tmp_path / "opencode").write_text('#!/bin/sh\necho "$* in $(pwd)"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert packets(kernel)["acp"]["summary"] == f"{program} acp, version acp --version in /."


@pytest.mark.parametrize("provider", ["claude", "codex", "acp"])
def test_a_program_that_only_the_goal_names_is_run(kernel, printer, provider):
    add_goal(kernel, provider=provider, **{f"{provider}.command": printer("")})
    run(kernel, once=True)
    assert [turn.provider for turn in kernel.state().turns()] == [provider]


def test_a_missing_program_costs_no_turn(real_agent, kernel):
    add_goal(kernel, provider="codex")
    assert "`codex` is not installed" in refusal(kernel)
    assert not kernel.state().turns()


def test_with_several_agents_installed_the_choices_are_named(real_agent, kernel):
    for name in ("claude", "opencode"):
        real_agent(name, [DONE])
    add_goal(kernel)
    error = refusal(kernel)
    assert ("claude" in error, "acp" in error, "codex" in error) == (True, True, False)


def test_with_several_acp_agents_installed_the_choices_are_named(real_agent, kernel):
    Path(real_agent("opencode", [DONE]).path).with_name("gemini").symlink_to("/bin/false")
    add_goal(kernel)
    assert "'opencode acp' or 'gemini --acp'" in refusal(kernel)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("claude.args=--effort 'high", "no closing quotation"),
        ("codex.modle=big", "model"),
        ("acp.deny=shell", "must be one of read, edit"),
    ],
)
def test_a_bad_setting_is_refused_when_it_is_set(kernel, setting, words):
    name, value = setting.split("=")
    with pytest.raises(LoopXError, match=words):
        add_goal(kernel, **{name: value})


def test_words_are_shown_as_they_would_be_typed():
    assert [str(Words.parse(words)) for words in ([], ["-c", "a b"])] == ["", "-c 'a b'"]


def test_the_demo_runs_with_the_real_claude(real_agent, project):
    fix = "sed -i 's|return sum(prices)|& * (100 - percent_off) / 100|' prices.py"
    model = real_agent("claude", [{"shell": fix}, {"say": "The discount is applied."}]).model
    shown = project.loopx("demo", "--provider", "claude").stdout
    assert "proven" in shown
    assert f"{model.tokens} tokens" in shown


def test_the_examples_of_the_readme_run(real_agent, project):
    model = real_agent("claude", [WRITE, DONE]).model
    real_agent("codex", [DONE])
    [commands], [settings] = (
        re.findall(f"```{kind}\n(.*?)```", README, re.S) for kind in ("sh", "toml")
    )
    project.commit({"loopx.toml": settings})
    assert "proven" in subprocess.check_output(["sh", "-ec", commands], text=True)
    assert "opus" in model.requests[0]["model"]
