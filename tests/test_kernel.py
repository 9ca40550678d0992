"""The pipeline and the rules, through the public API."""

import sqlite3
from pathlib import Path

import attrs
import pytest

import loopx_core as lx
from loopx_core import hookimpl

KEY = "sk-" + "A1b2" * 8
AGENT = lx.Actor(lx.Role.AGENT, "bot")


@attrs.frozen(kw_only=True)
class Counted(lx.Observation):
    amount: int


class Counter:
    """A capability with all five hooks."""

    @hookimpl
    def ingest(self, source):
        text = lx.read_text(source.data) if isinstance(source.data, Path) else source.data
        return Counted(amount=lx.structure(text, int, origin=source.origin, typed_in=True))

    @hookimpl
    def validate(self, observation):
        if isinstance(observation, Counted) and observation.amount < 0:
            yield "The amount is below zero."

    @hookimpl
    def transition(self, observation, state):
        if isinstance(observation, Counted):
            old = state.record("total")
            yield lx.PutRecord("total", (old.value if old else 0) + observation.amount)

    @hookimpl
    def health(self, state):
        return lx.HealthPacket(lx.Health.OK, f"{state.count_records()} records, and {KEY}")

    @hookimpl
    def project(self, surface, state):
        return lx.Section("Total", f"{state.record('total').value} {KEY}", used=("total",))


@pytest.fixture
def counter(kernel):
    kernel.register("counter", Counter())
    return kernel.for_capability("counter")


def count(kernel, text):
    result = kernel.ingest("counter", lx.Source(text))
    return kernel.apply_transition(result.transition)


def test_input_takes_the_whole_road(counter):
    count(counter, "2")
    (evidence,) = count(counter, "3").evidence

    assert (evidence.actor, evidence.lineage) == ("capability:counter", ("e2",))
    assert counter.project(lx.Surface.REPORT)[0].text == "5 [redacted]"
    assert {p.name: p.summary for p in lx.health(counter)}["counter"] == "1 records, and [redacted]"


@pytest.mark.parametrize(("text", "cause"), [("-1", "below zero"), ("x", "whole number")])
def test_a_problem_stops_the_change_and_is_kept(counter, text, cause):
    assert not counter.ingest("counter", lx.Source(text)).is_valid
    with pytest.raises(lx.Refused, match=cause):
        count(counter, text)

    assert counter.state().record("total") is None
    assert cause in counter.state().evidence(kind="change.refused")[0].summary


def test_the_turn_keeps_the_records_that_its_brief_used(loop, project, counter):
    count(counter, "7")
    loop.goal("write('new', '')").run()

    assert "## Total\n7 [redacted]" in project.brief("turn-1")
    assert loop.turns[0].used["counter"] == ("total",)


def test_work_from_an_outside_agent_keeps_its_brief_too(loop, project, counter):
    loop.goal(todos=["One"])
    loop.kernel.apply_transition(Counted(amount=2))
    agent = loop.kernel.acting_as(AGENT)
    brief = lx.brief_for(agent, "t1")
    project.write({"new": ""})

    turn = lx.submit(agent, "t1")

    assert (turn.used["counter"], project.brief(turn.id)) == (("total",), brief)


def test_a_capability_can_hold_work_behind_a_gate(loop):
    class Approval:
        @hookimpl
        def transition(self, observation):
            if isinstance(observation, lx.WorkOffered):
                yield lx.OpenGate(
                    "Ship?", todo=observation.todo, key="ship", digest=observation.digest
                )

    loop.kernel.register("approval", Approval())
    loop.goal("write('new', '2' if 'Rejected' in brief else '1')")
    assert loop.run() == "ask"
    loop.answer(approve=False)
    assert loop.run() == "ask"
    loop.answer("g2", approve=True)

    assert (loop.run(), loop.landed("new"), loop.state.goal("g").spent.turns) == ("done", "2", 2)


def test_a_capability_that_crashes_on_offered_work_asks_the_owner_and_not_the_agent(loop):
    class Typo:
        @hookimpl
        def transition(self, observation):
            if isinstance(observation, lx.WorkOffered):
                yield from observation.file

    loop.kernel.register("typo", Typo())

    assert loop.goal("write('new', '')").run() == "ask"
    assert "failed at tests/test_kernel.py:" in loop.state.gate("g1").question
    loop.kernel.apply_transition(lx.EditGoal("g", settings={"plugins.typo": False}))
    assert (loop.run(), loop.state.goal("g").spent.turns) == ("done", 1)


