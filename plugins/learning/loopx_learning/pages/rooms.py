"""Rooms and direct messages."""

from collections.abc import Callable, Sequence
from functools import cache, partial

from starlette.responses import Response

from loopx_core import Refused, structure

from ..people import erasure, learners
from ..rooms import messages, places, presence, queue, quota
from ..rooms.drafts import draft_of
from ..rooms.messages import MESSAGES, Message
from ..rooms.places import Kind, Place
from ..rooms.routing import mentions
from ..roster import roster
from ..study import exercises
from .frame import Seat, get, post, saved, whole

_NO_AGENT = "-"


@get("/", menu="Learn")
@get("/rooms/{place}")
def show(seat: Seat) -> Response:
    place, state = seat.place, seat.room.state()
    thread, before = (whole(seat.query.get(name)) for name in ("thread", "before"))
    # The queue first: a reply that settles meanwhile then shows twice for a moment, not never.
    owed = queue.queue_of(state, place.id).replies
    shown = messages.page(state, place.id, thread=thread, before=before or None)
    known = {message.number: message for message in shown}
    message = cache(lambda number: known.get(number) or messages.get(state, place.id, number))
    chosen = whole(seat.query.get("reply"))
    waiting = any(reply.asker == seat.me and not reply.started_at for reply in owed)
    return seat.render(
        "room.html",
        place=place,
        places=[
            (each, 0 if each == place else _unread(seat, each)) for each in seat.everywhere.values()
        ],
        host=places.host(seat.kernel, place),
        tutors=roster(state.root),
        messages=shown,
        message=message,
        exercise=cache(partial(exercises.as_seen, seat.state, state)),
        thread=thread,
        answering=_answering(seat.me, shown, chosen, message) if thread else None,
        before=before,
        earlier=bool(shown) and messages.any_before(state, shown[0], thread),
        read=messages.read_up_to(state, place.id, seat.me),
        replies=[
            (reply, draft_of(state, place.id, reply))
            for reply in owed
            if not before and thread in (0, message(reply.to).thread)
        ],
        outlook=presence.outlook(seat.kernel),
        short=quota.short(seat.kernel) if waiting else None,
        no_agent=_NO_AGENT,
    )


def _unread(seat: Seat, place: Place) -> int:
    state = places.space_of(seat.kernel, place).state() if place.shared else seat.state
    return messages.unread(state, place.id, seat.me)


def _answering(
    me: str, thread: Sequence[Message], chosen: int, message: Callable[[int], Message]
) -> Message:
    """The message that the learner chose or, once they have replied to it, the thread's last."""
    if chosen and not any(each.reply_to == chosen and each.author == me for each in thread):
        return message(chosen)
    return next((m for m in reversed(thread) if m.author != me), thread[-1])


@get("/new-room")
@get("/rooms/{place}/settings")
def show_settings(seat: Seat) -> Response:
    place = seat.place if "place" in seat.params else None
    if place and place.direct:
        raise Refused("A direct message has no settings.")
    present = (each for each in learners.everyone(seat.kernel) if not each.removed)
    return seat.render(
        "room_settings.html" if place else "new_room.html",
        place=place,
        host=place and places.host(seat.kernel, place),
        tutors=[tutor for tutor in roster(seat.kernel.root).values() if tutor.well_named],
        classmates=[each for each in present if each.id != seat.me],
    )


@post("/rooms")
def add_room(seat: Seat) -> Response:
    form, ticked = seat.form, seat.form.getlist("learner")
    if shared := form.get("kind") == "shared":
        kind = Kind.STUDY
    elif ticked:
        raise Refused("You have ticked classmates. Choose a shared room, or untick them.")
    else:
        kind = structure(form.get("kind", "study"), Kind, origin="kind")
    room = places.add_room(seat.kernel, form.get("title", ""), kind, ticked if shared else None)
    return seat.redirect(seat.url(f"/rooms/{room.id}"))


@post("/rooms/{place}/members")
def set_members(seat: Seat) -> Response:
    leader, members = seat.form.get("leader", ""), seat.form.getlist("member")
    return seat.back(saved(places.set_members(seat.kernel, seat.place, leader, members)))


@post("/rooms/{place}/learners")
def set_learners(seat: Seat) -> Response:
    place, ticked = seat.place, seat.form.getlist("learner")
    changed = places.set_learners(seat.kernel, place, ticked)
    for id in set(place.learners) - {seat.me, *ticked}:
        queue.stop_all(seat.room, place.id, id)
    return seat.back(saved(changed))


@post("/rooms/{place}/rename")
def rename(seat: Seat) -> Response:
    return seat.back(saved(places.rename(seat.kernel, seat.place, seat.form.get("title", ""))))


@post("/rooms/{place}/leave")
def leave(seat: Seat) -> Response:
    places.leave(seat.kernel, seat.place)
    queue.stop_all(seat.room, seat.place.id, seat.me)
    return seat.redirect(seat.url("/"), f"You have left {seat.place.title}.")


@post("/rooms/{place}/remove")
def remove(seat: Seat) -> Response:
    erasure.remove_room(seat.kernel, seat.place)
    return seat.redirect(seat.url("/"), f"Removed {seat.place.title}.")


@post("/rooms/{place}/send")
def send(seat: Seat) -> Response:
    place, form, to = seat.place, seat.form, seat.form.get("to", "")
    sent = queue.post(
        seat.kernel,
        place,
        form.get("text", ""),
        reply_to=whole(form.get("reply_to")),
        to="" if to == _NO_AGENT else to,
        quiet=to == _NO_AGENT,
    )
    tutors = roster(seat.kernel.root)
    absent = [n.title() for n in mentions(sent.text) if n in tutors and n not in place.members]
    return seat.back(f"Not here, so not asked: {', '.join(absent)}." if absent else "")


@post("/rooms/{place}/read")
def mark_read(seat: Seat) -> Response:
    id = seat.place.id
    number = min(whole(seat.form.get("number")), MESSAGES.last_number(seat.room.state(), id))
    seat.room.apply_transition(lambda state: messages.mark_read(state, id, seat.me, number))
    return seat.back()


@post("/rooms/{place}/replies/{reply}/stop")
def stop(seat: Seat) -> Response:
    stopped = queue.stop(seat.kernel, seat.place, seat.params["reply"])
    return seat.back("" if stopped else "That reply had ended already.")


@post("/rooms/{place}/replies/{reply}/steer")
def steer(seat: Seat) -> Response:
    queue.steer(seat.kernel, seat.place, seat.params["reply"], seat.form.get("text", ""))
    return seat.back()


@post("/rooms/{place}/messages/{number}/retry")
def retry(seat: Seat) -> Response:
    queued = queue.retry(seat.kernel, seat.place, whole(seat.params["number"]))
    return seat.back("" if queued else "That was tried again already. Its reply is below.")


@get("/plots/{plot}", in_rooms=True)
def show_plot(seat: Seat) -> Response:
    return Response(messages.plot(seat.room.state(), seat.params["plot"]), media_type="image/png")


@get("/agents")
def show_agents(seat: Seat) -> Response:
    return seat.render("agents.html", tutors=roster(seat.kernel.root).values())
