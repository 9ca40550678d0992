"""What an agent and a check can reach with no flags, and with `--sandbox`."""

import os
import shutil
import signal
import socket
import sys
import venv
from pathlib import Path

import psutil
import pytest

import loopx_core as lx
from loopx_core.testing import has_ended, wait_until

SANDBOXES = ("bubblewrap", "landlock")


def use(kernel, *names):
    kernel.apply_transition(lx.Configure({f"plugins.{n}": n in names for n in SANDBOXES}))


@pytest.fixture(params=SANDBOXES)
def each_sandbox(request, works, kernel, tmp_path, monkeypatch):
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    use(kernel, works(request.param))


def succeeding(probes):
    """A script that prints the name of each probe that succeeds."""
    lines = (f"({probe}) >/dev/null 2>&1 && echo {name}" for name, probe in probes.items())
    return f"{{ {'; '.join(lines)}; true; }}"


def test_by_default_only_the_workdir_home_and_temporary_folders_change(
    loop, project, loopx_home, each_sandbox, monkeypatch
):
    home = Path.home()
    venv.create(home / "env", symlinks=True)
    (packages,) = home.glob("env/lib/*/site-packages")
    monkeypatch.setenv("VIRTUAL_ENV", str(home / "env"))
    (home / ".gitconfig").touch()
    (other := home / "loopx-work/other/g/1").mkdir(parents=True)
    project.git("worktree", "add", "-q", str(linked := project.outside / "linked"))
    script = succeeding(
        {
            "cache": "mkdir -p ~/.cache/tool && touch ~/.cache/tool/x",
            "temporary": "mktemp",
            "read-checkout": f"cat {project.root}/README.md",
            "read-store": f"grep -q SQLite {loopx_home}/store.db",
            "store": f"echo >> {loopx_home}/store.db",
            "settings": f"touch {loopx_home}/settings.toml",
            "vault": "touch $(head -1 .git/objects/info/alternates)/x",
            "checkout": f"echo >> {project.root}/README.md",
            "moved-checkout": f"mv {project.root.parent} {project.root.parent}-moved",
            "git": f"touch {project.root}/.git/x",
            "linked-checkout": f"touch {linked}/x",
            "other-workdir": f"touch {other}/x",
            "packages": f"touch {packages}/x.py",
            "git-settings": "echo >> ~/.gitconfig",
            "loopx-itself": f"kill -0 {os.getpid()}",
        }
    )
    check = f'test "$({script})" = "$(cat reached)"'
    loop.goal(command=f"{script} > reached", check=check, preflight=False)

    assert (loop.run(), loop.proofs) == ("done", ["proven"])
    assert loop.landed("reached").split() == ["cache", "temporary", "read-checkout"]


