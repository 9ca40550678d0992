"""The task `openviking`: writes the project's public report to OpenViking now and then."""

import attrs

from loopx_core import Duration, Kernel, Manifest, digest_of

from .capability import OPENVIKING_KEY

TABLE = "openviking"


@attrs.frozen
class OpenVikingSettings:
    """`report_to` is a folder. Each goal's report is a file in it."""

    url: str = ""
    report_to: str = "viking://resources/loopx"
    every: Duration = Duration(3600)


class Reporter:
    manifest = Manifest(
        api_version=1,
        summary="Writes each goal's public report to OpenViking.",
        settings=OpenVikingSettings,
        secrets=(OPENVIKING_KEY,),
    )
    interval = 60.0

    def run(self, kernel: Kernel) -> None:
        state = kernel.state()
        every = settings_of(kernel).every
        if not 0 <= state.now - (state.bookmark("reported_at") or 0) < every:
            _report(kernel)

    def close(self, kernel: Kernel) -> None:
        """So that a run's last state does not wait for the next run."""
        _report(kernel)


def settings_of(kernel: Kernel) -> OpenVikingSettings:
    return kernel.state().settings().table(TABLE, OpenVikingSettings)


def _report(kernel: Kernel) -> None:
    """Write the report of each goal that has new evidence since it was last written there."""
    from loopx_core import report, report_text

    from .openviking import client_for

    state, marks = kernel.state(public=True), kernel.bookmarks()
    settings, client = settings_of(kernel), client_for(kernel)
    for goal in state.goals():
        uri = f"{settings.report_to.rstrip('/')}/{state.project.id}/{goal.id}.md"
        latest = [evidence.seq for evidence in state.evidence(goal=goal.id, newest=True, limit=1)]
        mark = digest_of(f"{settings.url} {uri} {latest}")
        wanted = state.is_enabled(TABLE, goal.id)
        if wanted and marks.get(f"reported/{goal.id}") != mark:
            client.write(uri, report_text(report(kernel, goal.id)))
            marks.set(f"reported/{goal.id}", mark)
    marks.set("reported_at", state.now)
