"""Events over Lark's long connection, which needs no public address. `relay` holds it."""

import json
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import IO

from loopx_core import JSON, Kernel, LoopXError, agent_environment, spawn
from loopx_lark.settings import APP_SECRET, LarkSettings, secret

# The SDK connects again by itself, but gives up after some refusals and has no timeout.
_PATIENCE = 300.0


class Connection:
    def __init__(
        self, kernel: Kernel, settings: LarkSettings, handle: Callable[[JSON], JSON]
    ) -> None:
        self._kernel, self._settings, self._handle = kernel, settings, handle
        self._held, self._fault = ExitStack(), ""
        self._start()

    def check(self) -> None:
        """Start the relay again if need be, and raise while there is no connection."""
        down_since = self._down_since
        if not self._reader.is_alive() or (down_since and time.time() - down_since > _PATIENCE):
            self._fault = self._fault or "its process ended or hung"
            self.close()
            self._start()
        if self._fault:
            raise LoopXError(f"No connection to Lark, so clicks cannot arrive: {self._fault}")

    def close(self) -> None:
        with suppress(BrokenPipeError):
            self._held.close()

    def _start(self) -> None:
        kernel, settings = self._kernel, self._settings
        argv = [sys.executable, "-P", "-m", "loopx_lark.relay"]
        env = agent_environment(kernel, kernel.state().settings())
        relay = spawn(argv, cwd=kernel.home, env=env, stderr=subprocess.DEVNULL)
        process = self._held.enter_context(relay)
        app = [settings.url.rstrip("/"), settings.app_id, secret(APP_SECRET)]
        self._down_since: float | None = time.time()
        self._reader = threading.Thread(
            target=self._converse, args=[app, process.stdin, process.stdout], daemon=True
        )
        self._reader.start()

    def _converse(self, app: JSON, to_relay: IO[bytes], from_relay: IO[bytes]) -> None:
        def say(value: JSON) -> None:
            to_relay.write(json.dumps(value).encode() + b"\n")
            to_relay.flush()

        with suppress(OSError, ValueError):  # The pipes close when the relay ends.
            say(app)
            for news in map(json.loads, from_relay):
                if "event" in news:
                    say(self._reply(news["event"]))
                else:
                    self._fault = news["fault"]
                    self._down_since = (self._down_since or time.time()) if self._fault else None

    def _reply(self, envelope: JSON) -> JSON:
        try:
            return self._handle(envelope)
        except Exception:
            return None
