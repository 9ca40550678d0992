"""One prompt to an ACP agent, from the handshake to its answer."""

import subprocess
import time
from contextlib import suppress
from itertools import count

from loopx_coding_agents.account import SUMMARY_LENGTH, Account
from loopx_coding_agents.acp import ACPOptions, ToolKind
from loopx_coding_agents.acp.connection import Closed, Connection
from loopx_coding_agents.failures import Failure, classified, ended_early
from loopx_coding_agents.fields import Fields
from loopx_core import FailureKind, Outcome

_VERSION = 1
_AUTH_REQUIRED = -32000
_NO_SUCH_METHOD = -32601
_START_SECONDS = 120
_CANCEL_SECONDS = 3


class _Failed(Exception):
    """The conversation cannot go on. The account says why."""


class Conversation:
    """LoopX lends the agent no files or terminal: it uses its own tools, inside the sandbox."""

    def __init__(
        self, name: str, process: "subprocess.Popen[bytes]", options: ACPOptions, account: Account
    ) -> None:
        self._name, self._process, self._options, self._account = name, process, options, account
        self._connection = Connection(process, account.request.log)
        self._ids = count()
        self._prompted = False
        self._running: dict[str, tuple[str, str]] = {}
        self._text = ""

    def hold(self) -> None:
        try:
            self._choose_model(self._open_session(self._greet()))
            self._prompt()
        except Closed:
            stderr = self._connection.stderr.decode(errors="replace")
            code, started = self._process.returncode, self._prompted
            self._account.failure = ended_early(self._name, code, stderr, started=started)
        except _Failed:
            pass
        self._end_message()
        self._connection.close()

    def _greet(self) -> Fields:
        hello = self._call("initialize", protocolVersion=_VERSION, clientCapabilities={})
        if (version := hello["protocolVersion"].amount) != _VERSION:
            detail = f"{self._name} speaks version {version} of the protocol, not {_VERSION}."
            raise self._failed(FailureKind.SETUP, detail)
        return hello["agentCapabilities"]

    def _open_session(self, can: Fields) -> Fields:
        account, request = self._account, self._account.request
        place: dict[str, object] = {"cwd": str(request.workdir), "mcpServers": []}
        if can["sessionCapabilities"]["additionalDirectories"]:
            place["additionalDirectories"] = [str(request.result_file.parent)]
        if account.session and can["sessionCapabilities"]["resume"]:
            return self._call("session/resume", sessionId=account.session, **place)
        if account.session and can["loadSession"]:
            return self._call("session/load", sessionId=account.session, **place)
        opened = self._call("session/new", **place)
        account.begin(opened["sessionId"].text)
        return opened

    def _choose_model(self, session: Fields) -> None:
        if not (model := self._options.model):
            return
        choices = (each for each in session["configOptions"] if each["category"].text == "model")
        if not (choice := next(choices, None)):
            detail = f"{self._name} offers no choice of model. Name it in acp.args, not acp.model."
            raise self._failed(FailureKind.SETUP, detail)
        option = {"sessionId": self._account.session, "configId": choice["id"].text}
        self._call("session/set_config_option", **option, value=model)

    def _prompt(self) -> None:
        account, self._prompted = self._account, True
        account.checkpoint()
        prompt = [{"type": "text", "text": account.request.brief}]
        answer = self._call("session/prompt", sessionId=account.session, prompt=prompt)
        match answer["stopReason"].text:
            case "max_tokens" | "max_turn_requests":
                account.outcome = Outcome.PROGRESS
            case "refusal":
                raise self._failed(FailureKind.ERROR, "The model refused to go on.")
            case "cancelled" if not account.refused:
                raise self._failed(FailureKind.ERROR, f"{self._name} cancelled its own turn.")

    def _call(self, method: str, **params: object) -> Fields:
        self._connection.send(id=(id := next(self._ids)), method=method, params=params)
        heard = time.monotonic()
        while not self._account.request.over:
            if (message := self._connection.receive()) and message["jsonrpc"]:
                heard = time.monotonic()
                if self._take(message, id):
                    return self._result(message)
            elif silence := self._silence(time.monotonic() - heard):
                self._account.failure = silence
                break
        else:
            self._account.cut_short()
        self._cancel(id)
        raise _Failed

    def _silence(self, seconds: float) -> Failure | None:
        if not self._prompted and seconds > _START_SECONDS:
            detail = f"{self._name} does not answer. See that acp.command starts it in ACP mode."
            return Failure(FailureKind.SETUP, detail)
        if self._prompted and not self._running and seconds > self._options.silence:
            # OpenCode sits out a limit of hours without a word.
            detail = f"{self._name} said nothing for {self._options.silence}, as at a usage limit."
            return Failure(FailureKind.USAGE_LIMIT, detail)
        return None

    def _cancel(self, id: int) -> None:
        """Stop the prompt, and listen a little longer for what it cost."""
        if not self._prompted:
            return
        self._connection.send(method="session/cancel", params={"sessionId": self._account.session})
        deadline = time.monotonic() + _CANCEL_SECONDS
        with suppress(Closed):
            while time.monotonic() < deadline:
                if (message := self._connection.receive()) and self._take(message, id):
                    return

    def _take(self, message: Fields, awaited: int) -> bool:
        """Deal with a message, and say if it is the awaited answer. The agent has its own ids."""
        method, params = message["method"].text, message["params"]
        if not method and message["id"].value == awaited:
            self._account.tokens.add(message["result"]["usage"]["totalTokens"].amount)
            return True
        if method == "session/update":
            if self._prompted:  # Until then, a loaded session replays its past.
                self._update(params["update"])
        elif method == "session/request_permission":
            self._connection.send(id=message["id"].value, result={"outcome": self._permit(params)})
        elif method and message["id"]:
            error = {"code": _NO_SUCH_METHOD, "message": "Method not found"}
            self._connection.send(id=message["id"].value, error=error)
        return False

    def _result(self, answer: Fields) -> Fields:
        if not (error := answer["error"]):
            return answer["result"]
        parts = (error["message"], error["data"], error["data"]["details"])
        detail = ": ".join(part.text for part in parts if part.text)
        detail = detail.removeprefix("Internal error: ") or f"{self._name} gave no reason."
        kind = classified(detail).kind
        if kind is FailureKind.ERROR and error["code"].value == _AUTH_REQUIRED:
            kind = FailureKind.AUTH
        elif kind is FailureKind.ERROR and not self._prompted:
            kind = FailureKind.SETUP
        raise self._failed(kind, detail)

    def _failed(self, kind: FailureKind, detail: str) -> _Failed:
        self._account.failure = Failure(kind, detail)
        return _Failed()

    def _update(self, update: Fields) -> None:
        match update["sessionUpdate"].text:
            case "agent_message_chunk":
                self._text = (self._text + update["content"]["text"].text)[:SUMMARY_LENGTH]
            case "tool_call":
                self._end_message()
                self._account.refused = ""
                self._track(update)
            case "tool_call_update":
                self._track(update)
            case "usage_update" if update["cost"]["currency"].text == "USD":
                self._account.cost.reach(update["cost"]["amount"].amount)
                self._account.checkpoint()

    def _end_message(self) -> None:
        self._account.say(self._text)
        self._text = ""

    def _track(self, call: Fields) -> tuple[str, str]:
        """A tool call's kind and title. An update gives only what has changed."""
        id = call["toolCallId"].text
        kind, title = self._running.pop(id, (ToolKind.OTHER, ""))
        if call["title"].text not in ("", title):
            self._account.act(title := call["title"].text)
        kind = call["kind"].text or kind
        if call["status"].text not in ("completed", "failed"):
            self._running[id] = kind, title
        return kind, title

    def _permit(self, asked: Fields) -> dict[str, str]:
        kind, title = self._track(asked["toolCall"])
        answers = ("allow_once", "allow_always")
        if kind in self._options.deny:
            answers, self._account.refused = ("reject_once", "reject_always"), title or kind
            self._running.pop(asked["toolCall"]["toolCallId"].text, None)
        offered = {option["kind"].text: option["optionId"].text for option in asked["options"]}
        answer = next((answer for answer in answers if answer in offered), None)
        if not answer or self._account.failure:
            return {"outcome": "cancelled"}
        return {"outcome": "selected", "optionId": offered[answer]}
