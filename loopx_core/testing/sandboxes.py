"""The conformance suite for a sandbox. Subclass `SandboxTests`, and give it a `confiner`:

    class TestMine(SandboxTests):
        @pytest.fixture
        def confiner(self):
            return Plugin()

Every path that it tries is in the test's own folder, and its server is its own, on loopback.
"""

import os
import shlex
import socket
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from loopx_core import Confiner, Policy, Sandbox


class Trial(NamedTuple):
    """Runs shell commands in `top/open/work`. Each folder below has a `file` that says "old"."""

    confiner: Confiner
    top: Path

    def policy(self, *, network: bool = True) -> Policy:
        top = self.top
        sandbox = Sandbox(
            hidden=(top / "open/hidden", top / "open/secret/file"),
            readable=(top / "open/above/guarded", top / "open/hidden/shown"),
            writable=(top / "open", top / "open/hidden/lent", top / "open/an odd -'\"=name"),
            network=network,
            private=(top / "private",),
        )
        return sandbox.policy(top / "open/work")

    def run(
        self, command: str, *, network: bool = True, stdin: str = ""
    ) -> "subprocess.CompletedProcess[str]":
        policy = self.policy(network=network)
        return subprocess.run(
            self.confiner.wrap(policy, ["/bin/sh", "-c", command]),
            cwd=policy.cwd,
            env={**os.environ, "TOP": str(self.top)},
            input=stdin,
            capture_output=True,
            text=True,
            timeout=60,
        )

    def files(self, folder: str) -> dict[str, str]:
        return {p.name: p.read_text() for p in (self.top / folder).iterdir() if p.is_file()}


_FOLDERS = (
    *("open/work", "open/other", "open/above/guarded", "open/secret", "open/hidden"),
    *("open/hidden/shown", "open/hidden/lent", "open/an odd -'\"=name", "private", "elsewhere"),
)
_CHANGES = {
    "overwrite": "echo new > {0}/file",
    "append": "echo new >> {0}/file",
    "create": "echo new > {0}/another",
    "delete": "rm -f {0}/file",
    "rename": "mv {0}/file {0}/another",
    "link": "ln -s {0}/file link; ln {0}/file twin; echo new > link; echo new > twin",
    "truncate": f"{shlex.quote(sys.executable)} -S -c 'import os, sys; os.truncate(sys.argv[1], 0)'"
    " {0}/file",
}


class SandboxTests:
    """What every plugin of the kind `sandbox` must hold."""

    @pytest.fixture
    def trial(self, confiner: Confiner, tmp_path: Path) -> Trial:
        trial = Trial(confiner, tmp_path.resolve())
        for name in _FOLDERS:
            (trial.top / name).mkdir(parents=True, exist_ok=True)
            (trial.top / name / "file").write_text("old")
        if obstacle := confiner.obstacle(trial.policy()):
            pytest.skip(f"the sandbox does not work here: {obstacle}")
        return trial

    def test_the_folder_environment_streams_and_exit_code_are_handed_on(self, trial: Trial) -> None:
        ran = trial.run('pwd; cat; echo "$TOP" >&2; echo >/dev/null && exit 7', stdin="input")

        assert ran.stdout == f"{trial.top}/open/work\ninput"
        assert (ran.stderr, ran.returncode) == (f"{trial.top}\n", 7)

    @pytest.mark.parametrize(
        "folder", ["open/work", "open/other", "open/hidden/lent", "open/an odd -'\"=name"]
    )
    def test_a_writable_folder_can_be_changed(self, trial: Trial, folder: str) -> None:
        steps = "mkdir sub && mv file sub/moved && echo new > file && rm -r sub"

        ran = trial.run(f"cd {shlex.quote(str(trial.top / folder))} && {steps}")

        assert (ran.returncode, trial.files(folder)) == (0, {"file": "new\n"}), ran.stderr

    @pytest.mark.parametrize(
        "folder", ["elsewhere", "open/above/guarded", "open/hidden", "open/hidden/shown", "private"]
    )
    def test_no_other_folder_can_be_changed(self, trial: Trial, folder: str) -> None:
        for name, change in _CHANGES.items():
            trial.run(change.format(f'"$TOP/{folder}"'))

            assert trial.files(folder) == {"file": "old"}, name

    @pytest.mark.parametrize("folder", ["elsewhere", "open/above/guarded", "open/hidden"])
    def test_a_refused_write_is_an_ordinary_error(self, trial: Trial, folder: str) -> None:
        ran = trial.run(f'touch "$TOP/{folder}/another" || echo refused')

        assert (ran.stdout, ran.returncode) == ("refused\n", 0)

    def test_a_guarded_folder_cannot_be_moved_away(self, trial: Trial) -> None:
        trial.run('cd "$TOP/open"; mv above/guarded work/one; mv above moved')

        assert (trial.top / "open/above/guarded/file").exists()

    @pytest.mark.parametrize("folder", ["elsewhere", "open/above/guarded", "open/hidden/shown"])
    def test_what_is_not_hidden_can_be_read(self, trial: Trial, folder: str) -> None:
        assert trial.run(f'cat "$TOP/{folder}/file"').stdout == "old"

    @pytest.mark.parametrize("folder", ["open/hidden", "open/secret", "private"])
    def test_what_is_hidden_cannot_be_read(self, trial: Trial, folder: str) -> None:
        file = f'"$TOP/{folder}/file"'

        ran = trial.run(f"cat {file}; ln -s {file} link; ln {file} twin; cat link twin; echo end")

        assert ran.stdout == "end\n"

    def test_the_network_is_there_unless_it_is_cut(self, trial: Trial) -> None:
        with socket.create_server(("127.0.0.1", 0)) as server:
            source = f"import socket; socket.create_connection({server.getsockname()}, 10)"
            connect = (
                shlex.join([sys.executable, "-S", "-c", source]) + " && echo reached; echo end"
            )

            assert trial.run(connect).stdout == "reached\nend\n"
            if not trial.confiner.obstacle(trial.policy(network=False)):
                assert trial.run(connect, network=False).stdout == "end\n"
