"""Cut connections, frozen writers, odd text and wake-ups, on a real server."""

import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from loopx_postgres import connection, listener, pool

from loopx_core import (
    AddGoal,
    AddTodo,
    EditGoal,
    Kernel,
    LoopXError,
    Note,
    OpenGate,
    PutRecord,
    Row,
    RowQuery,
    StoreFault,
    StoreUnavailable,
    claim_todo,
    verify,
)
from loopx_core.testing import wait_until
from plugins.postgres.tests.cluster import sql

IMPATIENT = "?options=-c%20idle_in_transaction_session_timeout%3D3s"
OURS = "FROM pg_stat_activity WHERE application_name = 'loopx' AND datname = current_database()"


def notes(kernel):
    return [evidence.summary for evidence in kernel.state().evidence(kind="test.note")]


def cut_every_connection(url):
    sql(url, f"SELECT pg_terminate_backend(pid, 60000) {OURS}")


@pytest.fixture
def wired(store_url, wire, project, monkeypatch):
    """A kernel behind the wire. It sends no pings, which would be counted as requests."""
    monkeypatch.setattr(connection.Connection, "ping", lambda _: None)
    with Kernel.open(store=wire.before(store_url)) as kernel:
        kernel.apply_transition(AddGoal("g"))
        yield kernel


@pytest.mark.parametrize("cuts", [["request"], ["reply"], ["request", "reply"]])
def test_a_connection_cut_during_commit_has_one_effect(wired, wire, cuts):
    wire.cuts += cuts
    applied = wired.apply_transition(AddTodo("g", "once"))
    assert wire.cuts == []
    assert applied.ids("todo.added") == [todo.id for todo in wired.state().todos()] == ["t1"]
    verify(wired)


@pytest.mark.parametrize("cut", ["request", "reply"])
def test_a_claim_whose_commit_is_cut_gets_its_one_todo(wired, wire, cut):
    wired.apply_transition([AddTodo("g", "a"), AddTodo("g", "b")])
    wire.cuts.append(cut)
    claimed = claim_todo(wired, "me")
    assert (wire.cuts, wired.state().todos(status="claimed")) == ([], [claimed])


@pytest.mark.parametrize("cut", ["request", "reply"])
def test_a_cursor_whose_commit_is_cut_is_saved(wired, wire, cut):
    wire.cuts.append(cut)
    wired.bookmarks().set("cursor", 7)
    assert (wire.cuts, wired.bookmarks().get("cursor")) == ([], 7)


def test_a_note_takes_two_round_trips(wired, wire):
    wired.record_evidence(Note("test.note", "warm"))
    before = wire.requests
    wired.record_evidence(Note("test.note", "counted"))
    assert wire.requests - before == 2


def test_an_added_todo_takes_one_round_trip(wired, wire):
    before = wire.requests
    wired.apply_transition([AddTodo("g", "a", after=(f"t{n}",) * (n > 0)) for n in range(200)])
    assert wire.requests - before < 240


def test_reads_and_writes_go_on_after_their_connections_are_ended(kernel, store_url):
    kernel.record_evidence(Note("test.note", "before"))
    cut_every_connection(store_url)
    assert notes(kernel) == ["before"]

    def cut_once(state, times=[]):  # noqa: B006
        if not times:
            times.append(cut_every_connection(store_url))
        return [Note("test.note", f"after {len(state.goals())} goals")]

    kernel.apply_transition(cut_once)
    assert notes(kernel) == ["before", "after 0 goals"]


def test_an_outage_that_lasts_is_reported(wire, store_url, project, monkeypatch):
    monkeypatch.setattr(pool, "PATIENCE", 0.1)
    wired = Kernel.open(store=wire.before(store_url))
    wire.server_close()
    cut_every_connection(store_url)
    with pytest.raises(StoreUnavailable, match="Cannot connect to PostgreSQL: Connection refused"):
        wired.state()


def test_a_fault_that_a_hook_swallows_still_fails_the_write(kernel):
    def write():
        with kernel.store.write("c") as writer:
            writer.put("c", [Row("thing", "1", "", "", 0, 1, "{}")])
            with suppress(StoreFault):
                writer.rows("c", RowQuery("thing", limit=-1))

    with pytest.raises(StoreFault, match="LIMIT must not be negative"):
        write()
    assert kernel.store.reader().row("c", "thing", "1") is None


def test_a_hook_cannot_write_through_the_kernel(kernel):
    with pytest.raises(LoopXError, match="A hook cannot write"):
        kernel.apply_transition(lambda state: [kernel.apply_transition(AddGoal("g"))])


def test_a_write_sees_what_another_process_changed_since_the_last(kernel, project):
    other, seen = project.kernel(), []

    def look(state):
        seen.append((state.tally("g").total, state.goal("g").objective, state.bookmark("b")))
        return []

    kernel.apply_transition(AddGoal("g"))
    kernel.apply_transition(look)
    other.apply_transition(AddTodo("g", "a"))
    kernel.apply_transition(look)
    other.bookmarks().set("b", 1)
    kernel.apply_transition(look)
    other.apply_transition([*(AddTodo("g", "b") for _ in range(150)), EditGoal("g", objective="h")])
    kernel.apply_transition(look)
    other.apply_transition(EditGoal("g", objective="i"))
    kernel.apply_transition(look)
    assert seen == [(0, "g", None), (1, "g", None), (1, "g", 1), (151, "h", 1), (151, "i", 1)]


