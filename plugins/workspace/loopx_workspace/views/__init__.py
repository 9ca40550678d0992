"""The workspace's own pages. They use the same seam as a plugin's, at the server's root."""

from loopx_workspace.views import (
    api,
    evidence,
    gates,
    goals,
    health,
    home,
    metrics,
    review,
    session,
    settings,
    todos,
    turns,
)

ALL = [
    api.pages,
    evidence.pages,
    gates.pages,
    goals.pages,
    health.pages,
    home.pages,
    metrics.pages,
    review.pages,
    session.pages,
    settings.pages,
    todos.pages,
    turns.pages,
]
