"""The sources of a learner or a shared room, and the passage that a citation leads to."""

from starlette.responses import Response

from loopx_core import Refused

from ..rooms import leftovers
from ..study import reading, search, sources
from .frame import Seat, get, post
from .written import marked


@get("/sources", in_rooms=True)
def show(seat: Seat) -> Response:
    state, query = seat.room.state(), seat.query.get("q", "").strip()
    return seat.render(
        "sources.html",
        sources=sorted(sources.SOURCES.all(state), key=lambda source: -source.created_at),
        suffixes=",".join(reading.SUFFIXES),
        query=query,
        found=search.search(state, query, 10),
    )


@post("/sources", in_rooms=True)
def add(seat: Seat) -> Response:
    began = seat.room.state().now
    if not seat.uploads:
        raise Refused("Choose a file first.")
    added = sources.add_all(seat.room, ((each.name, each.data) for each in seat.uploads))
    return seat.back(sources.receipt(seat.room.state(), added, began))


@post("/sources/{source}/remove", in_rooms=True)
def remove(seat: Seat) -> Response:
    sources.remove(seat.room, seat.params["source"])
    leftovers.announce(seat.room, index=True)
    return seat.back("Removed.")


@get("/passages/{passage}", in_rooms=True)
def show_passage(seat: Seat) -> Response:
    state = seat.room.state()
    passage = sources.passage(state, seat.params["passage"])
    span = sources.locate(seat.query.get("quote", ""), passage.text) or slice(0, 0)
    return seat.render(
        "passage.html",
        passage=passage,
        near=sources.around(state, passage.id, 2),
        cited=marked(passage.text, span),
    )
