import os
import re
from pathlib import Path

import pytest

from plugins.postgres.tests.cluster import bootstrap, running_cluster, server_programs, sql
from plugins.postgres.tests.fleet import Fleet
from plugins.postgres.tests.wire import Wire


@pytest.fixture(autouse=True)
def _no_other_database(monkeypatch):
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def cluster():
    if not server_programs():
        pytest.skip("needs PostgreSQL's server programs: apt-get install postgresql")
    with running_cluster("-c fsync=off") as running:
        yield running


@pytest.fixture(scope="session")
def _database(cluster):
    """Its own sorting is not by code point, as on most servers."""
    return cluster.database("TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'")


@pytest.fixture
def empty_url(_database, monkeypatch):
    """A database with no schema, which `LOOPX_STORE` names."""
    sql(
        _database,
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
        " WHERE datname = current_database() AND pid <> pg_backend_pid();"
        " DROP SCHEMA IF EXISTS loopx CASCADE",
    )
    monkeypatch.setenv("LOOPX_STORE", _database)
    return _database


@pytest.fixture
def store_url(empty_url):
    return bootstrap(empty_url)


@pytest.fixture
def kernel(store_url, project):
    with project.kernel() as opened:
        yield opened


@pytest.fixture
def fleet(store_url, project):
    project.commit({"loopx.toml": 'remote = "origin"\n'})
    with project.kernel() as kernel:
        made = Fleet(project, kernel)
        yield made
        made.close()


@pytest.fixture
def wire(cluster):
    with Wire(cluster.port) as made:
        yield made


@pytest.fixture(scope="session")
def manual():
    """`manual("sh")` gives the README's examples in that language."""
    text = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
    return lambda language: re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
