"""The table `[issue_fix]`."""

import attrs
from loopx_github import GitHubSettings, github_settings

from loopx_core import State

NAME = "issue_fix"


@attrs.frozen(kw_only=True)
class FixSettings:
    """The README describes each setting. Where one is None, that of `[github]` holds."""

    attempts: int = attrs.field(default=3, validator=attrs.validators.ge(1))
    tests: tuple[str, ...] = ()
    prove: bool = False
    approve_low_risk: bool = False
    branch_prefix: str = "fix/"
    publish: bool | None = None
    draft: bool | None = None
    remote: str | None = None
    repository: str | None = None
    target: str | None = None
    api_url: str | None = None

    def __attrs_post_init__(self) -> None:
        self.over(GitHubSettings())  # It refuses a bad value.

    def over(self, github: GitHubSettings) -> GitHubSettings:
        """`github`, with those of its settings that are given here."""
        own = {name: getattr(self, name, None) for name in attrs.fields_dict(GitHubSettings)}
        return attrs.evolve(github, **{name: v for name, v in own.items() if v is not None})


def fix_settings(state: State, goal: str | None = None) -> FixSettings:
    return state.settings(goal).table(NAME, FixSettings)


def github_for(state: State, goal: str | None = None) -> GitHubSettings:
    return fix_settings(state, goal).over(github_settings(state, goal))
