"""Assembles a Chat Completions reply from its bytes. No I/O."""

import json
import uuid
from collections.abc import Callable
from typing import Any

import attrs

from loopx_core import JSON, FailureKind, LoopXError, parse_json

from .failures import ModelError, error_in_a_200
from .messages import Message, Role, ToolCall
from .output import storable

MAX_REPLY_BYTES = 8 * 1024 * 1024
"""Five times the longest reply that DeepSeek writes."""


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


@attrs.define
class _Parts:
    """A message, or one of its calls, so far."""

    id: str = ""
    extra: JSON = None
    texts: dict[str, list[str]] = attrs.Factory(dict)

    def text(self, field: str) -> str:
        return storable("".join(self.texts.get(field, [])))


class Assembler:
    """Takes a body piece by piece: server-sent events, or one JSON object from a plain server."""

    def __init__(self, on_text: Callable[[str], object]) -> None:
        self.usage: Tokens | None = None
        self.done = False
        self._on_text = on_text
        self._pending = bytearray()
        self._plain: bool | None = None
        self._message = _Parts()
        self._calls: list[_Parts] = []
        self._at_index: dict[object, _Parts] = {}
        self._finish = ""
        self._size = 0

    def feed(self, data: bytes) -> None:
        if self._plain is None:
            data = data.lstrip()  # Blank lines keep a waiting request alive.
            self._plain = data.startswith((b"{", b"[")) if data else None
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
        for call in self._calls:
            # A result finds its call by id, and some local servers give none, or one for all.
            id = call.id if call.id and call.id not in calls else f"call_{uuid.uuid4().hex[:12]}"
            calls[id] = ToolCall(id, call.text("name"), call.text("arguments"), call.extra)
        message = Message(
            Role.ASSISTANT,
            self._message.text("content"),
            self._message.text("reasoning_content"),
            tuple(calls.values()),
            reasoned="reasoning_content" in self._message.texts,
            extra=self._message.extra,
        )
        return Reply(message, self._finish, self.usage)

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
        if isinstance(chunk, list) or chunk.get("error"):
            raise error_in_a_200(chunk)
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
        for piece in delta.get("tool_calls") or []:
            self._take_call(piece)
        self._keep_extra(self._message, delta)
        self._add(self._message, "reasoning_content", delta)
        return self._add(self._message, "content", delta)

    def _take_call(self, piece: Any) -> None:
        """A piece goes on with the latest call of its `index`, unless it plainly opens another.

        Some servers give no index, or 0 for every call.
        """
        function, index = piece.get("function") or {}, piece.get("index")
        id, call = storable(piece.get("id") or ""), self._at_index.get(index)
        if call and function.get("name") and call.text("name"):
            if id != call.id if id else index is None:
                call = None
            elif function["name"] == call.text("name"):  # It is repeated with each piece.
                function = {**function, "name": None}
        if call is None:
            call = self._at_index[index] = _Parts()
            self._calls.append(call)
        call.id = call.id or id
        self._size += 1 + len(id)
        if isinstance(whole := function.get("arguments"), dict):
            function = {**function, "arguments": json.dumps(whole)}
        self._keep_extra(call, piece)
        self._add(call, "name", function)
        self._add(call, "arguments", function)

    def _keep_extra(self, parts: _Parts, source: Any) -> None:
        if extra := source.get("extra_content"):
            parts.extra = extra
            self._size += len(json.dumps(extra, allow_nan=False))

    def _add(self, parts: _Parts, field: str, source: Any) -> str:
        if (piece := source.get(field)) is None:
            return ""
        if not isinstance(piece, str):
            raise TypeError(f"`{field}` is not a string")
        pieces = parts.texts.setdefault(field, [])
        if piece:
            pieces.append(piece)
            self._size += len(piece)
        return piece
