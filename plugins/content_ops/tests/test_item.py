import json
from datetime import date

import pytest
from hypothesis import given, settings, strategies as st
from loopx_content_ops.schemas import ContentItem, UnreadableError

from loopx_core import LoopXError

CLEAN = "---\ntitle: Launch\ntags: [a, b]\n---\n\n# Heading\n\nOne.\n\n---\n\nTwo.\n"
TYPED = """\
---
# For the autumn release.
version:   1.10   # not 1.1
draft: yes
country: no
date: 2026-01-05
tags:
    - one
    -  'two'

# Last of all.
empty:
notes: |
  kept
---

Text.
"""
parse = ContentItem.from_markdown


def test_public_samples_read_as_their_makers_say(shared):
    pages = [p for p in shared("data/frontmatter").glob("*/*") if p.suffix != ".json"]
    assert len(pages) == 11
    for page in pages:
        item = ContentItem.from_file(page)
        expected = json.loads(page.with_suffix(".result.json").read_text())
        assert {**item.metadata, "content": item.body} == expected, page.name
        assert item.to_markdown() == page.read_text()


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n \n" + CLEAN + "  \n\n",
        CLEAN.rstrip(),
        CLEAN.replace("---\n", "---- \n", 2),
        CLEAN.replace("]\n---", "]\n..."),
    ],
)
def test_a_page_is_the_same_however_it_was_saved(saved):
    item = parse(saved)
    assert (item.text, item.content_hash) == (CLEAN, parse(CLEAN).content_hash)
    assert item.metadata == {"title": "Launch", "tags": ["a", "b"]}
    assert item.body == "# Heading\n\nOne.\n\n---\n\nTwo."


@pytest.mark.parametrize(
    ("page", "title"),
    [
        ("---\ntitle: $15,000\n---\n# No", "$15,000"),
        ("---\ntitle: 1.10\n---\n", "1.10"),
        ("---\ntitle: no\n---\n", "no"),
        ("---\ntitle: 2026-01-05\n---\n", "2026-01-05"),
        ("---\nTitle: Capital\n---\n", "Capital"),
        ("---\ntitle:\n---\n## From *the* `heading` {#own}", "From the heading"),
        ("+++\ntitle = 1.10\n+++\n", "1.10"),
        ('{\n\t"title": "Up \\ud83d\\ude80"\n}\nText', "Up 🚀"),
        ('{"title": "One line"}\nText', "One line"),
        ("```\n# comment\n```\n\nSetext\n======", "Setext"),
        ("{{< note >}}\n\nNo heading.", ""),
    ],
)
def test_the_title_is_the_text_as_typed(page, title):
    assert parse(page).title == title


def test_values_follow_the_site_generators_without_their_surprises():
    page = "---\nat: 12:30\ny: n\non: off\nday: 2026-01-05\nb: &b {k: 1}\nc: {<<: *b, j: 2}\n---\n"
    assert parse(page).metadata == {
        "at": "12:30",
        "y": "n",
        "on": False,
        "day": date(2026, 1, 5),
        "b": {"k": 1},
        "c": {"k": 1, "j": 2},
    }


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("page", "line", "cause"),
    [
        ("---\na: 1\nassignee: [@bob]\n---\n", 3, "'@'"),
        ("\n---\na: 1\ntitle: Re: x\n---\n", 4, "put it in quotes"),
        ("---\na: 1\nb: 'open\nc: 2\n---\n", 3, "quotes"),
        ("---\na: 1\na: 2\n---\n", 3, "given twice"),
        ("---\na:\n\t- b\n---\n", 3, "indent with spaces"),
        ("---\ndate: 2026-02-30\n---\n", 2, "not a valid date"),
        ("---\ntitle: [Draft]\n---\n", 2, "put it in quotes"),
        ("---\ntitle: {{ name }}\n---\n", 2, "in quotes"),
        ("---\ntitle: !important news\n---\n", 2, "YAML tag"),
        ("---\njust words\n---\n", 2, "key: value"),
        ("---\ntitle: x\n\n# Body\n", 1, "never closed"),
        ("---\na: \x07\n---\n", 2, "U+0007"),
        ("---\na: &a [*a]\n---\n", 2, "100 deep"),
        ("---\na: " + "[" * 200 + "\n---\n", 2, "100 deep"),
        (f"---\n{BOMB}---\n", None, "100,000 values"),
        ("---\na: " + "x" * 300_000 + "\n---\n", 2, "256 KiB"),
        ("+++\na = 1\ntitle = bare words\n+++\n", 3, "TOML"),
        ("+++\na = " + "[" * 5000 + "\n+++\n", 2, "100 deep"),
        ("+++\n" + "a." * 5000 + "a = 1\n+++\n", 2, "100 deep"),
        ('{\n"a": 1,\n}\n', 1, "JSON"),
        ("# Fine\n\nU\0T\0F\0", 3, "UTF-8"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_an_unreadable_page_is_named_with_line_and_cause(page, line, cause):
    with pytest.raises(UnreadableError) as raised:
        parse(page, origin="post.md")
    assert str(raised.value).startswith(f"post.md:{line}: " if line else "post.md:")
    assert cause in str(raised.value)


@pytest.mark.parametrize(
    ("change", "before", "after"),
    [
        ({"draft": False}, "draft: yes", "draft: false"),
        ({"Draft": False}, "draft: yes", "draft: false"),
        ({"version": "2.0"}, "1.10   #", '"2.0"   #'),
        ({"date": date(2027, 2, 1)}, "2026-01-05", "2027-02-01"),
        ({"tags": ["é"]}, "tags:\n    - one\n    -  'two'", 'tags: ["é"]'),
        ({"empty": 1}, "empty:", "empty: 1"),
        ({"notes": "a: b"}, "|\n  kept", '"a: b"'),
        ({"new": "no"}, "kept\n", 'kept\nnew: "no"\n'),
    ],
)
@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_writing_back_changes_only_what_was_changed(change, before, after, save):
    edited = parse(save(TYPED)).with_metadata(change)
    assert edited.to_markdown() == save(TYPED.replace(before, after))


@pytest.mark.parametrize(
    ("page", "edited"),
    [
        ("+++\nv = 1.10 # c\ndraft = true\n+++\nX", "+++\nv = 1.10 # c\ndraft = false\n+++\nX"),
        ('{\n  "v": 1.10\n}\nX', '{\n  "v": 1.10,\n  "draft": false\n}\nX'),
        ("# X", "---\ndraft: false\n---\n\n# X"),
        ("---\n---\nX", "---\ndraft: false\n---\nX"),
    ],
)
def test_every_format_can_be_edited(page, edited):
    assert parse(page).with_metadata({"draft": False}).to_markdown() == edited


def test_an_edit_that_would_change_another_key_is_refused():
    with pytest.raises(LoopXError, match="anchor"):
        parse("---\na: &x 1\nb: *x\n---\n").with_metadata({"a": 2})


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(
    st.sampled_from(["---", "+++"]),
    st.text("ab1 \n\t:-=[]{}&*!|>'\"#%@?,.<\\", max_size=30),
    st.text('a \n[]()!`<>#{}:^\\&="', max_size=30),
)
def test_any_text_is_read_whole_or_refused(fence, front, body):
    page = f"{fence}\n{front}\n{fence}\n{body}"
    try:
        item = parse(page)
    except UnreadableError:
        return
    assert item.to_markdown() == page
    assert parse(item.text) == item
