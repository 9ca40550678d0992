"""Lark's HTTP API: the tenant token, errors inside any status, rate limits and paging."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from functools import cache
from urllib.parse import urlencode

from loopx_core import JSON, HTTPReply, LoopXError, http_request, redact
from loopx_lark.settings import APP_SECRET, LarkSettings, secret

_RENEW_EARLY = 600
_TRIES = 3
_TIMEOUT = 15
_MESSAGES_PER_SECOND = 5

_BAD_TOKEN = {99991663, 99991664, 99991665, 99991666, 99991668, 99991671}
_TRANSIENT = {99991400, 230020, 230049, 1254290, 1254291, 1254607, 1254608, 1255040}
_ADVICE = {
    99991543: f"Check lark.url, lark.app_id and {APP_SECRET}.",
    99991672: "Grant the app that scope, and publish a new version of it.",
    230002: "Add the bot to the chat.",
    230013: "Make the app available to that person.",
    1254040: "Check lark.board.",
    1254103: "The table is full. Set lark.board to a base with more room.",
    1254302: "Add the app to the base, with the right to edit.",
}


class LarkError(LoopXError):
    """Lark's refusal. One that is `transient` may pass by itself."""

    def __init__(self, message: str, code: int | None, *, transient: bool) -> None:
        super().__init__(message)
        self.code, self.transient = code, transient

    @property
    def about_the_message(self) -> bool:
        """Whether messaging refused for good. Faults of the app's set-up have other codes."""
        return not self.transient and (self.code or 0) // 10_000 == 23


class Client:
    """One app's access to Lark. Threads may share it."""

    def __init__(self, url: str, app_id: str, app_secret: str) -> None:
        self._url, self._app_id, self._secret = url, app_id, app_secret
        self._token, self._renew_at = "", 0.0
        self._limited_until: dict[str, float] = {}
        self._sent_at: deque[float] = deque(maxlen=_MESSAGES_PER_SECOND)
        self._sending = threading.Lock()

    def call(
        self,
        method: str,
        path: str,
        body: JSON = None,
        query: Mapping[str, object] | None = None,
        *,
        repeatable: bool = True,
    ) -> JSON:
        """The `data` of a call. One that is `repeatable` is tried again after a passing fault."""
        target = f"{path}?{urlencode(query)}" if query else path
        tries = _TRIES if repeatable else 1
        try:
            reply = self._request(method, target, body, self._tenant_token(), tries)
        except LarkError as error:
            if error.code not in _BAD_TOKEN:
                raise
            self._renew_at = 0
            reply = self._request(method, target, body, self._tenant_token(), tries)
        return reply.get("data") or {}

    def message(
        self, method: str, path: str, body: JSON, query: Mapping[str, object] | None = None
    ) -> JSON:
        """A call under `im/v1/messages`, at no more than the rate that one chat takes."""
        with self._sending:
            if len(self._sent_at) == _MESSAGES_PER_SECOND:
                time.sleep(max(0, self._sent_at[0] + 1 - time.monotonic()))
            try:
                return self.call(method, f"im/v1/messages{path}", body, query)
            finally:
                self._sent_at.append(time.monotonic())

    def items(self, method: str, path: str, body: JSON = None, size: int = 100) -> Iterator[JSON]:
        """The items of every page."""
        query: dict[str, object] = {"page_size": size}
        while True:
            page = self.call(method, path, body, query)
            yield from page.get("items") or ()
            if not page.get("has_more"):
                return
            if page.get("page_token") in (None, "", query.get("page_token")):
                raise LoopXError("Lark says that there is another page, but not which.")
            query["page_token"] = page["page_token"]

    def _tenant_token(self) -> str:
        # By the wall clock, which goes on while a laptop sleeps.
        if time.time() >= self._renew_at:
            credentials = {"app_id": self._app_id, "app_secret": self._secret}
            path = "auth/v3/tenant_access_token/internal"
            reply = self._request("POST", path, credentials, "", _TRIES)
            self._token = reply["tenant_access_token"]
            self._renew_at = time.time() + reply["expire"] - _RENEW_EARLY
        return self._token

    def _request(self, method: str, target: str, body: JSON, token: str, tries: int) -> JSON:
        path = target.partition("?")[0]
        if (left := self._limited_until.get(path, 0) - time.monotonic()) > 0:
            raise LarkError(f"Lark's rate limit ends in {left:.0f} s.", 99991400, transient=True)
        reply = http_request(
            method,
            f"{self._url}/open-apis/{target}",
            headers={"Authorization": f"Bearer {token}"} if token else {},
            json=body,
            timeout=_TIMEOUT,
            tries=tries,
            retry_after=_retry_after,
            backoff=0.25,
        )
        if (content := _content(reply)).get("code") == 0:
            return content
        if wait := _retry_after(reply):
            self._limited_until[path] = time.monotonic() + wait
        raise self._error(reply, content, token)

    def _error(self, reply: HTTPReply, content: JSON, token: str) -> LarkError:
        code, log = content.get("code"), reply.headers.get("x-tt-logid")
        said = redact(str(content.get("msg", "")), [self._secret, token or self._secret])
        cause = f"error {code}: {said[:200]}" if code else f"HTTP {reply.status} and no result"
        transient = _retry_after(reply) is not None
        advice = _ADVICE.get(code if token or transient else 99991543, "")
        message = f"Lark answered with {cause}{f' (log id {log})' if log else ''}. {advice}"
        return LarkError(message.strip(), code, transient=transient)


def _content(reply: HTTPReply) -> JSON:
    """The reply's object. A proxy's error page has none."""
    try:
        content = reply.json()
    except LoopXError:
        return {}
    return content if isinstance(content, dict) else {}


def _retry_after(reply: HTTPReply) -> float | None:
    code = _content(reply).get("code")
    if code == 0 or not (code in _TRANSIENT or reply.status == 429 or reply.status >= 500):
        return None
    reset = reply.headers.get("x-ogw-ratelimit-reset", "")
    return float(reset) if reset.isdecimal() else 0


_shared = cache(Client)


def client_for(settings: LarkSettings) -> Client:
    """The process's one client for that app, so that all projects share a token and a pace."""
    if missing := [name for name in ("url", "app_id") if not getattr(settings, name)]:
        raise LoopXError(f"Lark is not set up. Set {' and '.join(missing)} under [lark].")
    return _shared(settings.url.rstrip("/"), settings.app_id, secret(APP_SECRET))
