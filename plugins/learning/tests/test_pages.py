"""The pages, over HTTP."""

import re
from pathlib import Path

import pytest
from loopx_agent_os.testing import Say
from loopx_learning.pages.prose import code, prose
from loopx_learning.people import learners
from loopx_learning.rooms import claims, messages
from loopx_learning.rooms.worker import Worker
from loopx_learning.study import cards, exercises, notes, plans, sources
from loopx_workspace import Access

from loopx_core import Configure, Erase, LoopXError, Sandbox

from .material import exercise

HOSTILE = '<img src=x onerror=alert(1)>"'
JSON = {"Accept": "application/json"}


def test_with_no_key_the_page_says_what_to_set(workspace, at):
    assert "Set DEEPSEEK_API_KEY" in workspace.client().get(at()).text


def test_with_a_cost_budget_and_no_prices_a_reply_waits(workspace, at, kernel, room, model):
    kernel.apply_transition(Configure({"learning.max_cost": "2/day"}))
    room.post("Hello")
    assert claims.next_reply(room.space, room.place.id) is None
    assert "cost budget cannot hold" in workspace.client().get(at()).text
    kernel.apply_transition(Configure({"agent-os.output_price": 1}))
    assert claims.next_reply(room.space, room.place.id)


def test_a_learner_gets_no_cost_budget_that_could_not_hold(kernel):
    with pytest.raises(LoopXError, match="input_price"):
        learners.set_budgets(kernel, learners.add(kernel, "Ada"), {"max_cost": "5"})


def test_with_no_sandbox_the_owners_agents_run_only_if_told_to(
    workspace, at, kernel, room, model, monkeypatch
):
    def unavailable(sandbox):
        raise LoopXError("It needs bubblewrap.")

    client = workspace.client()
    assert "No worker is running" in client.get(at()).text
    monkeypatch.setattr(Sandbox, "plugin", unavailable)
    with Worker(kernel):
        assert re.search("cannot reply.*It needs bubblewrap", client.get(at()).text)
        assert "unconfined = true" in room.ask("Hello")[0].fault
    assert model.requests == []

    kernel.apply_transition(Configure({"unconfined": True}))
    model.steps.append(Say("Hello."))
    with Worker(kernel):
        assert room.ask("Hello")[0].text == "Hello."


def test_the_owners_cells_read_neither_their_home_nor_their_project(project, kernel, enter, model):
    project.write({".env": "KEY=1", "data/heights.csv": "170"})
    (Path.home() / "diary").write_text("Dear diary")
    kernel.apply_transition(Configure({"sandbox_read": ["data"]}))
    files = [Path.home() / "diary", project.root / ".env", project.root / "data/heights.csv"]
    reads = f"[os.system('grep -qs . ' + f) == 0 for f in {list(map(str, files))}]"
    look = f"import os; print({reads})"
    model.steps += [Say(code=look), Say("Done.")]
    with Worker(kernel):
        assert enter("lab").ask("Look around.")[0].cells[0].output == "[False, False, True]"


def test_what_anyone_wrote_stays_text_and_only_the_owner_sees_it(workspace, at, learning, room):
    room.post(HOSTILE)
    notes.write(learning, "sage", HOSTILE, HOSTILE)
    cards.add(learning, HOSTILE, HOSTILE, HOSTILE)
    plans.propose(learning, plans.StepsPlanned(objective=HOSTILE, steps=(HOSTILE,)))
    exercises.add(learning, exercise("text", "a", topic=HOSTILE, question=HOSTILE))
    exercises.answer(learning, 1, HOSTILE)
    (source,) = sources.add_all(learning, [(f"{HOSTILE}.md", f"# {HOSTILE}".encode())])
    owner, viewer = workspace.client(), workspace.client(Access.VIEWER)
    paths = ["/", "/canvas", "/notes/1?from=1", "/cards", "/progress", "/sources", "/sources?q=img"]
    for path in [*paths, f"/passages/{source.id}.1", "/rooms/study-room?thread=1"]:
        shown = owner.get(at(path)).text
        assert ("&lt;img src=x" in shown, "<img src=x" in shown) == (True, False), path
        assert viewer.get(at(path)).status_code == 403
    public = learning.state(public=True).evidence()
    assert {e.kind for e in public if "onerror" in str(e)} <= {
        "goal.added",
        "goal.paused",
        "todo.added",
    }


@pytest.mark.parametrize("text", ["$x^2$", r"\(x^2\)", "$$x^2$$", "So\n\\[\nx^2\n\\]"])
def test_maths_becomes_mathml(text):
    assert "<msup><mi>x</mi><mn>2</mn></msup>" in prose(text)


