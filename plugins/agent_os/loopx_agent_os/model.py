"""A streaming client for the Chat Completions protocol."""

import asyncio
import contextlib
import json
import ssl
import time
from collections.abc import Callable, Sequence

import attrs
import httpx

from loopx_core import FailureKind, LoopXError, parse_json

from .endpoint import Endpoint, chat_url, host_of
from .events import Listener, Retry, Text
from .failures import ModelError, refusal
from .messages import Message, has_reasoning, to_packet
from .output import clip
from .settings import AgentSettings
from .stream import Assembler, Reply, Tokens

_TICK_SECONDS = 0.05
_CONNECT_SECONDS = 20
_LONGEST_PAUSE_SECONDS = 30
_ERROR_BYTES = 64 * 1024
_INTERRUPTIONS = ("insufficient_system_resource", "aborted")
_FINISHES = ("stop", "tool_calls", "length", "content_filter")


class Stopped(Exception):
    """The caller's stop signal came before the reply."""


@attrs.frozen
class Watch:
    """The caller's part in a request.

    `charge` is called for each attempt that may be billed, with None if its usage never arrived.
    """

    stop: Callable[[], bool]
    listen: Listener
    charge: Callable[[Tokens | None], object]


class Model:
    """Keeps one connection open. Asynchronous inside, because only a task can be cancelled at a
    total deadline: keep-alive bytes defeat a read timeout."""

    def __init__(self, endpoint: Endpoint, settings: AgentSettings) -> None:
        self._endpoint, self._url, self._settings = endpoint, chat_url(endpoint), settings
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        headers = {"Content-Type": "application/json"}
        if endpoint.key:
            headers["Authorization"] = f"Bearer {endpoint.key}"
        timeout = httpx.Timeout(None, connect=_CONNECT_SECONDS)
        # Loading the certificates is slow, and plain HTTP needs none. A bare context trusts nobody.
        verify = self._url.startswith("https:") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._client = httpx.AsyncClient(headers=headers, timeout=timeout, verify=verify)

    def close(self) -> None:
        if not self._client.is_closed:
            with self._runner:
                self._runner.get_loop().run_until_complete(self._client.aclose())

    def complete(self, messages: Sequence[Message], tools: Sequence[object], watch: Watch) -> Reply:
        """One reply, after any retries. Raises `ModelError` or `Stopped`."""

        def ask(with_reasoning: bool) -> Reply:
            body = self._body(messages, tools, with_reasoning)
            return self._runner.get_loop().run_until_complete(self._supervise(body, watch))

        # A server that gives reasoning wants it back with every message. Others refuse the field.
        given = has_reasoning(messages)
        try:
            return ask(given)
        except ModelError as error:
            if error.kind is not FailureKind.SETUP or "reasoning_content" not in str(error):
                raise
        return ask(not given)  # The conversation began on a server of the other kind.

    def _body(
        self, messages: Sequence[Message], tools: Sequence[object], with_reasoning: bool
    ) -> bytes:
        optional = {
            "tools": tools,
            "max_tokens": self._settings.reply_tokens,
            "reasoning_effort": self._settings.reasoning_effort,
        }
        body = {
            "model": self._settings.model or self._endpoint.model,
            "messages": [to_packet(each, with_reasoning=with_reasoning) for each in messages],
            "stream": True,
            "stream_options": {"include_usage": True},
        } | {name: value for name, value in optional.items() if value}
        return json.dumps(body).encode()

    async def _supervise(self, body: bytes, watch: Watch) -> Reply:
        limit = self._settings.request_timeout
        deadline = time.monotonic() + limit
        task = asyncio.create_task(self._retry(body, watch))
        try:
            while not task.done():
                if watch.stop():
                    raise Stopped
                if time.monotonic() > deadline:
                    message = f"The model did not finish its reply in {limit} (request_timeout)."
                    raise ModelError(FailureKind.TRANSIENT, message)
                await asyncio.wait([task], timeout=_TICK_SECONDS)
            return task.result()
        finally:
            if task.cancel():
                await asyncio.wait([task])

    async def _retry(self, body: bytes, watch: Watch) -> Reply:
        attempt = 0
        while True:
            try:
                return await self._attempt(body, watch)
            except ModelError as error:
                reason = error.message = self._without_key(str(error))
                pause = error.retry_after if error.retry_after is not None else 2**attempt / 2
                passing = error.kind in (FailureKind.TRANSIENT, FailureKind.USAGE_LIMIT)
                attempt += 1
                if (
                    not passing
                    or attempt > self._settings.retries
                    or pause > _LONGEST_PAUSE_SECONDS
                ):
                    raise
            watch.listen(Retry(reason))
            await asyncio.sleep(pause)

    async def _attempt(self, body: bytes, watch: Watch) -> Reply:
        assembler = Assembler(lambda text: watch.listen(Text(text)))
        billable = True
        try:
            async with self._client.stream("POST", self._url, content=body) as response:
                if response.status_code != httpx.codes.OK:
                    billable = False
                    raise await _http_error(response)
                await _read(response, assembler)
            return _checked(assembler.finish())
        except httpx.HTTPError as problem:
            billable = not isinstance(problem, httpx.ConnectError | httpx.ConnectTimeout)
            cause = str(problem) or type(problem).__name__
            message = f"The connection to the model at {host_of(self._endpoint)} failed: {cause}"
            raise ModelError(FailureKind.TRANSIENT, message) from problem
        finally:
            if billable:
                watch.charge(assembler.usage)

    def _without_key(self, text: str) -> str:
        """Some gateways quote the key that they refused."""
        key = self._endpoint.key
        return clip(text.replace(key, "[key]") if key else text, 600)


async def _read(response: httpx.Response, assembler: Assembler) -> None:
    """Read to the end, which keeps the connection, but do not wait on one left open after DONE."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(None) as patience:
            async for data in response.aiter_bytes():
                assembler.feed(data)
                if assembler.done and patience.when() is None:
                    patience.reschedule(asyncio.get_running_loop().time() + 0.5)


def _checked(reply: Reply) -> Reply:
    if reply.finish in _FINISHES:
        return reply
    fault = FailureKind.TRANSIENT if reply.finish in _INTERRUPTIONS else FailureKind.ERROR
    raise ModelError(fault, f"The model's reply ended with {reply.finish!r}.")


async def _http_error(response: httpx.Response) -> ModelError:
    body = b""
    async for data in response.aiter_bytes():
        body += data
        if len(body) > _ERROR_BYTES:
            break
    parsed = None
    with contextlib.suppress(LoopXError):
        parsed = parse_json(body.decode(errors="replace"), "the reply")
    wait = response.headers.get("Retry-After", "")
    retry_after = float(wait) if wait.isdecimal() else None
    return refusal(response.status_code, response.reason_phrase, parsed, retry_after)
