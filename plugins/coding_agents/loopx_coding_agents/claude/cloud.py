"""The keys that Claude Code needs when a cloud serves its model. A sandbox would hide them."""

import os
from pathlib import Path

from loopx_coding_agents.claude.project import object_in
from loopx_coding_agents.fields import Fields
from loopx_core import LoopXError

_KEYS = {
    "CLAUDE_CODE_USE_BEDROCK": "~/.aws",
    "CLAUDE_CODE_USE_VERTEX": "~/.config/gcloud",
    "CLAUDE_CODE_USE_FOUNDRY": "~/.azure",
}
_ON = ("1", "true", "yes", "on")


def cloud_keys(configuration: Path) -> list[Path]:
    """The folders of the clouds that the owner has chosen. A project's settings choose none."""
    try:
        own = Fields(object_in(configuration / "settings.json"))["env"]
    except LoopXError:  # Claude Code goes on without such a file too.
        own = Fields()
    return [
        Path(folder)
        for variable, folder in _KEYS.items()
        if str(own[variable].value or os.environ.get(variable)).lower() in _ON
    ]
