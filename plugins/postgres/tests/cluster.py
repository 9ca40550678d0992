"""A throw-away PostgreSQL cluster on loopback, for the tests and the benchmarks."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
from loopx_postgres import schema
from loopx_postgres.address import Address
from loopx_postgres.connection import Connection

PASSWORD = "Tr0ub4dor-and-3"


def server_programs():
    """The folder with initdb, which Debian keeps off PATH. None if there is none."""
    if found := shutil.which("initdb"):
        return Path(found).resolve().parent
    return max((p.parent for p in Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def bootstrap(url):
    schema.upgrade(Connection(Address(url)), schema.Condition.EMPTY)
    return url


def sql(url, statement, values=None):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, values)
        return cursor.fetchall() if cursor.description else None


class Cluster:
    def __init__(self, folder, options):
        self.folder, self.port, self._numbers = folder, free_port(), itertools.count()
        self._options = f"-p {self.port} -h 127.0.0.1 -c unix_socket_directories='' {options}"
        self.user = "postgres" if os.geteuid() == 0 else None  # initdb refuses root.
        if self.user:
            shutil.chown(folder, self.user)
        (folder / "password").write_text(PASSWORD)
        (folder / "password").chmod(0o644)
        access = ("-U", "owner", "-A", "password", "--pwfile", "password")
        self._run("initdb", "-D", "data", *access, "-E", "UTF8", "--locale=C", "--no-sync")

    def _run(self, program, *args, check=True):
        argv = [server_programs() / program, *args]
        subprocess.run(argv, cwd=self.folder, user=self.user, check=check, capture_output=True)

    def start(self):
        self._run("pg_ctl", "-D", "data", "-l", "log", "-t", "240", "-o", self._options, "start")

    def crash(self, check=True):
        """Stop with no goodbye and no checkpoint, so that the next start has to recover."""
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "stop", check=check)

    def url(self, database="postgres", *, user="owner", port=None):
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{port or self.port}/{database}"

    def database(self, options=""):
        """The URL of a new, empty database."""
        name = f"scratch{next(self._numbers)}"
        sql(self.url(), f"CREATE DATABASE {name} {options}")
        return self.url(name)


@contextmanager
def running_cluster(options=""):
    with tempfile.TemporaryDirectory(prefix="loopx-postgres-") as folder:
        cluster = Cluster(Path(folder), options)
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.crash(check=False)
