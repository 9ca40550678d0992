"""Many issues under one budget."""

from loopx_core import run

from .shop import BODY, FIX, REPRODUCE, TITLE, agent, fix, printed, report


def reports(shop, number):
    return [report(shop, f"# {TITLE}\n\n{BODY}", f"bug{n}.md") for n in range(number)]


def test_a_list_shares_one_budget_and_one_summary(shop, kernel):
    files = [*reports(shop, 3), report(shop, "Broken, help", "vague.md")]
    found = fix("start", *files, *agent(shop), "--max-turns", "3", code=3)
    assert [each["state"] for each in found] == [
        "review",
        "fixing",
        "reproducing",
        "not_reproduced",
    ]

    run(kernel, "bug2")

    assert len(kernel.state().turns()) == 3
    summary = printed("summary")
    assert summary.startswith("4 reports: 1 review, 1 not reproduced, 1 fixing, 1 reproducing.\n")
    for wanted in ("3 turns", "(max_turns = 3)", "gate approve g1", "loopx fix reply vague"):
        assert wanted in summary
    assert fix("summary") == found
    assert fix("start", files[1], code=3)["state"] == "review", "Alone, it has its own budget."


def test_cost_is_counted_over_all_of_them(shop, kernel):
    costly = f"{FIX}; result(outcome='done', usage={{'cost_usd': 0.6}})"
    cheap = f"{REPRODUCE}; result(outcome='done', usage={{'cost_usd': 0.1}})"
    both = agent(shop, reproduce=cheap, fix=costly)
    found = fix("start", *reports(shop, 2), *both, "--max-cost", "0.5", code=3)
    assert [each["state"] for each in found] == ["review", "reproducing"]
    assert len(kernel.state().turns()) == 2
