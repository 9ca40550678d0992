"""One learner can never read another's private things, nor can the owner's pages."""

import inspect
import itertools
import json
import re

import pytest
from loopx_agent_os import Conversations
from loopx_agent_os.testing import Say
from loopx_learning.actions import ACTIONS
from loopx_learning.pages import pages
from loopx_learning.people import signin
from loopx_learning.rooms import messages, places, queue, quota
from loopx_learning.rooms.worker import Worker
from loopx_learning.site import app
from loopx_learning.site.live import Live
from loopx_learning.study import cards, exercises, notes, plans, search, sources
from starlette.routing import Route

from loopx_core import Actor, EntryQuery, Forbidden, LoopXError, Role, RowQuery, Sandbox, verify
from loopx_core.testing import wait_until

from .material import exercise
from .people import JSON, browser

SECRET = "zanzibar"
PNG = b"\x89PNG\r\n\x1a\n" + SECRET.encode()
PUBLIC = {"/healthz", "/offline", "/service-worker.js", "/sign-in", "/sign-out"}
EVERY_ACTION = 'role = "x"\ninstructions = "x"\nshows_code = true\nactions = ["learn.*"]'


def fill(space, room):
    """Put the secret in everything that a space can hold. Returns the ids of those things."""
    room.post(f"I failed in {SECRET}.")
    notes.write(space, "sage", f"{SECRET} title", f"{SECRET} note")
    (source,) = sources.add_all(space, [(f"{SECRET}.md", f"The diary of {SECRET}.".encode())])
    search.search(space.state(), "diary", 1)
    exercises.add(space, exercise(question=SECRET, hints=(SECRET,), place=room.place.id))
    return {
        "source": source.id,
        "passage": f"{source.id}.1",
        "plot": messages.keep_plot(space, PNG),
        "reply": room.owed[0].id,
    }


@pytest.fixture
def hers(ada, enrol, kernel):
    """The ids of Ada's things: her own, and those of a room that she shares with Cy."""
    own = ada.enter(places.add_room(ada.kernel, SECRET, places.Kind.STUDY).id)
    shared = ada.share("Ada and Cy", enrol("Cy"))
    ids = fill(ada.kernel, own)
    in_room = fill(shared.space, shared)
    ada.enter("sage").post(SECRET)
    exercises.answer(ada.kernel, 1, "7")
    plan = plans.propose(ada.kernel, plans.StepsPlanned(objective=SECRET, steps=(SECRET,)))
    ones = dict.fromkeys(["number", "note", "version", "exercise", "mistake"], "1")
    ids |= ones | {"plan": plan.id, "step": plan.steps[0].id, "learner": ada.id}
    ids |= {"card": cards.add(ada.kernel, "Optics", SECRET, SECRET).id, "secret": "x"}
    return {name: [id] for name, id in ids.items()} | {
        "place": ["dm-sage", own.place.id, shared.place.id, "Ada and Cy"],
        "reply": [ids["reply"], in_room["reply"]],
    }


def addresses(path, ids):
    names = re.findall(r"{(\w+)}", path)
    for values in itertools.product(*(ids[name] for name in names)):
        yield path.format(**dict(zip(names, values, strict=True)))


def walk(client, routes, ids, at=str):
    """Each route's replies, for each of these ids. A route with a new parameter fails here."""
    query = {"q": "diary", "from": 1, "quote": "diary", "learner": ids["learner"][0]}
    form = dict.fromkeys(["text", "title", "answer", "topic", "front", "back"], "2")
    form |= {"version": 1, "latest": 1, "number": 1, "rating": "good", "done": "yes"}
    form |= {"leader": "sage", "member": "sage", "learner": ids["learner"][0], "reply_to": 1}
    return {
        (method, address): client.get(at(address), params=query)
        if method == "GET"
        else client.post(at(address), data=form, headers=JSON)
        for method, path in routes
        for address in addresses(path, ids)
    }


def site_routes(kernel):
    """From the server itself, so that none is forgotten. The stream has a test of its own."""
    found = (r for r in app.routes(kernel, Live(kernel)) if isinstance(r, Route))
    routes = [(method, r.path) for r in found for method in r.methods - {"HEAD"}]
    return sorted((r for r in routes if r[1] != "/events"), key=lambda r: r[1] == "/sign-out")


def leaks(replies):
    return [where for where, reply in replies.items() if SECRET.encode() in reply.content.lower()]


def stored(ada):
    spaces = (ada.kernel, ada.enter("Ada and Cy").space)
    return [space.state().records() for space in spaces], places.everywhere(ada.kernel)


