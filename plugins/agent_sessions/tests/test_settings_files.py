"""What `session install` does to the agents' own settings."""

import json
import tomllib
from pathlib import Path

import pytest
from loopx_agent_sessions.install import claude, codex
from loopx_agent_sessions.install.change import apply

from loopx_core import LoopXError

PROGRAM = Path("/opt/my tools/loopx")


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CODEX_HOME", raising=False)
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    for folder in ("work/.git/info", "work/.claude", ".codex"):
        (tmp_path / folder).mkdir(parents=True)
    return tmp_path


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_claude_keeps_other_settings_and_undoing_restores_every_byte(home):
    own = {"hooks": [{"type": "command", "command": "make -C ~/src/loopx"}]}
    settings = {"model": "é", "hooks": {"Stop": [own]}, "permissions": {"allow": ["Read"]}}
    state = {"apiKey": "hunter2", "half": "\ud83d", "projects": {"/other": {"mcpServers": {}}}}
    local = home / "work/.claude/settings.local.json"
    local.write_text(json.dumps(settings, indent="\t", ensure_ascii=False) + "\n", newline="\r\n")
    (home / ".claude.json").write_text(json.dumps(state, indent=2))
    (home / "work/.git/info/exclude").write_text("*.log")
    before = files(home)

    changes = claude.install(home / "work", PROGRAM)
    assert files(home) == before
    assert "hunter2" not in str([change.summary for change in changes])
    apply(changes)

    now = json.loads(local.read_text())
    assert now["hooks"]["Stop"][0] == own
    assert (
        now["hooks"]["Stop"][1]["hooks"][0]["command"]
        == "'/opt/my tools/loopx' session hook || exit 1"
    )
    assert now["permissions"]["allow"] == ["Read", "mcp__loopx"]
    assert claude.install(home / "work", PROGRAM) == []
    apply(claude.uninstall(home / "work"))
    assert files(home) == before


def test_the_local_settings_stay_out_of_git_in_a_linked_worktree(project):
    linked = project.outside / "linked"
    project.git("worktree", "add", "-q", str(linked))
    apply(claude.install(linked, PROGRAM))
    assert (linked / ".claude/settings.local.json").exists()
    assert project.git("-C", str(linked), "status", "--porcelain") == ""


def test_undoing_removes_the_files_that_it_made(home):
    apply([*claude.install(home / "work", PROGRAM), *codex.install(PROGRAM)])
    assert len(files(home)) == 4
    apply([*claude.uninstall(home / "work"), *codex.uninstall()])
    assert files(home) == {}
    assert [*claude.uninstall(home / "work"), *codex.uninstall()] == []


def test_installing_from_another_place_replaces_the_old_entries(home):
    for program in (PROGRAM, Path("/new/loopx")):
        apply([*claude.install(home / "work", program), *codex.install(program)])
    text = b"".join(files(home).values())
    assert (text.count(b"my tools"), text.count(b"/new/loopx")) == (0, 5)


def test_undoing_keeps_a_hook_that_the_user_put_beside_ours(home):
    apply(claude.install(home / "work", PROGRAM))
    local = home / "work/.claude/settings.local.json"
    settings = json.loads(local.read_text())
    settings["hooks"]["Stop"][0]["hooks"].append({"command": "say done"})
    local.write_text(json.dumps(settings))
    apply(claude.uninstall(home / "work"))
    assert json.loads(local.read_text()) == {
        "hooks": {"Stop": [{"hooks": [{"command": "say done"}]}]}
    }


@pytest.mark.parametrize("text", ['{"hooks": ', "[]", '{"hooks": {"Stop": "x"}}'])
def test_broken_settings_are_named_and_left_alone(home, text):
    (home / "work/.claude/settings.local.json").write_text(text)
    with pytest.raises(LoopXError, match=r"settings\.local\.json"):
        claude.install(home / "work", PROGRAM)


@pytest.mark.parametrize(
    "text",
    [
        '# mine\nmodel = "m"  # keep\n\n[mcp_servers.docs]\ncommand = "d"\n\n[tui]\nx = 1\n',
        'model = "m"\r\n[tui]\r\nx = 1',
        'mcp_servers.docs.command = "d"\nmcp_optional_startup_grace_ms = 5\n',
        'mcp_servers = {docs = {command = "d"}}\n',
    ],
)
def test_codex_keeps_other_settings_and_undoing_restores_every_byte(home, text):
    config = home / ".codex/config.toml"
    config.write_bytes(text.encode())
    apply(codex.install(PROGRAM))
    now = tomllib.loads(config.read_text())
    assert now["mcp_servers"].pop("loopx")["command"] == str(PROGRAM)
    assert now == {"mcp_servers": {}, "mcp_optional_startup_grace_ms": 60000} | tomllib.loads(text)
    assert codex.install(PROGRAM) == []
    apply(codex.uninstall())
    assert config.read_bytes() == text.encode()


def test_codex_settings_written_later_survive_undoing(home):
    config = home / ".codex/config.toml"
    apply(codex.install(PROGRAM))
    config.write_text(config.read_text() + '[mcp_servers.loopx.env]\nA = "b"\n\n[tui]\nx = 1\n')
    apply(codex.uninstall())
    assert tomllib.loads(config.read_text()) == {"tui": {"x": 1}}


def test_another_server_named_loopx_is_neither_replaced_nor_removed(home):
    (home / ".codex/config.toml").write_text('[mcp_servers.loopx]\ncommand = "other"\n')
    with pytest.raises(LoopXError, match="did not add"):
        codex.install(PROGRAM)
    assert codex.uninstall() == []


def test_a_linked_private_file_stays_linked_and_private(home):
    real = home / "dotfiles.toml"
    real.write_text('model = "m"\n')
    real.chmod(0o600)
    (home / ".codex/config.toml").symlink_to(real)
    apply(codex.install(PROGRAM))
    assert "[mcp_servers.loopx]" in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o600


def test_a_file_edited_while_the_owner_decides_is_not_overwritten(home):
    changes = codex.install(PROGRAM)
    (home / ".codex/config.toml").write_text('model = "m"\n')
    with pytest.raises(LoopXError, match="edited meanwhile"):
        apply(changes)
