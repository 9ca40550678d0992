"""Claude Code, through `claude -p` and its stream of JSON lines."""

import signal
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from loopx_coding_agents.account import Account
from loopx_coding_agents.agent import Agent, Options, own_folder, probe
from loopx_coding_agents.claude.cloud import cloud_keys
from loopx_coding_agents.claude.project import project_flags
from loopx_coding_agents.failures import Failure, ended_early
from loopx_coding_agents.fields import Fields
from loopx_core import FailureKind, Manifest, Outcome

_FLAGS = (
    *("-p", "--output-format", "stream-json", "--verbose"),
    *("--permission-mode", "dontAsk", "--allowedTools", "Bash,Edit,NotebookEdit,Read,Write"),
)
_KINDS = {
    "authentication_failed": FailureKind.AUTH,
    "account_on_hold": FailureKind.AUTH,
    "billing_error": FailureKind.AUTH,
    "cloud_credential_error": FailureKind.AUTH,
    "oauth_org_not_allowed": FailureKind.AUTH,
    "verification_required": FailureKind.AUTH,
    "overloaded": FailureKind.TRANSIENT,
    "model_not_found": FailureKind.SETUP,
    "rate_limit": FailureKind.USAGE_LIMIT,
    "server_error": FailureKind.TRANSIENT,
}
_LEAST_BUDGET = 0.0001
_MESSAGE_TOKENS = (
    *("input_tokens", "output_tokens"),
    *("cache_read_input_tokens", "cache_creation_input_tokens"),
)
_MODEL_TOKENS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_SUBJECTS = ("command", "file_path", "pattern", "url", "query", "description")


class Claude(Agent[Options]):
    name = "claude"
    install = "Install Claude Code, or set claude.command."
    options = Options
    local_files = (".claude", ".mcp.json", "CLAUDE.md", "CLAUDE.local.md")
    manifest = Manifest(
        api_version=1, summary="Runs Claude Code", settings=Options, reports=("tokens", "cost")
    )

    def attempt(self, command: Sequence[str], options: Options, account: Account) -> None:
        request, stream = account.request, _Stream(account)
        own = own_folder("CLAUDE_CONFIG_DIR", ".claude")
        argv = [*command, *_FLAGS, "--add-dir", str(request.result_file.parent)]
        argv += [f"--model={options.model}"] if options.model else []
        argv += [f"--resume={account.session}"] if account.session else []
        if request.cost_left is not None:
            argv.append(f"--max-budget-usd={max(request.cost_left, _LEAST_BUDGET):.4f}")
        with suppress(_KeyRefused), project_flags(request) as flags:
            ended = request.execute(
                [*argv, *flags, *options.args.words],
                stdin=request.brief,
                on_line=stream.read,
                writable=[own, Path("~/.claude.json"), *cloud_keys(own)],
                interrupt_with=signal.SIGINT,  # On any other signal it leaves its cost unsaid.
            )
            if ended.code is None:
                account.cut_short()
            elif not stream.finished:
                started = stream.started
                account.failure = ended_early("claude", ended.code, ended.tail, started=started)

    def trouble(self, command: Sequence[str]) -> str:
        # With the flag, a version that lacks the command refuses it and sends no prompt.
        status = Fields.parse(probe(*command, "auth", "status", "--json").stdout.encode())
        if status["loggedIn"].value is False:
            return "It is not signed in.\nRun `claude auth login`, or set ANTHROPIC_API_KEY."
        return ""


class _KeyRefused(Exception):
    """Ends the program, which would try a bad key for three minutes."""


class _Stream:
    def __init__(self, account: Account) -> None:
        self._account = account
        self.started = self.finished = False
        self._error = ""
        self._messages: set[str] = set()
        self._last_call = ("", "")
        self._reset_at: float | None = None
        self._reported = 0.0

    def read(self, line: bytes) -> None:
        event = Fields.parse(line)
        match event["type"].text, event["subtype"].text:
            case "system", "init":
                self.started = True
                self._account.join(event["session_id"].text)
            case "system", "api_retry":
                self._retry(event)
            case "rate_limit_event", _:
                limit = event["rate_limit_info"]
                rejected = limit["status"].text == "rejected"
                self._reset_at = limit["resetsAt"].amount if rejected else None
            case "assistant", _ if event["error"]:
                self._error = event["error"].text
            case "assistant", _:
                self._answer(event["message"], of_subagent=bool(event["parent_tool_use_id"]))
            case "result", _:
                self._count(event)
                self._conclude(event)
            case _:
                return
        if not self.finished:  # Or else a budget that is spent would stop a turn that is over.
            self._account.checkpoint()

    def _retry(self, event: Fields) -> None:
        error = event["error"].text
        # The first retry may come with a renewed token.
        if error == "authentication_failed" and (event["attempt"].amount or 0) > 1:
            detail = "Claude Code's key or login was refused. Run `claude auth login`."
            self._account.failure = Failure(FailureKind.AUTH, detail)
            raise _KeyRefused
        self._account.request.activity(f"Trying the model again after: {error}")

    def _answer(self, message: Fields, *, of_subagent: bool) -> None:
        account = self._account
        account.exact, self._error = False, ""
        self.finished &= of_subagent  # A background task can start another round.
        # Each block of a message is an event, with the usage as it was when the message began.
        if message["id"].text not in self._messages:
            self._messages.add(message["id"].text)
            account.tokens.add(message["usage"].total(*_MESSAGE_TOKENS))
        for block in message["content"]:
            if block["type"].text == "tool_use":
                subject = next(filter(None, (block["input"][key].text for key in _SUBJECTS)), "")
                self._last_call = block["id"].text, f"{block['name'].text} {subject}"
                account.act(self._last_call[1])
            elif not of_subagent:
                account.say(block["text"].text)

    def _count(self, result: Fields) -> None:
        account = self._account
        own, session = result["model_usage_since_last_result"], result["modelUsage"]
        if own:
            self._reported += _tokens(own)
            account.tokens.correct(self._reported)
            account.cost.add(_cost(own))
        if _tokens(session):
            account.tokens.reach(_tokens(session))
            account.cost.reach(_cost(session))
        account.exact = bool(own)
        account.unpriced |= not all(map(_has_price, own))

    def _conclude(self, result: Fields) -> None:
        account, (call, title) = self._account, self._last_call
        self.finished, account.failure = True, None
        denied = (denial["tool_use_id"].text for denial in result["permission_denials"])
        account.refused = title if call in denied else ""
        # `subtype` says "success" after an API error too.
        if not result["is_error"]:
            return
        detail = result["result"].text or " ".join(error.text for error in result["errors"])
        if result["subtype"].text in ("error_max_turns", "error_max_budget_usd"):
            account.outcome, account.summary = Outcome.PROGRESS, account.summary or detail
            return
        kind = _KINDS.get(self._error, FailureKind.ERROR)
        reset_at = self._reset_at if kind is FailureKind.USAGE_LIMIT else None
        account.failure = Failure(kind, detail or "Claude Code gave no reason.", reset_at)


def _tokens(models: Fields) -> float:
    return sum(model.total(*_MODEL_TOKENS) or 0 for model in models)


def _cost(models: Fields) -> float:
    return sum(model["costUSD"].amount or 0 for model in models if _has_price(model))


def _has_price(model: Fields) -> bool:
    """For a model that it does not know, Claude Code gives the price of another."""
    return model["costBasis"].text != "unknown"
