"""Text is shown as written, an agent sees what the learner saw, and a form tells the truth."""

import html
import re
import threading

import attrs
import pytest
from loopx_agent_os import Conversations
from loopx_agent_os.testing import Raw, Say
from loopx_learning.pages.prose import prose
from loopx_learning.pages.written import excerpt, marked, written
from loopx_learning.rooms import claims, messages, places, queue
from loopx_learning.rooms.drafts import Draft, draft_of
from loopx_learning.rooms.worker import Worker
from loopx_learning.study import cards, exercises, notes, plans, reading, search, sources

from loopx_core import Refused
from loopx_core.testing import wait_until

from .material import exercise, pdf
from .people import JSON

SIGNS = ("> 0", ">= 0", "+", "*", "__init__", "1.", "# 5", "a\\*b")
HALF = r"$\frac{1}{2}$"
SET_HALF = "<mfrac><mrow><mn>1</mn></mrow><mrow><mn>2</mn></mrow></mfrac>"


def words(page):
    return html.unescape(re.sub("<[^>]*>", "", str(page)))


@pytest.fixture
def owner(workspace, at):
    client = workspace.client()

    class Owner:
        def sees(self, path):
            return client.get(at(path)).raise_for_status().text

        def sends(self, path, **form):
            reply = client.post(at(path), data=form, headers=JSON).json()
            return reply.get("error") or reply["notice"]

    return Owner()


def say(learning, place="study-room", **fields):
    def change(state):
        slot = messages.begin(state, place, "sage")
        return messages.append(attrs.evolve(slot, **fields))

    learning.apply_transition(change)


def told(model):
    return "\n".join(message["content"] for message in model.requests[-1]["messages"])


def test_choices_and_answers_are_shown_as_written_on_cards_too(owner, learning):
    exercises.add(learning, exercise("choice", "__init__", choices=SIGNS))
    say(learning, exercises=(1,))
    shown = re.findall(r'type="radio" name="answer".*?required>(.*?)</label>', owner.sees("/"))
    assert tuple(map(words, shown)) == SIGNS
    exercises.answer(learning, 1, "> 0")
    front, back = map(words, re.findall(r'class="front">(.*?)</div>', owner.sees("/cards"), re.S))
    assert (tuple(front.split("\n• ")[1:]), back) == (SIGNS, "__init__")
    exercises.answer(learning, 1, "__init__")
    assert "Answer__init__" in words(owner.sees("/"))


@pytest.mark.parametrize("text", ["> 0", ">= 0", "+", "*", "__init__", "42.", "_a_ b_1", ">>> x"])
def test_a_message_that_is_a_sign_or_a_name_stays_one(text):
    assert words(prose(text)).strip() == text


def test_a_message_is_still_markdown():
    shown = prose("> Light bends\n\n- one\n- **two**\n\n1. three")
    assert [tag for tag in ("blockquote", "ul", "strong", "ol") if f"<{tag}>" not in shown] == []


@pytest.mark.parametrize("tex", [r"$\|x\|$", "$|x|$", "$P(A|B)$", r"\(|x| + |y|\)"])
def test_a_formula_with_bars_keeps_its_tables_row(tex):
    shown = prose(f"| a | b |\n|---|---|\n| {tex} | end |")
    assert re.search(r"<td><math.*</math></td>\s*<td>end</td>", shown)
    assert re.search("<math.*</math>", shown)[0] in prose(tex)


def test_prices_in_a_table_keep_their_cells():
    assert prose("|a|b|\n|-|-|\n|5$|6$|\n| $5 | $6 |").count("<td>") == 4


def test_maths_is_set_everywhere(owner, learning, room):
    say(learning, text=f"It is {HALF}.", handoff=messages.Handoff("milo", HALF))
    say(learning, text="Between.")
    room.post("Why?", reply_to=1)
    plans.propose(learning, plans.StepsPlanned(objective=HALF, steps=(HALF,)))
    notes.write(learning, "sage", HALF, "")
    (source,) = sources.add_all(learning, [("a.md", f"A half is {HALF} of it.".encode())])
    pages = {"/": 3, "/progress": 2, "/canvas": 1, "/sources?q=half": 1}
    pages[f"/passages/{source.id}.1?quote=half is $\\frac{{1}}"] = 1
    assert {path: owner.sees(path).count(SET_HALF) for path in pages} == pages


