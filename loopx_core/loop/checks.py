"""Running checks: one at a time, under a timeout, and not twice on the same tree."""

from attrs import evolve

from loopx_core.loop.command import CANNOT_START
from loopx_core.loop.context import Interrupted
from loopx_core.loop.events import RunEventKind
from loopx_core.loop.job import Job
from loopx_core.loop.logs import Log
from loopx_core.loop.process import Exit
from loopx_core.state.values import CheckRun, Gate, GateState
from loopx_core.system.faults import fault_point

_TAIL = 3000
_REMEMBERED = 512


class Checker:
    """Collects the answers of one turn. `in_checkout` is a commit that the owner's folder holds
    just now, and that is checked there."""

    def __init__(self, job: Job, in_checkout: str = "") -> None:
        self._job, self._in_checkout = job, in_checkout
        self._asked: dict[tuple[object, ...], CheckRun] = {}
        self.set_aside: list[str] = []
        state = job.kernel.state()
        # An owner who answers a gate may have mended the machine, so old answers lapse.
        self._epoch = state.goal(job.goal).round, state.count(Gate, job.goal, GateState.APPROVED)

    @property
    def runs(self) -> tuple[CheckRun, ...]:
        return tuple(self._asked.values())

    def run(self, command: str, commit: str, on: str, *, confirm: bool = False) -> CheckRun:
        """With `confirm` a red is unexpected, and is tried once more."""
        job, answers = self._job, self._job.context.answers
        key = command, job.vault.tree(commit), job.goal, self._epoch, job.settings.check_timeout
        answer, confirmed = answers.get(key) or (self._execute(command, commit, on), False)
        if confirm and not (answer.passed or confirmed or answer.exit_code is None):
            again, confirmed = self._execute(command, commit, on), True
            answer = evolve(answer, passed=True, flaky=True) if again.passed else again
        answers[key] = answer, confirmed
        for stale in list(answers)[:-_REMEMBERED]:
            answers.pop(stale, None)
        self._asked[key] = evolve(answer, on=self._asked[key].on if key in self._asked else on)
        return self._asked[key]

    def _execute(self, command: str, commit: str, on: str) -> CheckRun:
        job = self._job
        job.context.tell(RunEventKind.CHECKING, job.goal, f"Checking {on}: {command}", job.turn)
        if self._in_checkout and job.vault.same(commit, self._in_checkout):
            ended = self._shell(command, on, in_checkout=True)
        else:
            job.checkout(commit)
            with job.workdir.only_what_lands() as strays:
                self.set_aside = self.set_aside if self._asked else strays
                ended = self._shell(command, on, in_checkout=False)
        if job.stop.is_set():
            raise Interrupted(job.stop_reason)
        return CheckRun(
            command=command,
            on=on,
            passed=ended.code == 0,
            exit_code=ended.code,
            seconds=round(ended.seconds, 3),
            tail=ended.tail[-(300 if ended.code == 0 else _TAIL) :],
        )

    def _shell(self, command: str, on: str, *, in_checkout: bool) -> Exit:
        job = self._job
        place = job.place(in_checkout=in_checkout, PYTHONDONTWRITEBYTECODE="1")
        with job.context.alone("check", job.stop), Log(job.logs / "check.log") as log:
            fault_point("turn.checking")
            log.write(f"$ {command}  # on {on}\n".encode(errors="replace"))
            return place.shell(command, job.settings.check_timeout, log.write)


def shows_a_fault(run: CheckRun) -> bool:
    """Whether a red says something about the code. One that could not start does not."""
    return not run.passed and run.exit_code not in CANNOT_START


def how_it_failed(run: CheckRun) -> str:
    return "timed out" if run.exit_code is None else f"failed with exit code {run.exit_code}"
