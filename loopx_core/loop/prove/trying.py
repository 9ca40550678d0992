"""Trying a program on the owner's last commit, before there is a goal."""

import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from loopx_core.kernel.handle import Kernel
from loopx_core.loop.programs.capture import Output, capture
from loopx_core.loop.programs.environment import agent_environment
from loopx_core.loop.prove.bench import TemporaryBench
from loopx_core.state.errors import LoopXError
from loopx_core.state.redaction import redact
from loopx_core.state.settings import Settings
from loopx_core.system.checkout import Checkout
from loopx_core.system.files import remove


class TrialWorkdir:
    """A workdir with the files `tree` and their packages, as a goal's first check would find it."""

    def __init__(self, bench: TemporaryBench) -> None:
        self._bench, self.tree = bench, bench.vault.tree(bench.vault.need(bench.base))

    def run(self, argv: Sequence[str], *, timeout: float = 300) -> Output:
        """Run a program, confined. Raises `LoopXError` as `Submission.run` does."""
        with self._bench.laid_out(self._bench.base) as laid:
            if laid.failed_setup:
                cause = redact(laid.failed_setup.tail.strip())[-600:]
                raise LoopXError(f"The workdir cannot be set up: {cause}")
            return capture(laid.place, argv, timeout)


@contextmanager
def try_out(kernel: Kernel, settings: Settings) -> Iterator[TrialWorkdir]:
    """A workdir at the owner's last commit, which is gone after the block. Nothing is recorded."""
    owner = Checkout(kernel.root) if kernel.root else None
    if not (owner and (head := owner.head())):
        raise LoopXError("This needs a git repository with a commit. Run it in one.")
    owner.require_filters()
    folder = Path(tempfile.mkdtemp(prefix="loopx-try-")).resolve()
    try:
        bench = TemporaryBench(
            owner,
            folder,
            head,
            settings,
            kernel.plugins,
            passed_on=list(agent_environment(kernel, settings)),
            listener=lambda _: None,
            stop=threading.Event(),
        )
        try:
            yield TrialWorkdir(bench)
        finally:
            bench.workdir.release()
    finally:
        remove(folder)
