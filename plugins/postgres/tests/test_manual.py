"""The README's examples, as typed."""

import subprocess

import pytest

from loopx_core import AddGoal, AddTodo, Kernel, LoopXError, Note, PutRecord, git, run, verify
from loopx_core.testing import wait_until

EXAMPLE_URL = "postgresql://loopx:PASSWORD@db.example.com/loopx"


def shell(script, url, cwd="."):
    script = script.replace(EXAMPLE_URL, url).replace("my-agent", "'touch made'")
    done = subprocess.run(["sh", "-ec", script], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_first_use(empty_url, project, manual):
    remote, clone = project.outside / "remote.git", project.outside / "clone"
    git("init", "-q", "--bare", "-b", "main", remote)
    project.git("remote", "add", "origin", str(remote))
    project.git("push", "-qu", "origin", "main")
    git("config", "--global", "user.name", "Owner")
    git("config", "--global", "user.email", "owner@example.invalid")
    _install, prepare, work, collect, *_ = manual("sh")

    shell(prepare.replace("make test", "test -e made"), empty_url)
    git("clone", "-q", remote, clone)
    script = work.replace(EXAMPLE_URL, empty_url).replace("loopx run", "exec loopx run")
    script = f"export LOOPX_HOME={project.outside}/home\n{script}"
    with subprocess.Popen(["sh", "-ec", script], cwd=clone) as worker:
        try:
            kernel = project.kernel()
            wait_until(lambda: kernel.state().goal().state == "done", 240)
            assert "alive" in shell(collect, empty_url)
        finally:
            worker.terminate()
    assert (project.root / "made").exists()


def test_a_project_moves_there_and_back_with_the_same_signatures(
    store_url, project, manual, monkeypatch
):
    monkeypatch.delenv("LOOPX_STORE")
    there, back = manual("sh")[-2:]
    with project.kernel() as local:
        local.apply_transition([AddGoal("NUL \0 🦉", id="g", settings={"command": "date > made"})])
        local.for_capability("c").apply_transition(PutRecord("k", "private"))
        local.record_evidence(Note("test.note", "of the user"), scope="user")
        run(local)
        before = verify(local)

    shell(there, store_url)
    with Kernel.open(store=store_url) as moved:
        assert verify(moved) == before
        assert moved.state().head("user") == local.state().head("user")
        assert moved.for_capability("c").state().record("k").value == "private"
        moved.apply_transition(AddTodo("g", "Added in PostgreSQL"))
        after = verify(moved)
    with pytest.raises(LoopXError, match="lacks history"):
        project.kernel()

    monkeypatch.setenv("LOOPX_STORE", store_url)
    shell(back, store_url)
    monkeypatch.delenv("LOOPX_STORE")
    assert verify(project.kernel()) == after != before
