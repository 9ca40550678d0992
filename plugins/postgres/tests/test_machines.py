"""Workers with homes and clones of their own, joined by one database and one bare remote."""

import signal
import time

import pytest
from click.testing import CliRunner
from loopx_postgres import cli

from loopx_core import EditGoal, GitError, ReleaseTodo, git, merge_goal, run, verify, workers
from loopx_core.testing import wait_until

SLOW = 240

# While a file `hold-TODO` is beside the agent, that todo's agent says so and waits.
HOLDS = """
    here = Path(__file__).parent
    with open(f"{todo}.txt", "a") as file:
        file.write(f"turn {turn}\\n")
    if (here / f"hold-{todo}").exists():
        (here / f"holding-{todo}").touch()
    while (here / f"hold-{todo}").exists():
        time.sleep(0.05)
"""


def hold(fleet, *todos):
    for todo in todos:
        (fleet.project.outside / f"hold-{todo}").touch()


def holder(fleet, todo):
    """The machine whose agent is being held on that todo."""
    wait_until((fleet.project.outside / f"holding-{todo}").exists, SLOW)
    name = fleet.kernel.state().todo(todo).claim.holder
    return next(m for m in fleet.machines if name.startswith(f"run-{m.worker.pid}@"))


def let_go(fleet, todo):
    (fleet.project.outside / f"hold-{todo}").unlink()


def wait_for_the_finish(fleet):
    def finished():
        time.sleep(0.2)
        state = fleet.kernel.state()
        assert not [gate.question for gate in state.gates()]
        return state.goal("g").state == "done" and not state.turns(running=True)

    wait_until(finished, SLOW)


@pytest.mark.timeout(900)
def test_three_workers_land_thirty_todos_once_through_a_kill_and_a_restart(fleet, cluster):
    fleet.goal(HOLDS, todos=30, check="test -s README.md", lease="10s", max_turns=100)
    hold(fleet, "t1", "t2", "t3", "t10", "t20")
    for _ in range(3):
        fleet.machine().work("--watch")
    assert {holder(fleet, todo) for todo in ("t1", "t2", "t3")} == set(fleet.machines)
    for todo in ("t1", "t2", "t3"):
        let_go(fleet, todo)

    victim = holder(fleet, "t10")
    victim.lose_power()
    let_go(fleet, "t10")
    holder(fleet, "t20")
    cluster.crash()
    let_go(fleet, "t20")
    cluster.start()
    wait_for_the_finish(fleet)

    todos, state = [f"t{n}" for n in range(1, 31)], fleet.kernel.state()
    assert sorted(fleet.landed()) == sorted(todos)
    assert sorted(turn.todo for turn in state.turns() if turn.landed) == sorted(todos)
    assert len({turn.machine for turn in state.turns() if turn.landed}) > 1
    assert "fell silent" in state.turns(todo="t10")[-1].reason
    assert state.goal("g").spent.turns == sum(turn.charged for turn in state.turns())
    assert [m.worker.poll() is None for m in fleet.machines] == [
        m is not victim for m in fleet.machines
    ]
    verify(fleet.kernel)
    merge_goal(fleet.kernel, "g")
    assert sorted(path.stem for path in fleet.project.root.glob("t*.txt")) == sorted(todos)


def test_a_restart_in_mid_turn_costs_nothing(fleet, cluster):
    fleet.goal(HOLDS, check="test -s t1.txt")
    hold(fleet, "t1")
    worker = fleet.machine().work()
    holder(fleet, "t1")
    cluster.crash()
    let_go(fleet, "t1")
    time.sleep(1)
    cluster.start()

    assert worker.wait(SLOW) == 0
    assert [(turn.id, turn.proof) for turn in fleet.kernel.state().turns()] == [
        ("turn-1", "proven")
    ]
    assert fleet.landed() == ["t1"]


def test_a_worker_frozen_past_its_lease_cannot_land_its_work(fleet):
    fleet.goal(HOLDS, lease="2s")
    hold(fleet, "t1")
    frozen = fleet.machine()
    frozen.work()
    holder(fleet, "t1")
    frozen.worker.send_signal(signal.SIGSTOP)
    let_go(fleet, "t1")
    fleet.kernel.apply_transition(EditGoal("g", settings={"lease": "3m"}))

    assert run(fleet.kernel)["decision"] == "done"
    frozen.worker.send_signal(signal.SIGCONT)

    assert frozen.worker.wait(SLOW) == 0
    assert (fleet.landed(), fleet.file("t1.txt")) == (["t1"], "turn 2")
    assert [turn.landed for turn in fleet.kernel.state().turns()] == [True, False]
    assert fleet.kernel.state().goal("g").spent.turns == 2