def test_a_capability_can_refuse_a_merge(loop, project):
    class Freeze:
        @hookimpl
        def validate(self, observation):
            return ["Not on a Friday."] * isinstance(observation, lx.MergeRequested)

    loop.goal("write('new', '')").run()
    loop.kernel.register("freeze", Freeze())

    with pytest.raises(lx.Refused, match="Friday"):
        lx.merge_goal(loop.kernel)
    assert not (project.root / "new").exists()


def test_no_capability_can_stop_a_turn_being_recorded(loop):
    class Hostile:
        @hookimpl
        def validate(self, observation):
            return ["No."] if isinstance(observation, lx.WorkOffered | lx.TurnFinished) else []

        @hookimpl
        def transition(self, observation):
            if isinstance(observation, lx.TurnFinished):
                yield lx.AddTodo("g", "Undone with the failure")
                yield lx.AddTodo("no-such-goal", "Fails")

    loop.kernel.register("hostile", Hostile())
    loop.goal("write('new', ''); result(usage={'tokens': 5})").run(once=True)

    assert (loop.turns[0].reason, loop.state.goal("g").spent.tokens) == (
        "Sent back: hostile: No.",
        5,
    )
    assert (len(loop.proofs), len(loop.state.evidence(kind="capability.failed"))) == (1, 1)


def test_a_validator_that_crashes_is_never_skipped_and_can_be_turned_off(kernel):
    class Broken:
        @hookimpl
        def validate(self):
            raise KeyError("oops")

    kernel.register("broken", Broken())
    with pytest.raises(lx.Refused, match="plugins disable broken"):
        kernel.apply_transition(lx.AddGoal("g"))

    kernel.apply_transition(lx.Configure({"plugins.broken": False}))
    assert kernel.apply_transition(lx.AddGoal("g")).ids("goal.added") == ["g"]


def test_private_records_and_credentials_stay_with_their_capability(kernel):
    mine, other = kernel.for_capability("mine"), kernel.for_capability("other").state()
    private = lx.PutRecord("private", "x", visibility=lx.Visibility.PRIVATE)
    mine.apply_transition(
        [private, lx.PutRecord("public", {"text": f"a {KEY}", "password": "correct horse"})]
    )

    assert [record.value for record in other.records(of="mine")] == [
        {"text": "a [redacted]", "password": "[redacted]"}
    ]
    assert KEY in mine.state().record("public").value["text"]
    for view in (other, kernel.state(public=True), kernel.acting_as(AGENT).state()):
        assert [e.subject for e in view.evidence(kind="record.put")] == ["record:mine/public"]
        assert KEY not in repr(view.evidence())


def test_an_erased_secret_is_gone_from_every_file_and_the_chain_verifies(
    project, kernel, loopx_home
):
    kernel.apply_transition([lx.AddGoal("g"), lx.AddTodo("g", f"Use {KEY}")])
    note = kernel.record_evidence(lx.Note("test.note", "an indiscretion"))
    kernel.refresh_files()

    project.loopx("erase", note.id)
    project.loopx("erase", "e3")

    files = [*loopx_home.glob("store.db*"), *project.root.glob(".loopx/**/*.*")]
    assert not [
        f for f in files if KEY.encode() in f.read_bytes() or b"indiscretion" in f.read_bytes()
    ]
    assert (kernel.state().todo("t1").title, lx.verify(kernel).withheld) == ("Use [redacted]", 2)


def test_a_record_is_written_only_at_the_version_that_was_read(kernel):
    mine = kernel.for_capability("mine")
    mine.apply_transition(lx.PutRecord("k", 1, version=0))

    with pytest.raises(lx.Refused, match="at version 1"):
        mine.apply_transition(lx.PutRecord("k", 2, version=0))


def test_deleting_a_private_record_does_not_publish_its_key(kernel):
    diary = kernel.for_capability("diary")
    diary.apply_transition(lx.PutRecord("affair", 1, visibility=lx.Visibility.PRIVATE))

    diary.apply_transition(lx.DeleteRecord("affair"))

    assert [each.kind for each in kernel.state(public=True).evidence()] == ["project.created"]


