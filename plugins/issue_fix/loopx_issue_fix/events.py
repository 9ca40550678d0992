"""The observations of this capability. Each is one transition."""

from collections.abc import Mapping

import attrs
from loopx_github import Feedback

from loopx_core import JSON, Attachment, Observation

from .fixes import Candidate, Fix, Habit, Pull, Reply
from .reports import Report


@attrs.frozen(kw_only=True)
class IssueReported(Observation):
    """Start on a report, or take in its latest text. `settings` are its goal's.

    With a `reply`, the report needs no agent, and its fix ends with that draft.
    """

    report: Report
    settings: Mapping[str, JSON] = attrs.field(factory=dict)
    changelog: Habit | None = None
    reply: Reply | None = None


@attrs.frozen(kw_only=True)
class FixEvent(Observation):
    """Something happened to `fix`, which is as it was read beforehand."""

    fix: Fix


@attrs.frozen(kw_only=True)
class Offered(FixEvent):
    """A change is ready for its gate. With no candidate, the work left the branch as it is."""

    candidate: Candidate | None
    patch: Attachment | None = None


@attrs.frozen(kw_only=True)
class Committed(FixEvent):
    commit: str
    parent: str
    tree: str


@attrs.frozen(kw_only=True)
class Published(FixEvent):
    pull: Pull


@attrs.frozen(kw_only=True)
class FeedbackReceived(FixEvent):
    items: tuple[Feedback, ...]


@attrs.frozen(kw_only=True)
class Replied(FixEvent):
    reply: Reply


@attrs.frozen(kw_only=True)
class PullEnded(FixEvent):
    merged: bool


@attrs.frozen(kw_only=True)
class RolledBack(FixEvent):
    """`revert` is the commit that undid a pushed fix; without one, the branch was deleted."""

    revert: str = ""
