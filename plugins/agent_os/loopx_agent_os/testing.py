"""A scripted model on loopback, for testing what is built on Agent OS."""

import contextlib
import json
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

import attrs

from loopx_core import JSON

from .endpoint import Endpoint

__all__ = ["Raw", "Say", "ScriptedModel"]


@attrs.frozen
class Say:
    """A reply: text, a cell to run, or both. `hold` keeps it open after its text, until set."""

    text: str = ""
    code: str | None = None
    calls: tuple[tuple[str, str], ...] = ()
    """Further tool calls, each a name and its arguments as written, valid or not."""
    finish: str = ""
    prompt_tokens: int = 100
    completion_tokens: int = 20
    hold: threading.Event | None = None


@attrs.frozen
class Raw:
    """Any HTTP reply. A body that is an endless iterator is a stream that never ends."""

    status: int = 200
    body: bytes | Iterable[bytes] = b""
    headers: tuple[tuple[str, str], ...] = ()


Step = Say | Raw | Callable[[JSON], Say | Raw]


class ScriptedModel:
    """Serves `steps` in order, then refuses. A step may be a function of the request.

    Like DeepSeek, it answers 400 to a history in which a call lacks its result, a result lacks
    its call, or an assistant's message lacks its reasoning. Without `reasons`, it gives no
    reasoning and refuses any. A request with no tools asks for a summary: it takes no step and
    gets `summary`.
    """

    def __init__(
        self, *steps: Step, summary: Step = Say("A scripted summary."), reasons: bool = True
    ) -> None:
        self.reasons = reasons
        self.steps = list(steps)
        self.summary = summary
        self.requests: list[JSON] = []
        self.tokens = 0
        """The usage served so far."""
        self._lock = threading.Lock()
        self._server = _Server(self._respond)
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.02,))

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        self._thread.join()

    @property
    def endpoint(self) -> Endpoint:
        return Endpoint(f"http://127.0.0.1:{self._server.server_port}", "scripted-key", "scripted")

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point Agent OS at this model."""
        return {
            "DEEPSEEK_BASE_URL": self.endpoint.base_url,
            "DEEPSEEK_API_KEY": self.endpoint.key,
            "DEEPSEEK_MODEL": self.endpoint.model,
        }

    def _respond(self, request: JSON) -> Raw:
        with self._lock:
            self.requests.append(request)
            if problem := _invalid(request["messages"], self.reasons):
                return _refusal(problem)
            if request.get("tools") and not self.steps:
                return _refusal("The script has no step left")
            step = self.steps.pop(0) if request.get("tools") else self.summary
        reply = step(request) if callable(step) else step
        return reply if isinstance(reply, Raw) else Raw(body=self._events(reply))

    def _events(self, say: Say) -> Iterator[bytes]:
        words = say.text.split(" ") if say.text else []
        pieces = [f" {word}" if index else word for index, word in enumerate(words)]
        thought = [{"reasoning_content": "Scripted thought."}] if self.reasons else []
        deltas = [*thought, *({"content": piece} for piece in pieces)]
        yield b"".join(map(_event, deltas))
        while say.hold and not say.hold.wait(0.05):
            yield b": keep-alive\n\n"
        cell = [] if say.code is None else [("ipython", json.dumps({"code": say.code}))]
        calls = [*cell, *say.calls]
        events = [_event(d) for index, call in enumerate(calls) for d in _call(index, *call)]
        usage = {"prompt_tokens": say.prompt_tokens, "completion_tokens": say.completion_tokens}
        with self._lock:
            self.tokens += sum(usage.values())
        finish = say.finish or ("tool_calls" if calls else "stop")
        yield b"".join([*events, _event({}, finish, usage), b"data: [DONE]\n\n"])


def _event(delta: object, finish: str | None = None, usage: object = None) -> bytes:
    chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}], "usage": usage}
    return f"data: {json.dumps(chunk)}\n\n".encode()


def _call(index: int, name: str, arguments: str) -> Iterator[object]:
    opening = {"id": f"call_{uuid.uuid4().hex[:12]}", "type": "function"}
    half = len(arguments) // 2
    first = {**opening, "function": {"name": name, "arguments": arguments[:half]}}
    for piece in (first, {"function": {"arguments": arguments[half:]}}):
        yield {"tool_calls": [{"index": index, **piece}]}


def _refusal(message: str) -> Raw:
    return Raw(400, json.dumps({"error": {"message": message}}).encode())


def _invalid(messages: list[Any], reasons: bool) -> str:
    awaited: list[str] = []
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in awaited:
                return "A tool message answers no call"
            awaited.remove(message["tool_call_id"])
        elif awaited:
            break
        elif message["role"] == "assistant":
            if reasons and "reasoning_content" not in message:
                return "An assistant message lacks its reasoning_content"
            if not reasons and "reasoning_content" in message:
                return "The property reasoning_content is unsupported"
            awaited = [call["id"] for call in message.get("tool_calls", [])]
    return "A tool call has no result" if awaited else ""


class _Server(ThreadingHTTPServer):
    block_on_close = False
    request_queue_size = 256

    def __init__(self, respond: Callable[[JSON], Raw]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # A client may hang up at any moment.
            super().handle()

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self.server.respond(request)
        self.send_response(reply.status)
        for name, value in (*reply.headers, ("Transfer-Encoding", "chunked")):
            self.send_header(name, value)
        self.end_headers()
        for piece in filter(None, [reply.body] if isinstance(reply.body, bytes) else reply.body):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, format: str, *args: object) -> None:
        """`ScriptedModel.requests` is the log."""
