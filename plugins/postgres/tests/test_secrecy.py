"""The URL and the password reach no agent, check, log, message or file."""

import json

import pytest
from click.testing import CliRunner
from loopx_postgres.cli import db

from loopx_core import AddGoal, Kernel, LoopXError, health, run
from plugins.postgres.tests.cluster import PASSWORD, free_port


@pytest.mark.parametrize("in_url", [True, False])
def test_a_run_leaves_no_trace_of_the_url(
    store_url, cluster, project, loopx_home, monkeypatch, in_url
):
    escaped = f"postgresql+psycopg://app:{PASSWORD.replace('-', '%2D')}@elsewhere/app"
    env = {
        "DATABASE_URL": store_url,
        "APP_URL": escaped,
        "DB_PW": PASSWORD,
        "KEPT": "for it",
    }
    if not in_url:
        env |= {"LOOPX_STORE": "postgres://owner@127.0.0.1", "PGPASSWORD": PASSWORD}
        env |= {"PGPORT": str(cluster.port), "PGDATABASE": store_url.rpartition("/")[2]}
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    add = ("goal", "add", "Look around", "--command", "env | tee seen", "--check", "env")
    with project.kernel() as kernel:
        shown = [project.loopx(*add, "--run"), health(kernel), kernel.state().evidence()]
    shown.append(CliRunner().invoke(db, "status", catch_exceptions=False).output)

    files = [*project.root.glob(".loopx/**/*"), *loopx_home.rglob("*")]
    texts = [path.read_text(errors="replace") for path in files if path.is_file()]
    everything = "\n".join([*texts, repr(shown)])
    assert "KEPT=for it" in project.git("show", "loopx/look-around:seen")
    for secret in (PASSWORD, escaped, "owner@127", f":{cluster.port}/", "PGPORT", "PGDATABASE"):
        assert secret not in everything


def test_loopx_in_a_turn_acts_as_the_agent_and_opens_no_other_store(kernel, project, loopx_home):
    command = "loopx todo add Later; loopx goal set --max-turns 99 2> said; true"
    kernel.apply_transition(AddGoal("g", settings={"command": command}))
    run(kernel, once=True)
    assert kernel.state().todo("t2").title == "Later"
    assert "An agent cannot" in project.git("show", "loopx/g:said")
    assert not (loopx_home / "store.db").exists()


def test_the_sandbox_hides_the_password_file(store_url, project, program, monkeypatch):
    program("bwrap")
    passwords = project.outside / "passwords"
    passwords.write_text(f"*:*:*:owner:{PASSWORD}\n")
    passwords.chmod(0o600)
    monkeypatch.setenv("PGPASSFILE", str(passwords))
    kernel = Kernel.open(store=store_url.replace(f":{PASSWORD}", ""))
    command = f"(ls {project.outside}; cat {passwords}) > seen; true"
    settings = {"command": command, "sandbox": True, "sandbox_read": [str(project.outside)]}
    kernel.apply_transition(AddGoal("g", settings=settings))
    run(kernel)
    assert project.git("show", "loopx/g:seen") == "passwords"


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://owner:hunter2@{server}/postgres", "password authentication failed for user"),
        ("postgresql://owner:{password}@{server}/hunter2", "database does not exist"),
        ("postgresql://owner:hunter2@127.0.0.1:{closed}/postgres", "Connection refused"),
        ("postgresql://owner:a@hunter2@{server}/postgres", "write @ as %40"),
        ("postgresql://owner:a/hunter2@{server}/postgres", "not a valid URL"),
        ("postgresql://owner:hunter2%zz@{server}/postgres", "not a valid URL"),
        ("postgresql://owner:hunter2@{server}/postgres?sslmod=require", "not a valid URL"),
    ],
)
def test_a_bad_url_gets_its_cause_and_is_not_repeated(cluster, project, url, cause):
    url = url.format(server=f"127.0.0.1:{cluster.port}", password=PASSWORD, closed=free_port())
    with pytest.raises(LoopXError, match=cause) as refusal:
        Kernel.open(store=url)
    message = str(refusal.value)
    assert message.count("\n") == 1
    assert [word for word in ("hunter2", "127.0.0.1", "owner", PASSWORD) if word in message] == []


@pytest.mark.parametrize("scheme", ["postgres", "PostgreSQL"])
def test_the_usual_spellings_name_the_same_store(kernel, store_url, project, scheme):
    kernel.apply_transition(AddGoal("g"))
    spelled = store_url.replace("postgresql", scheme).replace("-", "%2D") + "\r\n"
    with Kernel.open(store=spelled) as same:
        assert same.state().goal().id == "g"
    registry = json.loads((project.root / ".loopx/registry.json").read_text())
    assert registry["store"] == kernel.store.location


@pytest.mark.parametrize(
    ("env", "cause"), [({}, "does not name a PostgreSQL"), ({"LOOPX_TURN": "turn-1"}, "An agent")]
)
def test_db_says_why_it_has_no_database(env, cause):
    with pytest.raises(LoopXError, match=cause):
        CliRunner().invoke(db, "status", env=env, catch_exceptions=False)
