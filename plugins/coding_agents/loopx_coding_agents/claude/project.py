"""What Claude Code knows of the owner's checkout by its path, and so not of a workdir."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loopx_coding_agents.fields import Fields
from loopx_coding_agents.local_files import checkout_of
from loopx_core import JSON, LoopXError, TurnRequest, parse_json, read_text


@contextmanager
def project_flags(request: TurnRequest) -> Iterator[list[str]]:
    """The flags that give a workdir the checkout's local settings and MCP servers.

    They name files, since a command line shows to every user and these may hold tokens.
    """
    if not (root := checkout_of(request)):
        yield []
        return
    state = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json")
    try:
        project = Fields(object_in(state))["projects"][str(root)]
    except LoopXError:  # Claude Code mends this file itself.
        project = Fields()
    settings = object_in(root / ".claude/settings.local.json")
    if declined := _texts(project["disabledMcpjsonServers"]):
        declined += _texts(Fields(settings)["disabledMcpjsonServers"])
        settings["disabledMcpjsonServers"] = declined
    servers, off = project["mcpServers"].value, _texts(project["disabledMcpServers"])
    servers = (
        {n: s for n, s in servers.items() if n not in off} if isinstance(servers, dict) else {}
    )
    files = {"settings": settings, "mcp-config": servers and {"mcpServers": servers}}
    flags = [f"--allowedTools={tool}" for tool in _texts(project["allowedTools"])]
    with tempfile.TemporaryDirectory(dir=request.result_file.parent) as folder:
        for flag, content in files.items():
            if content:
                Path(folder, f"{flag}.json").write_text(json.dumps(content))
                flags.append(f"--{flag}={folder}/{flag}.json")
        yield flags


def object_in(path: Path) -> dict[str, JSON]:
    """Rules that cannot be read are an error: the agent would run without them."""
    text = read_text(path) if path.exists() else ""
    found = parse_json(text, str(path)) if text.strip() else {}
    if not isinstance(found, dict):
        raise LoopXError(f"{path} must hold a JSON object.")
    return found


def _texts(values: Fields) -> list[str]:
    return [value.text for value in values if value.text]