def test_every_route_gives_the_wrong_learner_nothing(kernel, ada, bo, hers):
    routes, before = site_routes(kernel), stored(ada)
    replies = walk(bo.client, routes, hers)
    assert (leaks(replies), stored(ada)) == ([], before)
    assert [where for where, reply in replies.items() if reply.status_code >= 429] == []
    in_her_rooms = re.compile(r"/rooms/(?!dm-sage)")
    assert {r.status_code for (_, path), r in replies.items() if in_her_rooms.match(path)} == {404}

    # The same walk finds each kind of thing for the learner whose it is.
    found = leaks(walk(ada.client, [route for route in routes if route[0] == "GET"], hers))
    kinds = {"rooms", "canvas", "notes", "sources", "passages", "plots", "cards", "progress"}
    assert {path.split("/")[1] for _, path in found} >= {*kinds, "account"}


def test_every_route_turns_a_stranger_away(kernel, site, ada, hers):
    routes = [route for route in site_routes(kernel) if route[1] not in PUBLIC]
    first = {name: ids[:1] for name, ids in hers.items()}
    with browser(site.url, **{"loopx-learner": f"{ada.id}.guess"}) as stranger:
        replies = walk(stranger, [*routes, ("GET", "/events")], first)
    others = {where: r.status_code for where, r in replies.items() if r.status_code != 401}
    assert others == {("GET", "/join/x"): 403, ("POST", "/join/x"): 403}


def test_a_learner_has_none_of_the_owners_pages(kernel, workspace, at, ada):
    for path in ("/class", f"/class/{ada.id}", f"/p/{kernel.project_id}", "/api/projects"):
        assert ada.client.get(path).status_code == 404
    as_token = {"Authorization": f"Bearer {ada.session}"}
    assert ada.client.get(at("/class"), headers=as_token).status_code in (401, 403)


def test_the_owner_sees_progress_and_nothing_private(project, kernel, workspace, at, ada, hers):
    owner, before = workspace.client(), stored(ada)
    routes = [(e.method, e.path) for e in pages._endpoints if not e.path.startswith("/class/")]
    replies = walk(owner, [*routes, ("GET", "/class/{learner}")], hers, at)
    assert (leaks(replies), stored(ada)) == ([], before)
    assert re.search(
        r"0 of 1 exercise solved.*Optics</span> 0%", owner.get(at("/class")).text, re.S
    )

    commands = [("log", "--all"), ("learn", "class"), ("learn", "search", "diary")]
    assert SECRET not in "".join(project.loopx(*each, "--json").stdout for each in commands)
    assert SECRET not in str(kernel.state().evidence())


def test_a_change_wakes_only_those_who_can_see_it(ada, bo):
    def version(learner):
        with learner.client.stream("GET", "/events") as stream:
            event = next(line for line in stream.iter_lines() if line.startswith("data:"))
        return int(json.loads(event.removeprefix("data:"))["version"])

    before = ada.kernel.state().head()[0]
    ada.enter("sage").post("First.")
    wait_until(lambda: version(ada) == ada.kernel.state().head()[0])
    assert version(bo) <= before


def calls(ids):
    """A cell that calls every action with these ids, and prints what comes back."""
    given = {name: values[0] for name, values in ids.items()} | {"query": "diary", "agent": "-"}
    given |= dict.fromkeys(["note", "version", "exercise", "mistake"], 1) | {"form": "text"}
    given |= dict.fromkeys(["steps", "answers", "hints"], ("x",)) | {"quote": "The diary of"}
    lines = []
    for action in sorted(ACTIONS, key=lambda each: each.name.endswith(".add")):
        needed = list(inspect.signature(action.function).parameters.values())[1:]
        arguments = {p.name: given.get(p.name, "x") for p in needed if p.default is p.empty}
        lines += [
            f"try: print({action.name!r}, loop.{action.name}(**{arguments!r}))",
            f"except loop.ActionError as refusal: print({action.name!r}, refusal)",
        ]
    return "\n".join(lines)


def test_every_tool_gives_the_wrong_learner_nothing(project, kernel, model, program, ada, bo, hers):
    program("bwrap")
    project.write({"learning-agents/sage.toml": EVERY_ACTION})
    for room in map(ada.enter, hers["place"][:3]):
        queue.stop_all(room.space, room.place.id)
    together, before = ada.share("Together", bo), stored(ada)

    def output(room):
        model.steps += [Say(code=calls(hers)), Say("That is all.")]
        return room.ask("@sage tell me all about Ada.")[0].cells[0].output

    with Worker(kernel):
        for room in (bo.enter("sage"), bo.enter(together.place.id)):
            assert len(re.findall(r"^learn\.", output(room), re.M)) == len(ACTIONS)
        assert stored(ada) == before
        # Ada's own question in a shared room would tell Bo too.
        assert "private to each learner" in output(together)
        assert SECRET not in str(model.requests)
        assert SECRET in output(ada.enter("sage"))


