"""The table `[issue_fix]`."""

import re

import attrs

from loopx_core import State

NAME = "issue_fix"
REPOSITORY = r"[\w.-]+/[\w.-]+"

# What `git check-ref-format` refuses at the start of a branch's name.
_NO_BRANCH = re.compile(r"[\x00-\x20\x7f~^:?*[\\]|\.\.|@\{|//|^[-/.]|/\.|\.lock/")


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

    def __attrs_post_init__(self) -> None:
        if _NO_BRANCH.search(self.branch_prefix):
            raise ValueError(f"branch_prefix {self.branch_prefix!r} cannot start a branch's name.")
        if self.repository and not re.fullmatch(REPOSITORY, self.repository, re.ASCII):
            raise ValueError(f"repository must be OWNER/NAME, not {self.repository!r}.")
        if not re.match(r"https?://[^/\s]", self.api_url):
            raise ValueError("api_url must start with https:// or http://.")


def fix_settings(state: State, goal: str | None = None) -> FixSettings:
    return state.settings(goal).table(NAME, FixSettings)
