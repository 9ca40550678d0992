"""What a release stored must open in every later one. The files in formats/ never change."""

import gzip
from pathlib import Path

import pytest

import loopx_core as lx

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
