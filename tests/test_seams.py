"""Verifiers and toolchains from any plugin: their findings, and what happens when they break."""

import threading

import attrs
import pytest

import loopx_core as lx


class Finds:
    """Finds each added line that holds the word `bad`."""

    def __init__(self, weight):
        self.weight = weight

    def verify(self, work):
        for change in work.changes:
            for number, line in work.added_lines(change.path).items():
                if "bad" in line:
                    yield lx.Finding(
                        "word", "It is bad.", self.weight, path=change.path, line=number
                    )


@pytest.mark.parametrize(("weight", "proof"), [("note", "proven"), ("doubt", "checked")])
def test_a_note_is_shown_and_a_doubt_costs_the_proof(loop, weight, proof):
    loop.kernel.register("words", Finds(lx.Weight(weight)), "verifier")
    loop.goal("write('new', 'good\\nbad\\n')", check="test -f new")

    assert (loop.run(), loop.proofs, loop.state.goal("g").proof) == ("done", [proof], proof)
    assert f"{weight.capitalize()}: new:2: It is bad." in lx.report_text(lx.report(loop.kernel))


def test_all_objections_go_back_once_and_then_share_one_gate(loop, project):
    loop.kernel.register("words", Finds(lx.Weight.OBJECTION), "verifier")
    loop.calc("weaken(); write('new', 'bad')")

    assert loop.run() == "ask"

    (gate,) = loop.state.gates()
    assert "new:1: It is bad." in project.brief("turn-2")
    assert gate.kind == "objections"
    assert {"- new:1", "- test_calc.py"} <= {line.split(": ")[0] for line in gate.attachments[1].text.split("\n")}  # fmt: skip


@pytest.mark.parametrize(("text", "decision"), [("more\\nbad", "done"), ("bad too", "ask")])
def test_an_approval_holds_for_those_exact_lines(loop, text, decision):
    loop.kernel.register("words", Finds(lx.Weight.OBJECTION), "verifier")
    loop.goal(f"write('new', '{text}' if 'Again' in brief else 'bad')", check="test -f new").run()
    loop.answer(approve=True)
    loop.kernel.apply_transition(lx.OpenGate("Anything else?", todo="t1"))
    loop.answer("g2", approve=False, text="Again")

    assert loop.run() == decision


def test_a_verifier_runs_a_program_on_the_work(loop):
    class Counts:
        def verify(self, work):
            ran = work.run(["sh", "-c", "cat new; echo oops >&2; exit 3"])
            yield lx.Finding("ran", f"{ran.code} {ran.stdout} {ran.stderr.strip()}", lx.Weight.NOTE)

    loop.kernel.register("counts", Counts(), "verifier")
    loop.goal("write('new', 'text')").run()

    assert [str(finding) for finding in loop.turns[0].findings] == ["3 text oops"]


class Breaks:
    def __init__(self, how):
        self.how, self.mended = how, threading.Event()

    def verify(self, work):
        if self.mended.is_set():
            return []
        if self.how == "hangs":
            self.mended.wait()
        if self.how == "lacks its program":
            work.run(["no-such-scanner"])
        return ["a string"] if self.how == "gives nonsense" else 1 / 0


@pytest.mark.parametrize("how", ["raises", "hangs", "gives nonsense", "lacks its program"])
def test_a_broken_verifier_holds_the_work_until_it_is_mended(loop, how):
    loop.kernel.register("broken", verifier := Breaks(how), "verifier")
    timeout = "2s" if how == "hangs" else "2m"
    loop.goal("write('new', '')", check="test -f new", plugin_timeout=timeout)

    assert (loop.run(), loop.proofs) == ("ask", [None])
    assert "The verifier broken" in loop.state.gate("g1").question
    assert "broken (verifier)" in [p.name for p in lx.health(loop.kernel) if p.status == "failing"]

    verifier.mended.set()
    loop.kernel.apply_transition(lx.EditGoal("g", settings={"plugin_timeout": "3m"}))
    assert (loop.run(), loop.proofs, loop.state.goal("g").spent.turns) == ("done", ["proven"], 1)
    assert "broken (verifier)" not in [packet.name for packet in lx.health(loop.kernel)]


