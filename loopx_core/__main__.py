"""The entry point of `loopx`."""

import gc
import os
import sys


def main() -> int | None:
    # Imports make many objects and no garbage. Looking for some, then and again at the exit,
    # would take a tenth of a short command's time.
    gc.set_threshold(50_000)
    _open_closed_streams()
    from loopx_core.channel.caller import call, find_channel

    if channel := find_channel():
        return call(channel, sys.argv[1:])
    from loopx_core import cli

    try:
        return cli.main()
    finally:
        gc.freeze()


def _open_closed_streams() -> None:
    """After `>&-`, the next file that was opened would take the place of stdout."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            nothing = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(nothing, True)
            setattr(sys, name, os.fdopen(nothing, mode, encoding="utf-8"))


if __name__ == "__main__":
    sys.exit(main())
