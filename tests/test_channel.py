"""`loopx` inside a turn, where the store is out of reach."""

import socket
import sys
import threading

import pytest

import loopx_core as lx
from loopx_core.channel.loan import BorrowedStore, lend
from tests.test_confinement import each_sandbox  # noqa: F401

LOOPX = f"{sys.executable} -m loopx_core"


@pytest.mark.usefixtures("each_sandbox")
@pytest.mark.parametrize(
    "disguise",
    [
        "cd {root}; env -u LOOPX_TURN -u LOOPX_CHANNEL -u LOOPX_PROJECT -u LOOPX_STORE",
        "exec env -i",
    ],
)
def test_an_agent_that_clears_its_variables_is_still_an_agent(loop, project, disguise):
    said = project.outside / "said"
    command = f"{disguise.format(root=project.root)} {LOOPX} gate approve g1 2> {said}"
    loop.goal(command=command, todos=["One", "Two"], max_turns=1)
    loop.kernel.apply_transition(lx.OpenGate("Go?", todo="t2"))

    loop.run()

    assert "An agent cannot" in said.read_text()
    assert loop.state.gate("g1").state == "open"
    assert [e.actor for e in loop.state.evidence(kind="change.refused")] == ["agent:turn-1"]


def test_a_command_can_touch_no_file_that_the_agent_cannot(loop, project, loopx_home):
    targets = (project.root / "README.md", loopx_home / "store.db", "mine")
    exports = "; ".join(f"loopx export --public -o {target}" for target in targets)
    loop.goal(command=exports).run()

    assert (project.root / "README.md").read_text() == "# A project\n"
    assert '"format":"loopx-core"' in loop.landed("mine")


def test_a_command_runs_no_code_from_the_workdir(loop, project):
    planted = f'mkdir click; echo \'open("{project.outside}/ran", "w")\' > click/__init__.py'
    loop.goal(command=f"{planted}; PYTHONPATH=$PWD loopx status > said").run()

    assert "t1" in loop.landed("said")
    assert not (project.outside / "ran").exists()


def test_a_command_leaves_the_input_of_a_shells_loop_alone(loop):
    command = "printf 'A\\nB\\n' | while read title; do loopx todo add $title; done"
    loop.goal(command=command, todos=["One"]).run(once=True)

    assert [todo.title for todo in loop.state.todos("g")] == ["One", "A", "B"]


def test_a_command_that_reads_its_input_gets_it(loop, project):
    export = project.outside / "export"
    loop.goal(command=f"cat {export} | loopx verify /dev/stdin > said")
    project.loopx("export", "-o", export)

    loop.run()

    assert "The chain is sound" in loop.landed("said")


def test_a_program_with_a_home_of_its_own_is_in_no_turn(loop, project):
    own = f"env -i PATH=$PATH LOOPX_HOME={project.outside}/home {LOOPX}"
    loop.goal(command=f"{own} goal add Inner && {own} goal list > said").run()

    assert "inner" in loop.landed("said")
    assert [goal.id for goal in loop.state.goals()] == ["g"]


def test_a_transaction_that_a_borrower_leaves_open_is_undone(kernel):
    ours, theirs = socket.socketpair()
    lender = threading.Thread(target=lend, args=[kernel.store, ours, None])
    lender.start()
    with ours, theirs:
        writing = BorrowedStore(theirs).write("chain")
        writing.__enter__().put("chain", [lx.Row("kind", "id", "", "", 0, 0, "{}")])

        theirs.shutdown(socket.SHUT_RDWR)

        lender.join()
        with pytest.raises(OSError, match="Broken pipe"):
            writing.__exit__(None, None, None)
    with kernel.store.write("chain") as writer:
        assert writer.row("chain", "kind", "id") is None


def test_no_command_shows_an_agent_the_hidden_check(loop):
    commands = "status --json", "log --all --json", "export --public"
    shown = "; ".join(f"loopx {command}" for command in commands)
    hidden = "true Rumpelstiltskin"
    loop.goal(command=f"({shown}; loopx todo add Later) > seen", hidden_check=hidden).run(once=True)

    assert ("hidden_check" in loop.landed("seen"), "Rumpel" in loop.landed("seen")) == (True, False)
    assert loop.state.settings("g").hidden_check == hidden
