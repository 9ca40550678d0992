import pytest
from loopx_issue_fix.forms import says_too_little
from loopx_issue_fix.reading import read_report
from loopx_issue_fix.tidying import tidy

from loopx_core import LoopXError, Source

from .shop import CHECK, report


@pytest.mark.parametrize(
    "text",
    [
        "# Re: C# crashes\n\nText.\n",
        "\ufeff\r\n\r\n## Re: C# crashes ##\r\n\r\nText.\r\n",
        "\x1b[1;31m# Re: C# crashes\x1b[0m\n",
        "Re: C# crashes\n===\n\n```\n# A comment\n```\n",
        "<!-- Fill\nthis in -->\n\n# Re: C# crashes\n\n---\n\nText.\n",
        "---\nlabels: [bug]\ntitle: Re: C# crashes\n---\n# Describe the bug\n",
        "---\ntitle: ''\n---\n\n# Re: C# crashes\n",
        "---\n---\n# Re: C# crashes\n",
        "---\ntitle: >-\n  Re: C#\n  crashes\nlabels: bug\n---\n",
        "---\ntitle: 'Re: C#\n  crashes' # Keep it short\n---\n",
        '+++\nTitle = "Re: C# crashes"\n+++\n',
    ],
)
def test_the_title_is_found_however_the_file_was_saved(project, text):
    found = read_report(project.outside / report(project, text, "My Bug (2).md"))
    assert (found.name, found.title) == ("my-bug-2", "Re: C# crashes")
    assert "\r" not in found.text


@pytest.mark.parametrize(
    "typed", ["""'"Save" isn''t "OK"'""", r'''"\"Save\" isn't \"OK\""''', '"Save" isn\'t "OK"']
)
def test_a_title_keeps_its_own_quotes(tmp_path, typed):
    (tmp_path / "bug.md").write_text(f"---\ntitle: {typed}\n---\n")
    assert read_report(tmp_path / "bug.md").title == '"Save" isn\'t "OK"'


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b" \n", "is empty"), (b"caf\xe9", "not UTF-8"), ("# Bug".encode("utf-16-le"), "not UTF-8")],
)
def test_a_file_that_is_no_report_names_the_cause(tmp_path, data, cause):
    (tmp_path / "bug.md").write_bytes(data)
    with pytest.raises(LoopXError, match=cause):
        read_report(tmp_path / "bug.md")


@pytest.mark.parametrize(
    "text",
    [
        "**Describe the bug**\nTotals lose a cent\n\n**To Reproduce**\nAdd two items.\n",
        "## Describe the bug\n\nTotals lose a cent\n\n## Expected behavior\n\nNo loss.\n",
        "# Bug report\n\n<!-- Be brief. -->\n**Summary:** Totals lose a cent\n",
        "---\nname: Bug report\ntitle: '[BUG]'\n---\n\n## Description\nTotals lose a cent\n",
        "Title: Totals lose a cent\n\nSteps to reproduce:\n",
        "# [Bug]: Totals lose a cent\n",
        "## Totals lose a cent\n\n## Steps to reproduce\n\nAdd two items.\n",
        "### Is there an existing issue for this?\n\n- [X] I have searched the existing issues\n\n"
        "### Version\n\nshop 1.2\n\n### What happened?\n\nTotals lose a cent\n\n"
        "### Anything else?\n\n_No response_\n",
        "### Which flavour of the shop do you run?\n\nDocker\n\n"
        "### Current Behavior\n\n```\n# not this\n```\nTotals lose a cent\n",
    ],
)
def test_a_forms_wording_is_never_the_title(tmp_path, text):
    (tmp_path / "bug.md").write_text(text)
    assert read_report(tmp_path / "bug.md").title == "Totals lose a cent"


@pytest.mark.parametrize("fence", ["```\n", ""])
def test_a_long_log_keeps_its_fault_and_what_follows_it(fence):
    noise = [f"INFO request {n} served" for n in range(5000)]
    log = [*noise, "ERROR worker died", "KeyError: 'coupon'", *noise]
    text = tidy(f"Before.\n\n{fence}" + "\n".join(log) + f"\n{fence}\nAfter.")
    assert len(text) < 2000
    assert all(kept in text for kept in ("Before.", "KeyError: 'coupon'", "left out]", "After."))


@pytest.mark.parametrize("fence", ["```python\n", "```\n", ""])
def test_a_long_script_that_shows_the_bug_stays_whole(fence):
    script = "\n".join(f"cart.add(Item(price={n}))" for n in range(200))
    assert script in tidy(f"Run this.\n\n{fence}{script}\n{fence[:3]}\n")


def test_a_box_is_dropped_if_it_is_the_forms_and_kept_if_it_is_an_answer(tmp_path):
    faults = "- [ ] Totals lose a cent\n- [x] Safari"
    (tmp_path / "bug.md").write_text(f"- [x] I have searched the existing issues\n\n{faults}")
    found = read_report(tmp_path / "bug.md")
    assert (found.title, tidy(found.text)) == ("Totals lose a cent", faults)


def test_a_comment_is_hidden_text_in_prose_and_content_in_code():
    code = "```html\n<!-- kept -->\n```"
    assert tidy(f"Shown.\n<!-- Run this\n\nquietly -->\n{code}") == f"Shown.\n\n{code}"


@pytest.mark.parametrize(
    ("text", "too_little"),
    [
        ("It doesn't work!!! Please help", True),
        ("# Crash\n\n**Describe the bug**\nA clear and concise description of the bug.\n", True),
        ("Error after update\n![image](https://example.invalid/a.png)", True),
        ("An empty cart crashes", False),
        ("购物车为空时崩溃", False),
    ],
)
def test_a_report_with_nothing_to_look_for_is_told_from_a_short_one(tmp_path, text, too_little):
    (tmp_path / "bug.md").write_text(text, "utf-8")
    assert says_too_little(read_report(tmp_path / "bug.md")) is too_little


def ingest(project, *args):
    with project.kernel() as kernel:
        found = kernel.ingest("issue_fix", Source(project.outside / report(project, *args)))
        if found.is_valid:
            kernel.apply_transition(found.transition)
        return " ".join(map(str, found.validation_errors))


def test_ingesting_makes_one_goal_for_each_report(shop, kernel):
    assert "--check" in ingest(shop)
    shop.write({"loopx.toml": f"check = '{CHECK}'\n"})
    assert "1 MiB" in ingest(shop, "x" * 2**21)
    assert [ingest(shop), ingest(shop), ingest(shop, "# Another bug in the same file")] == [""] * 3
    assert [goal.id for goal in kernel.state().goals()] == ["bug", "bug-2"]
