"""The seam for other plugins' pages, tried with the manual's own example, installed."""

import subprocess
import sys

import httpx
import pytest
from loopx_workspace import Access, Pages
from loopx_workspace.testing import Workspace
from playwright.sync_api import expect

from loopx_core import PutRecord, Visibility
from plugins.workspace.tests.reading import example, words


@pytest.fixture
def kernel(project, monkeypatch):
    """A kernel that finds the example plugin, and one whose pages are broken."""
    point = example("toml", "loopx.pages").splitlines()[1].replace('"', "")
    files = {
        "loopx_notes/__init__.py": "",
        "loopx_notes/pages.py": example("python", "pages = Pages("),
        "loopx_notes/templates/notes.html": example("jinja", "extends"),
        "loopx_notes/templates/polled.html": """{% extends "workspace/layout.html" %}
            {% block head %}<link rel="stylesheet" href="{{ static('notes.css') }}">{% endblock %}
            {% block content %}<p id="text" data-live data-poll="0.2">{{ text }}</p>
            <form method="post" action="{{ url('/upload') }}">
            <label>File <input type="file" name="file"></label><button>Send</button></form>
            {% endblock %}""",
        "loopx_notes/static/notes.css": "#text { color: rgb(1, 2, 3) }",
        "loopx_notes-1.dist-info/entry_points.txt": f"[loopx.pages]\n{point}\nbroken = absent:p\n",
    }
    for name, text in files.items():
        (project.outside / name).parent.mkdir(parents=True, exist_ok=True)
        (project.outside / name).write_text(text)
    monkeypatch.syspath_prepend(project.outside)
    with project.kernel() as opened:
        yield opened
    for name in ("loopx_notes", "loopx_notes.pages"):
        sys.modules.pop(name, None)


def test_the_readme_test_passes_and_a_commit_keeps_what_is_being_typed(
    kernel, workspace, page, axe
):
    scope = {}
    exec(example("python", "def test_"), scope)
    scope["test_a_note_shows_at_once"](workspace, page, axe)

    page.goto(workspace.url())
    page.get_by_role("link", name="Notes").click()
    page.get_by_label("Text").fill("half a thought")
    kernel.for_capability("notes").apply_transition(PutRecord("a", "From elsewhere"))
    expect(page.locator("#notes")).to_contain_text("From elsewhere")
    expect(page.get_by_label("Text")).to_be_focused()
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("A record's key must be")
    expect(page.get_by_label("Text")).to_have_value("half a thought")


def test_a_viewer_does_not_see_a_plugins_private_records(kernel, workspace):
    notes = [PutRecord("a", "for all"), PutRecord("b", "for me", visibility=Visibility.PRIVATE)]
    kernel.for_capability("notes").apply_transition(notes)
    url = workspace.url(plugin="notes")
    assert "for me" in workspace.client().get(url).text
    seen = workspace.client(Access.VIEWER).get(url).text
    assert "for all" in seen
    assert "for me" not in seen


def test_uploads_polling_and_static_files(kernel, page, tmp_path):
    pages, shown = Pages("loopx_notes"), ["nothing"]
    pages.get("/")(lambda visit: visit.render("polled.html", text=shown[-1]))

    @pages.post("/upload")
    def upload(visit):
        shown.extend(f"{file.field} {file.name} {file.data!r}" for file in visit.uploads)
        return visit.redirect(visit.url(), "Got it.")

    with Workspace(kernel, pages={"more": pages}) as other:
        page.goto(other.login_link())
        page.goto(other.url(plugin="more"))
        expect(page.locator("#text")).to_have_css("color", "rgb(1, 2, 3)")
        shown.append("no commit")
        expect(page.locator("#text")).to_have_text("no commit")
        (source := tmp_path / "é.pdf").write_bytes(b"\xff\r\n")
        page.get_by_label("File").set_input_files(source)
        page.get_by_role("button", name="Send").click()
        expect(page.locator("#text")).to_have_text(r"file é.pdf b'\xff\r\n'")
        with (large := tmp_path / "large.pdf").open("wb") as file:
            file.truncate(33 * 2**20)
        page.get_by_label("File").set_input_files(large)
        page.get_by_role("button", name="Send").click()
        expect(page.get_by_role("alert")).to_contain_text("large.pdf is larger than the limit")


def test_a_faulty_handler_is_logged_and_not_shown(kernel, caplog):
    pages = Pages("loopx_notes")
    pages.get("/")(lambda visit: {}["a secret"])
    with Workspace(kernel, pages={"faulty": pages}) as workspace:
        response = workspace.client().get(workspace.url(plugin="faulty"))
    assert response.status_code == 500
    assert "a secret" in caplog.text
    assert "a secret" not in response.text


def test_pages_that_cannot_be_loaded_show_in_health(workspace, at):
    health = words(workspace.client().get(f"{at}/health"))
    assert "broken (pages) Failing They cannot be loaded: ModuleNotFoundError" in health


def test_a_command_opens_the_workspace_at_its_own_page(project, kernel):
    script = "import loopx_core, loopx_workspace as w; w.serve(loopx_core.Kernel.open(), "
    command = [sys.executable, "-c", script + "plugin='notes', port=0)"]
    with subprocess.Popen(
        command, cwd=project.outside, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            link = next(line.strip() for line in server.stdout if "/login?" in line)
            page = httpx.get(link, follow_redirects=True, trust_env=False, timeout=60)
        finally:
            server.terminate()
    assert "No notes yet" in page.text
