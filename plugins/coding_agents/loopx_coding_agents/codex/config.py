"""What LoopX needs to know of the owner's own settings for Codex."""

import json
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from attrs import frozen

from loopx_coding_agents.fields import Fields
from loopx_coding_agents.local_files import checkout_of
from loopx_core import LoopXError, TurnRequest, read_text

_NETWORK = re.compile(r"sandbox_workspace_write\.network_access\s*=\s*(true|false)$")


@frozen
class CodexConfig:
    """Codex's `config.toml`. One with a `fault` reads as empty: Codex itself will refuse it."""

    path: Path
    _fields: Fields = Fields()
    fault: str = ""

    @classmethod
    def read(cls, home: Path) -> Self:
        path = home / "config.toml"
        try:
            return cls(path, Fields(tomllib.loads(read_text(path) if path.exists() else "")))
        except (LoopXError, tomllib.TOMLDecodeError) as error:
            return cls(path, fault=str(error))

    @property
    def model_provider(self) -> str:
        return self._fields["model_provider"].text or "openai"

    def allows_network(self, args: Sequence[str]) -> bool:
        """Whether the owner lets commands use the network. The last argument about it decides."""
        given = [found[1] for word in args if (found := _NETWORK.search(word))]
        if given:
            return given[-1] == "true"
        return self._fields["sandbox_workspace_write"]["network_access"].value is True

    def trust(self, request: TurnRequest) -> list[str]:
        """The setting that gives the workdir the trust that the owner has in the checkout.

        Codex obeys a project's own settings and rules only in a folder that is trusted.
        """
        root = checkout_of(request)
        if not root or not (level := self._fields["projects"][str(root)]["trust_level"].text):
            return []
        workdir = json.dumps(str(request.workdir), ensure_ascii=False)
        return [f"projects={{{workdir}={{trust_level={json.dumps(level)}}}}}"]
