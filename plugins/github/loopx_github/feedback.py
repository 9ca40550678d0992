"""All that has happened to a pull request and is work for an agent."""

from collections.abc import Container
from typing import NamedTuple

import attrs

from .checks import red_runs, red_statuses
from .client import GitHub, GitHubError
from .comments import Writers, conversation, reviews
from .markup import clip
from .pulls import PullRequest
from .values import Feedback

_TEXT_BYTES = 16_000


class News(NamedTuple):
    """New feedback, and the kinds of it that the token may not read, such as `check runs`."""

    items: tuple[Feedback, ...]
    unread: tuple[str, ...]


def feedback_on(github: GitHub, pull: PullRequest, seen: Container[str] = ()) -> News:
    """Red checks with their logs, and what people with write access ask, less the keys `seen`."""
    writers = Writers(github)
    sources = {
        "check runs": red_runs(github, pull.head.sha, seen),
        "commit statuses": red_statuses(github, pull.head.sha),
        "reviews": reviews(github, pull, writers),
        "comments": conversation(github, pull, writers),
    }
    items, unread = [], []
    for name, source in sources.items():
        try:
            items += [item for item in source if item.key not in seen]
        except GitHubError as error:
            if error.status != 403:
                raise
            unread.append(name)
    clipped = (attrs.evolve(item, text=clip(item.text, _TEXT_BYTES)) for item in items)
    return News(tuple(clipped), tuple(unread))