@pytest.mark.parametrize("kind", ["verifier", "toolchain"])
def test_one_that_cannot_be_imported_stops_the_run_and_nothing_else(loop, project, kind):
    info = project.outside / "broken-1.dist-info"
    info.mkdir()
    (info / "entry_points.txt").write_text(f"[loopx.{kind}s]\nbroken = no_such_module:Plugin\n")
    (info / "METADATA").write_text("Name: broken\nVersion: 1\n")
    env = {"PYTHONPATH": str(project.outside)}
    loop.goal("write('new', '')")
    project.loopx("plugins", "enable", "broken", env=env)

    assert f"The {kind} broken cannot be loaded" in project.loopx("run", code=1, env=env).stderr
    assert f"broken ({kind})" in project.loopx("health", code=1, env=env).stdout
    project.loopx("todo", "add", "More", env=env)
    assert loop.turns == []


def test_a_toolchain_that_raises_on_finished_work_holds_it(loop):
    class Splits(lx.Toolchain):
        conventions = lx.Conventions(mixed=("*.odd",))

        def split(self, file):
            raise RuntimeError("No idea")

    loop.kernel.register("odd", Splits(), "toolchain")

    assert loop.goal("write('a.odd', 'x')", check="true").run() == "ask"
    assert "The toolchain odd failed: RuntimeError: No idea" in loop.state.gate("g1").question


@pytest.mark.parametrize("hook", ["validate", "transition"])
def test_a_slow_hook_holds_up_no_other_project(kernel, tmp_path, hook):
    other = lx.testing.TestProject(tmp_path / "other")
    written = threading.Event()

    def write_elsewhere():
        with other.kernel() as elsewhere:
            elsewhere.apply_transition(lx.AddGoal("Other", id="other"))
        written.set()

    def slow(observation, state):
        threading.Thread(target=write_elsewhere).start()
        assert written.wait(60)
        assert bool(state.goals()) == (hook == "transition")

    kernel.register("slow", type("Slow", (), {hook: staticmethod(lx.hookimpl(slow))}))

    kernel.apply_transition(lx.AddGoal("Ours", id="ours"))

    assert [goal.id for goal in kernel.state().goals()] == ["ours"]
    lx.verify(kernel)


def test_the_steps_of_a_transaction_see_each_other_and_fail_together(kernel):
    def both(transaction):
        transaction.apply([lx.AddGoal("Ship", id="ship")])
        transaction.apply([lx.AddTodo(transaction.state.goal().id, "Pack", after=("missing",))])

    with pytest.raises(lx.NotFound, match="missing"):
        kernel.transact(both)
    assert kernel.state().goals() == []


@attrs.frozen
class Note:
    text: str


OPEN, CLOSED = lx.RecordKind("open/", Note, agents_may_write=True), lx.RecordKind("closed/", Note)


@pytest.fixture
def notes(kernel):
    class Notes:
        manifest = lx.Manifest(api_version=1, records=(OPEN, CLOSED))

        @lx.hookimpl
        def validate(self):
            return []

    kernel.register("notes", Notes())
    return kernel.for_capability("notes")


def test_records_are_typed_values(notes):
    notes.apply_transition(CLOSED.put("a", Note("Hello")))

    assert CLOSED.all(notes.state()) == {"a": Note("Hello")}
    with pytest.raises(lx.Refused, match="closed/b"):
        notes.apply_transition(lx.PutRecord("closed/b", {"txet": 1}))


def test_an_agent_writes_only_the_records_that_their_plugin_allows(notes):
    notes.apply_transition(CLOSED.put("a", Note("Mine")))
    agent = notes.acting_as(lx.Actor(lx.Role.AGENT, "turn-1"))

    agent.apply_transition(OPEN.put("a", Note("Hello")))

    for change in (CLOSED.put("b", Note("")), CLOSED.delete("a"), lx.PutRecord("other", 1)):
        with pytest.raises(lx.Forbidden):
            agent.apply_transition(change)


@pytest.mark.parametrize("handle", ["silent", "silent@ada"])
def test_a_plugin_that_declares_no_records_allows_an_agent_none(kernel, handle):
    class Silent:
        manifest = lx.Manifest(api_version=1)

        @lx.hookimpl
        def validate(self):
            return []

    kernel.register("silent", Silent())
    agent = kernel.acting_as(lx.Actor(lx.Role.AGENT, "turn-1"))

    with pytest.raises(lx.Forbidden):
        agent.for_capability(handle).apply_transition(lx.PutRecord("any", 1))