@pytest.mark.parametrize(
    "text",
    [
        r"$\text{<img src=x onerror=alert(1)>}$",
        r"$\text{&lt;img src=x&gt;}$",
        r"$\href{javascript:alert(1)}{x} \style{position:fixed}{y} \class{card}{z}$",
        r"$\frac{<img src=x>$ $\def\a{\a\a}\a$ $" + "{" * 900 + "$",
    ],
)
def test_maths_brings_no_markup_of_its_own(text):
    assert not re.search(r"<img|<\w+[^<>]* (href|style|class)=", prose(text))


def test_a_working_keeps_its_lines_and_its_signs_of_multiplication():
    shown = prose("2*3*4 = (a)*b*(c)\n2**3 + 4**-2, **so** *yes*, 是**重点**啊")
    assert re.match(r"<p>2\*3\*4 = \(a\)\*b\*\(c\)<br ?/?>\n2\*\*3 \+ 4\*\*-2,", shown)
    assert (shown.count("<strong>"), shown.count("<em>")) == (2, 1)


def test_maths_that_would_grow_without_end_is_shown_as_typed():
    for tex in (r"\sideset{_a}{_b}" * 12 + "x", r"\def\a{aa}\a"):
        assert f"<code>{tex}</code>" in prose(f"${tex}$")


def test_prices_and_code_are_not_maths():
    assert "<math" not in prose("From $5 to $10, or `$x$`.")
    assert code("s = '''\n```\n# Title\n'''").count("<pre") == 1


def test_a_bad_address_gets_a_plain_answer(workspace, at):
    missing = ["/rooms/nowhere", "/rooms/lab?thread=9", "/notes/9", "/passages/s1.x", "/plots/none"]
    expected = dict.fromkeys(missing, 404) | {"/rooms/lab?before=x": 400, "/agents": 200}
    client = workspace.client()
    assert {path: client.get(at(path)).status_code for path in expected} == expected


def test_a_room_goes_on_and_its_agents_forget_what_the_owner_erases(
    workspace, at, learning, room, model, worker
):
    model.steps += [Say("Noted."), Say("Go on."), Say("Yes.")]
    room.ask("My password is hunter2.")
    room.ask("Forget it.", reply_to=2)
    for number in (1, 4):
        subject = messages.MESSAGES.subject(learning, "study-room", number)
        learning.apply_transition(Erase(learning.state().evidence(subject=subject)[0].id))
    assert room.post("Still there?", reply_to=2).number == 5
    assert room.settled()[-1].text == "Yes."
    assert ["hunter2" in str(request) for request in model.requests] == [True, True, False]
    for path in ("/", "/rooms/study-room?thread=1"):
        shown = workspace.client().get(at(path)).text
        assert ("Noted." in shown, "(erased)" in shown, "hunter2" in shown) == (True, True, False)


def test_a_bad_upload_and_an_absent_agent_are_named(workspace, at):
    client = workspace.client()
    refused = client.post(at("/sources"), files={"file": ("book.pdf", b"junk")}, headers=JSON)
    assert refused.json()["error"].startswith("book.pdf was refused")
    sent = client.post(at("/rooms/lab/send"), data={"text": "@milo help"}, headers=JSON)
    assert sent.json()["notice"] == "Not here, so not asked: Milo."


def test_each_form_has_its_effect(workspace, at, learning):
    client = workspace.client()

    def after(path, page, **form):
        assert client.post(at(path), data=form).status_code == 303, path
        return client.get(at(page)).text

    assert "Forge leads" in after("/rooms", "/rooms/waves", title="Waves", kind="lab")
    members = {"leader": "milo", "member": ["sage", "milo"]}
    assert "Milo leads, with Sage." in after("/rooms/waves/members", "/rooms/waves", **members)

    plans.propose(learning, plans.StepsPlanned(objective="Pass", steps=("A", "B")))
    assert "1 of 2 done" in after("/steps/t1", "/progress", done="yes")
    assert "0 of 2 done" in after("/steps/t1", "/progress", done="no")
    assert "No plan yet" in after("/plans/study-1/archive", "/progress")

    exercises.add(learning, exercise())
    assert "Nothing is due" in after("/exercises/1/hint", "/cards")
    assert "1 due" in after("/exercises/1/solution", "/cards")
    assert "2 due" in after("/cards", "/cards", topic="Optics", front="n?", back="c/v")
    assert "1 due" in after(f"/cards/{cards.by_due(learning.state())[0].id}/remove", "/cards")

    assert "Version 1" in after("/notes", "/canvas", title="Aims")
    assert "No notes yet" in after("/notes/1/remove", "/canvas", version="1")
    assert "Version 3" in after("/notes/1", "/canvas", title="Aims", version="2")
    assert client.get(at("/notes/1")).headers["location"].endswith("/notes/1?from=3")

    (source,) = sources.add_all(learning, [("a.txt", b"Rays.")])
    assert "No sources yet" in after(f"/sources/{source.id}/remove", "/sources")
