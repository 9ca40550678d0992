"""Kill LoopX at each named point, and take away what it relies on."""

import re
import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import loopx_core as lx
from loopx_core.system.faults import POINTS
from loopx_core.testing import wait_until

TURN_POINTS = [point for point in POINTS if point.startswith("turn.")]
# A run's third transaction claims a turn. The next three start, snapshot and settle it.
WRITE_POINTS = [
    f"{point}:{n}" for point in POINTS if point.startswith("write.") for n in (3, 4, 5, 6)
]
BEFORE_THE_SNAPSHOT = ("turn.running", "turn.ran", "write.begun:5", "write.flushed:5")


def leftovers(project):
    """The agents of this project that are still alive."""
    lines = (" ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"]))
    return [line for line in lines if str(project.outside) in line]


@pytest.mark.parametrize("point", [*TURN_POINTS, "turn.checking:2", *WRITE_POINTS])
def test_a_run_goes_on_after_a_kill_at_any_point(loop, project, point):
    starts = project.outside / "starts"
    hang = f"{point == 'turn.running'} and turn == 1 and time.sleep(600)"
    script = f"open({str(starts)!r}, 'a').write('x'); write(todo, todo); print('working', flush=True); {hang}"
    loop.goal(script, todos=["One", "Two"], check="ls t1 t2")

    project.loopx("run", env={"LOOPX_FAULT": point}, code=-signal.SIGKILL)
    acknowledged = loop.state.head()
    assert loop.run() == "done"

    assert loop.state.evidence_by_id(f"e{acknowledged[0]}").signature == acknowledged[1]
    assert project.git("log", "--format=%s", "main..loopx/g").split() == ["Two", "One"]
    started = len(starts.read_text())
    # Killed between recording that the agent starts and starting it, LoopX cannot know which.
    unsure = point in ("turn.briefed", "write.committed:4")
    assert (
        loop.state.goal("g").spent.turns == started + unsure == sum(t.charged for t in loop.turns)
    )
    assert (leftovers(project), loop.state.turns(running=True)) == ([], [])
    assert started == (3 if point in BEFORE_THE_SNAPSHOT else 2)


@pytest.fixture
def finished(loop, project):
    """A goal with a file from each of two todos, and a commit that the owner has made since."""
    assert (
        loop.goal(command="echo $LOOPX_TURN >> $LOOPX_TODO", todos=["One", "Two"]).run() == "done"
    )
    project.commit({"mine": ""})
    return loop


def kill(project, point, *command):
    # At one point it is not the command that dies, but the process that moves the checkout.
    code = 1 if point == "merge.applying" else -signal.SIGKILL
    project.loopx(*command, env={"LOOPX_FAULT": point}, code=code)


@pytest.mark.parametrize("point", [point for point in POINTS if point.startswith("merge.")])
def test_a_killed_merge_happens_once(finished, project, point):
    commit = point != "merge.staged"

    kill(project, point, "goal", "merge", *([] if commit else ["--no-commit"]))
    lx.merge_goal(finished.kernel, commit=commit)
    if not commit:
        project.git("commit", "--no-edit")

    assert project.git("log", "--format=%B").count("LoopX-Todo: t1") == 1
    assert project.git("ls-files").split() == ["README.md", "mine", "t1", "t2"]
    assert project.git("status", "--porcelain") == ""
    assert not lx.is_unmerged(finished.state, finished.state.goal("g"))


@pytest.mark.parametrize(
    ("command", "lines"),
    [
        ("todo cancel t1", ["t2:turn-2"]),
        ("todo reopen t1 -m More", ["t1:turn-1", "t1:turn-3", "t2:turn-2"]),
        ("goal sync", ["t1:turn-1", "t2:turn-2"]),
    ],
)
def test_a_killed_change_is_whole_or_absent(finished, project, command, lines):
    before = finished.state.head(), project.git("for-each-ref")

    kill(project, "rewrite.prepared", *command.split())
    assert (finished.state.head(), project.git("for-each-ref")) == before

    kill(project, "rewrite.recorded", *command.split())
    for point in ("branch.moving", "branch.moved"):
        kill(project, point, "run")
    assert finished.run() == "done"
    assert project.git("rev-parse", "loopx/g") == finished.state.goal("g").head
    assert project.git("grep", "turn", "loopx/g").replace("loopx/g:", "").split() == lines