def test_a_writer_that_freezes_loses_the_project_and_tries_again(kernel, store_url):
    script = """if True:
        import os, signal, sys
        from loopx_core import Kernel, Note
        freezes = [signal.SIGSTOP]
        def change(state):
            if freezes:
                print(flush=True)
                os.kill(os.getpid(), freezes.pop())
            return [Note("test.note", "frozen")]
        Kernel.open(store=os.environ["LOOPX_STORE"] + sys.argv[1]).apply_transition(change)
    """
    with subprocess.Popen([sys.executable, "-c", script, IMPATIENT], stdout=-1) as frozen:
        try:
            frozen.stdout.readline()
            kernel.record_evidence(Note("test.note", "awake"))
        finally:
            frozen.send_signal(signal.SIGCONT)
    assert (frozen.returncode, notes(kernel)) == (0, ["awake", "frozen"])


def test_a_writer_that_is_only_slow_keeps_the_project(store_url, project):
    tries = []

    def slow(state):
        tries.append(time.sleep(0 if tries else 3.5))
        return [Note("test.note", "slow")]

    Kernel.open(store=store_url + IMPATIENT).apply_transition(slow)
    assert len(tries) == 1


def test_a_busy_project_holds_up_no_other(kernel):
    with kernel.store.write("other"), ThreadPoolExecutor(1) as threads:
        threads.submit(kernel.record_evidence, Note("test.note", "free")).result(60)
    assert notes(kernel) == ["free"]


def test_many_threads_share_few_connections(kernel, store_url):
    with ThreadPoolExecutor(40) as threads:
        list(threads.map(lambda n: kernel.record_evidence(Note("test.note", str(n))), range(80)))
    assert len(notes(kernel)) == 80
    assert sql(store_url, f"SELECT count(*) {OURS}")[0][0] <= pool.SIZE


@pytest.mark.parametrize(
    "text",
    [
        "\0",
        "\\u0000 \\0 \\",
        "\ud800 \udfff",
        "\ufffe\uffff\U0010ffff",
        "e\u0301 é \u202e \u2028 \ufeff",
        "'); COMMIT; -- $$ $1 %s ?",
    ],
    ids=ascii,
)
def test_odd_text_comes_back_whole(kernel, text):
    value = {text: [text, 1e100, -0.0]}
    kernel.apply_transition([AddGoal(f"a{text}z", id="g"), Note("test.note", text, data=value)])
    kernel.for_capability("c").apply_transition(PutRecord("k", value))
    state = kernel.for_capability("c").state()
    assert state.goal("g").objective == f"a{text}z"
    assert repr(state.record("k").value) == repr(value)
    assert (notes(kernel), state.records(text), state.gate_for(text)) == ([text], [], None)
    verify(kernel)


def test_the_longest_keys_fit_in_the_indexes(kernel):
    key = "".join(chr(0x20000 + n * 7919 % 40000) for n in range(500))
    mine = kernel.for_capability("c")
    mine.apply_transition([AddGoal("g", id=key[:50]), Note(key, "a kind", goal=key[:50])])
    mine.apply_transition([PutRecord(key, 1, goal=key[:50]), OpenGate("?", key=key, goal=key[:50])])
    assert (mine.state().record(key).value, mine.state().gate_for(key).question) == (1, "?")


def test_a_change_of_many_batches_is_whole_or_not_at_all(kernel):
    todos = [
        AddTodo("g", "a", id=f"n{n}", after=(f"n{n + 1}",), detail="x" * 9000) for n in range(300)
    ]
    with pytest.raises(LoopXError, match="n300"):
        kernel.apply_transition([AddGoal("g"), *todos])
    assert kernel.state().goals() == []
    kernel.apply_transition([AddGoal("g"), *todos, AddTodo("g", "first", id="n300")])
    assert dict(kernel.state().tally("g").status) == {"blocked": 300, "ready": 1}
    verify(kernel)


def test_waiting_asks_the_server_nothing_and_a_notification_ends_it(wired, wire, monkeypatch):
    monkeypatch.setattr(listener, "POLL", 3600)
    version = wired.wait_for_change(None, 0)
    before = wire.requests
    assert [wired.wait_for_change(version, 0.02) for _ in range(5)] == [version] * 5
    assert wire.requests == before

    with ThreadPoolExecutor(3) as threads:
        waits = [threads.submit(wired.wait_for_change, version, 60) for _ in range(3)]
        wired.record_evidence(Note("test.note", "news"))
    assert [wait.result() for wait in waits] == [version + 1] * 3


def test_a_change_that_no_notification_told_of_is_found_by_the_poll(kernel, store_url, monkeypatch):
    monkeypatch.setattr(listener, "POLL", 0.1)
    kernel.record_evidence(Note("test.note", "first"))
    version = kernel.wait_for_change(None, 0)
    sql(store_url, "UPDATE loopx.chains SET seq = seq + 1")
    assert kernel.wait_for_change(version, 60) != version


def test_a_listener_that_was_cut_off_catches_up(kernel, store_url, monkeypatch):
    monkeypatch.setattr(listener, "POLL", 3600)
    version = kernel.wait_for_change(None, 0)
    cut_every_connection(store_url)
    kernel.record_evidence(Note("test.note", "unheard"))
    assert kernel.wait_for_change(version, 60) != version


def test_nothing_becomes_visible_ahead_of_a_write_that_commits_late(kernel, store_url):
    begun, go_on = threading.Event(), threading.Event()

    def late(state):
        begun.set()
        go_on.wait(120)
        return [Note("test.note", "late")]

    with ThreadPoolExecutor(2) as threads:
        threads.submit(kernel.apply_transition, late)
        begun.wait(120)
        threads.submit(kernel.record_evidence, Note("test.note", "eager"))
        wait_until(lambda: sql(store_url, f"SELECT 1 {OURS} AND wait_event = 'advisory'"))
        meanwhile = notes(kernel)
        go_on.set()
    assert (meanwhile, notes(kernel)) == ([], ["late", "eager"])