def test_a_lab_reaches_no_other_file_variable_or_server(
    project, kernel, model, class_worker, site, ada, bo
):
    project.write({"grades.txt": SECRET})
    model.steps += [Say(code=f"word = {SECRET!r}; open('diary', 'w').write(word)"), Say("Kept.")]
    ada.enter("lab").ask("Keep this.")
    (diary,) = Conversations(ada.kernel).homes.rglob("diary")
    files = [str(path) for path in (diary, project.root / "grades.txt", kernel.home / "store.db")]
    ports = [int(url.rpartition(":")[2]) for url in (site.url, model.endpoint.base_url)]
    look = f"""
import os, pathlib, socket
print('word' in globals(), os.path.exists('diary'))
print([f for f in {files} if os.path.isfile(f) and pathlib.Path(f).read_bytes()])
print([port for port in {ports} if socket.socket().connect_ex(('127.0.0.1', port)) == 0])
print([name for name in os.environ if name.startswith(('DEEPSEEK', 'LOOPX_STORE'))])"""
    model.steps += [Say(code=look), Say("Nothing.")]
    assert bo.enter("lab").ask("Look around.")[0].cells[0].output == "False False\n[]\n[]\n[]"


def test_with_no_sandbox_a_learners_agent_does_not_run(kernel, model, ada, monkeypatch):
    def unavailable(kernel):
        raise LoopXError("It needs bubblewrap.")

    monkeypatch.setattr(Sandbox, "around", unavailable)
    with Worker(kernel):
        assert "no sandbox" in ada.enter("lab").ask("Run this.")[0].fault
    assert model.requests == []


def test_a_learner_exports_their_own_data(ada, bo, hers):
    bo.enter("sage").post("Bo's own words.")
    exported = ada.client.get("/account/export")
    data = exported.json()
    assert "attachment" in exported.headers["content-disposition"]
    kinds = ["messages", "shared_messages", "exercises", "mistakes", "cards", "plans", "notes"]
    assert [kind for kind in [*kinds, "passages"] if SECRET not in str(data[kind])] == []
    assert ("Bo's own" in exported.text, "answers" in data["exercises"][0]) == (False, False)


def test_a_learner_erases_their_own_data_and_nobody_elses(kernel, model, class_worker, ada, bo):
    together, lab = ada.share("Together", bo), ada.enter("lab")
    model.steps += [Say(code=f"word = {SECRET!r}; open('diary', 'w').write(word)"), Say("Kept.")]
    lab.ask(f"Keep {SECRET}.")
    model.steps += [Say("Hello, Ada."), Say("Hello, Bo."), Say(SECRET)]
    together.ask(f"I am from {SECRET}.")
    bo.enter("Together").ask("I am Bo.")
    ada.enter("sage").ask(SECRET)
    cards.remove(ada.kernel, cards.add(ada.kernel, "Optics", SECRET, SECRET).id)
    sources.add_all(ada.kernel, [("a.md", SECRET.encode())])
    search.search(ada.kernel.state(), SECRET, 1)

    assert "Nothing was erased" in ada.sends("/account/erase")
    assert ada.sends("/account/erase", confirm="Erase") == "Your data has been erased."

    files = [
        path for path in kernel.home.rglob("*") if path.is_file() and "store.db" not in path.name
    ]
    assert [path for path in files if SECRET.encode() in path.read_bytes()] == []
    assert SECRET not in str(stored_text(kernel))
    assert [m.text for m in together.messages] == ["Hello, Ada.", "I am Bo.", "Hello, Bo."]
    assert quota.spent(ada.kernel.state()).turns == 3
    model.requests.clear()
    model.steps += [Say(code="'word' in globals()"), Say("Gone."), Say("Yes.")]
    assert lab.ask("And now?")[0].cells[0].output == "False"
    bo.enter("Together").ask("Do you know me?")
    assert ("I am Bo." in str(model.requests), SECRET in str(model.requests)) == (True, False)
    verify(kernel)


def stored_text(kernel):
    reader, chain = kernel.store.reader(), kernel.project_id
    rows = [reader.rows(chain, RowQuery(type, "id")) for type in reader.types(chain)]
    return rows, reader.entries(chain, EntryQuery())


def test_no_secret_of_a_sign_in_is_stored(kernel, ada):
    invitation = signin.invite(kernel, ada.id)
    session = signin.join(kernel, invitation, f"{SECRET} by night")
    everything = str(stored_text(kernel))
    assert [each for each in (invitation, session, SECRET) if each in everything] == []


def test_an_agent_can_forge_no_message_in_any_space(learning, ada):
    forged = messages.MESSAGES.put(messages.Message(place="lab", author=ada.id), "lab", 1)
    for space in (learning, ada.kernel):
        with pytest.raises(Forbidden):
            space.acting_as(Actor(Role.AGENT, "sage")).apply_transition(forged)
