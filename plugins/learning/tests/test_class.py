"""Inviting, signing in, sharing a room, and what one learner's excess costs the others."""

import threading

import pytest
from loopx_agent_os.testing import Say
from loopx_learning.people import learners, signin
from loopx_learning.rooms import claims, places, queue, quota
from loopx_learning.rooms.drafts import draft_of
from loopx_learning.rooms.worker import Worker
from loopx_learning.site import guard
from loopx_learning.study import cards, exercises, mastery, notes, plans, sources

from loopx_core import Configure, Forbidden, Refused
from loopx_core.testing import wait_until

from .material import OPTICS, QUOTE, TEACH, exercise
from .people import JSON, PASSPHRASE, browser


@pytest.fixture
def visitor(site):
    with browser(site.url) as client:
        yield client


def invitation(project, *arguments):
    link = project.loopx("learn", "invite", *arguments, "--json").json["link"]
    return link[link.index("/join/") :]


def sign_in(client, name, passphrase=PASSPHRASE):
    return client.post("/sign-in", data={"name": name, "passphrase": passphrase})


def test_an_invitation_works_once_and_the_passphrase_from_then_on(project, visitor):
    link = invitation(project, "Zoë Ray")
    assert [visitor.get(link).status_code for _ in range(2)] == [200, 200]
    assert "at least 10" in visitor.post(link, data={"passphrase": "short"}).text
    assert visitor.post(link, data={"passphrase": PASSPHRASE}).status_code == 303
    assert "Zoë Ray" in visitor.get("/").text
    assert "has been used" in visitor.post(link, data={"passphrase": "another one here"}).text

    session = dict(visitor.cookies)
    visitor.post("/sign-out")
    visitor.cookies.update(session)
    assert visitor.get("/").status_code == 401
    visitor.cookies.clear()
    assert "do not match" in sign_in(visitor, "Zoë Ray", "another one here").text
    assert sign_in(visitor, " zoe\u0308  RAY ").status_code == 303
    assert visitor.get("/cards").status_code == 200


def test_an_expired_replaced_or_cut_invitation_says_so(kernel, visitor):
    id = learners.add(kernel, "Ada").id
    replaced, expired = signin.invite(kernel, id), signin.invite(kernel, id, seconds=0)
    for secret, cause in ((expired, "has expired"), (replaced, "withdrawn"), ("x", "whole link")):
        reply = visitor.post(f"/join/{secret}", data={"passphrase": PASSPHRASE})
        assert (reply.status_code, cause in reply.text, dict(reply.cookies)) == (403, True, {})


def test_a_name_that_could_be_mistaken_is_refused(kernel):
    learners.add(kernel, "Ada")
    for name in ("ADA", "Sage", "owner", "A\u202eda", " "):
        with pytest.raises(Refused):
            learners.add(kernel, name)


def test_guessing_a_passphrase_is_cut_off(kernel, ada, monkeypatch):
    monkeypatch.setattr(signin, "_MAX_FAILURES", 1)
    signin.join(kernel, signin.invite(kernel, ada.id), PASSPHRASE)
    for passphrase, cause in (("wrong", "do not match"), (PASSPHRASE, "Wait 15 minutes")):
        with pytest.raises(Forbidden, match=cause):
            signin.sign_in(kernel, "Ada", passphrase)


def test_a_new_passphrase_signs_the_other_devices_out(kernel, ada, visitor):
    visitor.post(f"/join/{signin.invite(kernel, ada.id)}", data={"passphrase": PASSPHRASE})
    assert ada.client.get("/").status_code == 401
    other, form = signin.open_session(kernel, ada.id), {"old": PASSPHRASE, "new": "a longer one"}
    assert "Changed" in visitor.post("/account/passphrase", data=form, headers=JSON).text
    assert visitor.get("/").status_code == 200
    with pytest.raises(signin.SignedOut):
        signin.signed_in(kernel, other)


def test_a_form_from_another_site_is_refused(ada):
    for origin in ("http://127.0.0.1:1", "null", ""):
        reply = ada.client.post("/notes", data={"title": "x"}, headers={"Origin": origin})
        assert reply.status_code == 403
    assert notes.canvas(ada.kernel.state()) == []


def test_a_removed_learner_is_refused_at_once_and_can_come_back(project, ada, bo, visitor):
    together = ada.share("Together", bo)
    together.post("Hello")
    cards.add(ada.kernel, "Optics", "What bends?", "Light.")
    with ada.client.stream("GET", "/events") as stream:
        project.loopx("learn", "remove", "ada")
        stream.read()  # It ends.
    assert "removed from this class" in ada.sends("/rooms/lab/send", text="Still here?")
    assert (together.owed, places.host(bo.kernel, together.place)) == ((), bo.id)

    assert "invited before" in project.loopx("learn", "invite", "Ada", code=1).stderr
    visitor.post(invitation(project, "Ada", "--again"), data={"passphrase": PASSPHRASE})
    assert "What bends?" in visitor.get("/cards").text


