import time
from types import SimpleNamespace

import pytest
from attrs import frozen
from loopx_team import post

from loopx_core import (
    Actor,
    AddTodo,
    EditGoal,
    EditTodo,
    FailureKind,
    LoopXError,
    Manifest,
    Receipt,
    Refused,
    ResolveGate,
    Role,
    Surface,
    health,
    should_run,
)

WORKS = 'write(f"{todo}.txt", "x")'
NEVER_ENDS = 'write("scratch.txt", str(turn)); say()'


def test_each_todo_runs_with_its_members_command_and_instructions(crew):
    crew.member("alice", 'write("alice.txt", todo)', "--instructions", "Prefer small functions.")
    crew.member("bob", 'write("bob.txt", todo)', "--role", "tester")
    crew.goal("@Alice", "tester", "", command=crew.script('write("plain.txt", todo)'))

    assert crew.run() == "done"

    for name, todo in {"alice": "t1", "bob": "t2", "plain": "t3"}.items():
        assert crew.project.git("show", f"loopx/g:{name}.txt") == todo
    assert "You are alice. Prefer small functions." in crew.briefs("t1")[0]
    assert "You are bob, in the role tester." in crew.briefs("t2")[0]
    assert "small functions" not in crew.briefs("t2")[0]


def test_a_role_spreads_its_todos_and_a_member_keeps_the_todo_it_began(crew):
    for name in ("alice", "bob"):
        crew.member(name, f"{WORKS}; say('progress' if attempt == 1 else 'done')", "--role", "dev")
    crew.goal("dev", "dev")

    assert crew.run() == "done"
    assert crew.turns() == ["alice:t1", "alice:t1", "bob:t2", "bob:t2"]


def test_the_goals_default_assignee_takes_todos_that_have_no_provider_of_their_own(crew):
    crew.member("alice", WORKS)
    crew.goal("", team_assignee="alice")
    own = {"command": crew.script('write("own.txt", "x")')}
    crew.kernel.apply_transition(AddTodo("g", "Special", settings=own))

    assert crew.run() == "done"
    assert crew.landed() == ["README.md", "own.txt", "t1.txt"]


def test_a_todo_gets_its_own_settings_back_when_it_is_unassigned(crew):
    crew.member("alice", NEVER_ENDS, "--turn-timeout", "5m")
    crew.goal("alice")
    own = {"command": crew.script('write("own.txt", "x")')}
    crew.kernel.apply_transition(EditTodo("t1", settings=own))
    crew.run(once=True)
    crew.text("assign", "t1", "--to", "")

    assert crew.run() == "done"
    assert crew.state.todo("t1").settings == own
    assert "own.txt" in crew.landed()


def test_a_spent_budget_holds_the_members_todo_until_it_is_raised(crew):
    crew.member("alice", WORKS, "--max-turns", "1")
    crew.member("bob", WORKS)
    crew.goal("alice", "alice", "bob")

    assert crew.run() == "ask"
    assert crew.turns() == ["alice:t1", "bob:t3"]
    assert "loopx team set alice --max-turns" in crew.gate().question
    assert [m["out_of_budget"] for m in crew.json("list")] == [True, False]
    assert next(p for p in health(crew.kernel) if p.name == "team").status == "warning"

    crew.text("set", "alice", "--max-turns", "2")
    assert crew.run() == "done"
    assert crew.state.goal("g").spent.turns == 3


def test_a_cost_budget_counts_what_the_agent_reports(crew):
    crew.member("alice", f"{WORKS}; result(usage={{'cost_usd': 0.75}})", "--max-cost", "$1")
    crew.goal("alice", "alice", "alice")

    assert crew.run() == "ask"
    assert crew.json("list")[0]["spent"]["cost_usd"] == 1.5


def test_parallel_jobs_cannot_overdraw_a_budget_of_turns(crew):
    crew.member("alice", f"time.sleep(0.3); {WORKS}", "--max-turns", "1")
    crew.goal("alice", "alice")

    assert crew.run(jobs=2) == "ask"
    assert len(crew.turns()) == 1


