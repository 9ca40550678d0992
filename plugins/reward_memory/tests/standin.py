"""A loopback stand-in for the three OpenViking calls that the client makes."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


class OpenViking(ThreadingHTTPServer):
    """`files` maps a URI to its text. `faults` are statuses to answer the next requests with.

    With `old`, it answers as 0.4 does: `create` never overwrites, and a listing has no pages.
    """

    key = "user-key-0123456789"
    page_size = 2
    old = False

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.denied, self.faults = {}, set(), []

    def listing(self, uri):
        folder = uri.rstrip("/") + "/"
        below = [name.removeprefix(folder) for name in self.files if name.startswith(folder)]
        children = {folder + name.partition("/")[0]: "/" in name for name in below}
        return [
            {"uri": child, "isDir": is_folder}
            | ({"access": "denied"} if child in self.denied else {"size": 1, "modTime": "04:26:42"})
            for child, is_folder in sorted(children.items())
        ]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.refused():
            return
        address = urlsplit(self.path)
        query = dict(parse_qsl(address.query))
        uri = query["uri"]
        if uri in self.server.denied:
            self.fail(403, "PERMISSION_DENIED", f"Access denied for {uri}")
        elif address.path == "/api/v1/content/read" and uri in self.server.files:
            self.reply(200, status="ok", result=self.server.files[uri], error=None)
        elif address.path == "/api/v1/fs/ls" and (entries := self.server.listing(uri)):
            if self.server.old:
                self.reply(200, status="ok", result=entries[: int(query.get("limit", 1000))])
                return
            start = int(query.get("offset", 0))
            end = start + self.server.page_size
            self.reply(200, status="ok", result=entries[start:end], has_more=end < len(entries))
        else:
            self.fail(404, "NOT_FOUND", f"File not found: {uri}")

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.refused():
            return
        if self.path != "/api/v1/content/write" or body.keys() - {"uri", "content", "mode", "wait"}:
            self.fail(400, "INVALID_ARGUMENT", "Extra inputs are not permitted")
            return
        exists = body["uri"] in self.server.files
        if self.server.old and exists and body.get("mode") == "create":
            self.fail(409, "ALREADY_EXISTS", "File already exists")
            return
        if self.server.old and not exists and body.get("mode") != "create":
            self.fail(404, "NOT_FOUND", "File not found")
            return
        before = self.server.files.get(body["uri"], "") if body.get("mode") == "append" else ""
        self.server.files[body["uri"]] = before + body["content"]
        self.reply(200, status="ok", result={"uri": body["uri"]})

    def refused(self):
        if self.server.faults:
            status = self.server.faults.pop(0)
            self.fail(status, "CONFLICT" if status == 409 else "UNAVAILABLE", "Try again")
        elif self.headers["X-API-Key"] != self.server.key:
            self.fail(401, "UNAUTHENTICATED", "Invalid API Key")
        else:
            return False
        return True

    def fail(self, status, code, message):
        self.reply(status, status="error", error={"code": code, "message": message})

    def reply(self, code, /, **envelope):
        body = json.dumps(envelope).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
