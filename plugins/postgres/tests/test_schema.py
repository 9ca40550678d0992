"""`loopx db`, and what LoopX refuses to start on."""

import json
import runpy
import shutil
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import pytest
from click.testing import CliRunner
from loopx_postgres import schema
from loopx_postgres.cli import db

from loopx_core import AddGoal, AddTodo, Kernel, LoopXError, claim_todo, run, verify
from plugins.postgres.tests.cluster import PASSWORD, bootstrap, sql

CATALOGUE = """SELECT relname, xmin::text FROM pg_class
    WHERE relnamespace = to_regnamespace('loopx') ORDER BY 1"""


def command(*args):
    return CliRunner().invoke(db, args, catch_exceptions=False)


def test_bootstrap_makes_the_schema_once(empty_url, project):
    status = command("status", "--json")
    assert (status.exit_code, json.loads(status.output)["state"]) == (1, "empty")
    for attempt in (project.kernel, lambda: command("migrate")):
        with pytest.raises(LoopXError, match="loopx db bootstrap"):
            attempt()
    assert sql(empty_url, "SELECT to_regnamespace('loopx')") == [(None,)]

    assert project.loopx("db", "bootstrap", "--json").json == {"changed": True, "version": 1}
    project.kernel().apply_transition(AddGoal("g"))
    assert "there already" in command("bootstrap").output
    assert project.loopx("db", "migrate", "--json").json == {"changed": False, "version": 1}
    status = project.loopx("db", "status", "--json").json
    assert (status["state"], status["projects"], status["entries"]) == ("ready", 1, 2)


def test_machines_may_bootstrap_at_the_same_time(empty_url):
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(bootstrap, [empty_url] * 3))
    assert sql(empty_url, "SELECT version FROM loopx.format") == [(1,)]


FRESH = "DROP SCHEMA loopx CASCADE; CREATE SCHEMA loopx;"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("DROP TABLE loopx.links", "incomplete: it lacks table links"),
        ("DROP INDEX loopx.journal_key", "incomplete: it lacks index journal_key"),
        ("DROP PROCEDURE loopx.put_rows", "incomplete: it lacks procedure put_rows"),
        ("DROP TABLE loopx.format", "incomplete: it lacks table format"),
        ("DELETE FROM loopx.format", "incomplete: it lacks its format number"),
        (f"{FRESH} CREATE TABLE loopx.runs ()", "another program's: it has table runs"),
        (f"{FRESH} CREATE TABLE loopx.format AS SELECT 1 AS version", "another program's"),
        ("UPDATE loopx.format SET version = 2", "has format 2, and this LoopX uses 1. Upgrade"),
    ],
)
def test_a_schema_that_is_not_todays_is_refused_untouched(store_url, project, damage, cause):
    sql(store_url, damage)
    before = sql(store_url, CATALOGUE)
    for attempt in (project.kernel, lambda: command("bootstrap"), lambda: command("migrate")):
        with pytest.raises(LoopXError, match=cause):
            attempt()
    status = command("status")
    assert (status.exit_code, cause in status.output) == (1, True)
    assert sql(store_url, CATALOGUE) == before


def test_migrate_is_whole_or_not_at_all_and_stops_older_workers(kernel, project, monkeypatch):
    kernel.apply_transition(AddGoal("g"))
    today, step = schema.MIGRATIONS, "CREATE TABLE more ();"
    monkeypatch.setattr(schema, "MIGRATIONS", [*today, step, "SELECT 1 / 0"])
    with pytest.raises(LoopXError, match="division by zero"):
        command("migrate")

    monkeypatch.setattr(schema, "MIGRATIONS", [*today, step])
    for attempt in (project.kernel, lambda: command("bootstrap")):
        with pytest.raises(LoopXError, match="loopx db migrate"):
            attempt()
    assert command("migrate").output == "Went from format 1 to 2.\n"
    assert verify(project.kernel()).entries == 2

    monkeypatch.setattr(schema, "MIGRATIONS", today)
    with pytest.raises(LoopXError, match="Upgrade LoopX"):
        kernel.apply_transition(AddTodo("g", "from an old worker"))


def test_a_stray_file_among_the_migrations_is_not_one(tmp_path, monkeypatch):
    folder = shutil.copytree(files("loopx_postgres") / "migrations", tmp_path / "migrations")
    for stray in (".DS_Store", "001.sql~", "._001.sql"):
        (folder / stray).write_bytes(b"\xff")
    monkeypatch.setattr("importlib.resources.files", lambda package: tmp_path)

    assert runpy.run_path(schema.__file__)["MIGRATIONS"] == schema.MIGRATIONS


def test_another_encoding_is_refused(cluster):
    with pytest.raises(LoopXError, match="encoding is LATIN1"):
        bootstrap(cluster.database("TEMPLATE template0 ENCODING 'LATIN1'"))


def test_workers_need_no_right_to_run_ddl(store_url, cluster, project, manual):
    sql(store_url, f"CREATE ROLE worker LOGIN PASSWORD '{PASSWORD}'; {manual('sql')[0]}")
    sql(store_url, f"REVOKE ALL ON DATABASE {store_url.rpartition('/')[2]} FROM PUBLIC")
    sql(store_url, f"GRANT CONNECT ON DATABASE {store_url.rpartition('/')[2]} TO worker")
    with Kernel.open(store=store_url.replace("owner", "worker")) as kernel:
        kernel.apply_transition(AddGoal("g", settings={"command": "touch made"}))
        assert run(kernel)["decision"] == "done"
        assert claim_todo(kernel, "me") is None


def test_a_commit_is_durable_whatever_the_servers_default(store_url, project):
    kernel = Kernel.open(store=store_url + "?options=-c%20synchronous_commit%3Doff")
    assert kernel.store.reader().fetch("SHOW synchronous_commit", ()) == [("on",)]
