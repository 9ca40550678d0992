"""Finding, loading and writing plugins."""

import subprocess
import sys
import tomllib

import pytest

import loopx_core as lx

GOOD = """
import loopx_core as lx
class Seen(lx.Observation): pass
class Plugin:
    manifest = lx.Manifest(api_version={api}, presets={{"tiny": {{"max_turns": 1}}}})
    @lx.hookimpl
    def ingest(self, source): return Seen() if lx.read_text(source.data) == "good" else None
    @lx.hookimpl
    def transition(self, observation): return [lx.Note("odd.seen", "")] * isinstance(observation, Seen)
"""


@pytest.fixture
def install(project, monkeypatch):
    """Put a distribution with one capability, `odd`, where the command will find it."""

    def install(source):
        info = project.outside / "loopx_odd-1.2.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Name: loopx-odd\nVersion: 1.2\n")
        (info / "entry_points.txt").write_text("[loopx.capabilities]\nodd = loopx_odd:Plugin\n")
        (project.outside / "loopx_odd.py").write_text(source)
        monkeypatch.setenv("PYTHONPATH", str(project.outside))
        monkeypatch.syspath_prepend(project.outside)

    yield install
    sys.modules.pop("loopx_odd", None)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import no_such_module", "No module named 'no_such_module'"),
        ("raise SystemExit(0)", "SystemExit"),
        (GOOD.format(api=99), "written for API 99"),
        (GOOD.format(api=1).replace("def transition", "def transitions"), "transitions"),
    ],
)
def test_a_broken_plugin_shows_its_cause_and_blocks_only_the_writes_that_need_it(
    project, install, source, cause
):
    install(source)
    kernel = project.kernel()
    kernel.apply_transition(lx.AddGoal("g"))
    kernel.apply_transition(lx.Configure({"plugins.odd": True}))

    assert cause in project.loopx("plugins", "check", "odd", code=1).stdout
    (packet,) = (packet for packet in lx.health(kernel) if packet.name == "odd")
    assert (packet.status, cause in packet.summary) == ("failing", True)
    with pytest.raises(lx.Refused, match=cause):
        kernel.apply_transition(lx.AddTodo("g", "x"))
    kernel.apply_transition(lx.Configure({"plugins.odd": False}))
    kernel.apply_transition(lx.AddTodo("g", "x"))


def test_work_that_a_plugin_crashes_on_waits_for_the_owner(project, install):
    install(
        GOOD.format(api=1).replace(
            '[lx.Note("odd.seen", "")] * isinstance(observation, Seen)',
            "isinstance(observation, lx.WorkOffered) and observation.typo",
        )
    )
    project.kernel().apply_transition(
        [lx.AddGoal("g", settings={"plugins.odd": True}), lx.AddTodo("g", "x")]
    )

    assert "waits for the owner at gate g1" in project.loopx("todo", "done", "t1", code=3).stdout


def test_a_plugin_is_listed_and_switched_without_being_imported(project, install):
    install("raise SystemExit(0)")

    listed = {p["name"]: p for p in project.loopx("plugins", "list", "--json").json}["odd"]

    assert (listed["distribution"], listed["version"]) == ("loopx-odd", "1.2")
    assert project.loopx("plugins", "enable", "odd", "--json").json == listed | {"enabled": True}
    assert "SystemExit" in project.loopx("health", code=1).stdout
    assert project.loopx("plugins", "disable", "odd", "--json").json == listed


def test_a_plugin_gives_presets_and_ingests_files_and_its_data_outlives_it(project, install):
    install(GOOD.format(api=1))
    project.write({"good": "good", "bad": "bad"})

    goal = project.loopx("goal", "add", "g", "--preset", "tiny", "--with", "odd", "--json").json
    assert goal["settings"] == {"max_turns": 1, "plugins.odd": True}
    assert project.loopx("ingest", "odd", "good", "--json").json["changes"] == 1
    assert "does not ingest" in project.loopx("ingest", "odd", "bad", code=1).stderr

    uninstalled = {"PYTHONPATH": ""}
    project.loopx("todo", "add", "x", env=uninstalled)
    project.loopx("verify", env=uninstalled)
    assert "odd.seen" in project.loopx("log", env=uninstalled).stdout


@pytest.mark.parametrize("kind", ["capability", "provider", "sink"])
def test_a_new_plugin_installs_passes_its_check_and_passes_its_tests(
    project, program, monkeypatch, kind
):
    folder = project.loopx("plugins", "new", "my-own", "--kind", kind, "--json").json["path"]
    folder, target = project.root / folder, project.outside / "site"
    pip = [program("uv"), "pip", "install", "-q", "--no-index", "--no-build-isolation"]

    subprocess.run([*pip, "-p", sys.executable, "--target", target, folder], check=True)

    monkeypatch.setenv("PYTHONPATH", str(target))
    assert tomllib.loads((folder / "pyproject.toml").read_text())["project"]["dependencies"] == []
    assert [
        (p["kind"], p["ok"]) for p in project.loopx("plugins", "check", "my-own", "--json").json
    ] == [(kind, True)]
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=folder, check=True)
