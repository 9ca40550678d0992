"""A learner's budget, and their own data."""

import json

from starlette.responses import Response

from loopx_core import Refused

from ..people import erasure, export
from ..people.learners import BUDGETS
from ..rooms import quota
from .frame import Seat, get, post


@get("/account")
def show(seat: Seat) -> Response:
    own = quota.budgets(seat.kernel)
    budgets = {name.removeprefix("max_"): getattr(own, name) for name in BUDGETS}
    return seat.render("account.html", spent=quota.spent(seat.state), budgets=budgets)


@get("/account/export")
def download(seat: Seat) -> Response:
    body = json.dumps(export.export(seat.kernel), indent=1, ensure_ascii=False)
    headers = {"content-disposition": 'attachment; filename="my-learning.json"'}
    return Response(body.encode(errors="replace"), headers=headers, media_type="application/json")


@post("/account/erase")
def erase(seat: Seat) -> Response:
    if seat.form.get("confirm", "").strip().lower() != "erase":
        raise Refused('Nothing was erased. To go ahead, type "erase".')
    erasure.erase_learner(seat.kernel)
    return seat.back("Your data has been erased.")