def test_an_erased_learner_leaves_no_name_behind(project, kernel, ada, bo):
    notes.write(ada.share("Together", bo).space, ada.id, "Snell", "")
    project.loopx("learn", "remove", "Ada", "--erase")
    assert "Ada" not in str(kernel.state().evidence())
    assert "Someone" in bo.sees(f"/rooms/{bo.enter('Together').place.id}/canvas")
    assert [row["name"] for row in project.loopx("learn", "class", "--json").json] == [
        "Owner",
        "Bo",
    ]


def test_the_owner_runs_the_class_from_its_page(workspace, at, kernel):
    owner = workspace.client()
    page = owner.post(at("/class"), data={"name": "Ada"}).headers["location"]
    assert "http://127.0.0.1:8643/join/" in owner.get(page).text
    here = f"/class/{learners.named(kernel, 'Ada').id}"

    def send(path, **form):
        return str(owner.post(at(here + path), data=form, headers=JSON).json())

    assert "Saved." in send("/budgets", max_turns="5/day")
    assert "Nothing was changed" in send("/budgets", max_turns="5 / day")
    assert "must be an amount" in send("/budgets", max_turns="lots")
    assert "kept their data" in send("/remove")
    assert "/join/" not in owner.get(page).text


def test_a_shared_room_says_who_said_what_to_learners_and_agents(model, class_worker, ada, bo):
    hers = ada.share("Optics", bo)
    here = f"/rooms/{hers.place.id}"
    model.steps.append(Say("Both of you are right."))
    ada.sends(f"{here}/send", text="It bends.", to="-")
    bo.sends(f"{here}/send", text="Really?", reply_to="1")
    assert (hers.owed, model.requests) == ((), [])
    bo.enter("Optics").ask("@sage who is right?")
    assert '"name": "Ada", "text": "It bends."' in model.requests[0]["messages"][-1]["content"]
    assert "<strong>Ada</strong>" in bo.sees(here)
    assert "<strong>Bo</strong>" in ada.sees(here)
    assert [quota.spent(each.kernel.state()).turns for each in (ada, bo)] == [0, 1]


def test_each_learner_answers_a_shared_exercise_alone(model, class_worker, ada, bo):
    room = ada.share("Optics", bo)
    here = f"/rooms/{room.place.id}"
    exercises.add(ada.kernel, exercise(question="Another of hers."))
    sources.add_all(room.space, [("optics.md", OPTICS.encode())])
    model.steps += [Say(code=TEACH), Say("Try this [1]."), Say("I cannot see your tries.")]
    room.ask("@sage why does light bend?")
    assert ada.sends(f"{here}/exercises/1/answer", answer="0.777") == "Not yet."
    assert bo.sends(f"{here}/exercises/1/answer", answer="1.5") == "Right."
    assert ["0.777" in each.sees(here) for each in (ada, bo)] == [True, False]
    assert [mastery.topics(each.kernel.state())[0].mastery for each in (ada, bo)] == [0, 0.3]
    assert f"{here}/passages/" in bo.sees(here)
    assert QUOTE in bo.sees(f"{here}/sources?q=bends")
    room.ask("@sage why?")
    assert "0.777" not in str(model.requests)


def test_only_the_host_changes_a_shared_room(ada, bo, enrol):
    cy, room = enrol("Cy"), ada.share("Optics", bo)
    here = f"/rooms/{room.place.id}"
    for action in ("rename", "learners", "members", "remove"):
        assert "Only this room's host, Ada" in bo.sends(f"{here}/{action}", title="Mine")
    room.post("Hello")
    for action in ("steer", "stop"):
        assert "Only the learner who asked" in bo.sends(
            f"{here}/replies/{room.owed[0].id}/{action}", text="No."
        )
    assert ada.sends(f"{here}/learners", learner=cy.id) == "Saved."
    assert [each.client.get(here).status_code for each in (bo, cy)] == [404, 200]
    assert "You have left" in ada.sends(f"{here}/leave")
    assert cy.sends(f"{here}/remove") == "Removed Optics."
    assert room.space.state().records() == []


def test_a_lab_or_a_private_room_cannot_be_shared(ada, bo):
    assert "open a shared room" in ada.sends("/rooms/study-room/learners", learner=bo.id)
    assert "ticked classmates" in ada.sends("/rooms", title="Ours", kind="lab", learner=bo.id)
    bo.share("Secret plans", ada)
    mine = places.rename(ada.kernel, ada.enter("lab").place, "Mine")
    bo.share("Mine", ada)
    assert (mine, ada.enter("Mine").place.shared) == (True, False)


