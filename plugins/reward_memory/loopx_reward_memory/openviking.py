"""OpenViking as a source of documents and a target for reports."""

import os
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Protocol
from urllib.parse import urlencode

import attrs

from loopx_core import JSON, HTTPReply, Kernel, LoopXError, Scope, http_request

from .capability import OPENVIKING_KEY
from .documents import NOTES, Reading
from .ingestion import IngestResult, validated
from .reporting import settings_of

__all__ = ["OpenVikingHTTPClient", "OpenVikingResourceClient", "ingest_resources"]

_TRIES = 3
_PAGE, _LARGEST_PAGE = 1000, 1_000_000


class _Exists(LoopXError):
    """The file that was to be created is there."""


class OpenVikingResourceClient(Protocol):
    """What LoopX needs of OpenViking. Each method raises `LoopXError` when it fails."""

    def files(self, uri: str) -> Iterator[str]:
        """The URI of every file at any depth below a folder, without those that are denied."""

    def read(self, uri: str) -> str: ...

    def write(self, uri: str, text: str) -> None:
        """Create a file, or replace its text."""


@attrs.frozen
class OpenVikingHTTPClient:
    """Speaks to the server at `url`. `api_key` is a user's or an admin's, never the root key."""

    url: str
    api_key: str = attrs.field(default="", repr=False)
    timeout: float = attrs.field(default=30, kw_only=True)

    def files(self, uri: str) -> Iterator[str]:
        folders, seen = [uri], {uri}
        while folders:
            for entry in self._listing(folders.pop()):
                if entry.get("access") != "denied" and entry["uri"] not in seen:
                    seen.add(entry["uri"])
                    if entry.get("isDir"):
                        folders.append(entry["uri"])
                    else:
                        yield entry["uri"]

    def read(self, uri: str) -> str:
        text = self._call("GET", f"content/read?{urlencode({'uri': uri})}", uri).get("result")
        if not isinstance(text, str):
            raise _unexpected(uri)
        return text

    def write(self, uri: str, text: str) -> None:
        # `create` overwrites in 0.5. In 0.4 it refuses a file that exists, and `replace` a new one.
        body = {"uri": uri, "content": text}
        try:
            self._call("POST", "content/write", uri, body | {"mode": "create"})
        except _Exists:
            self._call("POST", "content/write", uri, body | {"mode": "replace"})

    def _listing(self, uri: str) -> Iterator[JSON]:
        offset, limit = 0, _PAGE
        while True:
            query = urlencode({"uri": uri, "offset": offset, "limit": limit})
            reply = self._call("GET", f"fs/ls?{query}", uri)
            page = reply.get("result")
            if not isinstance(page, list) or not all(map(_is_entry, page)):
                raise _unexpected(uri)
            if reply.get("has_more") is None and len(page) >= limit:
                # 0.4 has no pages, and cuts a listing off at the limit without saying so.
                if limit >= _LARGEST_PAGE:
                    raise LoopXError(f"{uri} has over {limit:,} entries. Ingest its parts.")
                limit *= 10
                continue
            yield from page
            if not (page and reply.get("has_more")):
                return
            offset += len(page)

    def _call(self, method: str, path: str, uri: str, body: JSON = None) -> JSON:
        reply = http_request(
            method,
            f"{self.url.rstrip('/')}/api/v1/{path}",
            headers={"X-API-Key": self.api_key} if self.api_key else {},
            json=body,
            timeout=self.timeout,
            tries=_TRIES,
            retry_after=lambda reply: 0 if _is_busy(reply) else None,
        )
        if not reply.ok:
            raise _Exists(uri) if _code(reply) == "ALREADY_EXISTS" else _refusal(reply, uri)
        envelope = reply.json()
        if not isinstance(envelope, dict) or envelope.get("status") != "ok":
            raise _unexpected(uri)
        return envelope


def ingest_resources(
    client: OpenVikingResourceClient,
    uri: str,
    *,
    kernel: Kernel | None = None,
    corpus_id: str | None = None,
    scope: Scope | str | None = None,
    goal: str | None = None,
) -> IngestResult:
    """Like `ingest_memory`, for a Markdown or text file in OpenViking, or a folder of them."""
    reading = Reading(corpus_id)
    read_resources(client, uri, reading)
    return validated(reading, kernel, scope, goal)


def read_resources(client: OpenVikingResourceClient, uri: str, reading: Reading) -> None:
    if _is_text(uri):
        files = [uri]
    else:
        files = sorted(filter(_is_text, client.files(uri)))
        reading.mirrored.add(f"{uri.removesuffix('/')}/")
    for file in files:
        reading.note(client.read(file).removeprefix("\ufeff"), file)


def client_for(kernel: Kernel) -> OpenVikingHTTPClient:
    settings = settings_of(kernel)
    if not settings.url:
        raise LoopXError("Say where OpenViking is: set `url` under [openviking] in loopx.toml.")
    return OpenVikingHTTPClient(settings.url, os.environ.get(OPENVIKING_KEY, "").strip())


def _is_text(uri: str) -> bool:
    return PurePosixPath(uri).suffix.lower() in NOTES


def _is_entry(entry: JSON) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("uri"), str)


def _is_busy(reply: HTTPReply) -> bool:
    """A write gets CONFLICT while the folder is locked, as it is while a file is summarised."""
    return reply.status in (429, 503, 504) or (reply.status == 409 and _code(reply) == "CONFLICT")


def _code(reply: HTTPReply) -> str:
    try:
        return str(reply.json()["error"]["code"])
    except (LoopXError, LookupError, TypeError):
        return ""


def _unexpected(uri: str) -> LoopXError:
    return LoopXError(f"The reply about {uri} is not one of OpenViking's. Check its address.")


def _refusal(reply: HTTPReply, uri: str) -> LoopXError:
    try:
        cause = "{code}: {message}".format_map(reply.json()["error"])
    except (LoopXError, LookupError, TypeError):
        cause = f"HTTP {reply.status}"
    message = f"OpenViking refused {uri}: {cause:.300}"
    if reply.status in (401, 403):
        message += (
            f"\nSet {OPENVIKING_KEY} to a user's or an admin's key; the root key cannot read data."
        )
    return LoopXError(message)
