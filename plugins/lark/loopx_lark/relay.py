"""The program that holds the long connection, through Lark's SDK.

It is a process of its own because the SDK takes seconds to import and cannot be stopped. It
speaks lines of JSON. In come the app's `[url, id, secret]`, then the reply to each event (null
for a failure). Out go `{"event": …}` and `{"fault": …}`, which is empty once connected.
"""

import json
import logging
import os
import sys
import threading
from queue import SimpleQueue
from typing import Any

_lines = SimpleQueue[Any]()


def _read() -> None:
    for line in sys.stdin:
        _lines.put(json.loads(line))
    os._exit(0)  # LoopX has gone, however it ended.


def _tell(**news: object) -> None:
    print(json.dumps(news), flush=True)


class _Faults(logging.Handler):
    """The SDK tells of its connection only in its log. The address there holds a ticket."""

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if text.startswith("connected to"):
            _tell(fault="")
        elif text.startswith(("connect failed", "receive message loop exit")):
            _tell(fault=text.partition("err: ")[2].partition("?")[0][:200] or "it was closed")


def main() -> None:
    threading.Thread(target=_read, daemon=True).start()
    url, app_id, app_secret = _lines.get()

    import lark_oapi as sdk  # type: ignore[import-untyped]

    def forward(event: object) -> object:
        _tell(event=json.loads(sdk.JSON.marshal(event)))
        if (reply := _lines.get()) is None:
            raise RuntimeError("LoopX could not take the event.")
        return reply

    sdk.logger.handlers = [_Faults()]
    handler = (
        sdk.EventDispatcherHandler.builder("", "")
        .register_p2_im_message_receive_v1(forward)
        .register_p2_card_action_trigger(forward)
        .build()
    )
    sdk.ws.Client(app_id, app_secret, event_handler=handler, domain=url).start()


if __name__ == "__main__":
    try:
        main()
    finally:
        os._exit(1)  # Python cannot shut down while a thread reads its standard input.
