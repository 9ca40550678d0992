import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from loopx_core import Configure, run_background


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.awake.wait(self.server.patience)
        if self.server.status == 200:
            self.server.messages.append(body)
        self.send_response(self.server.status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *args):
        pass


class Service(ThreadingHTTPServer):
    """What Apprise's `json://` posts to. It answers once `awake`, or out of `patience`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.messages, self.status, self.awake = [], 200, threading.Event()
        self.url = f"json://127.0.0.1:{self.server_port}/hush-hush-path"
        self.patience = None
        self.awake.set()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *exception):
        self.awake.set()
        self.shutdown()
        self.server_close()


@pytest.fixture
def service(monkeypatch):
    with Service() as made:
        monkeypatch.setenv("LOOPX_NOTIFY_URLS", made.url)
        yield made


@pytest.fixture
def second(service, monkeypatch):
    with Service() as made:
        monkeypatch.setenv("LOOPX_NOTIFY_URLS", f"{service.url},\r\n{made.url}, ")
        yield made


@pytest.fixture
def messages(kernel, service):
    """Turns notifications on, and lists what the service gets."""
    kernel.apply_transition(Configure({"plugins.notify": True}))
    run_background(kernel)
    return service.messages
