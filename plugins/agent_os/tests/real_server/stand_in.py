"""llama.cpp's server or, where `REAL_MODEL` names no GGUF file, recordings of what it sent."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest
from loopx_agent_os.testing import Raw, ScriptedModel

from loopx_core.testing import wait_until
from plugins.postgres.tests.cluster import free_port

HERE = Path(__file__).parent
CONTEXT = 3072


@contextmanager
def llama_server(gguf):
    port, program = free_port(), shutil.which("llama-server") or pytest.fail("needs llama-server")
    argv = ["nice", program, "--model", gguf, "--alias", "small", "--port", str(port)]
    argv += ["--ctx-size", str(CONTEXT), "--parallel", "1", "--threads", "1"]
    argv += ["--jinja", "--chat-template-file", HERE / "tools.jinja"]
    with (
        subprocess.Popen(argv, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=280, trust_env=False) as client,
    ):

        def ready():
            with suppress(httpx.ConnectError):
                return client.get("/health").is_success

        try:
            wait_until(ready)
            yield client
        finally:
            process.terminate()


class StandIn:
    """Passes each request on to `server` and records the reply, or with no server replays them.

    The model is too small to choose a tool or to end by itself. So `options` lists, for each
    request in turn, fields that are added to it, such as `max_tokens`.
    """

    def __init__(self, server, recording):
        self._server, self._recording, self.options = server, recording, []
        self.replies = [] if server else json.loads(recording.read_bytes())
        self.scripted = ScriptedModel(*[self._respond] * 50, summary=self._respond, reasons=False)
        self.asked = 0

    def _respond(self, request):
        self.asked += 1
        added = self.options.pop(0) if self.options else {}
        if self._server:
            return self._record({"temperature": 0, "seed": 1, "max_tokens": 96, **request, **added})
        reply = self.replies[self.asked - 1]
        assert reply["with_tools"] == ("tools" in request), "Record again: make real-model"
        return Raw(reply["status"], _replayed(reply))

    def _record(self, request):
        sent = self._server.build_request("POST", "/v1/chat/completions", json=request)
        response = self._server.send(sent, stream=True)
        reply = {"with_tools": "tools" in request, "status": response.status_code, "whole": False}
        self.replies.append(reply := reply | {"lines": []})

        def passed_on():
            try:
                for line in filter(None, response.iter_lines()):
                    reply["lines"].append(line)
                    yield f"{line}\n\n".encode()
                reply["whole"] = True
            finally:
                response.close()

        return Raw(response.status_code, passed_on())

    def sent(self, field):
        """The values of a field of the server's events, such as `usage`."""
        lines = (line.removeprefix("data: ") for reply in self.replies for line in reply["lines"])
        events = (json.loads(line) for line in lines if line != "[DONE]")
        return [event[field] for event in events if event.get(field)]

    def save(self):
        self._recording.write_text(json.dumps(self.replies, indent=0) + "\n")


def _replayed(reply):
    yield from (f"{line}\n\n".encode() for line in reply["lines"])
    while not reply["whole"]:  # The client hung up here.
        time.sleep(0.05)
        yield b": keep-alive\n\n"


@pytest.fixture(scope="session")
def real_server():
    if gguf := os.environ.get("REAL_MODEL"):
        with llama_server(gguf) as client:
            yield client
    else:
        yield None


@pytest.fixture
def real_model(real_server, loopx_home, monkeypatch, request):
    """The environment points at it. Its recording is named after the test."""
    model = StandIn(real_server, HERE / "recordings" / f"{request.node.name[5:]}.json")
    with model.scripted:
        monkeypatch.setenv("DEEPSEEK_BASE_URL", model.scripted.endpoint.base_url)
        yield model
    if real_server:
        model.save()
    assert model.asked == len(model.replies), "Record again: make real-model"
