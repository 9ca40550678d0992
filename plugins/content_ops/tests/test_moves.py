import pytest

from loopx_core import health
from loopx_core.testing import wait_until

from .pages import PAGE, PNG
from .sites import ABOUT, Host


def text(owner, path):
    return (owner.root / path).read_bytes().decode()


def status(owner):
    return next(p.status for p in health(owner.kernel) if p.name == "content_ops")


def test_a_rollback_brings_back_the_sites_own_page_and_image_byte_for_byte(owner, site):
    site(
        "mkdocs", build=False, **{"docs/about.md": ABOUT.replace("\n", "\r\n"), "docs/a.png": "old"}
    )
    owner.write(
        {
            "drafts/about.md": "# About\n\n![a](a.png) ![b](b.png)",
            "drafts/a.png": PNG,
            "drafts/b.png": PNG,
        }
    )
    owner.put_out("submit", "drafts")
    assert len(owner.changed()) == 3
    owner.put_out("rollback", "about")
    assert (owner.changed(), status(owner)) == ([], "ok")
    assert owner("add").stdout == "0 added, 1 unchanged.\n"


def test_unpublishing_spares_a_shared_image_and_can_be_rolled_back(owner, site):
    site("mkdocs", build=False, **{"docs/more.md": "![a](img/a.png)"})
    owner.write({"drafts/own.png": PNG})
    owner.approve(PAGE + "![b](own.png)")
    owner("publish")
    published = owner.changed()
    assert owner.put_out("unpublish", "launch")[0]["state"] == "unpublished"
    assert (owner.changed(), status(owner)) == (["?? docs/img/a.png"], "ok")
    owner.put_out("rollback", "launch")
    assert owner.changed() == published


def test_a_page_that_others_link_to_is_not_taken_down_unnoticed(owner, site):
    site("mkdocs")
    assert (
        "/about/ would be gone, and is linked from /"
        in owner("unpublish", "about.md", code=1).stderr
    )


@pytest.mark.parametrize(
    ("generator", "page", "linking", "link"),
    [
        ("hugo", "content/about.md", "content/b.md", '{{< relref "us.md#the-team" >}}'),
        ("jekyll", "_posts/2020-01-02-about.md", "index.md", "{% post_url 2020-01-02-us %}"),
        ("mkdocs", "docs/about.md", "docs/index.md", "(us.md#the-team)"),
    ],
)
def test_the_sites_links_follow_a_rename(owner, site, generator, page, linking, link):
    site(
        generator,
        **{"content/b.md": '[a]({{< relref "about#the-team" >}})'} if generator == "hugo" else {},
    )
    owner("rename", page, "us")
    assert link in owner.shown()["Changes to the rest of the site"]
    assert owner.changed() == []


def test_a_renamed_page_keeps_its_name_and_redirect_through_an_edit(owner, site):
    site("hugo", build=False)
    owner.approve("---\nslug: launch\n---\n" + PAGE)
    owner("publish")
    owner.put_out("rename", "launch", "news")
    owner.approve("---\nslug: launch\n---\n" + PAGE + "More.\n")
    owner("publish")
    assert owner.changed() == ["?? content/news/img/a.png", "?? content/news/index.md"]
    assert text(owner, "content/news/index.md").startswith(
        '---\nslug: "news"\naliases: ["/launch/"]\n'
    )


def test_a_page_whose_link_followed_a_rename_has_not_drifted(owner, site):
    site("mkdocs", build=False)
    owner.approve("# Launch\n\n[Us](about.md)")
    owner("publish")
    for name, new in (("docs/about.md", "company/us"), ("us", "./about")):
        owner.put_out("rename", name, new)
        assert status(owner) == "ok"
    assert "(about.md)" in text(owner, "docs/launch.md")
    assert not (owner.root / "docs/about/index.html").exists()


