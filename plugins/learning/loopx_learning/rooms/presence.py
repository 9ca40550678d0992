"""Which workers are alive, and so whether replies will come."""

import secrets
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Self

from loopx_agent_os import Endpoint

from loopx_core import JSON, Kernel, LoopXError, State, file_lock

from ..settings import settings_of
from ..spaces import LEARNER, space
from .confinement import Obstacles

_BEATS_PER_LIFE = 5
_LEAST_LIFE = 2.0
_LATEST = "worker"


class Outlook(NamedTuple):
    """Whether a worker runs, and what it cannot do. `no_model` says what to set."""

    worker: bool
    no_model: str = ""
    obstacles: Obstacles = Obstacles()


class Heartbeat:
    """A worker's sign of life, within `with`.

    Other machines go by its time. This one also goes by a file lock, which a crash frees at once.
    """

    def __init__(self, kernel: Kernel, obstacles: Obstacles, *, serves_all: bool) -> None:
        self.id = secrets.token_hex(8)
        self._kernel, self._stack, self._due = space(kernel, LEARNER), ExitStack(), 0.0
        self._life = max(settings_of(kernel.state()).takeover, _LEAST_LIFE)
        self._facts = {"machine": kernel.machine, "all": serves_all, "obstacles": [*obstacles]}
        self._names = [f"worker/{self.id}", _LATEST] if serves_all else [f"worker/{self.id}"]

    def __enter__(self) -> Self:
        kernel, marks = self._kernel, self._kernel.bookmarks()
        state = kernel.state()
        for name, beat in marks.items("worker/").items():
            if beat["until"] <= state.now:
                marks.replace(name, beat, None)
        self._stack.callback(_lock(state, kernel, self.id).unlink, missing_ok=True)
        self._stack.enter_context(file_lock(_lock(state, kernel, self.id)))
        self._stack.callback(marks.update, dict.fromkeys(self._names))
        self.keep_up()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def keep_up(self) -> None:
        """Call this often."""
        if time.monotonic() >= self._due:
            beat = {**self._facts, "until": self._kernel.state().now + self._life}
            self._kernel.bookmarks().update(dict.fromkeys(self._names, beat))
            self._due = time.monotonic() + self._life / _BEATS_PER_LIFE


def is_alive(kernel: Kernel, worker: str) -> bool:
    state = space(kernel, LEARNER).state()
    return bool(worker) and _beats(state, kernel, worker, state.bookmark(f"worker/{worker}"))


def any_worker(state: State) -> bool:
    """For a hook, which can read only one bookmark at a time."""
    beat = state.bookmark(_LATEST)
    return bool(beat) and beat["until"] > state.now


def outlook(kernel: Kernel, *, here: bool = False) -> Outlook:
    """Of the workers that serve every place. With `here`, of those on this machine."""
    state = space(kernel, LEARNER).state()
    for name, beat in space(kernel, LEARNER).bookmarks().items("worker/").items():
        counts = beat["all"] and (beat["machine"] == kernel.machine or not here)
        if counts and _beats(state, kernel, name.removeprefix("worker/"), beat):
            return Outlook(True, obstacles=Obstacles(*beat["obstacles"]))
    return Outlook(False, no_model())


def no_model() -> str:
    try:
        Endpoint.from_environment()
    except LoopXError as error:
        return str(error)
    return ""


def _beats(state: State, kernel: Kernel, worker: str, beat: JSON) -> bool:
    if not beat or beat["until"] <= state.now:
        return False
    if beat["machine"] != kernel.machine:
        return True
    with file_lock(_lock(state, kernel, worker), wait=False) as free:
        return not free


def _lock(state: State, kernel: Kernel, worker: str) -> Path:
    return state.data_dir / kernel.project_id / f"worker-{worker}.lock"
