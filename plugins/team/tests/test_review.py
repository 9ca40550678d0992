from loopx_core import (
    CancelTodo,
    Outcome,
    Receipt,
    ReleaseTodo,
    ResolveGate,
    TurnResult,
    claim_todo,
    submit,
)

WRITES = 'write("code.py", f"version = {attempt}\\n")'
APPROVES = 'say("done", verdict="approve")'
OBJECTS = 'say("done", verdict="changes", findings=["code.py special-cases the test."])'


def test_work_lands_only_after_another_member_has_read_it_and_with_none_of_their_edits(crew):
    crew.member("alice", WRITES)
    crew.member("rita", f'(workdir / "code.py").unlink(); write("mine.txt", "x"); {APPROVES}')
    crew.goal("alice", team_review="any", check="test -f code.py")

    crew.run(once=True)
    assert crew.state.goal("g").head == crew.state.goal("g").base
    assert crew.run() == "done"

    assert crew.turns() == ["alice:t1", "rita:t2"]
    assert "+version = 1" in crew.briefs("t2")[0]
    assert (crew.state.todo("t1").proof, crew.state.goal("g").spent.turns) == ("proven", 2)
    assert crew.landed() == ["README.md", "code.py"]


def test_a_reviewers_edits_stay_out_of_the_owners_checkout_too(crew):
    crew.member("alice", WRITES)
    crew.member("rita", f'write("code.py", "mine"); {APPROVES}')
    crew.goal("alice", team_review="rita")

    assert crew.run(in_place=True) == "done"
    assert (crew.project.root / "code.py").read_text() == "version = 1\n"


def test_findings_go_back_to_the_author(crew):
    crew.member("alice", WRITES)
    crew.member("rita", f'{OBJECTS} if "+version = 1" in read else {APPROVES}')
    crew.goal("alice", team_review="rita")

    assert crew.run() == "done"

    assert crew.turns() == ["alice:t1", "rita:t2", "alice:t1", "rita:t3"]
    assert "code.py special-cases the test." in crew.briefs("t1")[1]
    assert "code.py special-cases the test." in crew.briefs("t3")[0]
    assert crew.project.git("show", "loopx/g:code.py") == "version = 2"


def test_after_two_rounds_the_owner_decides(crew):
    crew.member("alice", WRITES)
    crew.member("rita", OBJECTS)
    crew.goal("alice", team_review="rita")

    assert crew.run() == "ask"
    assert crew.turns() == ["alice:t1", "rita:t2", "alice:t1", "rita:t3"]
    findings, diff = crew.gate().attachments
    assert "special-cases" in findings.text
    assert "+version = 2" in diff.text

    crew.kernel.apply_transition(ResolveGate(crew.gate().id, approve=True))
    assert crew.run() == "done"
    assert len(crew.turns()) == 4


def test_work_that_the_owner_rejected_does_not_land_by_coming_back_unchanged(crew):
    crew.member("alice", 'write("code.py", "same"); say("done")')
    crew.member("rita", OBJECTS)
    crew.goal("alice", team_review="rita", stall_turns=9)
    assert crew.run() == "ask"
    assert crew.turns() == ["alice:t1", "rita:t2", "alice:t1", "rita:t3"]
    crew.kernel.apply_transition(
        ResolveGate(crew.gate().id, approve=False, answer="Rita is right.")
    )

    assert crew.run() == "ask"
    assert "Rita is right." in crew.briefs("t1")[2]
    assert (crew.gate().kind, len(crew.turns())) == ("team.review", 8)
    assert crew.state.goal("g").head == crew.state.goal("g").base

    crew.kernel.apply_transition(ResolveGate(crew.gate().id, approve=True))
    assert (crew.run(), len(crew.turns())) == ("done", 8)


def test_nobody_reviews_their_own_work(crew):
    crew.member("alice", WRITES, "--role", "dev")
    crew.goal("dev", team_review="dev")

    assert crew.run() == "ask"
    assert "nobody reviews their own work" in crew.gate().question

    crew.member("bob", APPROVES, "--role", "dev")
    assert crew.run() == "done"
    assert crew.turns() == ["alice:t1", "bob:t2"]