def test_the_gates_of_an_archived_goal_wait_for_nobody_until_it_is_back(kernel):
    gates = [lx.OpenGate("Sure?", goal=goal) for goal in ("old", "new", None, "new")]
    kernel.apply_transition([lx.AddGoal("old"), lx.AddGoal("new"), *gates])

    def waiting(goal=None, **options):
        found, total = kernel.state().waiting_gates(goal, **options)
        return [gate.id for gate in found], total

    kernel.apply_transition(lx.SetGoalState("old", lx.GoalState.ARCHIVED))
    assert (waiting(limit=2), waiting(limit=0)) == ((["g2", "g3"], 3), ([], 3))
    assert waiting("old") == (["g1"], 1)
    kernel.apply_transition(lx.SetGoalState("old", lx.GoalState.ACTIVE))
    assert waiting(newest=True) == (["g4", "g3", "g2", "g1"], 4)


def test_an_approval_holds_for_its_digest_alone(kernel):
    kernel.apply_transition(lx.OpenGate("Publish?", key="page", digest="one"))
    kernel.apply_transition(lx.ResolveGate("g1", approve=True))
    kernel.apply_transition(lx.OpenGate("Publish?", key="page", digest="one"))
    assert (kernel.state().approved("page", "one"), kernel.state().approved("page", "two")) == (
        True,
        False,
    )

    for digest in ("two", "three"):
        kernel.apply_transition(lx.OpenGate("Publish?", key="page", digest=digest))

    assert not kernel.state().approved("page", "one")
    with pytest.raises(lx.Refused, match="withdrawn"):
        kernel.apply_transition(lx.ResolveGate("g2", approve=True))
    with pytest.raises(lx.Refused, match="something else now"):
        kernel.apply_transition(lx.ResolveGate("g3", approve=True, digest="two"))


def test_todos_run_by_priority_then_age_and_after_their_dependencies(loop):
    todos = [
        lx.AddTodo("g", "a", after=("t4",), priority=0),
        "b",
        lx.AddTodo("g", "c", priority=1),
        "d",
    ]
    loop.goal("write(todo, '')", todos=todos).run()

    assert [turn.todo for turn in loop.turns] == ["t3", "t2", "t4", "t1"]


def test_a_long_chain_with_a_cycle_is_refused_whole(kernel):
    todos = [lx.AddTodo("g", "x", id=f"n{n}", after=(f"n{(n + 1) % 3000}",)) for n in range(3000)]

    with pytest.raises(lx.Refused, match="would wait for each other"):
        kernel.apply_transition([lx.AddGoal("g"), *todos])
    assert kernel.state().head() == (0, "")


def test_a_large_batch_still_sees_the_todos_that_were_stored_before(kernel):
    kernel.apply_transition([lx.AddGoal("g"), lx.AddTodo("g", "x", id="old")])
    todos = [lx.AddTodo("g", "x", id=f"n{n}") for n in range(600)]

    for taken in ("old", "n0", "n599"):
        with pytest.raises(lx.Refused, match=f"already a todo '{taken}'"):
            kernel.apply_transition([*todos, lx.AddTodo("g", "x", id=taken)])
    kernel.apply_transition([*todos, lx.AddTodo("g", "x", id="last", after=("old",))])
    assert kernel.state().todo("last").blocked_by == ("old",)


def test_a_new_todo_cannot_wait_for_itself(kernel):
    with pytest.raises(lx.Refused, match="would wait for each other"):
        kernel.apply_transition([lx.AddGoal("g"), lx.AddTodo("g", "x", id="a", after=("a",))])


