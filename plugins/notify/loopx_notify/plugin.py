"""The entry points. Every run imports this module, so the work is imported when there is some."""

from collections.abc import Sequence

from loopx_core import Evidence, Kernel, Manifest
from loopx_notify.settings import URLS, NotifySettings


def _manifest(summary: str) -> Manifest:
    return Manifest(api_version=1, summary=summary, settings=NotifySettings, secrets=(URLS,))


class Notify:
    manifest = _manifest("Tells you when a gate opens, or a goal finishes or stops short.")
    linger = 3.0
    grace = 10.0

    def deliver(self, kernel: Kernel, events: Sequence[Evidence]) -> None:
        from loopx_notify.delivery import deliver

        deliver(kernel, since=events[0].seq - 1)


class Watch:
    manifest = _manifest("Notices failing plugins, and writes the daily digest.")
    interval = 120.0

    def run(self, kernel: Kernel) -> None:
        from loopx_notify.watch import look

        look(kernel)
