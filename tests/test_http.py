import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import loopx_core as lx


@pytest.fixture
def server():
    """Answers with the replies that a test puts in `server.replies`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = made.replies.pop(0)
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        made.url = f"http://127.0.0.1:{made.server_port}"
        threading.Thread(target=made.serve_forever, args=[0.01]).start()
        yield made
        made.shutdown()


def test_busy_and_cut_off_replies_are_tried_again(server):
    server.replies = [(503, {}, b""), (200, {"Content-Length": 9}, b"{"), (200, {}, b'{"a": 1}')]

    assert lx.http_request("GET", server.url, tries=3, backoff=0).json() == {"a": 1}


def test_a_wait_that_is_too_long_is_left_to_the_caller(server):
    server.replies = [(429, {"Retry-After": "3600"}, b"")]

    assert lx.http_request("GET", server.url, tries=3).status == 429


def test_a_redirect_is_followed_only_within_the_origin(server):
    other_origin = server.url.replace("127.0.0.1", "localhost")
    server.replies = [(302, {"Location": "/a"}, b""), (302, {"Location": other_origin}, b"")]

    assert lx.http_request("GET", server.url).headers["location"] == other_origin
