"""Finding an agent, its health and its settings, the demo, and the README's examples."""

import re
import subprocess
from pathlib import Path

import pytest

from plugins.coding_agents.tests.scripts import DONE, WRITE

README = (Path(__file__).parents[1] / "README.md").read_text()


def health(project):
    return {packet["name"]: packet for packet in project.loopx("health", "--json", code=None).json}


def test_health_says_what_is_installed_and_what_is_wrong(real_agent, project, monkeypatch):
    real_agent("claude", [DONE])
    real_agent("codex", [DONE])
    project.loopx("goal", "add", "Anything", "--provider", "claude,codex,acp")
    found = health(project)
    assert [found[name]["status"] for name in ("claude", "codex", "acp")] == ["ok", "ok", "failing"]
    assert "2.1.358" in found["claude"]["summary"]
    assert "acp.command" in found["acp"]["advice"]

    monkeypatch.delenv("ANTHROPIC_API_KEY")
    (Path.home() / ".codex/config.toml").unlink()
    found = health(project)
    assert (found["claude"]["status"], found["codex"]["status"]) == ("warning", "warning")
    assert "claude auth login" in found["claude"]["advice"]
    assert "codex login" in found["codex"]["advice"]


def test_health_names_the_line_of_a_broken_codex_configuration(real_agent, project):
    real_agent("codex", [DONE])
    (Path.home() / ".codex/config.toml").write_text('model = "m"\nmodel_provider = own\n')
    assert "line 2" in health(project)["codex"]["summary"]


def test_another_acp_agent_is_found_by_its_setting_and_not_started(real_agent, project):
    project.commit({"loopx.toml": '[acp]\ncommand = "false --stdio"\n'})
    project.loopx("goal", "add", "Anything", "--provider", "acp")
    found = health(project)["acp"]
    assert (found["status"], found["summary"]) == ("ok", "/usr/bin/false is installed.")


def test_a_missing_program_costs_no_turn(real_agent, project, kernel):
    project.loopx("goal", "add", "Anything", "--provider", "codex")
    assert "`codex` is not installed" in project.loopx("run", code=1).stderr
    assert not kernel.state().turns()


def test_with_several_agents_installed_the_choices_are_named(real_agent, project):
    for name in ("claude", "opencode"):
        real_agent(name, [DONE])
    project.loopx("goal", "add", "Anything")
    error = project.loopx("run", code=1).stderr
    assert ("claude" in error, "acp" in error, "codex" in error) == (True, True, False)


def test_with_several_acp_agents_installed_the_choices_are_named(real_agent, project):
    Path(real_agent("opencode", [DONE]).path).with_name("gemini").symlink_to("/bin/false")
    project.loopx("goal", "add", "Anything")
    assert "'opencode acp' or 'gemini --acp'" in project.loopx("run", code=1).stderr


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("claude.args=--effort 'high", "no closing quotation"),
        ("codex.modle=big", "model"),
        ("acp.deny=shell", "must be one of read, edit"),
    ],
)
def test_a_bad_setting_is_refused_when_it_is_set(project, setting, words):
    assert words in project.loopx("goal", "add", "Anything", "--set", setting, code=1).stderr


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
