"""What a release stored must open in every later one. The files in formats/ never change."""

import gzip
from pathlib import Path

import pytest
from click.testing import CliRunner
from loopx_workspace.testing import Workspace

import loopx_core as lx
from loopx_core.cli import loopx

FORMATS = Path(__file__).with_name("formats")


def assert_whole(kernel):
    """Each file holds one story: a proven todo, a question, a record and an erased note."""
    (project,) = kernel.projects()
    kernel = kernel.for_project(project.id)
    state = kernel.state()

    assert lx.verify(kernel).withheld == 1
    assert [(todo.title, todo.status, todo.proof) for todo in state.todos("g")] == [
        ("One", "done", "proven"),
        ("Two 中文", "blocked", None),
        ("Three", "blocked", None),
    ]
    assert (state.settings("g").max_turns.window, state.goal("g").spent.tokens) == (86400, 20)
    assert [(turn.result, turn.outcome) for turn in state.turns("g")] == [
        ("success", "blocked"),
        ("success", "done"),
    ]
    assert state.todo("t2").progress.handoff.next == "Go on"
    assert kernel.for_capability("notes").state().record("k").value == {"n": 1}
    kernel.apply_transition(lx.ResolveGate("g1", approve=True))
    assert lx.should_run(kernel.state())["task_id"] == "t2"


@pytest.mark.parametrize("store", sorted(FORMATS.glob("store-*.db.gz")), ids=lambda path: path.name)
def test_a_store_of_each_released_format_opens_whole(project, loopx_home, store):
    loopx_home.mkdir()
    (loopx_home / "store.db").write_bytes(gzip.decompress(store.read_bytes()))

    assert_whole(project.kernel())


@pytest.mark.parametrize(
    "export", sorted(FORMATS.glob("export-*.jsonl")), ids=lambda path: path.name
)
def test_an_export_of_each_released_format_restores_whole(project, export):
    project.loopx("restore", export)

    assert_whole(project.kernel())


# What the plugins' store holds, by the command or the page that shows it.
COMMANDS = {
    "memory list": ("Never edit generated files", "Prefer small commits", "+1 -0"),
    "memory recall slows": ("Light bends",),
    "import plan.md --json": ('"items": 2', '"added": 0'),
    "content show hello": (
        "verified (site/hello.md)",
        "approved by owner at g1",
        "The first page.",
    ),
    "fix show bug": ("committed", "Proven.", "sum.txt"),
    "team list": ("builder", "40/day", "1 turn"),
    "team results --all": ("Build it", "reported"),
    "ask --history": ("What finished?", "Goal build is done"),
    "session list --all": ("helper", "albums"),
    "token list": ("dashboard", "viewer"),
    "eval show r1": ("1 of 1 cases pass",),
    "agent-os show learn-sage-dm-sage": ("loop.learn.cards.add", "It slows down."),
    "learn search light": ("optics.md",),
}
PAGES = {
    "/rooms/dm-sage": ("Why does light bend?", "It slows down."),
    "/cards": ("Why does light bend?",),
    "/canvas": ("Slower means bent.",),
    "/progress": ("Read the source", "A guess"),
}


@pytest.mark.parametrize(
    "store", sorted(FORMATS.glob("plugins-*.db.gz")), ids=lambda path: path.name
)
def test_what_the_plugins_stored_in_each_release_opens_whole(project, loopx_home, store):
    loopx_home.mkdir()
    (loopx_home / "store.db").write_bytes(gzip.decompress(store.read_bytes()))
    plan = "# Albums\n\n- [x] Set up\n- [ ] Add the model\n"
    project.write({"loopx.toml": 'project_id = "formats"', "plan.md": plan})

    shown = {command: CliRunner().invoke(loopx, command).output for command in COMMANDS}
    with Workspace(project.kernel()) as server:
        get = server.client().get
        shown |= {path: get(server.url(path, plugin="learning")).text for path in PAGES}

    wanted = COMMANDS | PAGES
    assert [
        (text, shown[where])
        for where in wanted
        for text in wanted[where]
        if text not in shown[where]
    ] == []
    assert lx.verify(project.kernel()).withheld == 0
