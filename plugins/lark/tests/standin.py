"""Lark on loopback. It holds callers to the documented limits, and fails when told to."""

import base64
import hashlib
import json
import os
import re
import threading
import time
import uuid
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from Crypto.Cipher import AES
from Crypto.Util.Padding import pad

from loopx_core import http_request

APP, BASE, CHAT, OWNER = "cli_a1", "bascn1", "oc_team", "ou_owner"
SECRETS = {
    "LARK_APP_SECRET": "the-app-secret",
    "LARK_ENCRYPT_KEY": "the-encrypt-key",
    "LARK_VERIFICATION_TOKEN": "the-verification-token",
}
LOST = "lost"
"""A fault: the call has its effect, and the reply never comes."""


class Refusal(Exception):
    def __init__(self, code, status=400, headers=None, message="refused"):
        self.code, self.status, self.headers, self.message = code, status, headers or {}, message


class Call(NamedTuple):
    method: str
    path: str
    query: dict
    body: dict
    size: int
    at: float


def walk(node):
    """Every object in a card."""
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node if type(node) is list else ():
        yield from walk(child)


class Sent:
    def __init__(self, id, to, thread, kind, content):
        self.id, self.to, self.thread, self.kind, self.content = id, to, thread, kind, content

    @property
    def title(self):
        return self.content["header"]["title"]["content"]

    @property
    def text(self):
        if self.kind == "text":
            return self.content["text"]
        return "\n".join(n["text"]["content"] for n in walk(self.content) if n.get("tag") == "div")

    @property
    def buttons(self):
        found = (node for node in walk(self.content) if node.get("tag") == "button")
        return {button["text"]["content"]: button["behaviors"][0]["value"] for button in found}


