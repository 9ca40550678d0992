"""The workspace's pages. Only the workspace imports this module."""

from loopx_workspace import Access, Pages, Visit

from . import runs
from .comparison import compare
from .text import percent
from .trace import Trace, facts, said

_ROWS = 50

pages = Pages("loopx_evals", capability=runs.NAME)


@pages.get("/", access=Access.VIEWER, menu="Evals", icon="chart")
def index(visit: Visit) -> object:
    found = runs.recent(visit.state, _ROWS + 1, visit.query.get("before", ""))
    suites: dict[str, list[runs.Run]] = {}
    for run in found[:_ROWS]:
        suites.setdefault(run.suite, []).append(run)
    return visit.render(
        "index.html",
        runs=found[:_ROWS],
        more=len(found) > _ROWS,
        comparable={suite: each for suite, each in suites.items() if len(each) > 1},
        percent=percent,
    )


@pages.get("/runs/{run}", access=Access.VIEWER)
def show_run(visit: Visit) -> object:
    run = runs.find(visit.state, visit.params["run"])
    cases = runs.results_of(visit.state, run).cases if visit.access is Access.OWNER else ()
    earlier = runs.earlier_run(visit.state, run)
    return visit.render(
        "run.html",
        run=run,
        cases=sorted(cases, key=lambda case: not case.failures),
        previous=earlier.id if earlier else "",
        percent=percent,
    )


@pages.get("/runs/{run}/{case}")
def show_case(visit: Visit) -> object:
    run = runs.find(visit.state, visit.params["run"])
    case = runs.results_of(visit.state, run).case(visit.params["case"])
    trace = case.trace or Trace()
    return visit.render("case.html", run=run, case=case, messages=said(trace), facts=facts(trace))


@pages.get("/compare")
def show_comparison(visit: Visit) -> object:
    a, b = (runs.find(visit.state, visit.query.get(side, "")) for side in "ab")
    before, after = (runs.results_of(visit.state, run) for run in (a, b))
    compared = compare(before, after, b.tolerance)
    return visit.render("compare.html", a=a, b=b, compared=compared, percent=percent)
