"""Pull requests on GitHub.

The names here are light enough for a capability's hooks. What needs git or the network is in
`api`. The modules `markup` and `testing` are public too.
"""

from .settings import TOKEN_VARIABLES, GitHubSettings, github_settings
from .values import (
    FEEDBACK,
    UNTRUSTED,
    Feedback,
    Proposal,
    Route,
    diff_attachment,
    feedback_section,
    feedback_todo,
    finding_line,
)

__all__ = [
    "FEEDBACK",
    "TOKEN_VARIABLES",
    "UNTRUSTED",
    "Feedback",
    "GitHubSettings",
    "Proposal",
    "Route",
    "diff_attachment",
    "feedback_section",
    "feedback_todo",
    "finding_line",
    "github_settings",
]
