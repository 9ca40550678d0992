import re

import pytest
from loopx_content_ops.habits import habits_of
from loopx_content_ops.site import Site
from loopx_content_ops.trees import Folder

from .pages import PNG, write
from .sites import ABOUT

POST = (
    "---\ntitle: Launch\ndate: 2021-3-4 10:00\nimage: a b.png\n---\n\n"
    "![a](a%20b.png) `![a](a%20b.png)`\n"
)


def text(owner, path):
    return (owner.root / path).read_text()


def test_a_jekyll_post_gets_a_date_a_layout_and_images_that_are_served(owner, site):
    site("jekyll", build=False)
    owner.write({"drafts/launch.md": POST, "drafts/a b.png": PNG})
    owner.put_out("submit", "drafts")
    assert owner.changed() == ['?? "assets/launch/a b.png"', "?? _posts/2021-03-04-launch.md"]
    assert text(owner, "_posts/2021-03-04-launch.md").endswith(
        'image: /assets/launch/a%20b.png\nlayout: "post"\n---\n\n'
        "![a]({{site.baseurl}}/assets/launch/a%20b.png) `![a](a%20b.png)`\n"
    )


def test_an_undated_draft_updates_the_jekyll_post_of_its_name(owner, site):
    site("jekyll", build=False)
    owner.write({"drafts/about.md": ABOUT + "More.\n"})
    owner.put_out("submit", "drafts")
    assert owner.changed() == ["M _posts/2020-01-02-about.md"]


def test_a_hugo_bundle_keeps_the_files_that_its_text_does_not_name(owner, site):
    site("hugo", build=False)
    owner.write({"drafts/trip/index.md": "# Trip\n\n{{< gallery >}}", "drafts/trip/img/a.png": PNG})
    owner("add")
    owner.write({"drafts/trip/cover.png": PNG})
    owner.put_out("submit", "drafts")
    assert owner.changed() == [
        f"?? content/trip/{name}" for name in ("cover.png", "img/a.png", "index.md")
    ]


def test_a_hugo_page_that_gains_an_image_becomes_a_bundle(owner, site):
    site("hugo", build=False)
    owner.write({"drafts/about.md": ABOUT + '{{< figure src="a.png" >}}', "drafts/a.png": PNG})
    owner.put_out("submit", "drafts")
    assert owner.changed() == [
        "?? content/about/a.png",
        "?? content/about/index.md",
        "D content/about.md",
    ]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_new_pages_join_the_mkdocs_navigation_and_leave_it_again(owner, site, end):
    nav = "site_name: A\nnav:\n- index.md\n- Guide:\n"
    nav += "  - 'One: a': guide/one.md # c\n- about.md\n\ntheme: mkdocs\n"
    site(
        "mkdocs",
        build=False,
        **{"mkdocs.yml": nav.replace("\n", end), "docs/guide/one.md": "# One"},
    )
    owner.write({"drafts/guide/two.md": "# Two: b\n\nText", "drafts/launch.md": "# Launch\n\nText"})
    owner("submit", "drafts")
    owner.answer("two")
    owner.answer("launch")
    owner("publish")
    listed = nav.replace("# c\n", '# c\n  - "Two: b": "guide/two.md"\n').replace(
        "about.md\n", 'about.md\n- "Launch": "launch.md"\n'
    )
    assert (owner.root / "mkdocs.yml").read_bytes() == listed.replace("\n", end).encode()
    for name in ("launch", "two", "docs/guide/one.md"):
        owner.put_out("unpublish", name)
    assert (
        text(owner, "mkdocs.yml") == "site_name: A\nnav:\n- index.md\n- about.md\n\ntheme: mkdocs\n"
    )


@pytest.mark.parametrize(
    ("configuration", "folder", "stub", "address"),
    [
        ("docusaurus.config.ts", "docs", "static/docs/launch/index.html", "/docs/news/"),
        ("astro.config.mjs", "src/content/docs", "public/launch/index.html", "/news/"),
    ],
)
def test_mdx_is_checked_published_and_renamed(owner, configuration, folder, stub, address):
    owner.project.commit({configuration: "starlight()"})
    owner.set(folder=folder)
    page = "---\ntitle: Launch\n---\nimport a from './a.png'\n\n<Tab>\n    [b](gone.mdx)\n</Tab>\n"
    draft = {
        "drafts/launch.mdx": page.replace("Launch", "Launch\ndraft: true"),
        "drafts/a.png": PNG,
    }
    assert [finding[1:] for finding in owner.findings(draft)] == [(3, "front-matter"), (8, "link")]
    owner.write({"drafts/launch.mdx": page.replace("gone.mdx", "#top")})
    owner.put_out("submit", "drafts")
    owner.put_out("rename", "launch", "news")
    assert owner.changed() == sorted(
        f"?? {path}" for path in (f"{folder}/a.png", f"{folder}/news.mdx", stub)
    )
    assert f"url={address}" in text(owner, stub)


