"""Assembles a Chat Completions reply from its bytes. No I/O."""

import uuid
from collections.abc import Callable
from typing import Any

import attrs

from loopx_core import FailureKind, LoopXError, parse_json

from .messages import Message, Role, ToolCall
from .output import storable

MAX_REPLY_BYTES = 8 * 1024 * 1024
"""Five times the longest reply that DeepSeek writes."""


class ModelError(Exception):
    """No usable reply. With `ERROR`, the same request would get the same."""

    def __init__(self, kind: FailureKind, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.kind, self.retry_after = kind, retry_after


@attrs.frozen
class Tokens:
    """The tokens of one request. `prompt` includes `cached`."""

    prompt: int
    cached: int
    completion: int


@attrs.frozen
class Reply:
    message: Message
    finish: str
    usage: Tokens | None


def failure_of(status: int) -> FailureKind:
    if status in (401, 402, 403):
        return FailureKind.AUTH
    if status == 429:
        return FailureKind.USAGE_LIMIT
    final = 300 <= status < 500 and status not in (408, 409)
    return FailureKind.SETUP if final else FailureKind.TRANSIENT


class Assembler:
    """Takes a body piece by piece: server-sent events, or one JSON object from a plain server."""

    def __init__(self, on_text: Callable[[str], object]) -> None:
        self.usage: Tokens | None = None
        self.done = False
        self._on_text = on_text
        self._pending = bytearray()
        self._plain: bool | None = None
        self._parts: dict[tuple[int, str], list[str]] = {}
        self._ids: dict[int, str] = {}
        self._finish = ""
        self._size = 0

    def feed(self, data: bytes) -> None:
        if self._plain is None:
            data = data.lstrip()  # Blank lines keep a waiting request alive.
            self._plain = data.startswith(b"{") if data else None
        self._pending += data
        # Split bytes, not text: `str.splitlines` also splits at U+2028, which JSON may hold raw.
        if not self._plain and b"\n" in data:
            *lines, self._pending = self._pending.split(b"\n")
            for line in lines:
                self._take_line(line)
        if self._size + len(self._pending) > MAX_REPLY_BYTES:
            raise ModelError(FailureKind.ERROR, "The model's reply went past the limit of 8 MiB.")

    def finish(self) -> Reply:
        """The whole reply, once the body has ended."""
        if self._plain:
            self._take_json(self._pending)
        else:
            self._take_line(self._pending)
        if not self._finish:
            cause = "was empty" if self._plain is None else "broke off, or is not a chat completion"
            raise ModelError(FailureKind.TRANSIENT, f"The model's reply {cause}.")
        calls: dict[str, ToolCall] = {}
        for index, given in self._ids.items():
            # A result finds its call by id, and some local servers give none, or one for all.
            name = given if given and given not in calls else f"call_{uuid.uuid4().hex[:12]}"
            calls[name] = ToolCall(name, self._text(index, "name"), self._text(index, "arguments"))
        text, reasoning = self._text(-1, "content"), self._text(-1, "reasoning_content")
        message = Message(Role.ASSISTANT, text, reasoning, tuple(calls.values()))
        return Reply(message, self._finish, self.usage)

    def _text(self, index: int, field: str) -> str:
        return storable("".join(self._parts.get((index, field), [])))

    def _take_line(self, line: bytearray) -> None:
        field, _, value = line.partition(b":")
        if field == b"data" and value.strip() == b"[DONE]":
            self.done = True
        elif field == b"data" and value.strip():
            self._take_json(value)

    def _take_json(self, data: bytearray) -> None:
        try:
            text = self._take_chunk(parse_json(data.decode(errors="replace"), "the reply"))
        except (LoopXError, AttributeError, LookupError, TypeError, ValueError) as problem:
            message = f"The model's reply is not a chat completion ({problem})."
            raise ModelError(FailureKind.TRANSIENT, message) from problem
        if text:
            self._on_text(storable(text))

    def _take_chunk(self, chunk: Any) -> str:
        if error := chunk.get("error"):
            raise _error_in_a_200(error)
        if usage := chunk.get("usage"):
            details = usage.get("prompt_tokens_details") or {}
            cached = usage.get("prompt_cache_hit_tokens") or details.get("cached_tokens") or 0
            counts = usage["prompt_tokens"], cached, usage["completion_tokens"]
            self.usage = Tokens(*(max(0, int(count)) for count in counts))
        if not chunk.get("choices"):
            return ""
        choice = chunk["choices"][0]
        self._finish = str(choice.get("finish_reason") or self._finish)
        delta = choice.get("delta") or choice.get("message") or {}
        for position, call in enumerate(delta.get("tool_calls") or []):
            index = abs(int(call.get("index", position)))
            self._ids[index] = self._ids.get(index) or storable(call.get("id") or "")
            self._size += 1 + len(call.get("id") or "")
            self._add(index, "name", call.get("function") or {})
            self._add(index, "arguments", call.get("function") or {})
        self._add(-1, "reasoning_content", delta)
        return self._add(-1, "content", delta)

    def _add(self, index: int, field: str, source: Any) -> str:
        piece = source.get(field) or ""
        if not isinstance(piece, str):
            raise TypeError(f"`{field}` is not a string")
        if piece:
            self._parts.setdefault((index, field), []).append(piece)
            self._size += len(piece)
        return piece


def _error_in_a_200(error: Any) -> ModelError:
    details = error if isinstance(error, dict) else {"message": error}
    code = details.get("code")
    fault = failure_of(code) if isinstance(code, int) else FailureKind.TRANSIENT
    message = details.get("message") or error
    return ModelError(fault, f"The model's server reported an error: {message}")
