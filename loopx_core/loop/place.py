"""Where a job's programs run."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from attrs import frozen

from loopx_core.loop.confinement import Sandbox
from loopx_core.loop.process import Exit, execute


@frozen
class Place:
    """A folder, an environment and perhaps a sandbox. Its processes all carry `mark`."""

    folder: Path
    env: Mapping[str, str]
    sandbox: Sandbox | None
    mark: str
    stop: threading.Event

    def confine(self, argv: Sequence[str], writable: Iterable[Path] = ()) -> list[str]:
        return self.sandbox.wrap(argv, self.folder, writable) if self.sandbox else list(argv)

    def shell(self, command: str, timeout: float, on_output: Callable[[bytes], None]) -> Exit:
        argv = self.confine(["/bin/sh", "-c", command])
        return execute(
            argv,
            self.folder,
            self.env,
            self.mark,
            timeout=timeout,
            stop=self.stop,
            on_output=on_output,
        )