def test_a_file_that_is_not_read_is_named(owner, site):
    site("hugo", build=False)
    owner.write({"drafts/a.md": "# A\n\n![a](a.png)", "drafts/a.png": PNG, "drafts/b.rst": "B"})
    for command in ("check", "add", "add"):
        assert owner(command).stderr.endswith("no page links to it: drafts/b.rst\n")
    assert owner.findings({"drafts/c.mdx": "# C\n\nText"}) == [("drafts/c.mdx", 1, "left-out")]


@pytest.mark.parametrize(
    ("generator", "files"),
    [
        ("jekyll", {"drafts/_layouts/post.md": "# A\n\nText"}),
        (
            "jekyll",
            {"drafts/a.md": "# A\n\n[b](b.txt)", "drafts/b.txt": "---\npermalink: /\n---\n"},
        ),
        ("hugo", {"drafts/layouts/a.md": "# A\n\nText"}),
        (
            "hugo",
            {"drafts/content/a/index.md": "# A\n\nText", "drafts/content/a/_content.gotmpl": ""},
        ),
    ],
)
def test_a_draft_cannot_become_part_of_the_sites_machinery(owner, site, generator, files):
    site(generator, build=False)
    owner.set(folder=".", drafts="_drafts")
    findings = owner.findings({f"_{name}": text for name, text in files.items()})
    assert [rule for _, _, rule in findings] == ["place"]


def test_a_linked_file_does_not_replace_the_sites_own_script(owner, site):
    site("mkdocs", build=False, **{"docs/hooks.py": "ours"})
    owner.write({"drafts/hooks.py": "theirs"})
    owner.approve("# Launch\n\n[Download](hooks.py)")
    assert "--overwrite" in owner("publish", code=1).stderr
    assert owner.changed() == []


def test_drafts_are_kept_where_jekyll_does_not_serve_them(owner, site):
    site("jekyll", build=False)
    assert owner.findings({"_drafts/a.md": "# A\n\nTODO"}) == [("_drafts/a.md", 3, "placeholder")]
    owner.set(drafts="drafts")
    owner.write({"drafts/a.md": "# A\n\nText"})
    assert "Jekyll would serve" in owner("check").stderr
    owner.write({"_config.yml": "exclude: [drafts/]\n"})
    assert owner("check").stderr == ""


def test_a_link_from_the_top_is_followed_in_a_site_that_is_not_built(owner):
    redirects = "redirects: { '/old': '/guides/a' }"
    owner.project.commit({"astro.config.mjs": redirects, "src/content/docs/guides/a.md": "# A"})
    owner.set(folder="src/content/docs")
    page = "# B\n\n[a](/guides/a/) [a](/old/) [home](/) [c](/chosen/)\n[a](/gone/a/)"
    drafts = {"drafts/b.md": page, "drafts/c.md": "---\nslug: chosen\n---\n# C"}
    assert owner.findings(drafts) == [("drafts/b.md", 4, "link")]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("hugo.json", '\ufeff{"title": "A", "baseURL": "/a b/"}', "/a b/"),
        ("hugo.toml", "[languages.fr]\nbaseURL = '/fr/'\n", ""),
        ("hugo.yaml", "# baseURL: /no/\r\nbaseurl:\r\n  /a/ # ours\r\n", "/a/"),
        ("mkdocs.yml", "a: !!python/name:os.sep\nsite_url: !ENV [URL, '/a/']\n", "/a/"),
        ("_config.yml", "baseurl: null\n", "/"),
        ("astro.config.mjs", "export default { site: 'https://a', base: '/b' }", "https://a/b"),
    ],
)
def test_the_configuration_is_read_however_it_was_written(tmp_path, name, text, expected):
    write(tmp_path, {name: text})
    assert habits_of(Site.around(Folder(tmp_path), "content")).base_url == expected


def test_a_configuration_that_cannot_be_read_is_named(owner, site):
    site("mkdocs", build=False, **{"mkdocs.yml": "docs_dir: [pages\n"})
    owner.write({"drafts/a.md": "# A\n\nText"})
    assert re.search(r"mkdocs.yml cannot be read: .* line 2", owner("check", code=1).stdout)


@pytest.mark.parametrize(
    ("saved", "edited"),
    [
        ("\ufeffnav:\n- ./a.md\n", "\ufeffnav:\n- b.md\n"),
        ('x: 1\r\n"nav" :\n- c.md\r\n- a.md\n', 'x: 1\r\n"nav" :\n- c.md\r\n- b.md\n'),
        ("nav: [a.md]\n", None),
    ],
)
def test_the_navigation_is_edited_however_it_was_saved_or_else_that_is_said(
    tmp_path, saved, edited
):
    write(tmp_path, {"mkdocs.yml": saved.encode()})
    habits = habits_of(Site.around(Folder(tmp_path), "docs"))
    assert habits.listed("a.md", "b.md", "B").get("../mkdocs.yml") == edited
    assert bool(list(habits.warnings())) is (edited is None)
