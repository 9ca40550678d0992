"""`loopx db` and `loopx workers`. psycopg is slow to import, so only `db` commands load it."""

import os
from typing import TYPE_CHECKING

import click

from loopx_core import (
    ROWS,
    ExitCode,
    Forbidden,
    Group,
    all_option,
    emit,
    json_option,
    open_kernel,
    table,
)
from loopx_postgres.roster import Presence, roster

if TYPE_CHECKING:
    from loopx_postgres.connection import Connection

_FIGURES = """SELECT (SELECT count(*) FROM chains WHERE chain <> 'user' AND seq > 0),
    (SELECT coalesce(sum(seq), 0)::bigint FROM chains),
    (SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
     WHERE relnamespace = 'loopx'::regnamespace AND relkind = 'r')"""
_SERVER = """SELECT split_part(current_setting('server_version'), ' ', 1),
    (SELECT sum(numbackends) FROM pg_stat_database), current_setting('max_connections')::int"""


@click.group(cls=Group)
def db() -> None:
    """Set up and look at the PostgreSQL database that LOOPX_STORE names.

    \b
    Example:
      loopx db bootstrap
    """


def _connect() -> "Connection":
    from loopx_postgres.address import Address
    from loopx_postgres.connection import Connection

    if os.environ.get("LOOPX_TURN"):
        raise Forbidden("An agent cannot look after the store. Ask the owner.")
    return Connection(Address(os.environ.get("LOOPX_STORE", "")))


@db.command()
@json_option
def bootstrap() -> None:
    """Make LoopX's schema. A second run changes nothing.

    \b
    Example:
      loopx db bootstrap
    """
    from loopx_postgres.schema import MIGRATIONS, Condition, upgrade

    changed = upgrade(_connect(), Condition.EMPTY).format is None
    text = "Made the schema `loopx`." if changed else "The schema `loopx` is there already."
    emit({"changed": changed, "version": len(MIGRATIONS)}, text)


@db.command()
@json_option
def migrate() -> None:
    """Bring the schema up to date. It changes whole or not at all.

    \b
    Example:
      loopx db migrate
    """
    from loopx_postgres.schema import MIGRATIONS, Condition, upgrade

    old, new = upgrade(_connect(), Condition.OLDER).format, len(MIGRATIONS)
    text = f"Went from format {old} to {new}." if old != new else f"Format {new} is up to date."
    emit({"changed": old != new, "version": new}, text)


@db.command()
@json_option
def status() -> None:
    """Say whether LoopX can use the database. Exits with 1 if not.

    \b
    Example:
      loopx db status
    """
    from loopx_postgres.schema import inspect

    connection = _connect()
    schema = inspect(connection)
    server, used, allowed = connection.run(_SERVER)
    projects, entries, size = (None,) * 3 if schema.problem else connection.run(_FIGURES)
    data = {"state": schema.condition, "problem": schema.problem, "version": schema.format}
    data |= {"id": schema.id, "projects": projects, "entries": entries, "bytes": size}
    data |= {"server_version": server, "connections": used, "max_connections": allowed}
    data["pooled"] = connection.pooled
    through = ", through a pooler" if connection.pooled else ""
    rows = [
        ("Store", f"PostgreSQL {schema.id}, ready, format {schema.format}"),
        ("Server", f"version {server}{through}, {used} of {allowed} connections in use"),
        ("Projects", f"{projects}, with {entries or 0:,} entries in {(size or 0) / 1e6:,.1f} MB"),
    ]
    emit(data, schema.problem or table(rows))
    if schema.problem:
        click.get_current_context().exit(ExitCode.ERROR)


@click.command()
@all_option
@json_option
def workers(all: bool) -> None:
    """Show which workers are alive, and what each is working on.

    One that fell silent is listed while it holds a todo, and with --all for a day.

    \b
    Example:
      loopx workers
    """
    kernel = open_kernel()
    found = [one for one in roster(kernel) if all or one.alive or one.todos]
    shown, now = found if all else found[:ROWS], kernel.state().now
    rows = [("WORKER", "STATE", "JOBS", "ON"), *(_row(one, now) for one in shown)]
    text = table(rows) if shown else "No worker is running. Start one: loopx run --watch"
    emit(shown, text, more=len(found) - len(shown))


def _row(worker: Presence, now: float) -> tuple[str, ...]:
    state = "alive" if worker.alive else f"silent for {(now - worker.seen_at) / 60:,.0f} min"
    work = [f"{todo.project_name}/{todo.goal}/{todo.id} {todo.title}" for todo in worker.todos]
    on = "; ".join(work[:3]) + (f"; and {len(work) - 3} more" if work[3:] else "")
    return worker.name, state, f"{len(work)}/{worker.jobs}", on or "-"
