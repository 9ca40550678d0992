"""Codex: an MCP server in the user's config.toml, which serves whichever project Codex runs in."""

import os
import tomllib
from pathlib import Path

import tomlkit
from tomlkit.items import InlineTable

from loopx_core import LoopXError

from .change import SERVER, Change, current, is_our_server, name_taken, server_arguments

_TABLE = "mcp_servers"
_DEFAULTS = {
    "args": server_arguments("codex"),
    # Codex passes on almost none of its environment. The server needs the store, a check the
    # virtual environment, and LOOPX_TURN tells the server that LoopX itself started this Codex.
    "env_vars": ["LOOPX_HOME", "LOOPX_STORE", "LOOPX_TURN", "VIRTUAL_ENV"],
    "startup_timeout_sec": 60,
    "tool_timeout_sec": 3600,
    "default_tools_approval_mode": "approve",
}
# Otherwise Codex sends its first request before the MCP SDK has loaded, without the tools.
# `required = true` would wait too, but would stop Codex from starting once LoopX is removed.
_GRACE_KEY = "mcp_optional_startup_grace_ms"
_GRACE = f"{_GRACE_KEY} = 60000  # added by `loopx session install codex`"


def install(program: Path) -> list[Change]:
    path, before, present = _read()
    if present is not None and not is_our_server(present, "codex"):
        raise name_taken(path)
    if isinstance(present, dict) and present.get("command") == str(program):
        return []
    entry = {"command": str(program), **(_DEFAULTS if present is None else {})}
    lines = [f"[{_TABLE}.{SERVER}]", *tomlkit.dumps(entry).splitlines()]
    text = before or ""
    newline = "\r\n" if "\r\n" in text else "\n"
    document = tomlkit.parse(text)
    servers = document.get(_TABLE)
    if servers is not None and present is not None:
        servers[SERVER].update(entry)
        text = tomlkit.dumps(document)
    elif isinstance(servers, InlineTable):
        servers[SERVER] = entry
        text = tomlkit.dumps(document)
    else:
        text += newline.join(["", *lines, ""])
    if present is None and _GRACE_KEY not in document:
        text, lines = _GRACE + newline + text, [_GRACE, *lines]
    return [Change(path, before, text, tuple(f"+ {line}" for line in lines))]


def uninstall() -> list[Change]:
    path, before, present = _read()
    if before is None or not isinstance(present, dict) or not is_our_server(present, "codex"):
        return []
    newline = "\r\n" if "\r\n" in before else "\n"
    text = before.replace(_GRACE + newline, "")
    summary = [f"- {_GRACE_KEY}"] if text != before else []
    text = _without_server(text, newline, present)
    return [Change(path, before, text or None, (*summary, f"- [{_TABLE}.{SERVER}]"))]


def _without_server(text: str, newline: str, entry: dict[str, object]) -> str:
    """Cut the lines that `install` wrote, if they are still as it wrote them; else the table."""
    block = newline.join(["", f"[{_TABLE}.{SERVER}]", *tomlkit.dumps(entry).splitlines(), ""])
    if block in text:
        head, _, tail = text.partition(block)
        return head + (newline if tail and not head.endswith("\n") else "") + tail
    document = tomlkit.parse(text)
    document.get(_TABLE, {}).pop(SERVER)
    return tomlkit.dumps(document)


def _read() -> tuple[Path, str | None, object]:
    """The file, its text, and its entry for LoopX."""
    path = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex") / "config.toml"
    text = current(path)
    try:
        servers = tomllib.loads(text or "").get(_TABLE, {})
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise LoopXError(f"{path} is not valid TOML: {error}. Mend it first.") from error
    if not isinstance(servers, dict):
        raise LoopXError(f"{path}: {_TABLE} must be a table. Mend it first.")
    return path, text, servers.get(SERVER)
