import pytest

from .shop import BODY, GIVE_UP, agent, answer, fix, report

memory = pytest.importorskip("loopx_reward_memory", reason="needs the plugin reward_memory")

AGAIN = f"# The average of an empty cart crashes\n\n{BODY}"


def lessons(kernel):
    hits = memory.recall(kernel, "empty cart")
    return {hit.source: hit for hit in hits if hit.source.startswith("fix ")}


def finish(shop, *args):
    found = fix("start", report(shop, *args), *agent(shop), code=3)
    answer(found["gate"])
    fix("resume")


def test_past_fixes_join_the_brief_and_outcomes_feed_back(shop, kernel):
    finish(shop)
    assert "(accepted). cart.py" in lessons(kernel)["fix bug"].text

    finish(shop, AGAIN, "again.md")
    assert "> bug: An empty cart crashes (accepted)" in shop.brief("turn-3")
    by_fix = [e for e in kernel.state().evidence() if e.capability == "reward_memory"]
    assert any("credit" in e.summary and "turn" not in e.summary for e in by_fix)

    fix("rollback", "again")
    assert "(not accepted)" in lessons(kernel)["fix again"].text
    assert [hit.source for hit in memory.recall(kernel, "empty cart")].count("fix again") == 1

    other = report(shop, "# Login page renders upside down", "other.md")
    fix("start", other, *agent(shop, reproduce=GIVE_UP), code=3)
    assert "Past fixes" not in shop.brief("turn-5")


def test_with_memory_off_nothing_is_remembered(shop, kernel):
    flags = (*agent(shop, reproduce=GIVE_UP), "--without", "reward_memory")
    assert fix("start", report(shop), *flags, code=3)["state"] == "not_reproduced"
    assert lessons(kernel) == {}