@pytest.mark.parametrize("name", ["../x", ".hidden", "index"])
def test_a_rename_cannot_leave_the_folder_or_take_another_page(owner, site, name):
    site("mkdocs", build=False)
    owner("rename", "docs/about.md", name, code=1)
    assert owner.kernel.state().gates() == []


def test_a_command_target_can_roll_back_but_not_unpublish(owner):
    owner.set(command="cat > page")
    for page in ("# Launch\n\nOne.\n", "# Launch\n\nTwo.\n"):
        owner.approve(page)
        owner("publish")
    owner.put_out("rollback", "launch", "--to", "1")
    assert text(owner, "page").endswith("One.\n")
    assert "only in a folder" in owner("unpublish", "launch", code=1).stderr


def test_a_killed_publish_leaves_the_site_as_it_was(owner, site):
    site("mkdocs", build=False)
    owner.approve()
    owner.project.loopx("content", "publish", env={"LOOPX_FAULT": "content.writing"}, code=-9)
    wait_until(lambda: not (owner.root / "docs/img").exists())
    assert owner.changed() == []
    assert owner("publish", "--json").json[0]["state"] == "verified"


def test_a_publish_that_fails_midway_leaves_the_site_as_it_was(owner, site):
    site("mkdocs", build=False, **{"docs/launch.md/in-the-way": ""})
    owner.approve()
    assert "cannot write" in owner("publish", code=1).stderr
    assert owner.changed() == []


def test_a_page_is_verified_only_once_the_served_site_shows_it(owner, site):
    site("hugo")
    with Host("hugo", owner.root, owner.project.outside / "served") as host:
        host.deploy()
        owner.set(site_url=host.url)
        owner.write({"drafts/about.md": ABOUT.replace("We are a small shop.", "")})
        owner.put_out("submit", "drafts")
        assert "does not show the approved text" in owner("verify", code=1).stderr
        host.shutdown()


def test_a_pull_request_is_opened_once_and_verified_when_merged(owner, site, monkeypatch):
    testing = pytest.importorskip("loopx_github.testing", reason="needs loopx-github")
    site("hugo")
    monkeypatch.setenv("GITHUB_TOKEN", testing.TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with testing.GitHubStandIn(owner.project) as github:
        owner.set(pull_request=True)
        owner.approve()
        owner.project.loopx("content", "publish", env={"LOOPX_FAULT": "github.pushed"}, code=-9)
        assert owner("publish", "--json").json[0]["detail"].startswith("waits to be merged: ")
        (pull,) = github.pulls.values()
        assert (pull["title"], owner.changed(), status(owner)) == ("Publish Launch", [], "ok")
        owner.project.git("-C", str(github.folder()), "branch", "-f", "main", pull["head"])
        pull |= {"state": "closed", "merged": True}
        assert owner("verify", "--json").json[0]["state"] == "verified"


@pytest.mark.parametrize(
    ("generator", "page", "stub"),
    [("hugo", "content/about.md", "static"), ("mkdocs", "docs/about.md", "docs")],
)
def test_undoing_a_rename_leaves_a_redirect_from_the_newer_address(
    owner, site, generator, page, stub
):
    site(generator, build=generator == "hugo")
    owner.put_out("rename", page, "us")
    owner.put_out("rollback", "us")
    assert owner.changed() == [f"?? {stub}/us/index.html"]
    assert "url=/about/" in text(owner, f"{stub}/us/index.html")
    owner.put_out("rename", "about", "us")
    assert not (owner.root / stub / "us/index.html").exists()


def test_names_with_spaces_are_found_in_other_pages_links(owner, site):
    pages = {"docs/my page.md": "# Mine\n\n![a](a%20b.png)", "docs/a b.png": "image"}
    site("mkdocs", build=False, **pages, **{"docs/more.md": "[p](my%20page.md) ![a](a%20b.png)"})
    owner.put_out("rename", "docs/my page.md", "mine")
    assert text(owner, "docs/more.md").startswith("[p](mine.md)")
    owner.put_out("unpublish", "mine")
    assert text(owner, "docs/a b.png") == "image"
