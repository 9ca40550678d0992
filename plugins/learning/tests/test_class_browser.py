"""The learners' own site, in Chromium."""

import struct

import pytest
from loopx_agent_os.testing import Say
from loopx_learning.people import erasure, learners
from loopx_learning.site.server import Server
from loopx_learning.site.visit import COOKIE
from playwright.sync_api import expect

from .people import Person
from .test_browser import send, tab


@pytest.fixture
def open_as(chromium):
    """A page of a browser of its own. A script's error fails the test."""
    contexts, faults = [], []

    def open_page(person):
        contexts.append(context := chromium.new_context(reduced_motion="reduce"))
        url = str(person.client.base_url)
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.add_cookies([{"name": COOKIE, "value": person.session, "url": url}])
        page = context.new_page()
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


def test_a_learner_studies_until_they_are_removed(kernel, model, class_worker, ada, open_as, axe):
    page = open_as(ada)
    model.steps.append(Say("Start with $n = c/v$."))
    send(page, "Where do I start?")
    expect(page.locator("#m2 math")).to_be_visible()
    axe(page)
    tab(page, "Account")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export my data").click()
    assert "Where do I start?" in download.value.path().read_text()

    erasure.remove_learner(kernel, learners.get(kernel, ada.id), erase_data=False)
    expect(page.get_by_role("alert")).to_contain_text("You have been removed from this class")
    axe(page)


def test_the_app_can_be_installed_and_says_when_it_is_offline(kernel, open_as):
    with Server(kernel) as first, Person(kernel, "Ada", first.url) as ada:
        page = open_as(ada)
        manifest = page.context.new_cdp_session(page).send("Page.getAppManifest")
        assert (manifest["errors"], manifest["manifest"]["display"]) == ([], "kStandalone")
        for icon in manifest["manifest"]["icons"]:
            size = struct.unpack(">II", ada.client.get(icon["url"]).content[16:24])
            assert "{}x{}".format(*size) == icon["sizes"]
        page.evaluate("navigator.serviceWorker.ready")
        page.get_by_label("Message", exact=True).fill("Half a thought")

    expect(page.get_by_text("You are offline.")).to_be_visible()
    expect(page.get_by_label("Message", exact=True)).to_have_value("Half a thought")
    tab(page, "Cards")
    expect(page.get_by_role("heading", name="You are offline")).to_be_visible()
    with Server(kernel, port=int(first.url.rpartition(":")[2])):
        expect(page.get_by_role("heading", name="Cards")).to_be_visible()
