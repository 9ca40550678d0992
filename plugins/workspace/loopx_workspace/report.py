"""`loopx report --format html`: one file that needs no server, no script and no network."""

import heapq
from collections import Counter
from functools import cache
from pathlib import Path

from jinja2 import Template

from loopx_core import Kernel, Report, unstructure
from loopx_workspace.paths import OWN
from loopx_workspace.templating import environment

_EVIDENCE = 2000


def html(kernel: Kernel, report: Report) -> str:
    state = kernel.state(public=True)
    goals = [goal.status.id for goal in report.goals]
    latest = (e for id in goals for e in state.evidence(goal=id, newest=True, limit=_EVIDENCE + 1))
    evidence = heapq.nlargest(_EVIDENCE + 1, latest, key=lambda entry: entry.seq)
    embedded = evidence[:_EVIDENCE][::-1]
    page = _template().render(
        report=report,
        tallies={id: state.tally(id) for id in goals},
        proofs=sum((Counter(state.tally(id).proof) for id in goals), Counter()),
        evidence=embedded,
        data=unstructure(embedded),
        is_whole=len(evidence) <= _EVIDENCE,
        head=state.head(),
    )
    return page.encode(errors="replace").decode()


@cache
def _template() -> Template:
    return environment({OWN: Path(__file__).parent}).get_template(f"{OWN}/report.html")