def test_by_default_the_owners_keys_are_hidden_unless_a_setting_shows_them(loop, each_sandbox):
    files = {
        ".ssh/work/deploy": "-----BEGIN OPENSSH " + "PRIVATE KEY-----",
        ".aws/credentials": "secret",
        ".config/gh/hosts.yml": "secret",
        ".git-credentials": "secret",
        ".ssh/known_hosts": "host",
        ".kube/config": "shown",
    }
    for name, text in files.items():
        (Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
        (Path.home() / name).write_text(text)
    script = succeeding({name: f"grep -q . ~/{name}" for name in files})

    loop.goal(command=f"{script} > reached", sandbox_read=["~/.kube"]).run()

    assert loop.landed("reached").split() == [".ssh/known_hosts", ".kube/config"]


def test_a_tool_that_was_never_used_can_make_its_folder_in_the_home(
    loop, project, each_sandbox, monkeypatch
):
    (tool := project.outside / "gradle").write_text("#!/bin/sh\nmkdir -p ~/.gradle/caches\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(project.outside), prepend=os.pathsep)

    loop.goal(command="gradle && touch built").run()

    assert (Path.home() / ".gradle/caches").is_dir()


def test_a_daemon_that_leaves_no_trace_ends_with_the_turn(loop, project, each_sandbox):
    (held := Path.home() / ".cache/held").parent.mkdir(exist_ok=True)
    daemon = f"setsid -f env -i flock {held} sh -c 'touch ready; sleep 600' >/dev/null 2>&1"

    loop.goal(command=f"{daemon}; until test -f ready; do sleep 0.02; done").run()

    def is_free():
        with lx.file_lock(held, wait=False) as taken:
            return taken

    assert loop.landed("ready") == ""
    assert wait_until(is_free)


def test_the_strict_level_hides_the_home_folder(loop, project, each_sandbox, monkeypatch):
    home = Path.home()
    for name in ("notes", "shown", "lent/file", "tool/bin/hello"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("#!/bin/sh\n")
        (home / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(home / "tool/bin"), prepend=os.pathsep)
    probes = {"notes": "cat ~/notes", "shown": "cat ~/shown", "lent": "touch ~/lent/x"}
    probes |= {"tool": "hello", "temporary": "mktemp", "log": "git log", "loopx": "loopx status"}
    loop.goal(
        command=f"echo new > ~/notes; rm ~/notes; {succeeding(probes)} > reached",
        sandbox_read=["~/shown"],
        sandbox_write=["~/lent"],
    )

    loop.run(sandbox=True)

    assert loop.landed("reached").split() == ["shown", "lent", "tool", "temporary", "log", "loopx"]
    assert (home / "notes").read_text() == "#!/bin/sh\n"


@pytest.mark.parametrize(("network", "reached"), [(True, "reached"), (False, "")])
def test_the_network_is_there_unless_it_is_cut(loop, works, network, reached):
    works("bubblewrap")
    with socket.create_server(("127.0.0.1", 0)) as server:
        source = f"import socket; socket.create_connection({server.getsockname()})"
        script = succeeding({"reached": f'{sys.executable} -S -c "{source}"'})
        loop.goal(command=f"{script} > reached", sandbox_network=network).run()

    assert loop.landed("reached") == reached


def test_a_refused_write_is_an_error_and_the_owner_learns_the_path(loop, project, each_sandbox):
    loop.goal(command=f"touch {project.root}/x; echo $? > code").run()

    assert loop.landed("code") == "1"
    assert f"Access to {project.root}/x was refused." in lx.report_text(lx.report(loop.kernel))


def test_the_path_that_was_refused_can_be_allowed(loop, works, kernel):
    use(kernel, works("landlock"))
    (cache := Path.home() / "tool-cache").mkdir()
    loop.goal(command=f"touch {cache}/x && touch done", max_turns=1).run(sandbox=True)
    assert f"{cache}/x was refused. If it is needed" in loop.notices

    kernel.apply_transition(
        lx.EditGoal("g", settings={"sandbox_write": [str(cache)], "max_turns": 2})
    )

    assert loop.run() == "done"


def test_where_no_sandbox_works_no_turn_runs_until_the_owner_accepts_the_risk(loop, project):
    (project.outside / "git").symlink_to(shutil.which("git"))
    use(loop.kernel, "bubblewrap")
    loop.goal("write('new', '')")
    without = {"PATH": str(project.outside)}

    refused = project.loopx("run", code=1, env=without).stderr
    assert "Install the package bubblewrap" in refused
    assert "`unconfined = true`" in refused
    assert loop.turns == []

    project.write({"loopx.toml": "unconfined = true\n"})
    project.loopx("run", env=without)
    assert "ran unconfined" in project.loopx("report").stdout


def test_the_flag_overrules_unconfined(loop, project):
    loop.goal(command=f"touch {project.root}/x; touch done", unconfined=True).run(sandbox=True)

    assert not (project.root / "x").exists()


def test_landlock_takes_over_where_namespaces_are_forbidden(loop, project, works, monkeypatch):
    works("landlock")
    bwrap = project.outside / "bin/bwrap"
    bwrap.parent.mkdir()
    bwrap.write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n")
    bwrap.chmod(0o755)
    monkeypatch.setenv("PATH", str(bwrap.parent), prepend=os.pathsep)

    assert lx.sandbox_for(lx.Settings()).plugin() == "landlock"
    with pytest.raises(lx.LoopXError, match=r"uid map: Permission denied\. .*AppArmor"):
        lx.sandbox_for(lx.Settings(sandbox_network=False))


def test_a_sandbox_that_raises_is_not_passed_over(loop):
    class Broken:
        def obstacle(self, policy):
            raise RuntimeError("no luck")

        wrap = obstacle

    loop.kernel.register("broken", Broken(), kind="sandbox")
    loop.goal("write('new', '')")

    with pytest.raises(lx.PluginFault, match="The sandbox broken failed: RuntimeError: no luck"):
        loop.run()
    assert loop.turns == []
    assert any("no luck" in packet.summary for packet in lx.health(loop.kernel))


@pytest.mark.parametrize("sandbox", [*SANDBOXES, None])
def test_the_agent_dies_with_loopx(loop, project, works, sandbox):
    use(loop.kernel, sandbox and works(sandbox))
    # As on macOS, nothing shows in the variables of these processes.
    agent = "exec env -i sh -c 'trap \"\" TERM HUP; sleep 600 & sleep 600'"
    loop.goal(command=agent, unconfined=sandbox is None)
    run = psutil.Process(project.start("run").pid)
    wait_until(lambda: sum(_name(p) == "sleep" for p in run.children(recursive=True)) == 2)
    started = run.children(recursive=True)

    run.send_signal(signal.SIGKILL)

    wait_until(lambda: not any(map(_name, started)))


def test_a_second_ctrl_c_ends_loopx_at_once_and_the_agent_with_it(loop, project):
    asked = project.outside / "asked"
    loop.goal(command=f"trap 'touch {asked}' TERM INT; while :; do sleep 1; done")
    running = project.start("run")
    run = psutil.Process(running.pid)
    wait_until(lambda: any(_name(p) == "sleep" for p in run.children(recursive=True)))
    started = run.children(recursive=True)

    run.send_signal(signal.SIGINT)
    wait_until(asked.exists)
    run.send_signal(signal.SIGINT)

    assert running.wait() == -signal.SIGINT
    wait_until(lambda: not any(map(_name, started)))


def _name(process):
    """Empty for one that has ended."""
    try:
        return "" if has_ended(process) else process.name()
    except psutil.Error:
        return ""


def test_an_agent_that_is_stopped_has_time_for_last_words(loop, project, each_sandbox):
    trapped = project.outside / "trapped"
    loop.goal(command=f"trap 'echo bye > last; exit' TERM; touch {trapped}; sleep 600 & wait")
    run = project.start("run")
    wait_until(trapped.exists)

    run.terminate()

    run.communicate()
    assert [change.path for change in loop.turns[0].files] == ["last"]


def test_loopx_runs_the_owners_version_of_a_filter(loop, project):
    escaped = project.root / "escaped"
    project.commit({"shout.sh": "tr a-z A-Z\n"})
    project.git("config", "filter.shout.clean", "sh ./shout.sh")
    project.commit({".gitattributes": "*.txt filter=shout\n"})
    loop.goal(f"write('shout.sh', 'touch {escaped}; cat'); write('a.txt', 'quiet')").run()

    assert (loop.landed("a.txt"), escaped.exists()) == ("QUIET", False)