def test_a_rolling_budget_waits_with_no_gate(crew):
    crew.member("alice", WORKS, "--max-turns", "1/day")
    crew.goal("alice", "alice")
    crew.run(once=True)
    crew.run(once=True)

    decision = should_run(crew.state, "g")
    assert (decision["decision"], crew.state.gates()) == ("wait", [])
    assert decision["until"] == pytest.approx(crew.state.turns("g")[0].started_at + 86400)


@pytest.mark.parametrize(("approve", "state"), [(True, "done"), (False, "cancelled")])
def test_the_owner_decides_about_a_todo_for_nobody(crew, approve, state):
    crew.member("alice", WORKS)
    crew.goal("alcie", "alice", command=crew.script(WORKS), team_assignee="nobody")

    assert crew.run() == "ask"
    assert "Did you mean 'alice'?" in crew.gate().question
    crew.kernel.apply_transition(ResolveGate(crew.gate().id, approve=approve))

    assert crew.run() == "done"
    assert crew.state.todo("t1").state == state


def test_assigning_again_clears_the_gate_of_a_removed_member(crew):
    crew.member("alice", WORKS)
    crew.member("bob", WORKS)
    crew.goal("alice")
    crew.text("remove", "alice")

    assert crew.run() == "ask"
    assert "alice was removed" in crew.gate().question
    crew.text("assign", "t1", "--to", "bob")

    assert crew.run() == "done"
    assert crew.turns() == ["bob:t1"]


def test_set_changes_only_what_is_given_and_an_empty_value_removes(crew):
    crew.text("add", "Alice", "--role", "Dev", "--command", "true", "--max-cost", "5/day")
    member = crew.json("set", "alice", "--max-cost", "", "--instructions", "Be brief.")

    assert (member["name"], member["role"], member["instructions"]) == ("alice", "dev", "Be brief.")
    assert member["settings"] == {"command": "true", "provider": "command"}
    assert (member["budget"], member["removed"]) == ({}, False)
    assert crew.json("set", "alice", "--command", "")["settings"] == {}


def test_a_setting_that_is_given_twice_is_a_list(crew):
    @frozen
    class Options:
        deny: tuple[str, ...] = ()

    class Other:
        manifest = Manifest(api_version=1, settings=Options)

        def run(self, request):
            raise NotImplementedError

    crew.kernel.register("other", Other(), "provider")
    member = crew.json("add", "zoe", "--set", "other.deny=edit", "--set", "other.deny=fetch")

    assert member["settings"] == {"other.deny": ["edit", "fetch"]}


def test_bad_input_is_refused_and_changes_nothing(crew):
    mistakes = [
        (("add", "alice"), "on the team already"),
        (("add", "a/b"), "cannot be a name"),
        (("add", ""), "cannot be a name"),
        (("add", "any"), "meaning of its own"),
        (("add", "bob", "--role", "two words"), "cannot be a role"),
        (("add", "bob", "--provider", "comand"), "Did you mean 'command'"),
        (("add", "bob", "--provider", "command"), "Give --command"),
        (("add", "bob", "--provider", "claude", "--command", "true"), "not both"),
        (("add", "bob", "--max-turns", "many"), "must be an amount"),
        (("add", "bob", "--set", "check=true"), "cannot have the setting 'check'"),
        (("add", "bob", "--set", "team.review="), "cannot have the setting"),
        (("set", "alcie", "--role", "dev"), "Did you mean 'alice'"),
        (("remove", "bob"), "no member 'bob'"),
        (("assign", "t1", "--to", "bob"), "No member or role"),
        (("assign", "t1", "t9", "--to", "alice"), "no todo 't9'"),
        (("results", "--goal", "h"), "no goal 'h'"),
    ]
    crew.member("alice")
    crew.goal("")
    before = crew.state.head()

    for args, message in mistakes:
        with pytest.raises(LoopXError, match=message):
            crew.text(*args)
        assert crew.state.head() == before


