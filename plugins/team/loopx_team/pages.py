"""The results page and the manager's chat. Only the workspace imports this."""

from loopx_workspace import Access, Pages, Visit

from loopx_core import digest_of
from loopx_team.history import CITATION
from loopx_team.manager import answer, ask
from loopx_team.messages import MAX_TEXT, conversation
from loopx_team.results import results
from loopx_team.settings import NAME

pages = Pages("loopx_team", capability=NAME)

_USUAL = (
    "How is it going?",
    "What finished since yesterday?",
    "How much have we spent?",
    "Why is this stuck?",
)


@pages.get("/results", access=Access.VIEWER, menu="Team", icon="people")
def show_results(visit: Visit) -> object:
    goal = visit.query.get("goal") or None
    return visit.render(
        "results.html",
        results=results(visit.state, goal),
        goal=goal,
        goals=visit.state.goals(newest=True),
    )


@pages.get("/manager", menu="Manager", icon="chat")
def show_chat(visit: Visit) -> object:
    messages = conversation(visit.kernel)
    return visit.render(
        "chat.html", messages=messages, usual=_USUAL, longest=MAX_TEXT, split=CITATION.split
    )


@pages.post("/manager")
def send(visit: Visit) -> object:
    """The same words, sent twice from the same view of the chat, are one message."""
    text = visit.form.get("text", "")
    ask(visit.kernel, text, key=digest_of(f"{visit.form.get('after', '')}\n{text}"))
    return visit.redirect(visit.url("/manager"))


@pages.post("/manager/{message}")
def retry(visit: Visit) -> object:
    answer(visit.kernel, visit.params["message"])
    return visit.redirect(visit.url("/manager"))
