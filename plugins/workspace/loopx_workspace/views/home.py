"""The home page."""

from loopx_workspace.pages import Pages
from loopx_workspace.tokens import Access
from loopx_workspace.visit import Visit

pages = Pages("loopx_workspace")


@pages.get("/", access=Access.VIEWER)
def home(visit: Visit) -> object:
    return visit.render("home.html")
