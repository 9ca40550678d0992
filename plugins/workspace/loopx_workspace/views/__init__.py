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

_MODULES = (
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
ALL = [module.pages for module in _MODULES]
