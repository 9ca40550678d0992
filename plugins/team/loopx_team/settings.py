"""The `[team]` table of settings."""

from attrs import frozen

from loopx_core import State

NAME = "team"

# Words that mean something where a name or a role can stand.
ANYONE = "any"
EVIDENCE = "evidence"
OWNER = "owner"
MANAGER = "manager"
REVIEWER = "reviewer"


@frozen(kw_only=True)
class TeamSettings:
    """`assignee`, `review` and `manager` each name a member or a role."""

    assignee: str = ""
    review: str = ""
    manager: str = ""
    max_depth: int = 2
    max_requests: int = 4


def team_settings(state: State, goal: str | None = None, todo: str | None = None) -> TeamSettings:
    return state.settings(goal, todo).table(NAME, TeamSettings)
