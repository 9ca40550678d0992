"""Where things are on the server."""

from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import quote, urlencode

OWN = "workspace"
"""The name under which the workspace's own templates, static files and bookmarks go."""


@lru_cache(maxsize=4096)
def project_path(project: str, *parts: str, **query: str | int | None) -> str:
    """`project_path(id, "goals", "fix")` is that goal's page."""
    return with_query("/".join(("/p", project, *(quote(part, safe="") for part in parts))), query)


def plugin_path(project: str, plugin: str, path: str = "/") -> str:
    # Plugins' pages have a prefix of their own, so a new page of ours never takes one's place.
    return f"/p/{project}/x/{plugin}{path.rstrip('/')}"


def login_link(origin: str, secret: str, page: str = "/") -> str:
    return with_query(f"{origin}/login", {"token": secret, "next": None if page == "/" else page})


def with_query(path: str, query: Mapping[str, object]) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}" if given else path


def is_local(path: str) -> bool:
    """Whether a browser sent to `path` stays on this server."""
    return path.startswith("/") and path[1:2] not in ("/", "\\") and path.isprintable()
