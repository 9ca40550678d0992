"""A kernel that shares its machine, and a session that is somebody else's."""

import pytest
from loopx_agent_os import Agent, AgentSession, CellStatus, Conversations
from loopx_agent_os.testing import Say

WAIT = "\nimport time; time.sleep(100)"


def test_one_process_or_file_cannot_pass_its_limit(open_session, run_cells):
    session = open_session(max_memory=600, max_disk=1)
    large = "f = open('f', 'wb'); loop.home.joinpath('f').unlink(); f.write(bytes(2**21))"
    memory, disk, after = run_cells(session, "x = 1; bytearray(2**30)", large, "x")
    assert ("MemoryError" in memory.output, "too large" in disk.output) == (True, True)
    assert after.output == "1"


@pytest.mark.parametrize(
    ("limit", "code", "cause"),
    [
        (
            {"max_processes": 4},
            "import subprocess; [subprocess.Popen(['sleep', '100']) for _ in range(5)]",
            "4 processes",
        ),
        ({"max_disk": 1}, "for n in 'ab': open(n, 'wb').write(bytes(2**20))", "1 MiB of files"),
    ],
)
def test_a_kernel_is_ended_when_its_parts_add_up_to_more(
    open_session, run_cells, limit, code, cause
):
    (cell,) = run_cells(open_session(**limit), code + WAIT)
    assert cell.status is CellStatus.DIED
    assert f"ended at its limit of {cause}" in cell.output


def test_new_instructions_keep_the_variables(open_session, run_cells, model):
    session = open_session()
    run_cells(session, "x = 7")
    session.instructions = "Rhyme."
    assert run_cells(session, "x")[0].output == "7"
    assert model.requests[-1]["messages"][0]["content"].startswith("Rhyme.")


def test_a_persons_session_is_kept_apart_from_the_owners(kernel, model):
    model.steps.append(Say("That is hard."))
    ada = kernel.for_capability("diary@ada")
    with AgentSession(ada, Agent("friend"), "s") as session:
        session.run("I failed.")
    assert [said["text"] for said in Conversations(ada).read("s")] == ["I failed.", "That is hard."]
    assert session.home.parent == Conversations(ada).homes != Conversations(kernel).homes
    assert Conversations(kernel).ids() == []
    assert "I failed" not in str(kernel.state().evidence())
