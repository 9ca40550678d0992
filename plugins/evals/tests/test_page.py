"""The workspace's page, in a browser."""

import pytest

pytest.importorskip("loopx_workspace.testing", reason="needs plugins/workspace[test]")

from loopx_evals import ToolUse, Trace, runs
from loopx_evals.results import Results, score
from loopx_evals.stages import Answer, Expect
from loopx_evals.suite import ScoredCase
from loopx_workspace import Access
from loopx_workspace.testing import *  # noqa: F403
from playwright.sync_api import expect

HOSTILE = "<img src=x onerror=alert(1)> sk-" + "A1b2" * 8


def store(kernel, answer, version, fell, suite="geo", unfinished="", **more):
    case = ScoredCase(
        id="capital", prompt="Of France?", expect=Expect(answer=Answer(equals="Paris"))
    )
    trace = Trace(
        answer, tools=(ToolUse("ipython", "look()", answer),), turns=1, unfinished=unfinished
    )
    cases = (score(case, trace),)
    measures = "Not a model."
    results = Results(
        suite=suite, version=version, subject="bot", measures=measures, cases=cases, **more
    )
    runs.store(kernel, results, runs.summarise(results, fell))


def test_the_owner_follows_a_fall_to_its_trace_and_a_viewer_sees_only_scores(
    kernel, workspace, page, axe
):
    page.goto(workspace.url("/", plugin="evals"))
    expect(page.get_by_text("No runs yet")).to_be_visible()
    store(kernel, "Paris", 1, None)
    store(kernel, HOSTILE, 2, True)
    expect(page.locator("#run-r2")).to_contain_text("Fell")
    axe(page)

    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("geo: r2 fell below r1")
    expect(page.get_by_text("from version 1 to 2")).to_be_visible()
    axe(page)

    page.get_by_role("link", name="capital").click()
    expect(page.locator("pre").last).to_have_text("<img src=x onerror=alert(1)> [redacted]")
    axe(page)

    page.get_by_role("link", name="r2").click()
    expect(page.get_by_text("Not a model.")).to_be_visible()
    axe(page)

    viewer = workspace.client(Access.VIEWER)
    scores = viewer.get(workspace.url("/runs/r2", plugin="evals")).text
    assert "0%" in scores
    assert "capital" not in scores
    assert viewer.get(workspace.url("/runs/r2/capital", plugin="evals")).status_code == 403
    assert viewer.get(workspace.url("/runs/r9", plugin="evals")).status_code == 404


def test_compare_stays_when_another_suite_runs_and_a_case_shows_its_cause(kernel, workspace, page):
    store(kernel, "Paris", 1, None)
    store(kernel, "Rome", 1, True, unfinished="The check failed.\nExpected Paris", partial=True)
    store(kernel, "Paris", 1, None, suite="other")
    page.goto(workspace.url("/", plugin="evals"))
    expect(page.locator("#run-r2")).to_contain_text("Fell, partial")
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("geo: r2 fell below r1")
    page.get_by_role("link", name="capital").click()
    expect(page.get_by_role("main")).to_contain_text("Expected Paris")