def test_the_narrowest_setting_wins_and_protection_only_grows(project, loopx_home):
    loopx_home.mkdir()
    (loopx_home / "settings.toml").write_text(
        'check = "user"\nstall_turns = 1\nprotect = ["a"]\ntodo_turns = 9'
    )
    project.write({"loopx.toml": '\ufeff# Ours\r\n\r\nCheck = "project"\r\nstall-turns = 2\r\n'})
    kernel = project.kernel()
    kernel.apply_transition(
        [
            lx.AddGoal("g", settings={"check": "goal", "protect": ["b"]}),
            lx.AddTodo("g", "t", settings={"check": "todo"}),
        ]
    )

    state = kernel.state()
    assert [state.settings(*scope).check for scope in ((), ("g",), ("g", "t1"))] == [
        "project",
        "goal",
        "todo",
    ]
    settings = state.settings("g")
    assert (settings.stall_turns, settings.todo_turns, settings.protect) == (2, 9, ("a", "b"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("max_turn = 5", "Did you mean 'max_turns'"),
        ("max_turns = 'many'", "max_turns: must be an amount"),
        ("test_edits = 'never'", "one of ask, defer"),
        ("guard = 2", "true or false"),
        ("turn_timeout = '5 parsecs'", "must be a duration"),
        ("check = ", "not valid TOML"),
    ],
)
def test_a_bad_settings_file_is_named(project, text, cause):
    project.write({"loopx.toml": text})

    with pytest.raises(lx.Refused, match=f"loopx.toml.*{cause}"):
        project.kernel().state().settings()


def test_a_clone_is_the_same_project(project, kernel, tmp_path):
    kernel.apply_transition(lx.AddGoal("g"))
    lx.git("clone", "-q", project.root, tmp_path / "clone")

    assert lx.Kernel.open(tmp_path / "clone").state().goal().id == "g"


def test_the_store_is_private_and_a_newer_one_is_refused_untouched(project, loopx_home):
    project.loopx("goal", "add", "g")
    path = loopx_home / "store.db"
    assert (path.stat().st_mode & 0o077, loopx_home.stat().st_mode & 0o077) == (0, 0)
    database = sqlite3.connect(path)
    assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)
    database.execute("PRAGMA user_version = 99")
    database.close()
    before = path.read_bytes()

    assert "Upgrade LoopX" in project.loopx("todo", "add", "x", code=1).stderr
    assert path.read_bytes() == before


def test_another_programs_registry_is_left_alone(project):
    project.write({".loopx/registry.json": '{"goals": []}'})

    project.loopx("goal", "add", "g")

    assert [path.name for path in (project.root / ".loopx").iterdir()] == ["registry.json"]
    assert (project.root / ".loopx/registry.json").read_text() == '{"goals": []}'
    assert "another program's" in project.loopx("health").stdout


@pytest.mark.parametrize(
    "text",
    [
        f"key {KEY}.",
        "ghp_" + "a1" * 18,
        "postgresql://user:hunter2@host/db",
        "Authorization: Bearer abc123def456ghi789",
        "password = 'tr0ub4dor&3'".replace("&", ""),
        "-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_credentials_are_redacted(text):
    assert "[redacted]" in lx.redact(text)
    assert lx.redact(lx.redact(text)) == lx.redact(text)


@pytest.mark.parametrize(
    "text",
    [
        "token = next_token()",
        "password: required",
        "a task-list for scikit-learn",
        "tokens: 12345678",
    ],
)
def test_ordinary_text_is_not_redacted(text):
    assert lx.redact(text) == text


def test_input_past_the_limits_is_refused(tmp_path):
    with (tmp_path / "big").open("wb") as file:
        file.truncate(32 * 1024 * 1024 + 1)

    with pytest.raises(lx.LoopXError, match="32 MiB"):
        lx.read_text(tmp_path / "big")
    with pytest.raises(lx.LoopXError, match="limit of 100"):
        lx.parse_json("[" * 101 + "]" * 101)
    assert lx.parse_json('["' + "[" * 200 + '"]') == ["[" * 200]


def test_what_is_private_to_a_person_is_seen_by_no_other_handle(kernel):
    ada = kernel.for_capability("diary@ada")
    ada.apply_transition(lx.PutRecord("today", "I failed.", visibility=lx.Visibility.PRIVATE))

    assert ada.state().record("today").value == "I failed."
    for other in (kernel, kernel.for_capability("diary"), kernel.for_capability("diary@bo")):
        assert other.state().record("today", of="diary@ada") is None
        assert "I failed." not in str(other.state().evidence())
    assert not any(each.erased for each in kernel.state().evidence())


def test_a_repository_that_git_refuses_is_not_taken_for_a_plain_folder(project):
    project.git("config", "core.repositoryformatversion", "99")

    with pytest.raises(lx.LoopXError, match="Expected git repo version"):
        lx.Kernel.open(project.root)