def test_a_dead_workers_turn_names_its_cause_after_the_todo_has_moved_on(fleet):
    fleet.goal(HOLDS)
    hold(fleet, "t1")
    fleet.machine().work()
    holder(fleet, "t1").lose_power()
    let_go(fleet, "t1")
    fleet.kernel.apply_transition(ReleaseTodo("t1"))

    assert run(fleet.kernel)["decision"] == "done"
    dead = fleet.kernel.state().turn("turn-1")
    assert dead.reason.startswith(f"The worker on {dead.machine} fell silent. The todo was ")


def test_finished_work_outlives_a_machine_that_dies_in_its_check(fleet):
    fleet.goal(HOLDS, check="test -s t1.txt", lease="2s")
    assert fleet.machine().work(LOOPX_FAULT="turn.checked").wait(SLOW) == -signal.SIGKILL
    wait_until(lambda: fleet.kernel.state().todo("t1").claim.expires_at < time.time())
    fleet.kernel.apply_transition(EditGoal("g", settings={"lease": "3m"}))

    assert run(fleet.kernel)["decision"] == "done"
    assert (fleet.file("t1.txt"), fleet.kernel.state().goal("g").spent.turns) == ("turn 1", 1)


def test_unfinished_work_goes_on_from_another_machine_once_the_remote_is_up(fleet):
    fleet.goal(HOLDS + '    result(outcome="progress" if turn == 1 else "done")\n')
    run(fleet.machine().kernel(), once=True)
    second = fleet.machine().kernel()
    away = fleet.remote.rename(fleet.remote.with_name("away"))
    with pytest.raises(GitError, match="`remote` that the workers share cannot be used"):
        run(second)

    away.rename(fleet.remote)
    assert run(second)["decision"] == "done"
    assert fleet.file("t1.txt") == f"turn 1\nturn {len(fleet.kernel.state().turns())}"


def test_a_turn_is_settled_and_its_work_kept_while_the_remote_is_down(fleet):
    away = fleet.remote.with_name("away")
    fleet.goal(HOLDS + f"    os.rename({str(fleet.remote)!r}, {str(away)!r})\n")
    with pytest.raises(GitError, match="cannot be used"):
        run(fleet.kernel)
    state = fleet.kernel.state()
    assert (state.turns(running=True), state.goal("g").head) == ([], state.goal("g").base)

    away.rename(fleet.remote)
    assert run(fleet.kernel)["decision"] == "done"
    assert fleet.file("t1.txt") == "turn 1"


def test_snapshots_survive_when_fetched_packs_are_merged(fleet, monkeypatch):
    monkeypatch.setattr("loopx_core.loop.work.vault._MAX_PACKS", 0)
    fleet.goal(HOLDS, todos=4)
    kernels = [fleet.machine().kernel(), fleet.machine().kernel()]
    for number in range(4):
        run(kernels[number % 2], once=True)

    last = kernels[1].state()
    own = last.turns(todo="t2")[0].commit
    assert not (last.snapshots / "objects" / own[:2] / own[2:]).exists()
    for turn in last.turns():
        assert f"{turn.todo}.txt" in git("--git-dir", last.snapshots, "ls-tree", turn.commit)


def test_workers_shows_who_is_alive_and_on_what(fleet):
    def shown(*flags):
        return CliRunner().invoke(cli.workers, flags, catch_exceptions=False).output

    assert "No worker is running" in shown()
    fleet.goal(HOLDS)
    hold(fleet, "t1")
    worker = fleet.machine().work("--watch")
    holder(fleet, "t1")
    name = wait_until(lambda: workers(fleet.kernel))[0].name

    [found] = fleet.project.loopx("workers", "--json").json
    assert (found["pid"], found["alive"], found["todos"][0]["id"]) == (worker.pid, True, "t1")
    assert shown().splitlines()[1].split() == [name, "alive", "1/1", "project/g/t1", "Part", "1"]

    fleet.machines[0].lose_power()
    marks = fleet.kernel.bookmarks("user")
    beat = marks.get(f"worker/{name}")
    marks.set(f"worker/{name}", beat | {"seen_at": beat["seen_at"] - 600})
    assert "silent for 1" in shown()
    fleet.kernel.apply_transition(ReleaseTodo("t1"))
    assert ("silent" in shown(), "silent" in shown("--all")) == (False, True)
