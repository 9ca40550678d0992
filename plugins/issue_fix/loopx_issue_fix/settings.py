"""The table `[issue_fix]`."""

import attrs

from loopx_core import State

NAME = "issue_fix"


@attrs.frozen(kw_only=True)
class FixSettings:
    """The README describes each setting."""

    attempts: int = attrs.field(default=3, validator=attrs.validators.ge(1))
    tests: tuple[str, ...] = ()
    prove: bool = False
    approve_low_risk: bool = False
    branch_prefix: str = "fix/"
    publish: bool | None = None
    draft: bool = False
    remote: str = "origin"
    repository: str = ""
    target: str = ""
    api_url: str = "https://api.github.com"


def fix_settings(state: State, goal: str | None = None) -> FixSettings:
    return state.settings(goal).table(NAME, FixSettings)
