import pytest
from loopx_issue_fix.reports import read_report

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
