"""The IPython kernel, through a session."""

import os
import signal
import sys
import threading
import tracemalloc
from contextlib import suppress

import psutil
from loopx_agent_os import CellStatus, Ending
from loopx_agent_os.testing import Say

from loopx_core import Sandbox
from loopx_core.testing import wait_until


def started(program, last_argument):
    """The ids of such processes that this test started. Inside a sandbox they have other ids."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            argv = process.cmdline()
            if argv[:1] == [program] and argv[-1].endswith(last_argument):
                found.append(process.pid)
    return found


def gone(pid):
    try:
        process = psutil.Process(pid)  # Its first thread is a zombie before the others have ended.
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    except psutil.NoSuchProcess:
        return True


def test_cells_are_real_ipython_with_lasting_variables_but_no_key_and_no_store(
    open_session, run_cells, told, monkeypatch
):
    for name in ("OTHER_TOKEN", "WANTED_TOKEN", "PLAIN"):
        monkeypatch.setenv(name, "value")
    monkeypatch.setenv("DATABASE", "postgresql://me:hunter2@127.0.0.1/db")
    monkeypatch.setenv("LOOPX_STORE", "elsewhere")
    session = open_session(pass_env=("WANTED_TOKEN", "DEEPSEEK_API_KEY"))
    names = set(run_cells(session, "import os; print(*os.environ)")[0].output.split())
    assert {"PLAIN", "WANTED_TOKEN", "LOOPX_TURN"} <= names
    assert not names & {"DEEPSEEK_API_KEY", "OTHER_TOKEN", "DATABASE", "LOOPX_STORE", "LOOPX_HOME"}

    first, shell, error, leaving = run_cells(
        session, "x = 6 * 7\nprint('é', x)\nx + 1", "!echo out; exit 3", "1 / 0", "exit()"
    )
    assert (first.status, first.output) == (CellStatus.OK, "é 42\n43")
    assert shell.output == "out\n[the last shell command exited with 3]"
    assert error.status is CellStatus.ERROR
    assert "ZeroDivisionError" in error.output
    assert "\x1b" not in error.output
    assert leaving.status is CellStatus.ERROR
    assert run_cells(session, "x")[0].output == "42"
    assert "restarted" not in told()
    (session.home / "mine.py").write_text("y = 7")
    assert run_cells(session, "import mine; mine.y")[0].output == "7"


def test_a_cell_that_asks_for_input_or_floods_leaves_the_kernel_usable(open_session, run_cells):
    session = open_session(output_chars=1000)
    asks, child_asks = run_cells(
        session,
        "kept = 1; input('Name? ')",
        "import subprocess; subprocess.run(['cat']).returncode",
    )
    tracemalloc.start()
    floods, huge, after = run_cells(
        session, "print('start', 'x' * 20_000_000, 'end')", "'y' * 20_000_000", "kept"
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "Nobody can answer input()" in asks.output
    assert child_asks.output == "0"
    assert floods.output.startswith("start")
    assert floods.output.endswith("end")
    assert "characters left out" in floods.output
    assert max(len(floods.output), len(huge.output)) < 1100
    assert peak < 10_000_000
    assert after.output == "1"


def test_a_cell_that_loops_is_interrupted_and_loses_its_kernel_only_if_it_carries_on(
    open_session, run_cells
):
    loops, after, deaf = run_cells(
        open_session(cell_timeout=2),
        "import signal, time\nkept = 1\nwhile True: print('again' * 1000); time.sleep(0.005)",
        "kept",
        "signal.signal(signal.SIGINT, signal.SIG_IGN)\ntime.sleep(600)",
    )
    assert (loops.status, after.output, deaf.status) == ("timeout", "1", "timeout")
    assert "interrupted at its limit of 2 s" in loops.output
    assert "ignored the interrupt and was killed" in deaf.output


def test_the_model_is_told_of_each_restart_and_its_home_lasts(open_session, run_cells, told):
    session = open_session()
    _, died, fresh = run_cells(
        session,
        "x = 1; (loop.home / 'note').write_text('kept')",
        "import os; os.kill(os.getpid(), 9)",
        "assert 'x' not in dir()",
    )
    assert died.status is CellStatus.DIED
    assert "The kernel died (Killed" in died.output
    assert told().count("restarted") == 1
    assert fresh.status is CellStatus.OK

    for pid in started(sys.executable, "sdk.py"):
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not session.has_kernel)
    run_cells(session)
    assert told().count("restarted") == 2

    assert run_cells(open_session(), "(loop.home / 'note').read_text()")[0].output == "'kept'"
    assert told().count("restarted") == 2
    run_cells(session)  # The variables are in the other worker's kernel.
    assert told().count("restarted") == 3


def test_stop_interrupts_a_cell_and_closing_ends_its_children(open_session, model, run_cells):
    session = open_session()
    run_cells(session, "import subprocess as s; s.Popen(['sleep', '600'], start_new_session=True)")
    (child,) = started("sleep", "600")
    model.steps += [
        Say(code="import time; open('began', 'w'); time.sleep(600)", calls=(("ipython", "{}"),))
    ]
    result = session.run("Sleep.", stop=(session.home / "began").exists)
    assert result.ending is Ending.STOPPED
    assert [cell.status for cell in result.cells] == [CellStatus.STOPPED]
    assert run_cells(session, "s.__name__")[0].output == "'subprocess'"
    assert not gone(child)
    session.close()
    assert gone(child)


def test_a_sandboxed_kernel_plots_and_outlives_its_thread(
    kernel, project, open_session, run_cells, program
):
    program("bwrap")
    session = open_session("evidence.*", sandbox=Sandbox.around(kernel))
    first = threading.Thread(target=run_cells, args=(session, "x = 5"))
    first.start()
    first.join()
    store, write, note, plot = run_cells(
        session,
        f"import os; x, os.path.isfile({kernel.store.location!r})",
        f"open({str(project.root / 'README.md')!r}, 'w')",
        "open('mine', 'w').close(); loop.evidence.add('From inside')",
        "import matplotlib.pyplot as plt; plt.plot([1, 2]); plt.show()",
    )
    assert store.output == "(5, False)"
    assert write.status is CellStatus.ERROR
    assert note.status is CellStatus.OK
    assert (session.home / "mine").exists()
    assert [picture[:4] for picture in plot.plots] == [b"\x89PNG"]


def test_a_session_outside_a_turn_is_confined_by_default(kernel, project, open_session, run_cells):
    reading, writing = run_cells(
        open_session(),
        f"open({kernel.store.location!r}, 'rb')",
        f"open({str(project.root / 'README.md')!r}, 'w')",
    )

    assert (reading.status, writing.status) == (CellStatus.ERROR, CellStatus.ERROR)
