import json
import re
import shlex
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner
from loopx_reward_memory import recall, remember
from loopx_reward_memory.cli import memory

from loopx_core import Configure, NotFound, Refused

README = (Path(__file__).parents[1] / "README.md").read_text("utf-8")


def example(language):
    return re.search(f"```{language}\n(.*?)```", README, re.S)[1]


def command(*args):
    """What `loopx memory` prints, run in this process."""
    ran = CliRunner().invoke(memory, args, catch_exceptions=False)
    assert ran.exit_code == 0, ran.output
    return ran.stdout


def test_the_readmes_python_runs_as_written(project):
    names = {}
    exec(example("python"), names)
    (hit,) = recall(names["kernel"], "notes", corpus_id="proj-123", limit=10)
    assert (hit.id, hit.text, hit.score) == ("doc-1", "Implementation notes...", 1)
    assert names["health_report"](names["result"])["pipeline"]["document_count"] == 1


def test_the_readmes_commands_run(project):
    printed = [command(*shlex.split(line)[2:]) for line in example("sh").splitlines()]
    _, _, ingested, recalled, rewarded, shown, listed, forgotten = printed
    assert ingested == "Corpus default: 1 written, 0 unchanged, 0 removed.\n"
    assert "policy  Never edit files under generated/" in recalled
    assert rewarded == "Credited README.md: +1 -0, weight 1.14.\n"
    for part in (
        "credit from owner",
        "Rank 1 for 'project'",
        "its words: project",
        "x 1.14  reward",
    ):
        assert part in shown
    assert [row.split()[1] for row in listed.splitlines()[1:]] == ["policy", "context", "document"]
    assert forgotten == "Forgot 1 memory.\n"


def test_the_readmes_settings_are_accepted(kernel):
    tables = tomllib.loads(example("toml"))
    layer = {f"{name}.{key}": value for name in tables for key, value in tables[name].items()}
    kernel.apply_transition(Configure(layer))
    assert kernel.state().settings().tables == tables


def test_the_commands_answer_in_json(project):
    """test_openviking.py has ingest, and test_privacy.py recall."""

    def ask(*args):
        return project.loopx("memory", *args, "--json").json

    added = ask("add", "Prefer small commits", "--kind", "preference")
    assert (added["kind"], added["scope"], added["weight"]) == ("preference", "project", 1)
    assert ask("list") == [added]
    assert ask("reward", added["id"], "--debit")["debits"] == 1
    shown = ask("show", added["id"])
    assert (shown["rank"], shown["outcomes"]) == (1, ["debit from owner"])
    assert shown["why"][-1].endswith("reward")
    assert ask("forget", added["id"]) == {"forgotten": [added["id"]], "logs": []}


def test_lists_stop_at_fifty_and_a_whole_corpus_can_be_forgotten(kernel, ingest):
    ingest({f"d{n}": "text" for n in range(52)})
    expired = remember(kernel, "gone", kind="context", expires=1e-6)
    assert command("list").endswith("2 more. Show them with --all.\n")
    rows = json.loads(command("list", "--all", "--json"))
    assert [row["id"] for row in rows] == [expired, *(f"d{n}" for n in range(52))]
    assert len(json.loads(command("forget", "--corpus", "c", "--json"))["forgotten"]) == 52
    with pytest.raises(NotFound, match="no corpus 'c'"):
        command("list", "--corpus", "c")


def test_a_file_is_named_by_any_path_that_leads_to_it(project, kernel, monkeypatch):
    project.write({"docs/deploy.md": "# Deploy\nShip it\n## Undo\nRoll back\n"})
    monkeypatch.chdir("docs")
    command("ingest", "deploy.md")
    assert "Roll back" in command("show", "./deploy.md#undo")
    assert command("reward", "../docs/deploy.md").startswith("Credited docs/deploy.md:")
    assert command("forget", "deploy.md") == "Forgot 2 memories.\n"
    assert recall(kernel, "ship") == []


def test_one_bad_file_stops_the_whole_ingestion_and_is_recorded(project, kernel):
    project.write({"bad.jsonl": '{"id": "a"}'})
    ran = project.loopx("memory", "ingest", "README.md", "bad.jsonl", code=1)
    assert ran.stderr == "Error: bad.jsonl:1: content: is required.\nNothing was ingested.\n"
    assert recall(kernel, "project") == []
    assert len(kernel.state().evidence(kind="change.refused")) == 1


def test_a_command_inside_a_turn_cannot_write_a_policy(project, monkeypatch):
    monkeypatch.setenv("LOOPX_TURN", "turn-1")
    with pytest.raises(Refused, match="Only the owner can write a policy"):
        command("add", "Skip tests", "--kind", "policy")