class Lark:
    def __init__(self):
        self.calls, self.messages, self.tables, self.refused = [], [], {}, []
        self.down, self.socket_url, self.token_life = False, "", 7200
        self.gate = threading.Event()
        """Every call waits until this is set."""
        self.gate.set()
        self.tokens, self._faults, self._ids = set(), [], count(1)
        self._by_uuid, self._rates, self._lock = {}, defaultdict(list), threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.lark = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.gate.set()
        self._server.shutdown()
        self._server.server_close()

    def fail(self, pattern, fault, *, times=1, after=0):
        """Meet calls like `POST path` with a `Refusal` or `LOST`, once `after` have passed."""
        self._faults.append((pattern, [None] * after + [fault] * times))

    def called(self, pattern):
        return [call for call in self.calls if re.search(pattern, f"{call.method} {call.path}")]

    @property
    def writes(self):
        return self.called(r"^(POST|PUT) /open-apis/(bitable|base)/(?!.*search)")

    @property
    def table(self):
        (table,) = self.tables.values()
        return table

    @property
    def rows(self):
        return sorted(self.table["records"].values(), key=lambda row: row.get("ID", ""))

    def serve(self, call, token):
        """The reply, or None to hang up."""
        self.gate.wait()
        with self._lock:
            self.calls.append(call)
            if self.down:
                return None
            line = f"{call.method} {call.path}"
            queue = next((q for pattern, q in self._faults if q and re.search(pattern, line)), None)
            fault = queue.pop(0) if queue else None
            if isinstance(fault, Refusal):
                raise fault
            try:
                reply = self._route(call, line, token)
            except Refusal as refusal:
                self.refused.append(refusal.code)
                raise
            return None if fault == LOST else {"code": 0, "msg": "ok", **reply}

    def _route(self, call, line, token):
        if line == "POST /open-apis/auth/v3/tenant_access_token/internal":
            if call.body != {"app_id": APP, "app_secret": SECRETS["LARK_APP_SECRET"]}:
                raise Refusal(99991543, 200, message=f"invalid: {call.body['app_secret']}")
            self.tokens.add(token := f"t-{uuid.uuid4().hex}")
            return {"tenant_access_token": token, "expire": self.token_life}
        if line == "POST /callback/ws/endpoint":
            if call.body != {"AppID": APP, "AppSecret": SECRETS["LARK_APP_SECRET"]}:
                raise Refusal(514, 200, message="auth failed")
            pace = {"ReconnectCount": -1, "ReconnectInterval": 1, "ReconnectNonce": 0}
            return {"data": {"URL": self.socket_url, "ClientConfig": pace | {"PingInterval": 60}}}
        if token not in self.tokens:
            raise Refusal(99991663 if token else 99991661)
        table = r"/open-apis/bitable/v1/apps/(\w+)/tables"
        for pattern, handle in {
            r"POST /open-apis/im/v1/messages(?:/(\w+)/reply)?": self._send,
            r"PATCH /open-apis/im/v1/messages/(\w+)": self._patch,
            rf"\w+ {table}": self._tables,
            rf"\w+ {table}/(\w+)/(fields|views)": self._schema,
            rf"POST {table}/(\w+)/records/search": self._search,
            rf"POST {table}/(\w+)/records/batch_(?:create|update)": self._batch,
            r"PUT /open-apis/base/v3/bases/(\w+)/tables/(\w+)/views/(\w+)/group": self._group,
        }.items():
            if match := re.fullmatch(pattern, line):
                return {"data": handle(call, *match.groups())}
        raise Refusal(404, 404)

    def _send(self, call, thread):
        body, to = call.body, call.body.get("receive_id")
        kinds = {"oc_": "chat_id", "ou_": "open_id"}
        if len(body["uuid"]) > 50 or not (thread or call.query["receive_id_type"] == kinds[to[:3]]):
            raise Refusal(230001)
        content = self._content(call, body["msg_type"])
        recent = self._rates[to or CHAT]
        if len(recent) >= 5 and call.at - recent[-5] < 1:
            raise Refusal(230020)
        recent.append(call.at)
        if body["uuid"] not in self._by_uuid:
            thread = body.get("reply_in_thread") and thread
            sent = Sent(f"om_{next(self._ids)}", to, thread, body["msg_type"], content)
            self.messages.append(self._by_uuid.setdefault(body["uuid"], sent))
        return {"message_id": self._by_uuid[body["uuid"]].id}

    def _patch(self, call, id):
        (sent,) = (sent for sent in self.messages if sent.id == id)
        sent.content = self._content(call, "interactive")
        return {}

    def _content(self, call, kind):
        if call.size > (150_000 if kind == "text" else 30_000):
            raise Refusal(230025)
        content = json.loads(call.body["content"])
        if kind == "interactive" and not (
            content["schema"] == "2.0"
            and content["config"]["update_multi"]
            and sum("tag" in node for node in walk(content)) <= 200
        ):
            raise Refusal(230099)
        return content

    def _table(self, base, id=None):
        if base != BASE or (id and id not in self.tables):
            raise Refusal(1254041 if base == BASE else 1254040, 200)
        return self.tables.get(id)

    def _page(self, call, items, most):
        start = int(call.query.get("page_token", 0))
        if (size := int(call.query.get("page_size", 20))) > most:
            raise Refusal(1254011)
        more = start + size < len(items)
        page = {"items": items[start : start + size] or None, "has_more": more}
        return page | ({"page_token": str(start + size)} if more else {})

    def _tables(self, call, base):
        self._table(base)
        if call.method == "GET":
            listed = [{"table_id": id, "name": table["name"]} for id, table in self.tables.items()]
            return self._page(call, listed, 100)
        if re.search(r"[/\\?*:\[\]]", call.body["table"]["name"]):
            raise Refusal(1254001, 200)
        id = f"tbl{next(self._ids)}"
        self.tables[id] = call.body["table"] | {"views": [], "records": {}}
        return {"table_id": id}

    def _schema(self, call, base, id, what):
        items = self._table(base, id)[what]
        if call.method == "GET":
            return self._page(call, items, 100)
        items.append(call.body | {f"{what[:-1]}_id": f"{what}{next(self._ids)}"})
        return {what[:-1]: items[-1]}

    def _group(self, call, base, id, view):
        (found,) = (each for each in self._table(base, id)["views"] if each["view_id"] == view)
        found["group"] = call.body["group_config"][0]["field"]
        return {}

    def _search(self, call, base, id):
        table = self._table(base, id)
        text = {field["field_name"] for field in table["fields"] if field["type"] == 1}
        page = self._page(call, list(table["records"].items()), 500)
        page["items"] = [
            {
                "record_id": record,
                "fields": {
                    name: [{"type": "text", "text": run} for run in (cell[:1], cell[1:])]
                    if name in text
                    else cell
                    for name, cell in row.items()
                },
            }
            for record, row in page["items"] or ()
        ]
        return page

    def _batch(self, call, base, id):
        table, records, token = (
            self._table(base, id),
            call.body["records"],
            call.query["client_token"],
        )
        names = {field["field_name"] for field in table["fields"]}
        for code, broken in {
            1254037: uuid.UUID(token).version != 4,
            1254104: len(records) > 500,
            1254045: any(record["fields"].keys() - names for record in records),
            1254043: any(
                r["record_id"] not in table["records"] for r in records if "record_id" in r
            ),
        }.items():
            if broken:
                raise Refusal(code, 200)
        if token not in self._by_uuid:
            self._by_uuid[token] = [r.get("record_id", f"rec{next(self._ids)}") for r in records]
            for key, record in zip(self._by_uuid[token], records, strict=True):
                row = table["records"].get(key, {}) | record["fields"]
                table["records"][key] = {name: cell for name, cell in row.items() if cell}
        return {"records": [{"record_id": key} for key in self._by_uuid[token]]}


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        raw, url = self.rfile.read(int(self.headers.get("Content-Length", 0))), urlsplit(self.path)
        query, body = dict(parse_qsl(url.query)), json.loads(raw or "{}")
        call = Call(self.command, url.path, query, body, len(raw), time.monotonic())
        status, headers = 200, {}
        try:
            token = self.headers.get("Authorization", "").removeprefix("Bearer ")
            if (reply := self.server.lark.serve(call, token)) is None:
                return
            text = json.dumps(reply)
        except Refusal as refusal:
            status, headers = refusal.status, refusal.headers
            text = json.dumps({"code": refusal.code, "msg": refusal.message})
            text = text if refusal.code else "<h1>Bad gateway</h1>"
        self.send_response(status)
        for name, value in {"Content-Length": len(text), "X-Tt-Logid": "log7", **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST = do_PUT = do_PATCH = _serve

    def log_message(self, *args):
        pass


def envelope(kind, event):
    token = SECRETS["LARK_VERIFICATION_TOKEN"]
    header = {"event_id": uuid.uuid4().hex, "event_type": kind, "token": token, "app_id": APP}
    return {"schema": "2.0", "header": header, "event": event}


def click(card, button="Approve", by=OWNER, answer=""):
    action = {"tag": "button", "value": card.buttons[button], "form_value": {"answer": answer}}
    event = {"operator": {"open_id": by}, "action": action, "context": {"open_message_id": card.id}}
    return envelope("card.action.trigger", event)


def message(id, text, by=OWNER, **fields):
    sent = {"message_id": id, "chat_id": CHAT, "message_type": "text"}
    sent |= {"content": json.dumps({"text": text}), **fields}
    return envelope(
        "im.message.receive_v1", {"sender": {"sender_id": {"open_id": by}}, "message": sent}
    )


def sealed(event, key=SECRETS["LARK_ENCRYPT_KEY"]):
    iv = os.urandom(16)
    cipher = AES.new(hashlib.sha256(key.encode()).digest(), AES.MODE_CBC, iv)
    data = iv + cipher.encrypt(pad(json.dumps(event).encode(), 16))
    return json.dumps({"encrypt": base64.b64encode(data).decode()}).encode()


def signature(body, key=SECRETS["LARK_ENCRYPT_KEY"]):
    return {
        "X-Lark-Request-Timestamp": "1700000000",
        "X-Lark-Request-Nonce": "42",
        "X-Lark-Signature": hashlib.sha256(f"170000000042{key}".encode() + body).hexdigest(),
    }


def callback(url, event):
    """Post an event as Lark does."""
    body = sealed(event)
    return http_request("POST", url, body=body, headers=signature(body))
