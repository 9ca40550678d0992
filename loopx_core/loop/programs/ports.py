"""A free TCP port for each job, so that the servers of parallel jobs do not collide."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loopx_core.state.chain import digest_of
from loopx_core.state.errors import LoopXError
from loopx_core.system.files import file_lock

# Below those that Linux and macOS hand out by themselves, and above the well-known ones.
_PORTS = range(20000, 32000)


@contextmanager
def reserved_port(locks: Path, name: str) -> Iterator[int]:
    """A port that nothing listens on, and that no other job has while the block lasts.

    The same `name` gets the same port while that is free, since `setup` may have written it down.
    """
    first = int(digest_of(name)[:8], 16)
    for step in range(len(_PORTS)):
        port = _PORTS[(first + step) % len(_PORTS)]
        with file_lock(locks / str(port), wait=False) as held:
            if held and _is_free(port):
                yield port
                return
    raise LoopXError(f"No port from {_PORTS.start} to {_PORTS.stop - 1} is free.")


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True
