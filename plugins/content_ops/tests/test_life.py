"""A page's whole life on each real generator, with every gate answered in a browser."""

import pytest

pytest.importorskip("loopx_workspace", reason="needs loopx-workspace")

from loopx_workspace import Access
from loopx_workspace.testing import *  # noqa: F403
from playwright.sync_api import expect

from loopx_core import health

from .sites import PIXEL, Host

KEPT, DROPPED = "The launch is here today.", "Prices stay as they were."
LAUNCH = f"---\ntitle: Launch\ndate: 2021-03-04\n---\n\n{KEPT}\n\n![A chart](img/a.png)\n"


def approve(owner, workspace, page):
    """Returns the text of the gate and of its preview, once the preview's image has loaded."""
    (gate,) = owner.kernel.state().gates(state="open")
    page.goto(workspace.url(f"/p/{owner.kernel.project_id}/gates/{gate.id}"), timeout=240_000)
    preview = page.frame_locator("iframe")
    assert preview.get_by_alt_text("A chart").evaluate("image => image.naturalWidth") == 1
    shown = page.get_by_role("main").inner_text(), preview.locator("body").inner_text()
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("complementary", name="The answer")).to_contain_text("Approved")
    return shown


@pytest.mark.parametrize(
    ("generator", "base", "old", "new"),
    [
        ("hugo", "", "/launch/", "/version-2/"),
        ("jekyll", "/blog", "/2021/launch/", "/2021/version-2/"),
        ("mkdocs", "", "/launch/", "/version-2/"),
    ],
)
def test_a_page_is_published_updated_rolled_back_and_renamed(
    owner, site, workspace, page, generator, base, old, new
):
    site(generator)
    with Host(generator, owner.root, owner.project.outside / "served", base) as host:
        owner.set(site_url=host.url)

        def go_live(*command):
            owner(*command)
            shown = approve(owner, workspace, page)
            assert owner("publish", "--json").json[0]["state"] == "published"
            host.deploy()
            assert owner("verify", "--json").json[0]["state"] == "verified"
            return shown

        owner.write({"drafts/launch.md": f"{LAUNCH}\n{DROPPED}\n", "drafts/img/a.png": PIXEL})
        _, preview = go_live("submit", "drafts")
        assert DROPPED in preview
        assert DROPPED in host.get(old).text

        owner.write({"drafts/launch.md": LAUNCH})
        gate, preview = go_live("submit", "launch")
        assert (DROPPED in gate, DROPPED in preview, DROPPED in host.get(old).text) == (
            True,
            False,
            False,
        )

        go_live("rollback", "launch")
        assert DROPPED in host.get(old).text

        go_live("rename", "launch", "version-2")
        assert f"{base}{new}" in host.get(old).text
        assert KEPT in host.get(new).text
        host.shutdown()
    assert [p.status for p in health(owner.kernel) if p.name == "content_ops"] == ["ok"]


def test_a_draft_runs_no_script_and_loads_nothing_in_the_workspace(owner, workspace, page):
    script = "document.body.append('It' + ' ran'); parent.document.title = 'It ran'"
    svg = f'<svg xmlns="http://www.w3.org/2000/svg"><script>{script}</script></svg>'
    text = f'# Launch\n\n<script>{script}</script>\n\n<img src="a.svg" onload="{script}">\n'
    owner.write({"drafts/launch.md": text, "drafts/a.svg": svg})
    owner("submit", "drafts")
    page.goto(workspace.url(f"/p/{owner.kernel.project_id}/gates/g1"))
    body = page.frame_locator("iframe").locator("body")
    expect(body).to_contain_text("Launch")
    assert "It ran" not in body.inner_text()
    expect(page.get_by_role("main")).to_contain_text("a.svg holds script")
    assert "It ran" not in page.title()
    route = page.locator("iframe").get_attribute("src")
    assert (
        workspace.client(Access.OWNER)
        .get(route)
        .headers["content-security-policy"]
        .startswith("sandbox; default-src 'none'")
    )
    assert workspace.client(Access.VIEWER).get(route).status_code == 403
