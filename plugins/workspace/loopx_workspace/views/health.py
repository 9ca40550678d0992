"""The health of the store, the plugins and the workers."""

from loopx_core import Health, health, workers
from loopx_workspace.pages import Pages
from loopx_workspace.visit import Visit

pages = Pages("loopx_workspace")

_FRESH_SECONDS = 30


@pages.get("/p/{project}/health")
def show(visit: Visit) -> object:
    site, project, now = visit._site, visit.kernel.project_id, visit.state.now
    asked_at, packets = site.health.get(project, (0.0, []))
    # Probes start programs and call services. An open page must not do so after every commit.
    if "loopx-version" not in visit._request.headers or now - asked_at > _FRESH_SECONDS:
        packets = health(visit.kernel)
        site.health[project] = now, packets
    packets = packets + site.faults
    packets.sort(key=lambda packet: -list(Health).index(packet.status))
    return visit.render("health.html", packets=packets, workers=workers(visit.kernel))
