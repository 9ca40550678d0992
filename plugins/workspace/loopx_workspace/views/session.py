"""Installing the workspace as an app, and signing out."""

from base64 import b64encode

from starlette.responses import JSONResponse, Response

from loopx_workspace.cookies import cookie_name
from loopx_workspace.pages import Pages
from loopx_workspace.templating import embed
from loopx_workspace.tokens import Access
from loopx_workspace.visit import Visit

pages = Pages("loopx_workspace")


@pages.get("/manifest.webmanifest", access=Access.VIEWER)
def manifest(visit: Visit) -> Response:
    # The icon is inline, because a browser may fetch icons with no cookie.
    icon = f"data:image/svg+xml;base64,{b64encode(embed('logo.svg').encode()).decode()}"
    app = {
        "id": "/",
        "name": "LoopX",
        "description": "What your agents need from you, and what you can trust.",
        "start_url": "/",
        "display": "standalone",
        "theme_color": "#4f46e5",
        "background_color": "#f7f7f9",
        "icons": [{"src": icon, "sizes": "any", "type": "image/svg+xml"}],
    }
    return JSONResponse(app, media_type="application/manifest+json")


@pages.post("/logout", access=Access.VIEWER)
def log_out(visit: Visit) -> Response:
    visit._site.cookies.forget(visit._request)
    response = visit.redirect("/login")
    response.delete_cookie(cookie_name(visit._request))
    return response
