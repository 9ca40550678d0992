"""`/metrics`, in Prometheus's text format. It holds only what is public, whoever asks."""

import re
from collections.abc import Iterator, Mapping

from prometheus_client import Metric as Family, generate_latest
from starlette.responses import Response

from loopx_core import (
    Goal,
    GoalState,
    Kernel,
    LoopXError,
    Metric,
    Proof,
    Section,
    State,
    StoreFault,
    Surface,
    TodoStatus,
    Turn,
)
from loopx_workspace.pages import Pages
from loopx_workspace.spending import meters
from loopx_workspace.standing import live_workers, shown_goals
from loopx_workspace.tokens import Access
from loopx_workspace.visit import Visit

pages = Pages("loopx_workspace")

_GOALS = 200


class _Families:
    """Prometheus refuses a whole scrape for one bad name or one series given twice."""

    def __init__(self) -> None:
        self._families: dict[str, Family] = {}
        self._series: set[tuple[str, frozenset[tuple[str, str]]]] = set()

    def add(self, metric: Metric, where: Mapping[str, str]) -> None:
        name = f"loopx_{_legal(metric.name.removeprefix('loopx_'))}"
        labels = {_legal(k): _utf8(v) for k, v in {**metric.labels, **where}.items()}
        if (series := (name, frozenset(labels.items()))) not in self._series:
            self._series.add(series)
            if name not in self._families:
                self._families[name] = Family(name, _utf8(metric.help or name), "gauge")
            self._families[name].add_sample(name, labels, metric.value)

    def collect(self) -> Iterator[Family]:
        return iter(self._families.values())


def _legal(name: str) -> str:
    name = re.sub(r"\W", "_", name, flags=re.ASCII).lstrip("_")
    return name if name[:1].isalpha() else f"x{name}"


def _utf8(text: str) -> str:
    return text.encode(errors="replace").decode()


@pages.get("/metrics", access=Access.VIEWER)
def scrape(visit: Visit) -> Response:
    families = _Families()
    families.add(Metric("workers", len(live_workers(visit.kernel)), "Workers that are alive."), {})
    for project in visit.kernel.projects():
        where, readable = {"project": project.name, "project_id": project.id}, 1
        try:
            for metric, goal in _of_project(visit.kernel.for_project(project.id)):
                families.add(metric, where | ({"goal": goal} if goal else {}))
        except StoreFault:
            raise
        except LoopXError:
            readable = 0
        families.add(Metric("project_readable", readable, "0 if its settings are bad."), where)
    return Response(generate_latest(families), media_type="text/plain; version=0.0.4")


def _of_project(kernel: Kernel) -> Iterator[tuple[Metric, str]]:
    state = kernel.state(public=True)
    for of in GoalState:
        yield Metric("goals", state.count(Goal, state=of), "Goals by state.", {"state": of}), ""
    yield Metric("gates_open", state.waiting_gates(limit=0)[1], "Gates that wait."), ""
    yield Metric("turns_running", state.count(Turn, state="running"), "Turns under way."), ""
    shared = kernel.project(Surface.METRICS, public=True)
    yield from ((metric, "") for section in shared for metric in section.metrics)
    for goal in shown_goals(state, _GOALS):
        yield from ((metric, goal.id) for metric in _of_goal(state, goal))
        yield from ((metric, goal.id) for metric in _of_own_capabilities(kernel, goal, shared))


def _of_goal(state: State, goal: Goal) -> Iterator[Metric]:
    tally = state.tally(goal.id)
    for status in TodoStatus:
        yield Metric("todos", tally.status[status], "Todos by status.", {"status": status})
    for proof in Proof:
        yield Metric("todos_done", tally.proof[proof], "Done todos by proof.", {"proof": proof})
    for meter in meters(state, goal, state.settings(goal.id)):
        unit = meter.measure.field
        if meter.used is not None:
            yield Metric(f"spent_{unit}", meter.used, "Spend that counts against the budget.")
        if meter.budget.amount is not None:
            yield Metric(f"budget_{unit}", meter.budget.amount, "The goal's budget.")


def _of_own_capabilities(kernel: Kernel, goal: Goal, shared: list[Section]) -> Iterator[Metric]:
    """The metrics of capabilities that are on for this goal, and not for the whole project."""
    if any(name.startswith("plugins.") for name in goal.settings):
        counted = {section.capability for section in shared}
        for section in kernel.project(Surface.METRICS, goal.id, public=True):
            yield from () if section.capability in counted else section.metrics
