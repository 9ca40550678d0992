"""Where a plugin is on."""

import pytest

import loopx_core as lx


class Quiet:
    def deliver(self, kernel, events):
        pass


@pytest.fixture
def owner(kernel):
    kernel.register("quiet", Quiet(), "sink")
    return kernel


def test_a_plugin_is_on_for_the_goals_that_ask_for_it_until_they_are_archived(owner):
    on = {"plugins.quiet": True}
    owner.apply_transition(
        [
            lx.Configure({"plugins.quiet": False}),
            *(lx.AddGoal("a", settings=on), lx.AddGoal("b"), lx.AddGoal("c", settings=on)),
            lx.SetGoalState("c", lx.GoalState.ARCHIVED),
        ]
    )
    state = owner.state()

    assert [state.is_enabled("quiet", goal) for goal in (None, "a", "b")] == [False, True, False]
    assert lx.enabled_in(state, "quiet") == ["a"]


def test_switching_on_is_left_to_an_owner_who_has_chosen(owner, project):
    agent = owner.acting_as(lx.Actor(lx.Role.AGENT, "bot"))

    assert lx.switch_on(owner.state(), "quiet.part") == [lx.Configure({"plugins.quiet": True})]
    assert lx.switch_on(agent.state(), "quiet") == []
    project.write({"loopx.toml": "[plugins]\nquiet = false"})
    assert lx.switch_on(project.kernel().state(), "quiet") == []
