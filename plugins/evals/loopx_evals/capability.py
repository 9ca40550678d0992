"""Declares the records that evals keep. Switched on, it also tells `health` of the latest run."""

from loopx_core import Health, HealthPacket, Manifest, State, hookimpl

from .runs import CASES, RUNS, recent


class Evals:
    manifest = Manifest(
        api_version=1,
        summary="Warns in health while the latest run of `loopx eval` is below its baseline.",
        records=(RUNS, CASES),
    )

    @hookimpl
    def health(self, state: State) -> HealthPacket:
        if not (latest := recent(state, 1)):
            return HealthPacket(Health.OK, "No run is stored.")
        [run] = latest
        scored = f"{run.suite} scored {run.overall:.0%} in the run {run.id}"
        if run.fell:
            advice = f"See its cases: loopx eval show {run.id}"
            return HealthPacket(Health.WARNING, f"{scored}, and fell below its baseline.", advice)
        return HealthPacket(Health.OK, f"{scored}.")
