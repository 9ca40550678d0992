"""Calling verifiers, toolchains and sandboxes, so that a broken one takes nothing else down."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
from typing import Any, TypeVar

from loopx_core.kernel.bookmarks import Bookmarks
from loopx_core.kernel.host import Host
from loopx_core.kernel.plugins import PluginFault, PluginKind
from loopx_core.kernel.threads import in_own_thread
from loopx_core.state.errors import Interrupted, LoopXError
from loopx_core.state.redaction import redact
from loopx_core.state.settings import Settings
from loopx_core.store.protocol import StoreFault

T = TypeVar("T")

_TICK = 0.1


class Seams:
    """The verifiers, toolchains and sandboxes that some settings turn on.

    With `faults`, each plugin's latest fault is kept there for `health`, until it next answers.
    """

    def __init__(
        self,
        plugins: Host,
        settings: Settings,
        stop: threading.Event | None = None,
        faults: Bookmarks | None = None,
    ) -> None:
        self._plugins, self._settings, self._faults = plugins, settings, faults
        self._stop = stop or threading.Event()

    def names(self, kind: PluginKind) -> list[str]:
        return self._plugins.enabled_by(kind, self._settings)

    def load(self, kind: PluginKind, name: str) -> Any:
        """The plugin, imported within the time limit."""
        if self._plugins.is_loaded(kind, name):
            return self._plugins.load(kind, name)
        return self.call(kind, name, "load", lambda plugin: plugin)

    def call(
        self,
        kind: PluginKind,
        name: str,
        job: str,
        action: Callable[[Any], T],
        *,
        is_waiting: Callable[[], bool] = lambda: False,
    ) -> T:
        """What `action` makes of a plugin. Raises `PluginFault` if it fails or hangs.

        `job` names what is asked, so that answering something else clears no fault. Time in
        which the plugin `is_waiting` for LoopX, such as for a check, does not count against it.
        """
        mark = f"error/{kind}/{name}/{job}"
        try:
            answer = self._answer(kind, name, action, is_waiting)
        except PluginFault as fault:
            if self._faults:
                self._faults.set(mark, redact(str(fault))[:500])
            raise
        if self._faults and self._faults.get(mark):
            self._faults.set(mark, None)
        return answer

    def _answer(
        self,
        kind: PluginKind,
        name: str,
        action: Callable[[Any], T],
        is_waiting: Callable[[], bool],
    ) -> T:
        answer = in_own_thread(f"{kind}/{name}", lambda: action(self._plugins.load(kind, name)))
        limit, used = self._settings.plugin_timeout, 0.0
        mend = f"Mend it, or turn it off: loopx plugins disable {name}"
        while not answer.done():
            started = time.monotonic()
            if wait([answer], _TICK).done or is_waiting():
                continue
            if self._stop.is_set():
                raise Interrupted("Interrupted.")
            used += time.monotonic() - started
            if used > limit:
                raise PluginFault(f"The {kind} {name} gave no answer in {limit}.\n{mend}")
        error = answer.exception()
        if error is None:
            return answer.result()
        if isinstance(error, StoreFault | Interrupted):
            raise error
        if isinstance(error, PluginFault):
            raise PluginFault(f"{str(error).removesuffix(mend).rstrip()}\n{mend}") from error
        if isinstance(error, LoopXError):
            raise PluginFault(f"The {kind} {name} cannot go on: {error}") from error
        cause = f"{type(error).__name__}: {error}"
        raise PluginFault(f"The {kind} {name} failed: {cause}\n{mend}") from error