def test_a_learners_plan_is_no_goal(kernel, ada):
    plan = plans.propose(ada.kernel, plans.StepsPlanned(objective="Pass", steps=("A",)))
    plans.propose(ada.kernel, plans.StepsPlanned(plan=plan.id, steps=("B",)))
    ada.sends(f"/steps/{plan.steps[0].id}", done="yes")
    assert ("1 of 2 done" in ada.sees("/progress"), kernel.state().goals()) == (True, [])
    assert ada.sends(f"/plans/{plan.id}/archive") == "Archived."
    assert "no study plan" in ada.sends(f"/plans/{plan.id}/archive")


def test_a_spent_budget_holds_up_nobody_else(project, model, class_worker, ada, bo):
    project.loopx("learn", "budget", "Ada", "--max-turns", "0")
    room = ada.share("Optics", bo)
    model.steps += [Say("For Bo."), Say("For Ada.")]
    room.post("Ada asks.")
    bo.enter("Optics").post("Bo asks.")
    wait_until(lambda: len(room.messages) == 3)
    assert room.messages[-1].reply_to == 2
    here = f"/rooms/{room.place.id}"
    assert ["budget has no room" in each.sees(here) for each in (ada, bo)] == [True, False]
    project.loopx("learn", "budget", "Ada", "--max-turns", "")
    assert room.settled()[-1].text == "For Ada."


def test_two_places_cannot_both_take_the_last_turn(kernel, ada, monkeypatch):
    kernel.apply_transition(Configure({"learning.max_turns": "1/day"}))
    sage, milo = ada.enter("sage"), ada.enter("milo")
    sage.post("One"), milo.post("Two")
    claims.claim(ada.kernel, "dm-sage")
    monkeypatch.setattr(claims, "next_reply", lambda *_: milo.owed[0])  # As seen a moment ago.
    with pytest.raises(claims.ClaimLost):
        claims.claim(ada.kernel, "dm-milo")
    assert (quota.spent(ada.kernel.state()).turns, milo.owed[0].started_at) == (1, 0)


def test_nobody_can_fill_a_shared_rooms_queue(ada, bo):
    room = ada.share("Optics", bo)
    room.post("@nova @sage @milo @trace")
    with pytest.raises(Refused, match="At most 4 replies to you"):
        room.post("More")
    bo.enter("Optics").post("And me")
    assert len(room.owed) == 5


def test_a_runaway_cell_is_ended_and_others_are_answered_meanwhile(kernel, model, program, ada, bo):
    program("bwrap")
    kernel.apply_transition(Configure({"learning.jobs": 1, "learning.worker_jobs": 2}))
    lab = ada.enter("lab")
    with Worker(kernel):
        model.steps += [Say(code="bytearray(2**31)"), Say(code="import time; time.sleep(999)")]
        lab.post("Go wild.")
        wait_until(lambda: "sleep" in draft_of(ada.kernel.state(), "lab", lab.owed[0]).running)
        ada.enter("milo").post("And this.")
        model.steps += [Say("Hello, Bo."), Say("Hello, Ada.")]
        assert bo.enter("sage").ask("Hello")[0].text == "Hello, Bo."
        queue.stop(ada.kernel, lab.place, lab.owed[0].id)
        greedy, endless = lab.settled()[-1].cells
    assert ("MemoryError" in greedy.output, endless.status) == (True, "stopped")


def test_an_oversized_upload_or_form_is_refused_by_its_limit(ada, monkeypatch):
    def upload(size):
        files = {"file": ("big.txt", b"x" * size)}
        return ada.client.post("/sources", files=files, headers=JSON).json()["error"]

    assert "limit of 20 MiB" in upload(21 * 2**20)
    assert "at most 32 MiB" in upload(33 * 2**20)
    assert "at most 1 MiB" in ada.sends("/notes", title="x", text="x" * 2**20)
    monkeypatch.setattr(sources, "MAX_PASSAGES_KEPT", 2)
    assert "Remove a source first" in upload(4000)
    assert sources.SOURCES.all(ada.kernel.state()) == []


def test_a_flood_of_forms_is_refused_for_its_sender_alone(ada, bo, monkeypatch):
    monkeypatch.setattr(guard, "_FORMS_PER_MINUTE", 2)
    notices = [each.sends("/notes", title="x") for each in (ada, ada, ada, bo)]
    assert [notice == "Saved." for notice in notices] == [True, True, False, True]


def test_a_lab_stays_with_the_worker_that_has_its_variables(kernel, model, enter):
    lab = enter("lab")
    with Worker(kernel):
        model.steps += [Say(code="x = 7"), Say("Kept.")]
        lab.ask("Keep 7.")
        model.steps.append(Say("Still", hold=(hold := threading.Event())))
        lab.post("Busy?")
        assert claims.next_reply(lab.kernel, "lab", "another") is None
        hold.set()
        lab.settled()
    lab.post("And now?")
    assert claims.next_reply(lab.kernel, "lab", "another")
