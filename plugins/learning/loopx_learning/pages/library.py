"""Sources, and the passage that a citation leads to."""

from loopx_workspace import Visit

from loopx_core import Refused

from ..study import reading, search, sources
from .frame import pages, render


@pages.get("/sources")
def show(visit: Visit) -> object:
    query = visit.query.get("q", "").strip()
    return render(
        visit,
        "sources.html",
        sources=sorted(sources.SOURCES.all(visit.state), key=lambda source: -source.created_at),
        suffixes=",".join(reading.SUFFIXES),
        query=query,
        found=search.search(visit.state, query, 10),
    )


@pages.post("/sources")
def add(visit: Visit) -> object:
    if not visit.uploads:
        raise Refused("Choose a file first.")
    added = sources.add_all(visit.kernel, ((each.name, each.data) for each in visit.uploads))
    return visit.back(sources.receipt(visit.kernel.state(), added))


@pages.post("/sources/{source}/remove")
def remove(visit: Visit) -> object:
    sources.remove(visit.kernel, visit.params["source"])
    search.drop_index(visit.state)
    return visit.back("Removed.")


@pages.get("/passages/{passage}")
def show_passage(visit: Visit) -> object:
    passage = sources.passage(visit.state, visit.params["passage"])
    text, near = passage.text, sources.around(visit.state, passage.id, 2)
    span = sources.locate(visit.query.get("quote", ""), text) or slice(0, 0)
    return render(
        visit,
        "passage.html",
        passage=passage,
        near=near,
        parts=(text[: span.start], text[span], text[span.stop :]),
    )
