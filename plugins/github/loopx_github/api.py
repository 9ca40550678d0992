"""Pull requests for other plugins. The README has an example."""

from .client import GitHub, GitHubError
from .comments import Comment, Writers
from .feedback import News, feedback_on
from .goals import advance, propose
from .pulls import PullRequest, publish, read_pull, require_public
from .records import Request, Stage, find_request
from .remote import push, remote_has, remote_tip
from .routes import find_route, target_remote, web_host
from .template import Body, pull_body

__all__ = [
    "Body",
    "Comment",
    "GitHub",
    "GitHubError",
    "News",
    "PullRequest",
    "Request",
    "Stage",
    "Writers",
    "advance",
    "feedback_on",
    "find_request",
    "find_route",
    "propose",
    "publish",
    "pull_body",
    "push",
    "read_pull",
    "remote_has",
    "remote_tip",
    "require_public",
    "target_remote",
    "web_host",
]
