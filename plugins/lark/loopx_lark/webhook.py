"""Events by HTTP, for a machine that Lark can reach. Only encrypted, signed ones count."""

import base64
import hashlib
import hmac
import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from email.message import Message
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from Crypto.Cipher import AES
from Crypto.Util.Padding import unpad

from loopx_core import JSON, LoopXError, parse_json
from loopx_lark.settings import ENCRYPT_KEY, VERIFICATION_TOKEN, Listening, secret

_MAX_BODY = 1 << 20


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 64

    def __init__(self, address: Listening, handle: Callable[[JSON], JSON]) -> None:
        self._key, self._token = secret(ENCRYPT_KEY), secret(VERIFICATION_TOKEN)
        self._handle = handle
        super().__init__((address.host, address.port), _Request)

    def respond(self, headers: Message, body: bytes) -> tuple[HTTPStatus, JSON]:
        # Every refusal looks the same, or a bad padding would tell something of the key.
        try:
            event = self._decrypt(body)
            if event.get("type") == "url_verification" and _same(event["token"], self._token):
                return HTTPStatus.OK, {"challenge": event["challenge"]}
            if not (self._signed(headers, body) and _same(event["header"]["token"], self._token)):
                return HTTPStatus.UNAUTHORIZED, {}
        except (LoopXError, ValueError, LookupError, TypeError, AttributeError):
            return HTTPStatus.UNAUTHORIZED, {}
        try:
            return HTTPStatus.OK, self._handle(event)
        except Exception:
            return HTTPStatus.INTERNAL_SERVER_ERROR, {}

    def _decrypt(self, body: bytes) -> JSON:
        data = base64.b64decode(parse_json(body.decode(), "The event")["encrypt"])
        cipher = AES.new(hashlib.sha256(self._key.encode()).digest(), AES.MODE_CBC, data[:16])
        return parse_json(unpad(cipher.decrypt(data[16:]), 16).decode(), "The event")

    def _signed(self, headers: Message, body: bytes) -> bool:
        """The time is not judged: Lark repeats an event for hours, and a repeat does nothing."""
        salt = headers["X-Lark-Request-Timestamp"] + headers["X-Lark-Request-Nonce"] + self._key
        return _same(headers["X-Lark-Signature"], hashlib.sha256(salt.encode() + body).hexdigest())

    def handle_error(self, request: object, client_address: object) -> None:
        """A caller that hangs up is no news for the owner's terminal."""


class _Request(BaseHTTPRequestHandler):
    server: _Server
    timeout = 5

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal():
            status, reply = HTTPStatus.LENGTH_REQUIRED, {}
        elif len(length) > 10 or int(length) > _MAX_BODY:
            status, reply = HTTPStatus.REQUEST_ENTITY_TOO_LARGE, {"error": "The limit is 1 MiB."}
        else:
            status, reply = self.server.respond(self.headers, self.rfile.read(int(length)))
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


@contextmanager
def serving(address: Listening, handle: Callable[[JSON], JSON]) -> Iterator[None]:
    try:
        server = _Server(address, handle)
    except OSError as error:
        where = f"{address.host}:{address.port}"
        raise LoopXError(f"Cannot listen on {where}: {error.strerror}. See lark.listen.") from None
    with server:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
