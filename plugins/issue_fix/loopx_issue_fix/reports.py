"""A bug report. All of its text is somebody else's, and is only ever quoted."""

import attrs

from loopx_core import RecordKind

MAX_REPORT_BYTES = 2**20


@attrs.frozen(kw_only=True)
class Report:
    """`name` suggests the fix's id. `issue` is set for one from GitHub.

    `corrections` are the comments, also in `text`, that take back something said before them.
    """

    name: str
    title: str
    text: str
    issue: int | None = None
    closed: bool = False
    reopened: bool = False
    corrections: tuple[str, ...] = ()


REPORTS = RecordKind("report/", Report)
