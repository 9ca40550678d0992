"""The long connection, from Lark's own SDK to a WebSocket that speaks its frames."""

import base64
import json
import threading
from queue import SimpleQueue

import psutil
import pytest
from websockets.sync.server import serve

from loopx_core import Configure, GateState, Health, OpenGate
from loopx_core.testing import has_ended, wait_until
from plugins.lark.tests.hosting import packet, wait_for_health, with_card
from plugins.lark.tests.standin import click, message


def field(number, data):
    """One protobuf field of bytes, of less than 16 KB."""
    low, high = len(data) & 127, len(data) >> 7
    return bytes([number << 3 | 2, *([low | 128, high] if high else [low])]) + data


def push(socket, event):
    """Send an event in a data frame, and return what its answer carries, or False."""
    headers = {"type": "event", "message_id": "m", "trace_id": "t", "sum": "1", "seq": "0"}
    frame = bytes([0x08, 1, 0x10, 1, 0x18, 1, 0x20, 1])
    for name, value in headers.items():
        frame += field(5, field(1, name.encode()) + field(2, value.encode()))
    socket.send(frame + field(8, json.dumps(event).encode()))
    while b'{"code"' not in (received := socket.recv(60)):
        pass  # A ping.
    answer = json.loads(received[received.index(b'{"code"') :])
    return answer["code"] == 200 and json.loads(base64.b64decode(answer.get("data", "")) or "{}")


@pytest.fixture
def sockets(lark):
    """The connections that LoopX makes, as they come."""
    made = SimpleQueue()

    def hold(socket):
        made.put(socket)
        socket.recv_events_thread.join()

    with serve(hold, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        port = server.socket.getsockname()[1]
        lark.socket_url = f"ws://127.0.0.1:{port}/ws?device_id=1&service_id=1&ticket=hush"
        yield made


def test_a_laptop_with_no_address_takes_clicks_and_messages(project, kernel, lark, sockets):
    task = "lark.listen (task)"
    kernel.apply_transition([Configure({"lark.listen": "connection"}), OpenGate("Ship it?")])
    running = project.start("run", "--watch")
    socket = sockets.get(timeout=180)
    wait_until(lambda: push(socket, message("om_a", "status")) == {})
    wait_until(lambda: len(lark.messages) == 2)
    (card,) = (sent for sent in lark.messages if sent.thread != "om_a")

    lark.down = True
    socket.close()
    wait_for_health(kernel, Health.FAILING, task)
    assert "clicks cannot arrive" in packet(kernel, task).summary
    lark.down = False
    socket, approval = sockets.get(timeout=60), click(card, answer="Go")
    reply = with_card(lambda: push(socket, approval))

    gate = kernel.state().gate("g1")
    assert (gate.state, gate.answer) == (GateState.APPROVED, "Go")
    assert (reply["toast"]["type"], reply["card"]["data"]["schema"]) == ("success", "2.0")
    wait_for_health(kernel, Health.OK, task)

    children = psutil.Process(running.pid).children()
    (relay,) = (child for child in children if "loopx-watcher" not in child.cmdline())
    running.kill()
    wait_until(lambda: has_ended(relay))
