"""Claude Code: an MCP server and hooks, for one project and this user alone.

Both go where Claude Code keeps what it calls local settings, since they name this machine's
`loopx` and have no place in a commit.
"""

import os
import shlex
from pathlib import Path

from loopx_core import git

from .change import SERVER, Change, current, is_our_server, name_taken, server_arguments
from .json_file import JSONFile

_SETTINGS = ".claude/settings.local.json"
# Without `alwaysLoad` the model sees only the tools' names, and must search for each first.
_ENTRY: dict[str, object] = {
    "type": "stdio",
    "args": server_arguments("claude"),
    "alwaysLoad": True,
}
_PERMISSION = f"mcp__{SERVER}"
# The agent's shell runs as the owner, so Claude Code must ask the owner before these.
_OWNERS_COMMANDS = [
    f"Bash(*loopx {command}*)"
    for command in (
        *("gate approve", "gate reject", "goal set", "goal merge"),
        *("todo set", "todo cancel", "plugins disable", "erase"),
    )
]
# Once this plugin is removed, `loopx` exits with 2, which Claude Code would take for "go on".
_HOOK_ARGUMENTS = " session hook || exit 1"
_HOOK_ENDINGS = (f"/loopx{_HOOK_ARGUMENTS}", f"/loopx'{_HOOK_ARGUMENTS}")
# Seconds. A stop may run the check, which has a timeout of its own.
_HOOKS = {"SessionStart": 60, "Stop": 3600, "SessionEnd": 60}
_EXCLUDE = f"# Added by `loopx session install claude`\n/{_SETTINGS}\n"


def install(project: Path, program: Path) -> list[Change]:
    servers, place = _servers(project)
    present = servers.table(*place[:-1]).get(SERVER)
    if present is not None and not is_our_server(present, "claude"):
        raise name_taken(servers.path)
    entry = servers.table(*place) or _ENTRY
    launch = shlex.join([str(program), *server_arguments("claude")])
    servers.put(place, entry | {"command": str(program)}, f"+ MCP server for {project}: {launch}")

    settings = JSONFile(project / _SETTINGS)
    command = shlex.quote(str(program)) + _HOOK_ARGUMENTS
    for event, timeout in _HOOKS.items():
        groups = settings.entries("hooks", event)
        if [hook.get("command") for group in groups for hook in _ours(group)] != [command]:
            ours = {"hooks": [{"type": "command", "command": command, "timeout": timeout}]}
            settings.put(("hooks", event), [*_others(groups), ours], f"+ {event} hook: {command}")
    allowed = settings.entries("permissions", "allow")
    if _PERMISSION not in allowed:
        summary = f"+ permission to call the server's tools: {_PERMISSION}"
        settings.put(("permissions", "allow"), [*allowed, _PERMISSION], summary)
    asked = settings.entries("permissions", "ask")
    asked = [*asked, *(rule for rule in _OWNERS_COMMANDS if rule not in asked)]
    summary = "+ rules to ask you before the agent answers a gate, or changes or merges a goal"
    settings.put(("permissions", "ask"), asked, summary)
    return [*servers.changes(), *settings.changes(), *_exclusion(project, wanted=True)]


def uninstall(project: Path) -> list[Change]:
    servers, place = _servers(project)
    settings = JSONFile(project / _SETTINGS)
    for event in _HOOKS:
        settings.put(("hooks", event), _others(settings.entries("hooks", event)), f"- {event} hook")
    present = servers.table(*place[:-1]).get(SERVER)
    if present is None or is_our_server(present, "claude"):
        servers.put(place, None, f"- MCP server for {project}")
        allowed = [rule for rule in settings.entries("permissions", "allow") if rule != _PERMISSION]
        settings.put(("permissions", "allow"), allowed, f"- permission {_PERMISSION}")
    asked = settings.entries("permissions", "ask")
    kept = [rule for rule in asked if rule not in _OWNERS_COMMANDS]
    settings.put(("permissions", "ask"), kept, "- rules to ask you before `loopx` commands")
    return [*servers.changes(), *settings.changes(), *_exclusion(project, wanted=False)]


def _servers(project: Path) -> tuple[JSONFile, tuple[str, ...]]:
    folder = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home())
    return JSONFile(folder / ".claude.json"), ("projects", str(project), "mcpServers", SERVER)


def _ours(group: object) -> list[dict[str, object]]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return [
        hook
        for hook in (hooks if isinstance(hooks, list) else ())
        if isinstance(hook, dict) and str(hook.get("command")).endswith(_HOOK_ENDINGS)
    ]


def _others(groups: list[object]) -> list[object]:
    """The hook groups without LoopX's hooks, even if the user has put others beside them."""
    kept: list[object] = []
    for group in groups:
        if not isinstance(group, dict) or not (ours := _ours(group)):
            kept.append(group)
        elif rest := [hook for hook in group["hooks"] if hook not in ours]:
            kept.append(group | {"hooks": rest})
    return kept


def _exclusion(project: Path, *, wanted: bool) -> list[Change]:
    """Keep the local settings out of git, and so out of the work that a session hands in."""
    folder = project / ".git"
    if folder.is_file():  # A linked worktree or a submodule.
        folder = (project / git("rev-parse", "--git-common-dir", cwd=project)).resolve()
    if not folder.is_dir():
        return []
    path = folder / "info/exclude"
    before = current(path)
    text = before or ""
    if wanted == (_EXCLUDE in text):
        return []
    after = _EXCLUDE + text if wanted else text.replace(_EXCLUDE, "")
    return [Change(path, before, after or None, (f"{'+' if wanted else '-'} /{_SETTINGS}",))]
