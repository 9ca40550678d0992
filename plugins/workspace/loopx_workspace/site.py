"""What all requests share: the kernel, the tokens, every plugin's pages, and the frame."""

from collections.abc import Mapping
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from starlette.requests import Request

from loopx_core import Health, HealthPacket, Kernel, Project
from loopx_workspace import paths
from loopx_workspace.cookies import Cookies
from loopx_workspace.live import Changes
from loopx_workspace.pages import Pages
from loopx_workspace.templating import environment
from loopx_workspace.tokens import Access, Tokens
from loopx_workspace.visit import Visit

GROUP = "loopx.pages"


class Link(NamedTuple):
    label: str
    icon: str
    url: str


class Site:
    """`pages` are served beside the installed ones. `faults` tells of those that did not load."""

    def __init__(self, kernel: Kernel, pages: Mapping[str, Pages]) -> None:
        self.kernel, self.tokens, self.cookies = kernel, Tokens(kernel), Cookies()
        self.changes = Changes(kernel, self.tokens)
        self.health: dict[str, tuple[float, list[HealthPacket]]] = {}
        self.plugins: dict[str, Pages] = {}
        self.faults: list[HealthPacket] = []
        self.folders = {paths.OWN: Path(__file__).parent}
        for point in kernel.plugins.entry_points(GROUP):
            try:
                self._add(point.name, point.load())
            except Exception as error:
                cause = f"They cannot be loaded: {type(error).__name__}: {error}"
                advice, name = "Mend the plugin, or uninstall it.", f"{point.name} (pages)"
                self.faults.append(HealthPacket(Health.FAILING, cause, advice, name=name))
        for name, given in pages.items():
            self._add(name, given)
        self.templates = environment(self.folders)

    def _add(self, name: str, pages: object) -> None:
        if not isinstance(pages, Pages):
            raise TypeError(f"an entry point of {GROUP} must name a loopx_workspace.Pages.")
        if name == paths.OWN:
            raise ValueError(f"the name {name!r} is the workspace's own.")
        self.folders[name] = Path(str(files(pages.package)))
        self.plugins[name] = pages

    def frame(self, visit: Visit, request: Request, plugin: str) -> dict[str, object]:
        """What the layout needs, and what every template may use."""
        id = visit.kernel.project_id
        projects = request.state.memo.once(("projects",), self._projects)
        menu, path = self._menu(id, visit.access), request.scope["path"]
        within = [link for link in menu if f"{path}/".startswith(f"{link.url}/")]
        return {
            "visit": visit,
            "owner": visit.access is Access.OWNER,
            "now": visit.state.now,
            "url": visit.url,
            "link": partial(paths.project_path, id),
            "static": lambda name: f"/static/{plugin}/{name}",
            "frame": {
                "project": visit.state.project,
                "projects": projects,
                "gates": sum(count for _, count in projects),
                "menu": menu,
                "current": max(within, key=lambda link: len(link.url), default=None),
                "path": path,
                "version": request.state.version,
                "visitor": request.state.token.name,
            },
        }

    def _projects(self) -> list[tuple[Project, int]]:
        """Each project, and how many gates wait in it."""
        return [
            (project, self.kernel.for_project(project.id).state().waiting_gates(limit=0)[1])
            for project in all_projects(self.kernel)
        ]

    def _menu(self, project: str, access: Access) -> list[Link]:
        path = partial(paths.project_path, project)
        menu = [Link("Goals", "goal", path()), Link("Evidence", "chain", path("evidence"))]
        if access is Access.OWNER:
            menu.append(Link("Health", "pulse", path("health")))
        return menu + [
            Link(endpoint.menu, endpoint.icon, paths.plugin_path(project, name, endpoint.path))
            for name, pages in self.plugins.items()
            for endpoint in pages._endpoints
            if endpoint.menu and access.covers(endpoint.access)
        ]


def all_projects(kernel: Kernel) -> list[Project]:
    """Those in the store, and the server's own even before anything is written to it."""
    stored = kernel.projects()
    known = any(project.id == kernel.project_id for project in stored)
    return stored if known else [kernel.state(public=True).project, *stored]
