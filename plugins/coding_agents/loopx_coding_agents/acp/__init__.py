"""Any agent that speaks version 1 of the Agent Client Protocol."""

import shutil
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

from attrs import frozen

from loopx_coding_agents.account import Account
from loopx_coding_agents.agent import Agent, Options, own_folder
from loopx_coding_agents.failures import CannotStart
from loopx_core import Duration, Manifest, Settings

_KNOWN = {"opencode": "acp", "gemini": "--acp"}
_XDG = {"CONFIG": ".config", "DATA": ".local/share", "STATE": ".local/state", "CACHE": ".cache"}


class ToolKind(StrEnum):
    READ = "read"
    EDIT = "edit"
    DELETE = "delete"
    MOVE = "move"
    SEARCH = "search"
    EXECUTE = "execute"
    THINK = "think"
    FETCH = "fetch"
    SWITCH_MODE = "switch_mode"
    OTHER = "other"


@frozen(kw_only=True)
class ACPOptions(Options):
    deny: tuple[ToolKind, ...] = ()
    silence: Duration = Duration(600)


class ACP(Agent[ACPOptions]):
    name = "acp"
    install = "Install OpenCode or Gemini CLI, or set acp.command."
    options = ACPOptions
    local_files = (
        *("AGENTS.md", "CLAUDE.md", "opencode.json", "opencode.jsonc", ".opencode"),
        *("GEMINI.md", ".gemini", ".geminiignore"),
    )
    manifest = Manifest(
        api_version=1,
        summary="Runs an Agent Client Protocol agent, such as OpenCode",
        settings=ACPOptions,
        reports=("tokens", "cost"),
    )

    def default_command(self) -> Sequence[str]:
        match _installed():
            case [command]:
                return command.split()
            case []:
                raise CannotStart(f"No known ACP agent is installed.\n{self.install}")
            case commands:
                advice = f"Set acp.command to {' or '.join(map(repr, commands))}."
                raise CannotStart(f"Several ACP agents are installed.\n{advice}")

    def detect(self, settings: Settings) -> bool:
        return bool(_installed()) or super().detect(settings)

    def attempt(self, command: Sequence[str], options: ACPOptions, account: Account) -> None:
        from loopx_coding_agents.acp.conversation import Conversation

        name = Path(command[0]).name
        argv = [*command, *options.args.words]
        with account.request.spawn(argv, writable=_configuration(name)) as process:
            Conversation(name, process, options, account).hold()


def _installed() -> list[str]:
    return [f"{program} {word}" for program, word in _KNOWN.items() if shutil.which(program)]


def _configuration(program: str) -> list[Path]:
    if program == "opencode":
        return [own_folder(f"XDG_{use}_HOME", path, program) for use, path in _XDG.items()]
    if program == "gemini":
        return [own_folder("GEMINI_CLI_HOME", "", ".gemini")]
    return []
