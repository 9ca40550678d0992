"""The hidden check, of which the agent learns only whether it passed."""

from loopx_core.loop.judge.bench import Bench
from loopx_core.loop.judge.recording import recorded
from loopx_core.state.errors import LoopXError
from loopx_core.state.values import CheckRun

HIDDEN = "the hidden check"
"""What a run of it is recorded as, in place of its command."""


def run_hidden(bench: Bench, commit: str, on: str) -> tuple[CheckRun, frozenset[str]]:
    """How it ended, and the names of its tests that pass. Neither command nor output is kept."""
    bench.tell(f"Checking {on}: {HIDDEN}")
    with bench.revealed(commit) as laid:
        if laid.failed_setup:
            raise LoopXError("The packages could not be installed for the hidden check.")
        ended, results = recorded(
            bench.toolchains,
            laid,
            bench.settings.hidden_check,
            only=(),
            variables={},
            timeout=bench.settings.check_timeout,
            on_output=lambda _: None,
        )
    passed = ended.code == 0 and not (results.flaw or any(test.failed for test in results.tests))
    # The work could choose its exit code and its time, to tell the agent what it saw.
    code = 0 if passed else 1 if ended.started else ended.code
    run = CheckRun(command=HIDDEN, on=on, passed=passed, exit_code=code, seconds=0)
    return run, frozenset(test.name for test in results.tests if test.passed)
