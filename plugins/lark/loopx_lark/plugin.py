"""The entry points. Every run imports this module, so the work is imported when there is some."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from loopx_core import Evidence, Kernel, Manifest
from loopx_lark.settings import (
    APP_SECRET,
    ENCRYPT_KEY,
    VERIFICATION_TOKEN,
    LarkSettings,
    lark_settings,
)

if TYPE_CHECKING:
    from loopx_lark.listener import Listener


def _manifest(summary: str) -> Manifest:
    secrets = (APP_SECRET, ENCRYPT_KEY, VERIFICATION_TOKEN)
    return Manifest(api_version=1, summary=summary, settings=LarkSettings, secrets=secrets)


class Chat:
    manifest = _manifest("Sends gates as cards, and reports, to Lark or Feishu.")

    def start(self, kernel: Kernel) -> None:
        from loopx_lark.chat import catch_up

        catch_up(kernel)

    def deliver(self, kernel: Kernel, events: Sequence[Evidence]) -> None:
        from loopx_lark.chat import deliver

        deliver(kernel, events)


class Board:
    manifest = _manifest("Mirrors the todos on a Kanban board in Bitable.")
    linger = 2.0

    def start(self, kernel: Kernel) -> None:
        self.deliver(kernel, ())

    def deliver(self, kernel: Kernel, events: Sequence[Evidence]) -> None:
        if lark_settings(kernel.state()).board:
            from loopx_lark.board import sync

            sync(kernel)


class Listen:
    manifest = _manifest("Takes the owners' clicks and messages from Lark or Feishu.")
    interval = 1.0

    def __init__(self) -> None:
        self._listeners: dict[str, Listener] = {}

    def run(self, kernel: Kernel) -> None:
        from loopx_lark.listener import Listener

        if kernel.project_id not in self._listeners:
            self._listeners[kernel.project_id] = Listener()
        self._listeners[kernel.project_id].tend(kernel)

    def close(self, kernel: Kernel) -> None:
        if listener := self._listeners.pop(kernel.project_id, None):
            listener.close()
