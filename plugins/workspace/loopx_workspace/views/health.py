"""The health of the store, the plugins and the workers."""

from loopx_core import Health, health, workers
from loopx_workspace.pages import Pages
from loopx_workspace.visit import Visit

pages = Pages("loopx_workspace")


@pages.get("/p/{project}/health")
def show(visit: Visit) -> object:
    packets = health(visit.kernel) + visit._site.faults
    packets.sort(key=lambda packet: -list(Health).index(packet.status))
    return visit.render("health.html", packets=packets, workers=workers(visit.kernel))
