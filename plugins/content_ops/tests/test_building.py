import re

import pytest

from .pages import PNG
from .sites import ABOUT
from .test_goal import start

FRONT = "---\ntitle: Launch\n---\n\n"


def test_only_what_the_draft_breaks_is_found_in_the_built_site(owner, site):
    site("hugo")
    body = "[a](/about/#the-team)\n[b](/about/#nobody)\n[c](/gone/)\n[d](../about.md)\n![e](e.png)"
    assert owner.findings({"drafts/launch.md": FRONT + body}) == [
        ("drafts/launch.md", 6, "link"),
        ("drafts/launch.md", 7, "link"),
        ("drafts/launch.md", 8, "link"),
        ("drafts/launch.md", 9, "image"),
    ]
    assert owner.changed() == []


@pytest.mark.parametrize("build", [True, False])
def test_an_update_is_not_blamed_for_what_the_live_page_has(owner, site, build):
    old = ABOUT + "\n[Old](gone.md) TODO\n"
    site("hugo", build, **{"content/about.md": old})
    assert owner.findings({"drafts/about.md": old + "\n[New](lost.md)\n"}) == [
        ("drafts/about.md", 12, "link")
    ]


def test_a_heading_that_another_page_links_to_cannot_go_unnoticed(owner, site):
    site("hugo")
    owner.write({"drafts/about.md": ABOUT.replace("The team", "People")})
    assert "/about/#the-team would be gone, and is linked from /" in owner("check", code=1).stdout


@pytest.mark.parametrize(
    ("name", "field", "message"),
    [
        ("launch", "date: 2999-01-01", "builds, but without launch.md"),
        ("launch", "url: /about/", "page has its address|would replace the page at /about/"),
        ("about", "slug: us", "/about/ would move to /us/ with no redirect"),
    ],
)
def test_a_page_that_is_not_where_it_should_be_is_found(owner, site, name, field, message):
    site("hugo")
    owner.write({f"drafts/{name}.md": f"---\ntitle: A\nweight: -1\n{field}\n---\nText"})
    assert re.search(message, owner("check", code=1).stdout)


def test_a_failed_build_shows_its_error_and_holds_up_no_other_page(owner, site):
    site("hugo")
    owner.write({"drafts/bad.md": FRONT + "{{< nope >}}", "drafts/launch.md": FRONT + "Fine."})
    error = owner("submit", "drafts", code=1).stderr
    assert error.startswith("drafts/bad.md:5: the site does not build with it")
    assert 'shortcode "nope" not found' in error
    assert owner.item("launch.md")["state"] == "review_ready"
    assert "cannot be overruled" in owner("overrule", "bad", code=1).stderr


def test_a_site_that_broke_after_the_approval_gets_nothing(owner, site):
    site("hugo")
    owner.approve()
    owner.project.commit({"layouts/_default/single.html": "{{ nope }}"})
    assert '"nope" not defined' in owner("publish", code=1).stderr
    assert owner.changed() == []


def test_a_link_to_another_draft_passes(owner, site):
    site("mkdocs")
    owner.write({"drafts/a.md": "# A\n\n[B](b.md)", "drafts/b.md": "# B\n\nText"})
    assert owner("check", "drafts/a.md").stdout == "1 page checked, 0 problems.\n"


def test_the_owners_command_builds_confined(owner, tmp_path):
    escapes = [owner.root / "escaped", owner.project.outside / "escaped"]
    render = 'for f in pages/*.md; do cp "$f" "out/$(basename "$f" .md).html"; done'
    owner.project.commit({"pages/home.md": "Home", "site.toml": ""})
    build = f"touch {escapes[0]} {escapes[1]}; mkdir out; {render}"
    owner.set(folder="pages", build=build, output="out")
    page = '# Launch\n\n<a href="home.html">a</a>\n<a href="gone.html">b</a>'
    assert owner.findings({"drafts/launch.md": page}) == [("drafts/launch.md", 4, "link")]
    assert [path for path in escapes if path.exists()] == []


def test_a_build_that_hangs_is_cut_off(owner):
    owner.set(folder="pages", build="sleep 60", build_timeout=0.2)
    owner.write({"drafts/launch.md": "# Launch\n\nText"})
    assert "took more than" in owner("check", code=1).stdout


def test_a_site_on_a_branch_is_built_from_that_branch(owner, site):
    site("hugo")
    owner.project.git("branch", "pages")
    (owner.root / "config.toml").unlink()
    owner.set(branch="pages")
    owner.write({"drafts/launch.md": FRONT + "![a](a.png)", "drafts/a.png": PNG})
    owner("submit", "drafts")
    assert owner.shown()["Checks"] == "The site builds with it. Its address is /launch/"


def test_an_agent_is_sent_back_by_the_built_site(owner, site):
    site("hugo")
    link = '"/about/#nobody" if turn == 1 else "/about/"'
    start(
        owner,
        f'write("drafts/launch.md", "# Launch\\n\\n[a](" + ({link}) + ")")',
        **{"content_ops.folder": "content"},
    )
    assert "#nobody matches no heading in the built site" in owner.project.brief("turn-2")
    assert owner.item()["state"] == "review_ready"


def test_a_section_and_a_headless_bundle_need_no_text_and_no_page(owner, site):
    site("hugo")
    section, menu = "---\nweight: 1\n---\n", "---\nheadless: true\n---\n- [About](/about/)\n"
    assert owner.findings({"drafts/news/_index.md": section, "drafts/menu/index.md": menu}) == []


def test_a_link_that_stops_the_build_is_found_on_its_line_and_holds_up_no_other_page(owner, site):
    hook = '{{ if eq .Destination "/gone" }}{{ errorf "No page %q" .Destination }}{{ end }}'
    site("hugo", **{"layouts/_default/_markup/render-link.html": hook})
    drafts = {"drafts/bad.md": FRONT + "Text.\n\n[a](/gone)", "drafts/launch.md": FRONT + "Fine."}
    assert owner.findings(drafts) == [("drafts/bad.md", 7, "build"), ("drafts/bad.md", 7, "link")]


def test_a_hosts_redirect_excuses_a_link_and_its_rule_for_missing_pages_does_not(owner, site):
    rules = "[[redirects]]\nfrom = '/old/*'\nto = '/about/'\n"
    rules += "[[redirects]]\nfrom = '/de/*'\nto = '/de/404.html'\nstatus = 404\n"
    site("hugo", **{"netlify.toml": rules})
    page = FRONT + "[a](/old/one/)\n[b](/de/two/)"
    assert owner.findings({"drafts/launch.md": page}) == [("drafts/launch.md", 6, "link")]


def test_links_are_followed_in_the_source_if_the_layout_leaves_the_text_out(owner, site):
    bare = "<title>{{ .Title }}</title>"
    site("hugo", **{"layouts/_default/single.html": bare, "layouts/_default/list.html": bare})
    page = FRONT + "[a](about.md)\n[b](gone.md)"
    assert owner.findings({"drafts/launch.md": page}) == [("drafts/launch.md", 6, "link")]
