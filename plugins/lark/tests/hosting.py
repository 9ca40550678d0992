"""Running LoopX beside a test."""

import socket
import threading
import time
from contextlib import contextmanager

from click.testing import CliRunner
from loopx_lark.cli import lark

from loopx_core import HTTPUnreachable, health, http_request, run
from loopx_core.testing import wait_until


class Webhook:
    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = f"127.0.0.1:{free.getsockname()[1]}"
        self.url = f"http://{self.address}/"

    def is_up(self):
        try:
            return http_request("POST", self.url, body=b"{}").status == 401
        except HTTPUnreachable:
            return False

    @contextmanager
    def served(self, kernel, goal=None):
        with watching(kernel, goal):
            wait_until(self.is_up)
            yield


@contextmanager
def watching(kernel, goal=None):
    stop = threading.Event()
    thread = threading.Thread(target=lambda: run(kernel, goal, watch=True, stop=stop))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def packet(kernel, name="lark (sink)"):
    return next(packet for packet in health(kernel) if packet.name == name)


def wait_for_health(kernel, status, name="lark (sink)"):
    """Asking for health takes some work, so this asks seldom."""
    wait_until(lambda: packet(kernel, name).status is status or time.sleep(0.25))


def with_card(send):
    """The reply to a click. A LoopX too busy for Lark's three seconds sends no card at first."""
    return wait_until(lambda: "card" in (reply := send()) and reply)


def command(name, **env):
    """What `loopx lark NAME` prints, run in this process."""
    return CliRunner().invoke(lark, name, env=env, catch_exceptions=False).output
