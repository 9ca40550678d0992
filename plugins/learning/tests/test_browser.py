"""What a learner does, in Chromium."""

import json
import threading

from loopx_agent_os.testing import Say
from loopx_learning.study import notes
from playwright.sync_api import expect

from loopx_core import verify
from loopx_core.testing import wait_until

from .material import OPTICS, PLOT, QUESTION, QUOTE, TEACH


def send(page, text):
    page.wait_for_load_state()  # Until its script is there, Enter only starts a new line.
    page.get_by_label("Message", exact=True).fill(text)
    page.keyboard.press("Enter")


def tab(page, name):
    page.get_by_role("navigation", name="Learning").get_by_role("link", name=name).click()


def started(project):
    """The login link that `loopx learn` prints."""
    process, printed = project.start("learn", "--port", "0", "--json"), ""
    while not printed.endswith("}\n"):
        printed += process.stdout.readline() or process.stderr.read() + "}\n"
    return json.loads(printed)["login"]


def test_a_learner_studies_a_source_and_experiments(project, kernel, model, page, axe):
    model.steps += [
        Say("Sage explains this best.", code="loop.learn.handoff('sage', 'Explain refraction.')"),
        Say(code=TEACH),
        Say("It slows down [1], by the factor $n = \\frac{c}{v}$."),
        Say(code=PLOT),
        Say("The ray never leaves at more than the critical angle."),
    ]
    page.goto(started(project))
    elsewhere, origin = [], page.url.split("/p/")[0]
    page.on("request", lambda r: r.url.startswith(origin) or elsewhere.append(r.url))

    tab(page, "Sources")
    file = {"name": "optics.md", "mimeType": "text/markdown", "buffer": OPTICS.encode()}
    page.get_by_label("Add sources").set_input_files(file)
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("#sources")).to_contain_text("3 passages")

    tab(page, "Rooms")
    send(page, "Why does light bend?")
    expect(page.locator("#m2 .byline strong")).to_have_text("Nova")
    expect(page.locator("#m2 .handoff")).to_have_text("Handed to Sage. Explain refraction.")
    expect(page.locator("#m3 .byline strong")).to_have_text("Sage")
    expect(page.locator("#m3 math mfrac")).to_be_visible()
    expect(page.locator("#m3 .citation")).to_contain_text("optics.md, Refraction, line 5")
    assert "1.5" not in page.locator("#messages").inner_text()

    page.get_by_role("textbox", name="Your answer").fill("2/3")
    page.get_by_role("button", name="Check").click()
    expect(page.locator("#exercise-1")).to_contain_text("Not 2/3")
    axe(page)
    page.locator("#m3 .citation").click()
    expect(page.locator("#cited mark")).to_have_text(QUOTE)

    tab(page, "Progress")
    expect(page.locator("#due")).to_contain_text(QUESTION)
    expect(page.locator("#mistakes")).to_contain_text("You said 2/3")
    expect(page.get_by_role("img", name="Mastery of Refraction")).to_be_visible()
    axe(page)
    page.get_by_role("link", name="Review 1 card").click()
    page.get_by_text("Show the answer").click()
    expect(page.locator(".flashcard details")).to_contain_text("1.5")
    page.get_by_role("button", name="Good").click()
    expect(page.locator("#cards")).to_contain_text("Nothing is due")

    tab(page, "Rooms")
    page.get_by_role("link", name="Lab", exact=True).click()
    send(page, "Plot Snell's law for glass.")
    expect(page.locator("#m2 .output")).to_have_text("At most 41.8 degrees")
    plot = page.locator("#m2").get_by_alt_text("Plot 1, drawn by Forge")
    expect(plot).to_be_visible()
    wait_until(lambda: plot.evaluate("image => image.naturalWidth") > 300)
    assert (model.steps, elsewhere) == ([], [])
    verify(kernel)


def test_a_learner_steers_stops_follows_a_thread_and_merges_a_note(
    page, at, learning, model, worker, room, axe
):
    first, second = threading.Event(), threading.Event()
    model.steps += [Say("Try one."), Say("Another matter."), Say("Good."), Say("Yes.")]
    model.steps += [Say("Start with rays.", hold=first), Say("Waves, then.", hold=second)]
    room.ask("@milo coach me")
    room.ask("And my plan?")
    notes.write(learning, "sage", "Snell", "Sines.")

    # Unread messages are counted, and a thread keeps its agent.
    page.goto(at("/rooms/dm-nova"))
    expect(page.locator("#place-study-room .count")).to_have_text("1")
    page.locator("#place-study-room").click()
    page.get_by_label("Reply to message 2").click()
    expect(page.locator(".message")).to_have_count(2)
    for text, number in (("Done.", 6), ("Really?", 8)):
        send(page, text)
        expect(page.locator(f"#m{number} .byline strong")).to_have_text("Milo")
    page.get_by_role("link", name="Back to all messages").click()
    expect(page.locator("#messages:not([data-unread]) .message")).to_have_count(8)
    page.locator("#place-dm-nova").click()
    expect(page.locator("#place-title")).to_have_text("Nova")
    expect(page.locator("#places .count")).to_have_count(0)

    # A reply shows live, and is steered and then stopped.
    send(page, "Plan my week.")
    expect(page.locator(".owed")).to_contain_text("Start with rays.")
    page.get_by_label("Steer Nova").fill("I know rays.")
    page.get_by_role("button", name="Steer").click()
    expect(page.locator("#m2")).to_contain_text("Steering Nova")
    first.set()
    expect(page.locator(".owed")).to_contain_text("Waves, then.")
    assert "I know rays." in model.requests[-1]["messages"][-1]["content"]
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#m3")).to_contain_text("Waves, then.")
    expect(page.locator("#m3 .callout")).to_contain_text("Stopped.")

    # Two edits of one note are both kept.
    tab(page, "Canvas")
    page.get_by_label("Edit Snell").click()
    page.get_by_label("Text").fill("Sines. Mine.")
    notes.write(learning, "scout", "Snell", "Sines. Scout's.", number=1, version=1)
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("version 2, by Scout")
    expect(page.get_by_label("Text")).to_have_value("Sines. Mine.")
    expect(page.locator("#meanwhile .added")).to_contain_text("Scout's.")
    axe(page)
    page.get_by_label("Text").fill("Sines. Scout's. Mine.")
    page.get_by_role("button", name="I have merged it").click()
    expect(page.locator("#note-1")).to_contain_text("Version 3")
    assert [n.author for n in notes.versions(learning.state(), 1, limit=9)] == [
        "learner",
        "scout",
        "sage",
    ]
