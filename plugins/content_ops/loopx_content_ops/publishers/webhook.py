"""Publish by one POST, with the headers and signature of Standard Webhooks."""

import hmac
import json
import os
import time
from base64 import b64decode, b64encode
from collections.abc import Sequence
from datetime import UTC, datetime
from urllib.parse import quote

from loopx_core import HTTPUnreachable, LoopXError, digest_of, headline, http_request, redact

from ..parcels import NotSentError, Parcel
from ..settings import SECRET, ContentSettings
from .base import Found, Publisher, Receipt

# Any other 4xx is a refusal. These two may be about a request that is still being handled.
_UNSURE = (408, 409)
_GONE = (404, 410)


class WebhookPublisher(Publisher):
    local = False

    def __init__(self, settings: ContentSettings) -> None:
        self._settings = settings
        self.repeatable = settings.idempotent

    def publish(self, parcel: Parcel) -> Receipt:
        url, timeout, body = self._settings.webhook, self._settings.timeout, _body(parcel)
        headers = _headers(parcel.key, body)
        try:
            reply = http_request("POST", url, headers=headers, body=body, timeout=timeout)
        except HTTPUnreachable as error:
            raise error if error.sent else NotSentError(str(error)) from None
        if not reply.ok:
            refused = 400 <= reply.status < 500 and reply.status not in _UNSURE
            cause = f"the webhook answered {reply.status}: {headline(redact(reply.text), 200)}"
            raise (NotSentError if refused else LoopXError)(cause.rstrip(": "))
        return Receipt(headline(reply.headers.get("location", ""), 300) or parcel.path)

    def read_back(self, paths: Sequence[str], slug: str) -> Found | None:
        if not (template := self._settings.read_url):
            return None
        template = template.replace("{slug}", quote(slug))
        reachable = paths if "{path}" in template else paths[-1:]
        return {path: self._fetch(template.replace("{path}", quote(path))) for path in reachable}

    def _fetch(self, url: str) -> str | None:
        fresh = {"Cache-Control": "no-cache"}
        reply = http_request("GET", url, headers=fresh, timeout=self._settings.timeout, tries=2)
        if not reply.ok and reply.status not in _GONE:
            raise LoopXError(f"read_url answered {reply.status}")
        return digest_of(reply.body) if reply.ok else None


def _body(parcel: Parcel) -> bytes:
    data = {
        "path": parcel.path,
        "slug": parcel.slug,
        "title": parcel.title,
        "content_hash": parcel.content_hash,
        "markdown": parcel.text,
        "files": {
            path: b64encode(data).decode()
            for path, data in parcel.contents.items()
            if path != parcel.path
        },
    }
    now = datetime.now(UTC).isoformat()
    return json.dumps({"type": "content.publish", "timestamp": now, "data": data}).encode()


def _headers(key: str, body: bytes) -> dict[str, str]:
    now = str(int(time.time()))
    headers = {"Content-Type": "application/json", "webhook-id": key, "webhook-timestamp": now}
    if secret := os.environ.get(SECRET, "").strip().removeprefix("whsec_").rstrip("="):
        try:
            raw = b64decode(secret + "=" * (-len(secret) % 4), validate=True)
        except ValueError:
            raise NotSentError(f"{SECRET} must be base64, with or without whsec_") from None
        signature = hmac.digest(raw, f"{key}.{now}.".encode() + body, "sha256")
        headers["webhook-signature"] = f"v1,{b64encode(signature).decode()}"
    return headers
