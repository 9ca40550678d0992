import pytest
from loopx_content_ops.checks import Checker, Draft, body_digest
from loopx_content_ops.generators import Generator
from loopx_content_ops.links import gather, wanted_files
from loopx_content_ops.publishers.folder import FolderPublisher
from loopx_content_ops.schedule import moment
from loopx_content_ops.schemas import ContentItem
from loopx_content_ops.settings import ContentSettings
from loopx_content_ops.trees import Folder

from loopx_core import LoopXError

from .pages import PNG, TOKEN, write


@pytest.fixture
def check(tmp_path):
    write(
        tmp_path,
        {
            "drafts/img/a b.png": PNG,
            "drafts/guide/setup.md": "# Setup\n\n## Café & tea\n\n## Twice\n\n## Twice\n",
            "drafts/.env": "A=1",
            "site/docs/about.md": "# About\n\n## The team {#people}\n",
            "site/docs/logo.png": PNG,
            "outside.png": PNG,
        },
    )

    def run(text, published=None, on_site=True, **rules):
        tree = Folder(tmp_path / "drafts")
        item = ContentItem.from_markdown(text, origin="post.md")
        item = item.with_files(gather(tree, wanted_files("post.md", item)))
        site = FolderPublisher(tmp_path, ContentSettings(folder="site/docs"), None).site()
        checker = Checker(
            ContentSettings(**rules), site if on_site else None, (published or {}).get
        )
        return checker.problems(Draft("post.md", "post.md", item, tree))

    return run


def places(problems):
    return [(problem.line, problem.rule) for problem in problems]


def test_a_sound_page_has_no_problems(check):
    page = """\
# Post

![a](img/a%20b.png) ![a](<img/a b.png>) <img src="../img/a b.png"> ![site](logo.png)
![top](/logo.png) [x](guide/setup.md#twice_1) [x](guide/setup/#twice-1) [x](guide/setup.html)
[x](about.md#people) [x](#post) [x](#here) <a id="here"></a> [x](https://example.com/no.md)
[x](mailto:a@example.com) [x]({{site.url}}/x) [x](/blog/) [your settings](about.md) note[^1]

`TODO [x](no.md)`

```
TODO ![x](no.png)
```

    FIXME [x](no.md)

[^1]: Footnote
"""
    assert check(page) == []


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_each_problem_has_its_own_line(check, line_end):
    page = f"""\
---
author:
summary: TBD
---
# Post

A `span over
two lines` and then
[gone](gone.md) and
![gone](gone.png), [anchor](guide/setup.md#twise)
[ref][r] <img src="tag.png">

| a |
|---|
| [insert price] |

!!! note

    ![inside](note.png)

```
key = {TOKEN}
```
<!--
TODO -->

[r]: #nowhere
"""
    problems = check(page.replace("\n", line_end), required=["author", "date"])
    assert places(problems) == [
        (1, "front-matter"),
        (2, "front-matter"),
        (3, "placeholder"),
        (9, "link"),
        (10, "image"),
        (10, "link"),
        (11, "image"),
        (11, "link"),
        (15, "placeholder"),
        (19, "image"),
        (22, "credential"),
        (25, "placeholder"),
    ]
    assert str(problems[5]).endswith("#twise matches no heading; did you mean #twice?")
    assert TOKEN not in str(problems)


@pytest.mark.parametrize(
    "link",
    [
        "![x](../outside.png)",
        "![x](%2e%2e/outside.png)",
        "![x](/../../outside.png)",
        "[x](.env)",
        "![x](file:///a.png)",
        "![x](/home/me/a.png)",
        "![x](C:\\a.png)",
        "![x](a%00.png)",
        "[x]()",
    ],
)
def test_a_link_cannot_reach_outside_the_content_folder(check, link):
    assert [problem.line for problem in check(f"# Post\n\n{link}\n")] == [3]


def test_a_symbolic_link_cannot_bring_in_a_file_from_outside(check, tmp_path):
    (tmp_path / "drafts/pic.png").symlink_to(tmp_path / "outside.png")
    with pytest.raises(LoopXError, match=r"pic\.png leads outside"):
        check("# Post\n\n![x](pic.png)")


def test_a_credential_in_a_linked_file_is_found(check, tmp_path):
    write(tmp_path, {"drafts/config.txt": f"key {TOKEN}"})
    [problem] = check("# Post\n\n[config](config.txt)")
    assert "config.txt holds a credential" in problem.message


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("---\nslug: ../../up\n---\n# A", (2, "slug")),
        ("---\nslug: /etc/x\n---\n# A", (2, "slug")),
        ("---\ntitle: Fix #42\n---\nText", (2, "front-matter")),
        ("# A\n\n---\nauthor: me\n---\n\nText", (3, "front-matter")),
        ("---\npublish_at: 01/02/2027\n---\n# A", (2, "front-matter")),
        ("---\n---\nauthor: me\n---\n# A", (2, "front-matter")),
        ("Only text.", (1, "title")),
        ("---\ntitle: A\n---\n", (1, "empty")),
    ],
)
def test_what_would_go_wrong_silently_is_a_problem(check, page, expected):
    assert places(check(page)) == [expected]


def test_the_sites_generator_decides_anchors_and_front_matter(check, tmp_path):
    page = (
        "+++\ndraft = true\n+++\n# A\n[x](guide/setup.md#cafe-tea)\n[x](guide/setup.md#café--tea)"
    )
    assert check(page) == []
    assert places(check(page, generator=Generator.HUGO)) == [(2, "front-matter"), (5, "link")]
    write(tmp_path, {"site/mkdocs.yml": "site_name: x"})
    assert places(check(page)) == [(1, "front-matter"), (6, "link")]


def test_a_copy_of_a_published_page_is_a_duplicate_but_its_own_revision_is_not(check):
    digest = body_digest(ContentItem.from_markdown("# Post\n\nSame words."))
    copy = "---\ndate: 2026-01-05\n---\n# Post\n\nSame\nWORDS.\n"
    assert places(check(copy, {digest: "old.md"})) == [(1, "duplicate")]
    assert check(copy, {digest: "post.md"}) == []


def test_a_secret_from_the_environment_is_found_whatever_its_shape(check, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", "correct horse")
    assert places(check("# Post\n\nLog in with correct horse.")) == [(3, "credential")]


def test_the_owner_can_allow_an_example(check):
    page = f"# Post\n\nOur TODO app takes a key such as {TOKEN}"
    assert places(check(page)) == [(3, "credential"), (3, "placeholder")]
    assert check(page, allow=("TODO", TOKEN)) == []


def test_hugo_needs_a_page_bundle_where_loopx_cannot_make_one(check):
    [problem] = check("# Post\n\n![a](img/a%20b.png)", on_site=False, generator=Generator.HUGO)
    assert (problem.line, problem.message.endswith("post/index.md")) == (3, True)


def test_a_no_break_space_after_a_key_is_named():
    with pytest.raises(LoopXError, match=r"^a\.md:3: YAML front matter: a no-break space"):
        ContentItem.from_markdown("---\nauthor: me\ntitle:\xa0A\ndraft: no\n---\n", origin="a.md")


def test_a_slug_is_the_same_however_its_accents_were_stored():
    assert ContentItem.from_markdown("# Cafe\u0301 launch").slug == "caf\xe9-launch"


@pytest.mark.parametrize("typed", ["2027-3-1 9:00Z", "2027/03/01 10:00:00 +0100"])
def test_a_time_is_read_as_people_type_it(typed):
    assert moment(typed) == 1803891600
