import pytest
from hypothesis import given, settings, strategies as st
from loopx_reward_memory.passages import PASSAGE_CHARACTERS, passages

GUIDE = """\
---
title: "Operating guide"
tags:
  - ops
---
# Guide

## Deploying

Run the script.

```sh
# not a heading
```

Rolling back
------------

Restore the snapshot.

---

Then tell the team.
"""


def test_a_file_is_cut_at_its_headings_and_nowhere_else():
    first, second = passages(GUIDE)
    assert (first.anchor, second.anchor) == ("", "rolling-back")
    assert first.text.startswith("# Guide\n\n## Deploying")
    assert "# not a heading" in first.text
    assert second.text.endswith("Then tell the team.")
    assert second.metadata == {
        "title": "Operating guide",
        "tags": "- ops",
        "headings": "Guide > Rolling back",
    }


@pytest.mark.parametrize(
    "saved", [GUIDE.replace("\n", "\r\n"), GUIDE.replace("\n", "\r"), "\n" + GUIDE]
)
def test_line_ends_and_a_blank_first_line_change_nothing(saved):
    assert list(passages(saved)) == list(passages(GUIDE))


@pytest.mark.parametrize("value", ["[@bob]", "Re: x", "$15,000", "Fix #12", "no", "1.10", "a = b"])
def test_front_matter_is_kept_as_typed(value):
    (passage,) = passages(f"---\ntitle: {value}\n---\nBody")
    assert (passage.metadata, passage.text) == ({"title": value}, "Body")


@pytest.mark.parametrize(("quote", "title"), [('"', "Bob's notes"), ("'", 'The "API"')])
def test_a_quoted_value_may_hold_the_other_quote(quote, title):
    (passage,) = passages(f"---\ntitle: {quote}{title}{quote}\n---\nBody")
    assert passage.metadata == {"title": title}


def test_toml_front_matter_is_read():
    (passage,) = passages('+++\nauthor = "bob"\n+++\nBody')
    assert passage.metadata == {"author": "bob"}


@pytest.mark.parametrize("between", ["Just a sentence.", "# A heading"])
def test_text_between_two_rules_is_not_taken_for_front_matter(between):
    found = list(passages(f"---\n{between}\n---\nBody"))
    assert between in "".join(passage.text for passage in found)


def test_a_file_with_only_front_matter_is_still_found():
    assert [p.text for p in passages("---\ntitle: Lonely\n---\n")] == ["title: Lonely"]


def test_very_long_front_matter_is_not_repeated_in_every_passage():
    found = list(passages(f"---\ntags: {'tag ' * 2000}\n---\nBody"))
    assert not any("tags" in passage.metadata for passage in found)
    assert "".join(passage.text for passage in found).count("tag") == 2001


def test_repeated_headings_and_long_sections_get_distinct_anchors():
    text = "intro\n\n# Notes\n\none\n\n# Notes\n\n" + "A long paragraph.\n\n" * 150
    assert [p.anchor for p in passages(text)] == ["", "notes", "notes~2", "notes~3"]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.sampled_from(["# h\n", "\n", "word ", "```\n", "===\n", "字" * 900, "> q\n"])))
def test_no_text_is_lost_and_no_passage_is_too_long(parts):
    found = list(passages("".join(parts)))
    assert "".join("".join(p.text for p in found).split()) == "".join("".join(parts).split())
    assert all(len(p.text) <= PASSAGE_CHARACTERS for p in found)
    assert len({p.anchor for p in found}) == len(found)


RST = """\
=======
 Guide
=======

Deploying
=========

Run it::

    not a title
    -----------

Undo
----

Restore the snapshot.

-----

Support
=======
Ask.
"""


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_rst_is_cut_at_its_titles(end):
    found = list(passages(RST.replace("\n", end), ".rst"))
    assert [(p.anchor, p.metadata["headings"]) for p in found] == [
        ("", "Guide > Deploying"),
        ("undo", "Guide > Deploying > Undo"),
        ("support", "Guide > Support"),
    ]
    assert "".join(p.text for p in found).replace("\n", "") == RST.replace("\n", "")


def test_mdx_loses_its_imports_and_keeps_the_headings_inside_tags():
    text = "import T from './t'\n\n# A\n\n```js\nimport x\n```\n\n<T>\n## B\nInside\n</T>\n"
    first, second = passages(text, ".mdx")
    assert (first.text, second.anchor) == ("# A\n\n```js\nimport x\n```\n\n<T>", "b")
