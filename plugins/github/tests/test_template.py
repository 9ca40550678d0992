from pathlib import Path

import pytest
from loopx_github.api import Body, pull_body

BODY = Body(summary="SUMMARY", proof="PROOF", closes="Fixes #4.", more="MORE")
FORM = """\
<!-- Thank you!
## Not a heading -->
## Type of change
- [ ] Bug fix

## Description
<!-- Say what changed. -->

Fixes # (issue)

## How has this been tested?

## Checklist
- [ ] I have added tests
"""
FILLED = """\
## Type of change

- [ ] Bug fix

## Description

SUMMARY

Fixes #4.

## How has this been tested?

PROOF

## Checklist

- [ ] I have added tests

MORE"""


def filled(project, files):
    return pull_body(project.root, project.commit(files), BODY)


def test_without_a_template_the_parts_follow_each_other(project):
    assert filled(project, {}) == "Fixes #4.\n\nSUMMARY\n\n## Proof\n\nPROOF\n\nMORE"


@pytest.mark.parametrize(
    "path",
    [
        ".github/pull_request_template.md",
        "PULL_REQUEST_TEMPLATE.md",
        "docs/Pull_Request_Template.txt",
        ".github/PULL_REQUEST_TEMPLATE/bug_fix.md",
    ],
)
def test_each_part_goes_under_the_heading_that_asks_for_it(project, path):
    other = {".github/PULL_REQUEST_TEMPLATE/feature.md": "## Wish\n"}
    assert filled(project, {**other, path: "\ufeff" + FORM.replace("\n", "\r\n")}) == FILLED


def test_a_heading_typed_with_a_no_break_space_is_one(project):
    assert filled(project, {"pull_request_template.md": FORM.replace("## ", "##\u00a0")}) == FILLED


def test_bold_lines_are_headings_and_code_is_not(project):
    form = "```\n# Tests\n```\n\n**Related issue**\n\n**What does this do?**\nTell us.\n"
    text = filled(project, {"pull_request_template.md": form})
    assert "**Related issue**\n\nFixes #4.\n\n**What does this do?**\n\nSUMMARY" in text
    assert text.endswith("## Proof\n\nPROOF\n\nMORE")


@pytest.mark.parametrize(
    "placeholder",
    [
        "Please include a summary of the change.\nList what it needs.",
        "_Why is this needed?_",
        "[Your summary here]",
        "<describe your change>",
        "{{ summary }}",
        "- TODO",
        "Fixes # (issue)",
        "Closes #123",
        "- [ ] closes #xxxx (Replace xxxx with the number)",
    ],
)
def test_a_placeholder_does_not_go_out(project, placeholder):
    commit = project.commit({"pull_request_template.md": f"## Summary\n\n{placeholder}\n"})
    assert pull_body(project.root, commit, Body(summary="SUMMARY")) == "## Summary\n\nSUMMARY"


def test_what_is_no_placeholder_stays(project):
    kept = "- [ ] Fix\n- [ ] Tested?\n\nI agree to the licence.\n\n[Guide](a.md)\n\n```\nTODO\n```"
    commit = project.commit({"pull_request_template.md": f"## Summary\n{kept}\n"})
    assert pull_body(project.root, commit, Body(summary="S")) == f"## Summary\n\nS\n\n{kept}"


def test_the_owners_home_folder_is_not_named(project):
    body = Body(summary=f"It failed in {Path.home()}/shop/cart.py")
    assert pull_body(project.root, "HEAD", body) == "It failed in ~/shop/cart.py"