def test_an_author_cannot_take_the_review_by_assignment_or_by_claim(crew):
    crew.member("alice", f"{WRITES}; {APPROVES}")
    crew.member("rita", APPROVES)
    crew.goal("alice", team_review="rita")
    crew.run(once=True)

    token = claim_todo(crew.kernel, "alice", todo="t2").claim.token
    verdict = TurnResult(outcome=Outcome.DONE, data={"team": {"verdict": "approve"}})
    turn = submit(crew.kernel, "t2", token=token, result=verdict)
    assert not turn.proof
    assert "nobody reviews their own work" in turn.reason

    crew.kernel.apply_transition(ReleaseTodo("t2"))
    crew.text("assign", "t2", "--to", "alice")
    assert crew.run() == "done"
    assert crew.turns() == ["alice:t1", "rita:t3"]


def test_a_reviewer_on_another_provider_is_preferred(crew):
    class Other:
        def run(self, request):
            request.result_file.write_text('{"data": {"team": {"verdict": "approve"}}}')
            return Receipt()

    crew.kernel.register("other", Other(), "provider")
    crew.member("alice", WRITES)
    crew.member("bob", APPROVES, "--role", "reviewer")
    crew.text("add", "zoe", "--provider", "other")
    crew.goal("alice", team_review="any")

    assert crew.run() == "done"
    assert crew.turns() == ["alice:t1", "zoe:t2"]


def test_a_review_needs_a_usable_verdict_which_is_read_as_models_write_it(crew):
    crew.member("alice", WRITES)
    crew.member(
        "rita",
        """
        loose = {"Verdict": "APPROVE", "findings": "A nit.", "reason": None}
        say("done", "Looks good to me.", **[{}, {"verdict": "changes"}, loose][attempt - 1])
        """,
    )
    crew.goal("alice", team_review="rita")

    assert crew.run() == "done"
    assert crew.turns() == ["alice:t1", "rita:t2", "rita:t2", "rita:t2"]
    assert [e.data["findings"] for e in crew.state.evidence(kind="team.reviewed")] == [["A nit."]]


def test_a_cancelled_review_is_no_approval(crew):
    crew.member("alice", WRITES)
    crew.member("rita", APPROVES)
    crew.goal("alice", team_review="rita")
    crew.run(once=True)
    crew.kernel.apply_transition(CancelTodo("t2"))

    assert crew.run() == "ask"
    assert "ended with no verdict" in crew.gate().question


def test_the_owner_is_asked_when_the_reviewer_leaves(crew):
    crew.member("alice", WRITES)
    crew.member("rita", APPROVES)
    crew.goal("alice", team_review="rita")
    crew.run(once=True)
    crew.text("remove", "rita")

    assert crew.run() == "ask"
    assert "Nobody can review it. rita was removed" in crew.gate().question
    crew.kernel.apply_transition(ResolveGate(crew.gate().id, approve=True))
    assert crew.run() == "done"


def test_parallel_work_is_reviewed_once_each(crew):
    crew.member("alice", "write(todo, 'x')")
    crew.member("rita", APPROVES)
    crew.goal("alice", "alice", team_review="rita")

    assert crew.run(jobs=2) == "done"
    assert sorted(crew.turns()) == ["alice:t1", "alice:t2", "rita:t3", "rita:t4"]
    assert crew.landed() == ["README.md", "t1", "t2"]


def test_work_from_the_owners_checkout_is_reviewed_too(crew):
    crew.member("rita", APPROVES)
    crew.goal("", team_review="rita")
    token = claim_todo(crew.kernel, "me", todo="t1").claim.token
    crew.project.write({"code.py": "by hand\n"})

    assert not submit(crew.kernel, "t1", token=token).proof
    assert crew.run() == "done"
    assert "+by hand" in crew.briefs("t2")[0]
