"""The owner's page: who is in the class, and how they are doing."""

from contextlib import suppress

from starlette.responses import Response

from loopx_core import Forbidden, Refused

from ..people import erasure, learners, progress, signin
from ..people.learners import BUDGETS, LEARNERS, Learner
from ..settings import settings_of
from ..spaces import register
from .frame import Seat, get, post, saved


@get("/class", owners=True)
def show(seat: Seat) -> Response:
    return seat.render("class.html", rows=progress.of_class(seat.kernel))


@get("/class/{learner}", owners=True)
def show_learner(seat: Seat) -> Response:
    learner, secret, link = _learner(seat), seat.query.get("invitation", ""), ""
    with suppress(Forbidden):
        if secret and signin.invited(seat.kernel, secret).id == learner.id:
            link = signin.link(seat.kernel, secret)
    usual = {name: getattr(settings_of(seat.state), name) for name in BUDGETS}
    row = progress.of(seat.kernel, learner)
    return seat.render("learner.html", row=row, invitation=link, usual=usual)


@post("/class", owners=True)
def invite(seat: Seat) -> Response:
    return _invitation(seat, learners.add(seat.kernel, seat.form.get("name", "")))


@post("/class/{learner}/invite", owners=True)
def invite_again(seat: Seat) -> Response:
    return _invitation(seat, _learner(seat))


@post("/class/{learner}/budgets", owners=True)
def set_budgets(seat: Seat) -> Response:
    learner, typed = _learner(seat), {name: seat.form.get(name, "") for name in BUDGETS}
    return seat.back(saved(learners.set_budgets(seat.kernel, learner, typed) != learner))


@post("/class/{learner}/remove", owners=True)
def remove(seat: Seat) -> Response:
    learner, erase = _learner(seat), seat.form.get("erase") == "yes"
    if learner.removed and not erase:
        raise Refused(f"{learner.name} has been removed already.")
    erasure.remove_learner(seat.kernel, learner, erase_data=erase)
    notice = f"Removed {learner.name}, and {'erased' if erase else 'kept'} their data."
    return seat.redirect(seat.url("/class"), notice)


def _learner(seat: Seat) -> Learner:
    learner = LEARNERS.get(register(seat.kernel).state(), seat.params["learner"])
    if not learner.name:
        raise Refused("That learner has been erased.")
    return learner


def _invitation(seat: Seat, learner: Learner) -> Response:
    secret = signin.invite(seat.kernel, learner.id)
    return seat.redirect(seat.url(f"/class/{learner.id}", invitation=secret))