def test_an_excerpt_or_a_mark_cuts_no_formula():
    assert SET_HALF in excerpt("x" * 155 + f" {HALF} and more")
    assert re.search(
        f"a <mark>b <math.*{SET_HALF}.*</mark> c", marked(f"a b {HALF} c", slice(2, 8))
    )
    assert words(written("<b> & $5 to $10, 2**3**4, f(**a, **b)", bold=True)).startswith("<b> & $5")


def test_an_exercise_can_be_case_sensitive():
    assert exercise("text", "Co").accepts("CO")
    cobalt = exercise("text", "Co", case_sensitive=True)
    assert [cobalt.accepts(given) for given in ("CO", " Co. ")] == [False, True]
    with pytest.raises(Refused, match="not one of the choices"):
        exercise("choice", "Co", choices=("Co", "Ni"), case_sensitive=True).accepts("CO")


def test_a_word_split_over_a_line_is_found_and_quoted(learning):
    split = pdf("The speed de-) Tj 0 -14 Td (creases in well-) Tj 0 -14 Td (known glass.")
    (source,), state = sources.add_all(learning, [("a.pdf", split)]), learning.state()
    assert [len(search.search(state, word, 1)) for word in ("decreases", "known")] == [1, 1]
    for quote in ("speed decreases in well-known glass", "speed de- creases in well-known glass"):
        assert sources.cite(state, f"{source.id}.1", quote).quote.startswith("speed de-\ncreases")
    passages = reading.read("a.txt", ("word " * 230 + "de-\ncreases " + "word " * 99).encode())
    assert any("de-\ncreases" in each.text for each in passages.excerpts)


def test_an_agent_knows_what_it_had_said_when_it_was_stopped(model, worker, enter):
    sage = enter("sage")
    model.steps += [Say("Think of a prism", hold=threading.Event()), Say("A glass wedge.")]
    sage.post("Explain.")
    wait_until(lambda: draft_of(sage.kernel.state(), "dm-sage", sage.owed[0]).text)
    queue.stop(sage.kernel, sage.place, sage.owed[0].id)
    sage.settled()
    sage.ask("What is that?")
    assert "Think of a prism" in told(model)


def test_an_agent_knows_what_it_had_said_when_its_server_failed(model, worker, enter):
    broken = b'data: {"choices": [{"delta": {"content": "A prism"}}]}\n\n'
    model.steps += [Raw(body=broken + b'data: {"error": {"code": 401}}\n\n'), Say("A wedge.")]
    assert enter("sage").ask("Explain.")[0].text == "A prism"
    enter("sage").ask("What is that?")
    assert "A prism" in told(model)


def test_an_agent_sees_the_miss_that_it_is_asked_about(model, worker, learning, enter):
    exercises.add(learning, exercise(place="dm-sage"))
    say(learning, "dm-sage", exercises=(1,))
    exercises.answer(learning, 1, "0.667")
    model.steps.append(Say("You divided the other way."))
    enter("sage").ask("Why is that wrong?")
    assert '"misses": ["0.667"]' in told(model)


@pytest.mark.parametrize("heard", [0, 1])
def test_steering_follows_a_handoff(learning, room, model, heard):
    room.post("Explain mirrors.")
    reply = claims.claim(learning, "study-room")
    queue.steer(learning, room.place, reply.id, "No, lenses.")
    said = messages.Message(place="study-room", author="nova", handoff=messages.Handoff("sage"))
    claims.settle(learning, reply, said, Draft(reply.id, heard=heard))
    model.steps.append(Say("A lens focuses."))
    with Worker(learning):
        assert [m.author for m in room.settled()] == ["learner", "learner", "nova", "sage"]
    assert re.search("comes first:\n.*No, lenses", model.requests[-1]["messages"][-1]["content"])


