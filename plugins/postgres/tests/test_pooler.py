"""Behind a real PgBouncer in transaction mode, whose few sessions all clients share."""

import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest

from loopx_core import AddGoal, AddTodo, claim_todo
from loopx_core.testing import wait_until
from loopx_core.testing.stores import StoreConformance
from plugins.postgres.tests.cluster import PASSWORD, free_port

SESSIONS = 3
CONFIGURATION = """
[databases]
* = host=127.0.0.1 port={server}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = plain
auth_file = users
pool_mode = transaction
default_pool_size = {sessions}
server_round_robin = 1
"""


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def empty_url(empty_url, cluster, monkeypatch):
    """The usual database, by way of PgBouncer."""
    path = f"{os.environ['PATH']}:/usr/sbin"
    program = shutil.which("pgbouncer", path=path) or pytest.skip("needs pgbouncer")
    port = free_port()
    settings = CONFIGURATION.format(server=cluster.port, port=port, sessions=SESSIONS)
    for name, text in {"pgbouncer.ini": settings, "users": f'"owner" "{PASSWORD}"\n'}.items():
        (cluster.folder / name).write_text(text)
        (cluster.folder / name).chmod(0o644)
    argv = [program, "--quiet", "pgbouncer.ini"]
    with subprocess.Popen(argv, cwd=cluster.folder, user=cluster.user) as process:
        try:
            wait_until(lambda: listens(port))
            url = empty_url.replace(f":{cluster.port}/", f":{port}/")
            monkeypatch.setenv("LOOPX_STORE", url)
            yield url
        finally:
            process.kill()


def left_in_sessions(url):
    """What another client finds in each of the pool's sessions."""
    query = """SELECT pg_backend_pid(), ARRAY(
        SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name'
        UNION ALL SELECT name FROM pg_prepared_statements
        UNION ALL SELECT pg_listening_channels())"""
    with ExitStack() as stack:  # Each holds its session until its transaction ends.
        clients = [stack.enter_context(psycopg.connect(url)) for _ in range(SESSIONS)]
        found = dict(client.execute(query).fetchone() for client in clients)
    assert len(found) == SESSIONS
    return [name for names in found.values() for name in names]


class TestBehindPgBouncer(StoreConformance):
    pass


def test_a_goal_runs_and_nothing_is_left_for_other_clients(empty_url, project):
    assert left_in_sessions(empty_url) == []
    project.loopx("db", "bootstrap")
    assert "through a pooler" in project.loopx("db", "status").stdout
    flags = "--check", "test -f work", "--command", "touch work", "--run"
    project.loopx("goal", "add", "It's 100% \\ done?", *flags)
    assert project.loopx("goal", "show", "--json").json["proof"] == "proven"
    project.loopx("verify")
    assert left_in_sessions(empty_url) == []


def test_more_writers_than_sessions_never_claim_one_todo_twice(kernel):
    kernel.apply_transition([AddGoal("Work", id="g"), *(AddTodo("g", "Step") for _ in range(24))])
    version = kernel.wait_for_change(None, 0)
    with ThreadPoolExecutor(2 * SESSIONS) as pool:
        claimed = list(pool.map(lambda number: claim_todo(kernel, f"a{number}").id, range(24)))
    assert len(set(claimed)) == 24
    assert kernel.wait_for_change(version, 60) != version
