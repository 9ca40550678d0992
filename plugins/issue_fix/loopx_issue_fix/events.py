"""The observations of this capability. Each is one transition."""

from collections.abc import Mapping

import attrs

from loopx_core import JSON, Observation

from .fixes import Candidate, Fix, Pull
from .reports import Report


@attrs.frozen(kw_only=True)
class IssueReported(Observation):
    """Start on a report, or take in its latest text. `settings` are its goal's."""

    report: Report
    settings: Mapping[str, JSON] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class FixEvent(Observation):
    """Something happened to `fix`, which is as it was read beforehand."""

    fix: Fix


@attrs.frozen(kw_only=True)
class Offered(FixEvent):
    """A change is ready for its gate. With no candidate, the work left the branch as it is."""

    candidate: Candidate | None
    diff: str = ""
    repository: str = ""


@attrs.frozen(kw_only=True)
class Committed(FixEvent):
    commit: str
    parent: str
    tree: str


@attrs.frozen(kw_only=True)
class Published(FixEvent):
    pull: Pull


@attrs.frozen
class Feedback:
    """A red check or a collaborator's review. `key` is the same whenever it is read again."""

    key: str
    source: str
    text: str


@attrs.frozen(kw_only=True)
class FeedbackReceived(FixEvent):
    items: tuple[Feedback, ...]


@attrs.frozen(kw_only=True)
class PullEnded(FixEvent):
    merged: bool


@attrs.frozen(kw_only=True)
class RolledBack(FixEvent):
    """`revert` is the commit that undid a pushed fix; without one, the branch was deleted."""

    revert: str = ""