def test_a_sync_that_is_killed_before_its_check_is_finished_by_the_next(finished, project):
    kill(project, "sync.moved", "goal", "sync")

    assert "is done there" in lx.sync_goal(finished.kernel)


def test_a_power_cut_that_empties_the_record_of_a_branch_loses_nothing(finished, project):
    (finished.state.snapshots.with_name("branches") / "g").write_text("")

    lx.drop_todo(finished.kernel, "t1")

    assert project.git("log", "--format=%s", "main..loopx/g") == "Two"


@pytest.mark.parametrize("point", [point for point in POINTS if point.startswith("channel.")])
def test_a_killed_call_from_a_turn_counts_wholly_or_not_at_all(loop, project, point):
    call = f"test $LOOPX_TURN != turn-1 || loopx todo add Extra # {project.outside}"
    loop.goal(command=f"echo $LOOPX_TURN >> work; {call}", todos=["One"])

    kill(project, point, "run")
    assert loop.run() == "done"

    added = ["Extra"] if point == "channel.written" else []
    assert [todo.title for todo in loop.state.todos("g")] == ["One", *added]
    assert loop.landed("work").split() == [turn.id for turn in loop.turns]
    assert leftovers(project) == []


def test_every_fault_point_of_the_core_is_listed():
    sources = (path.read_text() for path in Path(lx.__file__).parent.rglob("*.py"))

    named = {name for text in sources for name in re.findall(r'fault_point\("(.+?)"\)', text)}

    assert named == set(POINTS)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_a_short_soak_finds_nothing_lost_doubled_or_left_running():
    soak = [sys.executable, "-m", "benchmarks.soak", "--kills", "70", "--seed", "1"]

    ran = subprocess.run(soak, cwd=Path(__file__).parents[1], capture_output=True, text=True)

    assert ran.returncode == 0, ran.stdout + ran.stderr


def test_the_old_agent_is_ended_and_its_work_kept(loop, project):
    loop.goal(
        "write(f'work{turn}', ''); print(flush=True); turn == 1 and (write(__file__ + '.up', ''), time.sleep(600))"
    )
    running = project.start("run")
    wait_until(lambda: list(project.outside.glob("*.up")))
    running.kill()
    running.wait()
    wait_until(lambda: not leftovers(project))

    assert loop.run() == "done"
    assert project.git("diff", "--name-only", "main", "loopx/g").split() == ["work1", "work2"]


def test_a_write_that_finds_no_room_says_so_and_leaves_the_state_whole(loop, project):
    loop.goal(todos=["One"])
    loop.kernel.close()
    # The limit on a file's size fails a write in the middle, as a full disk does.
    script = (
        "import resource, signal, sys; from loopx_core.cli import main;"
        "signal.signal(signal.SIGXFSZ, signal.SIG_IGN);"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (200_000,) * 2);"
        "sys.argv[1:] = ['todo', 'add', 'x' * 900_000]; sys.exit(main())"
    )

    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert (ran.returncode, ran.stderr.count("\n")) == (1, 1)
    assert "Free some disk space" in ran.stderr
    assert len(loop.proofs) == 1


@pytest.fixture
def halfway(project):
    """A goal with one todo landed, and one with unfinished work."""
    agent = project.agent("write(f'{todo}-{turn}', ''); turn == 2 and result(outcome='progress')")
    with project.kernel() as kernel:
        kernel.apply_transition(
            [
                lx.AddGoal("g", settings={"command": agent}),
                lx.AddTodo("g", "a"),
                lx.AddTodo("g", "b"),
            ]
        )
        for _ in range(2):
            lx.run(kernel, once=True)
    return project


def landed(project):
    project.loopx("run")
    project.loopx("verify")
    return project.git("diff", "--name-only", "main", "loopx/g").split()


@pytest.mark.parametrize("lost", ["workdirs", ".loopx", "branch"])
def test_what_can_be_made_again_is(halfway, loopx_home, lost):
    if lost == "branch":
        halfway.git("branch", "-D", "loopx/g")
    else:
        shutil.rmtree(loopx_home / "work" if lost == "workdirs" else halfway.root / lost)

    assert landed(halfway) == ["t1-1", "t2-2", "t2-3"]
    assert (halfway.root / ".loopx/STATE.md").exists()


