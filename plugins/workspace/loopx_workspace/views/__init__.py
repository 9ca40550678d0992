"""The workspace's own pages. They use the same seam as a plugin's, at the server's root."""

from loopx_workspace.views import home, session

ALL = [module.pages for module in (home, session)]
