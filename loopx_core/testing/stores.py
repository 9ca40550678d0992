"""The suite that every store must pass.

Subclass `StoreConformance` in a test module, and give it a fixture `store_url` that yields the
URL of an empty store.
"""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from loopx_core import (
    AddGoal,
    AddTodo,
    DeleteRecord,
    Entry,
    EntryQuery,
    Kernel,
    Note,
    PutRecord,
    Refused,
    Row,
    RowQuery,
    Store,
    claim_todo,
    git,
    verify,
)
from loopx_core.store import archive

__all__ = ["StoreConformance"]

_AWKWARD = "NUL \0, lone \ud800, emoji 🦉, 中文, quote ' and percent %s ?"


def _row(id: str, goal: str = "g", state: str = "a", rank: float = 0, seq: int = 1) -> Row:
    return Row("thing", id, goal, state, rank, seq, "{}")


def _entry(seq: int, **fields: str) -> Entry:
    blank = Entry(
        seq, seq, 1_800_000_000_000, "k", "owner", *[""] * 6, "d", "d", f"s{seq}", "{}", None
    )  # type: ignore[call-arg]
    return blank._replace(**fields)  # type: ignore[arg-type]


class StoreConformance:
    @pytest.fixture
    def owner(self, store_url: str, tmp_path: Path) -> Iterator[Kernel]:
        git("init", "-q", tmp_path)  # Or a project above it would be opened.
        with Kernel.open(tmp_path, store=store_url) as kernel:
            yield kernel

    @pytest.fixture
    def store(self, owner: Kernel) -> Store:
        return owner.store

    def test_rows_are_replaced_counted_and_deleted(self, store: Store) -> None:
        with store.write("c") as writer:
            writer.put("c", [_row("1"), _row("2"), _row("3", goal="h")])
            writer.put("c", [_row("2", state="b", rank=4 * 2**44 + 1)])
            writer.delete("c", "thing", "3")
            assert writer.row("c", "thing", "2") == _row("2", state="b", rank=4 * 2**44 + 1)
        reader = store.reader()
        assert sorted(map(tuple, reader.counts("c", "thing"))) == [("g", "a", 1), ("g", "b", 1)]
        assert reader.types("c") == ["thing"]
        assert reader.row("c", "thing", "3") is None
        assert reader.row("other", "thing", "1") is None

    @pytest.mark.parametrize(
        ("query", "ids"),
        [
            (RowQuery("thing"), "é a/b B a"),
            (RowQuery("thing", "id"), "B a a/b é"),
            (RowQuery("thing", "seq", reverse=True, limit=2), "é a/b"),
            (RowQuery("thing", goal="g", state="a"), "B a"),
            (RowQuery("thing", not_state="a", since=3), "é"),
            (RowQuery("thing", "id", prefix="a", after_id="a"), "a/b"),
            (RowQuery("thing", "id", before_id="a"), "B"),
            (RowQuery("thing", above_rank=2.5), "B a"),
            (RowQuery("thing", link="x"), "é a"),
        ],
    )
    def test_rows_are_found_and_sorted_by_code_point(
        self, store: Store, query: RowQuery, ids: str
    ) -> None:
        rows = [
            _row("a", rank=4)._replace(links=("x",)),
            _row("B", rank=3, seq=2),
            _row("a/b", state="b", rank=2, seq=3),
        ]
        with store.write("c") as writer:
            writer.put("c", [*rows, _row("é", state="b", rank=1, seq=4)._replace(links=("x", "y"))])
        assert [row.id for row in store.reader().rows("c", query)] == ids.split()

    def test_links_change_only_when_given(self, store: Store) -> None:
        with store.write("c") as writer:
            writer.put("c", [_row(id)._replace(links=("x",)) for id in "123"])
            writer.put("c", [_row("1"), _row("2")._replace(links=())])
            writer.delete("c", "thing", "3")
            writer.put("c", [_row("3")])
        assert [row.id for row in store.reader().rows("c", RowQuery("thing", link="x"))] == ["1"]

    @pytest.mark.parametrize(
        ("query", "seqs"),
        [
            (EntryQuery(since=1, before=4), [2, 3]),
            (EntryQuery(reverse=True, limit=1), [4]),
            (EntryQuery(kind="other"), [2]),
            (EntryQuery(goal="g", todo="t"), [3]),
            (EntryQuery(subject="todo/t"), [3]),
            (EntryQuery(key="once"), [1]),
            (EntryQuery(public_or=""), [1, 2, 3]),
            (EntryQuery(public_or="mine"), [1, 2, 3, 4]),
        ],
    )
    def test_entries_are_found(self, store: Store, query: EntryQuery, seqs: list[int]) -> None:
        entries = [
            _entry(1, key="once"),
            _entry(2, kind="other", goal="g"),
            _entry(3, goal="g", todo="t", subject="todo/t"),
        ]
        entries.append(_entry(4, public_digest="", capability="mine"))
        with store.write("c") as writer:
            writer.append("c", entries)
        assert store.reader().entries("c", query) == [entries[seq - 1] for seq in seqs]
        assert (store.reader().head("c"), store.reader().head("other")) == ((4, "s4"), (0, ""))

    def test_a_failed_block_is_undone(self, store: Store) -> None:
        def fail_within(block: object, id: str) -> None:
            with block:  # type: ignore[attr-defined]
                writer.put("c", [_row(id)])
                raise KeyError

        with store.write("c") as writer:
            writer.put("c", [_row("kept")])
            with pytest.raises(KeyError):
                fail_within(writer.savepoint(), "undone")
        try:
            with store.write("c") as writer:
                writer.append("c", [_entry(1)])
                raise KeyError
        except KeyError:
            assert store.reader().head("c") == (0, "")
        assert [row.id for row in store.reader().rows("c", RowQuery("thing"))] == ["kept"]

    def test_a_snapshot_sees_one_moment(self, owner: Kernel, store: Store) -> None:
        owner.record_evidence(Note("test.note", "first"))
        with store.snapshot() as reader, ThreadPoolExecutor(1) as pool:
            before = reader.head(owner.project_id)
            pool.submit(owner.record_evidence, Note("test.note", "second")).result()
            assert reader.head(owner.project_id) == before
        assert store.reader().head(owner.project_id)[0] == before[0] + 1

    def test_a_waiter_wakes_for_a_commit(self, owner: Kernel, store: Store) -> None:
        version = store.wait(None, 0)
        assert store.wait(version, 0.05) == version
        writer = threading.Timer(0.1, owner.record_evidence, [Note("test.note", "hello")])
        writer.start()
        assert store.wait(version, 60) != version
        writer.join()

    def test_the_clock_is_in_seconds_since_the_epoch(self, store: Store) -> None:
        assert store.reader().now() == pytest.approx(time.time(), abs=600)

    def test_no_todo_is_claimed_twice(self, owner: Kernel) -> None:
        owner.apply_transition([AddGoal("g"), *(AddTodo("g", str(n)) for n in range(30))])
        with ThreadPoolExecutor(8) as pool:
            claimed = list(pool.map(lambda n: claim_todo(owner, f"agent-{n}"), range(40)))
        assert sorted(todo.title for todo in claimed if todo) == sorted(map(str, range(30)))
        assert verify(owner).entries > 60

    def test_a_key_has_one_effect(self, owner: Kernel) -> None:
        owner.apply_transition(AddGoal("g"))
        with ThreadPoolExecutor(4) as pool:
            results = list(
                pool.map(lambda _: owner.apply_transition(AddTodo("g", "once"), key="k"), range(8))
            )
        assert sum(not result.repeated for result in results) == len(owner.state().todos()) == 1

    def test_a_refused_change_leaves_nothing(self, owner: Kernel) -> None:
        with pytest.raises(Refused, match="wait for each other"):
            owner.apply_transition([AddGoal("g"), AddTodo("g", "a", id="a", after=("a",))])
        assert (owner.state().goals(), owner.projects()) == ([], [])

    def test_awkward_text_comes_back_whole(self, owner: Kernel) -> None:
        owner.apply_transition([AddGoal(_AWKWARD, id="g"), AddTodo("g", _AWKWARD, id="é中")])
        owner.for_capability("c").apply_transition(PutRecord("100% ?'", {_AWKWARD: _AWKWARD}))
        state = owner.for_capability("c").state()
        assert state.goal("g").objective == state.todo("é中").title == _AWKWARD
        assert [record.value for record in state.records("100%")] == [{_AWKWARD: _AWKWARD}]
        assert state.gate_for(_AWKWARD) is None
        assert not state.records(_AWKWARD)
        assert not state.evidence(kind=_AWKWARD)
        assert verify(owner).withheld == 0

    def test_an_export_restores_with_the_same_signatures(
        self, owner: Kernel, tmp_path: Path
    ) -> None:
        memory = owner.for_capability("c")
        owner.apply_transition([AddGoal("g"), AddTodo("g", "a"), AddTodo("g", "b", after=("t1",))])
        memory.apply_transition(PutRecord("k", "a secret"))
        memory.apply_transition(DeleteRecord("k", erase=True))
        lines = list(archive.export(owner.store.reader(), owner.project_id, public=False))
        assert "a secret" not in "".join(lines)
        git("init", "-q", tmp_path / "twin")
        with Kernel.open(tmp_path / "twin", store=f"sqlite://{tmp_path}/twin.db") as empty:
            archive.restore(empty.store, *archive.parse_export(lines, "export"))
            twin = empty.for_project(owner.project_id)
            twin.apply_transition(AddTodo("g", "c", after=("t2",)))
            back = archive.export(twin.store.reader(), twin.project_id, public=False)
            assert archive.restore(owner.store, *archive.parse_export(back, "export")) == 1
            assert verify(owner) == verify(twin)
        assert [todo.id for todo in owner.state().dependents("t2")] == ["t3"]

    def test_a_lease_has_one_holder_until_it_ends(self, owner: Kernel) -> None:
        marks = owner.bookmarks()
        assert marks.acquire("job", "one", 600)
        assert not marks.acquire("job", "two", 600)
        assert marks.acquire("job", "one", -1)
        assert marks.acquire("job", "two", 600)
        assert owner.state().head() == (0, "")
