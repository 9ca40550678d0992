"""The schema `loopx`: what state it is in, and the only code that changes it."""

import re
from enum import StrEnum
from importlib.resources import files

from attrs import frozen

from loopx_core import LoopXError, StoreFault
from loopx_postgres.connection import Connection

MIGRATIONS = [
    file.read_text("utf-8")
    for file in sorted(files(__package__).joinpath("migrations").iterdir(), key=lambda f: f.name)
    if re.fullmatch(r"\d+\.sql", file.name)
]
"""Entry N takes the schema from format N to N + 1. Released ones never change."""

_STATEMENT = r"(?m)^(CREATE|DROP) (?:UNIQUE )?(TABLE|INDEX|PROCEDURE) (\w+)"
_OBJECTS = """
    WITH ours AS (SELECT oid FROM pg_namespace WHERE nspname = 'loopx')
    SELECT CASE relkind WHEN 'i' THEN 'index ' ELSE 'table ' END || relname
    FROM pg_class c LEFT JOIN pg_index ON indexrelid = c.oid
    WHERE relnamespace = (TABLE ours) AND indisprimary IS NOT TRUE AND indisvalid IS NOT FALSE
    UNION ALL SELECT 'procedure ' || proname FROM pg_proc WHERE pronamespace = (TABLE ours)
"""
_OLDEST_SERVER = 13


class Condition(StrEnum):
    READY = "ready"
    EMPTY = "empty"
    OLDER = "older"
    NEWER = "newer"
    PARTIAL = "partial"
    FOREIGN = "foreign"


@frozen
class Schema:
    """`objects` are the ones that a partial schema lacks, or that a foreign one has."""

    condition: Condition
    format: int | None = None
    id: str | None = None
    objects: tuple[str, ...] = ()

    @property
    def problem(self) -> str:
        """Why LoopX cannot start on it, and what to do. Empty if it can."""
        named = ", ".join(self.objects[:4]) + (" and more" if self.objects[4:] else "")
        formats = f"The database has format {self.format}, and this LoopX uses {len(MIGRATIONS)}."
        return {
            Condition.READY: "",
            Condition.EMPTY: "The database has no LoopX schema yet. Make it: loopx db bootstrap",
            Condition.OLDER: f"{formats} Bring it up to date: loopx db migrate",
            Condition.NEWER: f"{formats} Upgrade LoopX; the database was not touched.",
            Condition.PARTIAL: f"The database's LoopX schema is incomplete: it lacks {named}.\n"
            "Restore a backup of it, or bootstrap another database and run `loopx restore`.",
            Condition.FOREIGN: f"The database's schema `loopx` is another program's: it has "
            f"{named}.\nIt was not touched. Give LoopX another database.",
        }[self.condition]

    def require_ready(self) -> None:
        if self.condition is not Condition.READY:
            raise StoreFault(self.problem)


def inspect(connection: Connection) -> Schema:
    """Look, and change nothing."""
    found = {name for (name,) in connection.fetch(_OBJECTS)}
    if not found:
        return Schema(Condition.EMPTY)
    mark = (
        "table format" in found and connection.run("SELECT to_jsonb(f) FROM loopx.format f LIMIT 1")
    ) or [{}]
    if mark[0].get("program") != "loopx-core":
        ours = _objects_at(len(MIGRATIONS))
        if mark[0] or not found <= ours:
            return Schema(Condition.FOREIGN, objects=tuple(sorted(found - ours or found)))
        return Schema(Condition.PARTIAL, objects=(*sorted(ours - found), "its format number"))
    version, id = mark[0]["version"], mark[0].get("id")
    if missing := version <= len(MIGRATIONS) and _objects_at(version) - found:
        return Schema(Condition.PARTIAL, version, id, tuple(sorted(missing, reverse=True)))
    return Schema(condition_of(version), version, id)


def condition_of(version: int) -> Condition:
    if version == len(MIGRATIONS):
        return Condition.READY
    return Condition.OLDER if version < len(MIGRATIONS) else Condition.NEWER


def _objects_at(version: int) -> set[str]:
    objects: set[str] = set()
    for verb, kind, name in re.findall(_STATEMENT, "\n".join(MIGRATIONS[:version])):
        (objects.add if verb == "CREATE" else objects.discard)(f"{kind.lower()} {name}")
    return objects


def upgrade(connection: Connection, expected: Condition) -> Schema:
    """Bring an empty or an older schema to today's, in one transaction. Returns what it was."""
    connection.begin(b"SELECT pg_advisory_xact_lock(hashtextextended('loopx', 0))")
    try:
        before = inspect(connection)
        if before.condition is not expected:
            before.require_ready()
            return before
        if expected is Condition.EMPTY:
            _make_room(connection)
        else:  # Every write reads this table first, so writes wait, and then see the new format.
            connection.run("LOCK TABLE format")
        for migration in MIGRATIONS[before.format or 0 :]:
            connection.run(migration)
        connection.run(f"UPDATE format SET version = {len(MIGRATIONS)}; COMMIT")
        return before
    finally:
        connection.settle()


def _make_room(connection: Connection) -> None:
    encoding, server, exists = connection.run(
        "SELECT current_setting('server_encoding'), current_setting('server_version_num')::int,"
        " to_regnamespace('loopx') IS NOT NULL"
    )
    if server // 10000 < _OLDEST_SERVER:
        raise LoopXError(f"LoopX needs PostgreSQL {_OLDEST_SERVER} or later. Upgrade the server.")
    if encoding != "UTF8":
        raise LoopXError(
            f"The database's encoding is {encoding}, and LoopX needs UTF8.\n"
            "Make another: createdb --encoding UTF8 --template template0 NAME"
        )
    if not exists:  # Even IF NOT EXISTS needs a right that the schema's owner may lack.
        connection.run("CREATE SCHEMA loopx")
