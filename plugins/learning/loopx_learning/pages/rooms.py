"""Rooms and direct messages."""

from collections.abc import Callable, Sequence
from functools import cache, partial

from loopx_workspace import Visit
from starlette.responses import Response

from loopx_core import structure

from ..rooms import messages, places, presence, queue, quota
from ..rooms.drafts import draft_of
from ..rooms.messages import MESSAGES, Message
from ..rooms.places import Kind, Place
from ..rooms.routing import mentions
from ..roster import LEARNER, roster
from ..study.exercises import EXERCISES
from .frame import pages, render, whole


def _place(visit: Visit) -> Place:
    return places.find(visit.state, visit.params.get("place", places.STUDY_ROOM.id))


@pages.get("/", menu="Learn", icon="book")
@pages.get("/rooms/{place}")
def show(visit: Visit) -> object:
    state, place = visit.state, _place(visit)
    thread, before = (whole(visit.query.get(name)) for name in ("thread", "before"))
    # The queue first: a reply that settles meanwhile then shows twice for a moment, not never.
    owed = queue.queue_of(state, place.id).replies
    shown = messages.page(state, place.id, thread=thread, before=before or None)
    known = {message.number: message for message in shown}
    message = cache(lambda number: known.get(number) or messages.get(state, place.id, number))
    waiting = bool(owed and not owed[0].started_at)
    everywhere = places.everywhere(state).values()
    return render(
        visit,
        "room.html",
        place=place,
        places=[(each, messages.unread(state, each.id, LEARNER)) for each in everywhere],
        tutors=roster(state.root),
        messages=shown,
        message=message,
        exercise=cache(partial(EXERCISES.find, state)),
        thread=thread,
        answering=_answering(shown, whole(visit.query.get("reply")), message) if thread else None,
        before=before,
        earlier=bool(shown) and shown[0].number > (thread or 1),
        read=messages.read_up_to(state, place.id, LEARNER),
        replies=[
            (reply, draft_of(state, place.id, reply))
            for reply in owed
            if not before and thread in (0, message(reply.to).thread)
        ],
        outlook=presence.outlook(state),
        blind=quota.blind(state),
        short=quota.short(state) if waiting else None,
    )


def _answering(
    thread: Sequence[Message], chosen: int, message: Callable[[int], Message]
) -> Message:
    """The message that the learner chose or, once they have replied to it, the thread's last."""
    if chosen and not any(each.reply_to == chosen and each.author == LEARNER for each in thread):
        return message(chosen)
    return next((m for m in reversed(thread) if m.author != LEARNER), thread[-1])


@pages.post("/rooms")
def add_room(visit: Visit) -> object:
    kind = structure(visit.form.get("kind", "study"), Kind, origin="kind")
    room = places.add_room(visit.kernel, visit.form.get("title", ""), kind)
    return visit.redirect(visit.url(f"/rooms/{room.id}"))


@pages.post("/rooms/{place}/members")
def set_members(visit: Visit) -> object:
    leader, others = visit.form.get("leader", ""), visit.form.getlist("member")
    places.set_members(visit.kernel, _place(visit), leader, others)
    return visit.back("Saved.")


@pages.post("/rooms/{place}/send")
def send(visit: Visit) -> object:
    place, form = _place(visit), visit.form
    reply_to = whole(form.get("reply_to"))
    sent = queue.post(
        visit.kernel, place, form.get("text", ""), reply_to=reply_to, to=form.get("to", "")
    )
    tutors = roster(visit.state.root)
    absent = [n.title() for n in mentions(sent.text) if n in tutors and n not in place.members]
    return visit.back(f"Not here, so not asked: {', '.join(absent)}." if absent else "")


@pages.post("/rooms/{place}/read")
def mark_read(visit: Visit) -> object:
    id = _place(visit).id
    number = min(whole(visit.form.get("number")), MESSAGES.last_number(visit.state, id))
    visit.kernel.apply_transition(lambda state: messages.mark_read(state, id, LEARNER, number))
    return visit.back()


@pages.post("/rooms/{place}/replies/{reply}/stop")
def stop(visit: Visit) -> object:
    queue.stop(visit.kernel, _place(visit), visit.params["reply"])
    return visit.back()


@pages.post("/rooms/{place}/replies/{reply}/steer")
def steer(visit: Visit) -> object:
    queue.steer(visit.kernel, _place(visit), visit.params["reply"], visit.form.get("text", ""))
    return visit.back()


@pages.post("/rooms/{place}/messages/{number}/retry")
def retry(visit: Visit) -> object:
    queued = queue.retry(visit.kernel, _place(visit), whole(visit.params["number"]))
    return visit.back("" if queued else "That was tried again already. Its reply is below.")


@pages.get("/plots/{plot}")
def show_plot(visit: Visit) -> object:
    return Response(messages.plot(visit.state, visit.params["plot"]), media_type="image/png")


@pages.get("/agents")
def show_agents(visit: Visit) -> object:
    tutors = roster(visit.state.root).values()
    return render(visit, "agents.html", tutors=tutors, spent=quota.spent(visit.state))