def test_an_agent_that_deletes_its_workdir_deletes_no_work(loop):
    loop.goal("__import__('shutil').rmtree(os.getcwd()) if turn == 1 else write('new', '')")

    assert (loop.run(), loop.landed("README.md")) == ("done", "# A project")


def test_a_goal_that_is_run_from_a_copy_stays_with_its_checkout(halfway, tmp_path):
    original, halfway.root = halfway.root, shutil.copytree(halfway.root, tmp_path / "copy")

    halfway.loopx("run")

    assert "t2-3" in lx.git("ls-tree", "loopx/g", cwd=original)
    halfway.loopx("goal", "merge")
    assert ((halfway.root / "t2-3").exists(), (original / "t2-3").exists()) == (True, False)


def test_a_moved_project_goes_on(halfway, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    halfway.root = shutil.move(halfway.root, tmp_path / "elsewhere")

    assert landed(halfway) == ["t1-1", "t2-2", "t2-3"]


def test_a_deleted_project_folder_is_cloned_again(halfway, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lx.git("clone", "-q", "--single-branch", halfway.root, tmp_path / "clone")
    shutil.rmtree(halfway.root)
    halfway.root = tmp_path / "clone"

    assert landed(halfway) == ["t1-1", "t2-2", "t2-3"]


def test_a_lost_home_is_restored_from_the_project(halfway, loopx_home):
    shutil.rmtree(loopx_home)

    assert "loopx restore" in halfway.loopx("status", code=1).stderr
    halfway.loopx("restore")
    assert landed(halfway) == ["t1-1", "t2-3"]


def test_a_damaged_database_says_how_to_recover(halfway, loopx_home):
    for path in loopx_home.glob("store.db*"):
        path.unlink()
    (loopx_home / "store.db").write_bytes(b"damaged" * 1000)

    assert "Move it aside, then run `loopx restore`" in halfway.loopx("status", code=1).stderr
    (loopx_home / "store.db").unlink()
    halfway.loopx("restore")
    assert landed(halfway) == ["t1-1", "t2-2", "t2-3"]


@pytest.mark.parametrize("seconds", [-86400, 86400])
def test_a_clock_that_jumps_in_a_turn_loses_no_work(loop, monkeypatch, seconds):
    class Jumper:
        def run(self, request):
            real = lx.Kernel.open().store.reader().__class__.now
            monkeypatch.setattr(
                type(request.kernel.store.reader()), "now", lambda this: real(this) + seconds
            )
            request.kernel.record_evidence(lx.Note("test.jump", "The clock jumped."))
            wait_until(lambda: request.kernel.state().evidence(kind="todo.renewed"))
            (request.workdir / "new").touch()
            return lx.Receipt()

    loop.kernel.register("jumper", Jumper(), "provider")
    loop.goal(provider="jumper")

    assert (loop.run(jobs=2), len(loop.turns)) == ("done", 1)


@pytest.mark.parametrize(
    "tampering",
    [
        "UPDATE journal SET payload = replace(payload, 'One', 'Own')",
        "UPDATE journal SET actor = 'agent' WHERE seq = 2",
        "DELETE FROM journal WHERE seq = 2",
        "UPDATE subjects SET body = replace(body, 'One', 'Own')",
    ],
)
def test_verify_finds_tampering(project, kernel, loopx_home, tampering):
    kernel.apply_transition([lx.AddGoal("g"), lx.AddTodo("g", "One")])
    with sqlite3.connect(loopx_home / "store.db") as database:
        database.execute(tampering)

    assert project.loopx("verify", code=1).stderr.startswith("Error: ")


def test_recovery_goes_by_how_the_turn_ran_not_by_the_next_runs_flags(loop, project):
    loop.goal("write(f'work{turn}', '')")
    project.loopx("run", env={"LOOPX_FAULT": "turn.ran"}, code=-signal.SIGKILL)

    assert "unfinished work in a workdir" in project.loopx("run", "--in-place", code=1).stderr
    assert (loop.run(), loop.landed("work1")) == ("done", "")


def test_a_folder_that_now_holds_another_project_is_not_taken_for_the_old_one(
    project, kernel, tmp_path, monkeypatch
):
    kernel.apply_transition(lx.AddGoal("g"))
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(project.root)
    lx.git("init", "-q", project.root)
    project.commit({}, "Another root")

    assert lx.Kernel.open(project.outside).for_project(kernel.project_id).root is None