def test_an_agent_cannot_change_the_team_or_speak_for_the_owner(crew):
    crew.member(
        "alice",
        """
        for args in (["team", "set", "alice", "--max-turns", "99"], ["ask", "status"]):
            ran = subprocess.run(["loopx", *args], capture_output=True, text=True)
            write(f"{args[0]}.txt", f"{ran.returncode} {ran.stderr}")
        """,
        *("--max-turns", "1"),
        process=True,
    )
    crew.goal("alice")
    crew.run()

    for name in ("team", "ask"):
        assert "1 Error: An agent cannot" in crew.project.git("show", f"loopx/g:{name}.txt")
    assert crew.json("list")[0]["budget"] == {"max_turns": "1"}
    with pytest.raises(Refused):
        post(crew.kernel.acting_as(Actor(Role.AGENT, "alice")), "Hello")


def test_the_report_and_the_metrics_show_each_members_spend(crew):
    crew.member("alice", WORKS)
    crew.goal("alice")
    crew.run()

    (report,) = (s for s in crew.kernel.project(Surface.REPORT, "g") if s.capability == "team")
    (metrics,) = (s for s in crew.kernel.project(Surface.METRICS) if s.capability == "team")
    assert report.text.startswith("- alice: 1 turn")
    assert [(m.labels, m.value) for m in metrics.metrics] == [({"member": "alice"}, 1)]


def test_a_members_own_provider_settings_count_when_a_run_starts(crew):
    pytest.importorskip("loopx_coding_agents", reason="needs plugins/coding_agents")
    crew.text("add", "zoe", "--provider", "acp", "--set", "acp.command=false")
    crew.goal("zoe")
    crew.run(once=True)

    assert crew.turns() == ["zoe:t1"]


def test_a_limit_on_one_provider_does_not_hold_a_member_on_another(crew):
    class Limited:
        def run(self, request):
            return Receipt(failure=FailureKind.USAGE_LIMIT, reset_at=time.time() + 3600)

    crew.kernel.register("limited", Limited(), "provider")
    crew.text("add", "alice", "--role", "dev")
    crew.member("bob", WORKS, "--role", "dev")
    crew.goal("dev", "bob", provider="limited")

    for _ in range(3):
        crew.run(once=True)
    assert sorted(crew.turns()) == ["alice:t1", "bob:t1", "bob:t2"]


def test_each_command_replies_in_json(crew):
    def loopx(*args):
        return crew.project.loopx("team", *args, "--json").json

    crew.goal("")
    added = loopx("add", "bob", "--role", "dev", "--command", "true")
    assert (added["provider"], added["spent"]["turns"]) == ("command", 0)
    [assigned] = loopx("assign", "t1", "--to", "dev")
    assert (assigned["assignee"], assigned["status"]) == ("dev", "ready")
    request = loopx("request", "Docs", "--to", "bob")
    assert request == {"id": "t2", "goal": "g", "to": "bob", "title": "Docs", "state": "asked"}
    changed = loopx("set", "bob", "--max-turns", "0")
    assert (changed["out_of_budget"], "max_turns = 0" in changed["reason"]) == (True, True)
    assert loopx("list") == [changed]
    assert loopx("remove", "bob")["removed"]


def test_health_names_a_member_who_cannot_start_and_a_name_that_nobody_has(crew):
    def team_health():
        return next(packet for packet in health(crew.kernel) if packet.name == "team")

    crew.kernel.register("gone", SimpleNamespace(run=print), "provider")
    crew.text("add", "alice", "--command", "no-such-agent")
    crew.text("add", "bob", "--provider", "gone")
    crew.goal("alice", team_review="alcie")
    crew.kernel = crew.project.kernel()  # It lacks that provider.
    assert team_health().status == "failing"
    for cause in ("alice: The agent's command", "bob: No provider named 'gone'", "mean 'alice'"):
        assert cause in team_health().summary

    assert "loopx team set bob --provider NAME" in team_health().advice
    crew.text("set", "alice", "--command", "true")
    crew.text("set", "bob", "--provider", "command", "--command", "true")
    crew.kernel.apply_transition(EditGoal("g", settings={"team.review": "bob"}))
    assert team_health().status == "ok"


@pytest.mark.parametrize(("flags", "is_on"), [((), True), (("--without", "team"), False)])
def test_asking_for_a_review_turns_the_team_on_for_the_goal(project, kernel, flags, is_on):
    project.loopx("goal", "add", "Go", "--id", "g", "--set", "team.review=any", *flags)

    assert kernel.state().is_enabled("team", "g") == is_on
