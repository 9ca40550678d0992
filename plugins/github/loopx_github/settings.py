"""The table `[github]`."""

import re

import attrs

from loopx_core import State

NAME = "github"
TOKEN_VARIABLES = ("GITHUB_TOKEN", "GH_TOKEN")
REPOSITORY = r"[\w.-]+/[\w.-]+"

# What `git check-ref-format` refuses at the start of a branch's name.
_NO_BRANCH = re.compile(r"[\x00-\x20\x7f~^:?*[\\]|\.\.|@\{|//|^[-/.]|/\.|\.lock/")


@attrs.frozen(kw_only=True)
class GitHubSettings:
    """The README describes each setting."""

    remote: str = "origin"
    repository: str = ""
    target: str = ""
    branch_prefix: str = "loopx/"
    draft: bool = False
    auto_update: bool = False
    api_url: str = "https://api.github.com"

    def __attrs_post_init__(self) -> None:
        if _NO_BRANCH.search(self.branch_prefix):
            raise ValueError(f"branch_prefix {self.branch_prefix!r} cannot start a branch's name.")
        if _NO_BRANCH.search(self.target):
            raise ValueError(f"target {self.target!r} is not the name of a branch.")
        if self.repository and not re.fullmatch(REPOSITORY, self.repository, re.ASCII):
            raise ValueError(f"repository must be OWNER/NAME, not {self.repository!r}.")
        if not re.match(r"https?://[^/\s]", self.api_url):
            raise ValueError("api_url must start with https:// or http://.")


def github_settings(state: State, goal: str | None = None) -> GitHubSettings:
    """The table `[github]`, for the project or for a goal."""
    return state.settings(goal).table(NAME, GitHubSettings)