def test_a_lab_shows_its_work_in_order_and_keeps_it_when_members_change(
    owner, model, worker, learning, enter
):
    lab, wait = enter("lab"), "import os, time\nwhile not os.path.exists('go'): time.sleep(0.05)"
    model.steps += [Say("First.", code="x = 7"), Say("Second.", code=wait), Say("Third.")]
    lab.post("Work.")
    order = re.compile(r"First\..*x = 7.*Second\..*while not", re.S)
    assert "Running" in wait_until(lambda: order.search(words(owner.sees("/rooms/lab"))))[0]
    (Conversations(learning).homes / "forge-lab" / "go").touch()
    lab.settled()
    assert re.search(order.pattern + ".*Third", words(owner.sees("/rooms/lab")), re.S)

    places.set_members(learning, lab.place, "forge", ["forge", "milo"])
    model.steps += [Say(code="x"), Say("Seven.")]
    assert lab.ask("And x?")[0].cells[0].output == "7"
    assert "- milo" in told(model)


def test_a_form_that_changes_nothing_says_so(owner, learning):
    members = ["sage", "milo", "trace"]
    refusal = owner.sends("/rooms/study-room/members", leader="nova", member=members)
    assert "Tick Nova, or choose another leader" in refusal
    notes.write(learning, "sage", "Snell", "Sines.")
    card = cards.add(learning, "Optics", "n?", "c/v")
    for path, form in {
        "/rooms/study-room/members": {"leader": "nova", "member": ["trace", "nova", *members]},
        "/rooms/lab/rename": {"title": "Lab"},
        "/notes/1": {"title": "Snell", "text": "Sines.", "version": 1},
        f"/cards/{card.id}": {"topic": "Optics", "front": "n?", "back": "c/v"},
    }.items():
        assert owner.sends(path, **form).startswith("Nothing was changed"), path
    assert "ended already" in owner.sends("/rooms/lab/replies/x/stop")
    added = sources.add_all(learning, [("a.txt", b"Rays.")])
    assert "here already" in sources.receipt(learning.state(), added, added[0].created_at + 1)


def test_a_card_that_is_added_again_moves_or_is_refused(owner, learning):
    sides = {"front": "n?", "back": "c/v"}
    assert owner.sends("/cards", topic="Optics", **sides) == "Added."
    assert "already, under Optics" in owner.sends("/cards", topic="Optics", **sides)
    assert "now under Waves" in owner.sends("/cards", topic="Waves", **sides)
    assert [card.topic for card in cards.by_due(learning.state())] == ["Waves"]


def test_an_edited_card_keeps_its_schedule(owner, learning):
    old = cards.review(learning, cards.add(learning, "Optics", "n?", "v/c").id, "easy", 0)
    assert "v/c" in owner.sees(f"/cards/{old.id}")
    assert owner.sends(f"/cards/{old.id}", topic="Optics", front="n?", back="c/v") == "Saved."
    (new,) = cards.by_due(learning.state())
    assert (new.back, new.due_at, new.memory) == ("c/v", old.due_at, old.memory)


def test_a_room_is_renamed_and_removed(owner, learning, enter, model, worker):
    places.add_room(learning, "Waves", places.Kind.STUDY)
    model.steps += [Say("Ripples."), Say("Rays.")]
    enter("waves").ask("Tell me of ponds.")
    enter("study-room").ask("And light?")
    assert "already a place" in owner.sends("/rooms/waves/rename", title="lab")
    assert owner.sends("/rooms/waves/rename", title="Ponds") == "Saved."
    assert "Ponds" in owner.sees("/rooms/waves/settings")
    assert owner.sends("/rooms/waves/remove") == "Removed Ponds."
    assert "cannot be removed" in owner.sends("/rooms/lab/remove")
    assert not re.search("ponds|ripples", str(learning.state().evidence()), re.I)
    assert (Conversations(learning).ids(), "Rays." in owner.sees("/")) == (
        ["learn-nova-study-room"],
        True,
    )


def test_any_version_of_a_note_is_shown_and_restored(owner, learning):
    notes.write(learning, "sage", "Snell", f"First: {HALF}")
    for version in range(1, 60):
        notes.write(learning, "sage", "Snell", f"Try {version}", number=1, version=version)
    assert "/notes/1/versions/10" in owner.sees("/notes/1?from=60")
    assert SET_HALF in owner.sees("/notes/1/versions/1")
    assert "Nothing was saved" in owner.sends("/notes/1/versions/1/restore", latest=59)
    assert owner.sends("/notes/1/versions/1/restore", latest=60) == "Restored version 1."
    (note,) = notes.canvas(learning.state())
    assert (note.version, note.text) == (61, f"First: {HALF}")
