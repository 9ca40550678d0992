"""Findings and comments, each under the line that it is about."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from attrs import define, field

from loopx_core import Finding, Turn
from loopx_workspace.diffs import Line
from loopx_workspace.review.comments import Comment
from loopx_workspace.review.lines import FileDiff, Spot, spot_of


@define
class Notes:
    findings: list[Finding] = field(factory=list)
    comments: dict[str, Comment] = field(factory=dict)


def place_notes(
    file: FileDiff, shown: Sequence[Line], turns: Iterable[Turn], comments: Mapping[str, Comment]
) -> dict[Spot | None, Notes]:
    """The notes on a file by line. Under None are those whose line is not among the `shown`."""
    spots, placed = set(map(spot_of, shown)), defaultdict[Spot | None, Notes](Notes)

    def notes_at(commit: str, spot: Spot | None) -> Notes:
        here = file.find(commit, spot) if commit and spot else None
        return placed[here if here in spots else None]

    for turn in turns:
        for finding in turn.findings:
            if finding.path == file.path:
                spot = Spot(finding.line) if finding.line else None
                notes_at(turn.commit, spot).findings.append(finding)
    for id, comment in comments.items():
        if comment.path == file.path:
            notes_at(comment.commit, comment.spot).comments[id] = comment
    return dict(placed)
