"""The entry point of `loopx`."""

import gc
import sys


def main() -> int | None:
    # Imports make many objects and no garbage. Looking for some, then and again at the exit,
    # would take a tenth of a short command's time.
    gc.set_threshold(50_000)
    from loopx_core.channel.caller import call, find_channel

    if channel := find_channel():
        return call(channel, sys.argv[1:])
    from loopx_core import cli

    try:
        return cli.main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    sys.exit(main())
