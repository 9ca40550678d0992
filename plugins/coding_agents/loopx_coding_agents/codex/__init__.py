"""Codex, through `codex exec --json`."""

import os
import re
import time
from collections.abc import Sequence
from pathlib import Path

from loopx_coding_agents.account import Account
from loopx_coding_agents.agent import Agent, Options, own_folder, probe
from loopx_coding_agents.codex.config import CodexConfig
from loopx_coding_agents.codex.rollout import TOKENS, Rollout
from loopx_coding_agents.codex.sandbox import nesting
from loopx_coding_agents.failures import classified, ended_early
from loopx_coding_agents.fields import Fields
from loopx_core import FailureKind, Manifest

# What is given as `-c` yields to the owner's arguments, and a version that lacks it still starts.
_FLAGS = (
    *("exec", "--json", "--skip-git-repo-check"),
    *("-c", "features.unbounded_connection_retries=false"),
)
# A refused command makes no event, only this line on stderr.
_REFUSAL = r"(?m)^\S+ ERROR codex_core::tools::router: [^`\n]*`(.*)` rejected: "
_RESET = r"(?i)try again at (?:(\w{3} \d+)(?:st|nd|rd|th), (\d{4}) )?(\d+:\d\d [AP]M)"


class Codex(Agent[Options]):
    name = "codex"
    install = "Install the Codex CLI, or set codex.command."
    options = Options
    local_files = (".codex", ".agents", "AGENTS.md", "AGENTS.override.md")
    manifest = Manifest(api_version=1, summary="Runs Codex", settings=Options, reports=("tokens",))

    def attempt(self, command: Sequence[str], options: Options, account: Account) -> None:
        request, home = account.request, own_folder("CODEX_HOME", ".codex")
        stream = _Stream(account, Rollout(home))
        argv = [*command, *_FLAGS, "--add-dir", str(request.result_file.parent)]
        config = CodexConfig.read(home)
        network = config.allows_network(options.args.words)
        settings, env, read_only = nesting(request, command[0], network=network)
        for setting in (*settings, *config.trust(request)):
            argv += ["-c", setting]
        argv += [f"--model={options.model}"] if options.model else []
        argv += options.args.words
        argv += ["resume", account.session] if account.session else []
        ended = request.execute(
            [*argv, "-"],
            stdin=request.brief,
            on_line=stream.read,
            env=env,
            writable=[home],
            read_only=read_only,
        )
        stream.count()  # The record is whole only once the program has ended.
        if ended.code is None:
            account.cut_short()
        elif not stream.finished:
            account.failure = ended_early("codex", ended.code, ended.tail, started=stream.started)
        elif not stream.used_tools and (refusal := re.search(_REFUSAL, ended.tail)):
            account.refused = _unwrapped(refusal[1])

    def trouble(self, command: Sequence[str]) -> str:
        config = CodexConfig.read(Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex"))
        if config.fault:
            return f"Its settings cannot be read: {config.fault}\nMend {config.path}."
        # `login status` knows nothing of a key in the environment, or of another model provider.
        if config.model_provider != "openai" or os.environ.get("CODEX_API_KEY"):
            return ""
        if probe(*command, "login", "status").returncode:
            return "It is not signed in.\nRun `codex login`, or set CODEX_API_KEY."
        return ""


class _Stream:
    def __init__(self, account: Account, rollout: Rollout) -> None:
        self._account, self._rollout = account, rollout
        self.started = self.finished = self.used_tools = False

    def read(self, line: bytes) -> None:
        account, event = self._account, Fields.parse(line)
        match event["type"].text:
            case "thread.started":
                self.started = True
                account.join(event["thread_id"].text)
            case "item.started" | "item.completed":
                self._item(event["item"], begins=event["type"].text == "item.started")
                self.count()
            case "error":  # A turn that succeeds has these too.
                account.request.activity(event["message"].text)
            case "turn.completed":
                self.finished = True
                account.tokens.reach(total := event["usage"].total(*TOKENS))
                account.exact = total is not None
            case "turn.failed":
                self._fail(event["error"]["message"].text or "Codex gave no reason.")
        if not self.finished:  # Or else a budget that is spent would stop a turn that is over.
            account.checkpoint()

    def count(self) -> bool:
        total = self._rollout.total(self._account.session)
        self._account.tokens.reach(total)
        return total is not None

    def _item(self, item: Fields, *, begins: bool) -> None:
        account = self._account
        self.used_tools |= item["type"].text in ("command_execution", "file_change")
        match item["type"].text:
            case "agent_message" if not begins:
                account.say(item["text"].text)
            case "command_execution" if begins:
                account.act(_unwrapped(item["command"].text))
            case "file_change" if not begins:
                account.act("Edit " + ", ".join(change["path"].text for change in item["changes"]))
            case "mcp_tool_call" | "web_search" if begins:
                account.act(item["tool"].text or "Search the web")

    def _fail(self, message: str) -> None:
        account, failure = self._account, classified(message)
        self.finished = True
        account.exact = self.count() or not account.worked
        account.tokens.add(0)
        if failure.kind is FailureKind.USAGE_LIMIT:
            failure = failure._replace(reset_at=_reset_time(message))
        account.failure = failure


def _unwrapped(command: str) -> str:
    """A command without the `bash -lc '...'` that Codex puts around it."""
    found = re.fullmatch(r"""(?s)\S*sh -l?c (['"]?)(.*)\1""", command)
    return found[2] if found else command


def _reset_time(message: str) -> float | None:
    """Codex gives local time with the seconds cut off, and leaves out the date if it is today's."""
    if not (found := re.search(_RESET, message)):
        return None
    day = f"{found[1]} {found[2]}" if found[1] else time.strftime("%b %d %Y")
    try:
        return time.mktime(time.strptime(f"{day} {found[3]}", "%b %d %Y %I:%M %p")) + 60
    except (ValueError, OverflowError):
        return None
