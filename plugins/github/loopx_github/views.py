"""Pull requests as the owner sees them: in the terminal, the report and health."""

from loopx_core import Health, HealthPacket, Section, State, TodoStatus, headline

from .records import Request, Stage, find_request, live_requests

_TO_DO = set(TodoStatus) - {TodoStatus.DONE, TodoStatus.CANCELLED, TodoStatus.DEFERRED}
_LISTED = 5
_UNREAD = "The token may not read the {kinds} of {url}, so they make no todos."


def standing(state: State, request: Request) -> str:
    """Where the request stands, and what moves it on."""
    goal, again = request.goal, f"loopx pr {request.goal}"
    match request.stage:
        case Stage.ASKING:
            return f"It needs you: loopx gate approve {request.gate}, then {again}"
        case Stage.APPROVED:
            return f"It is approved. Send it: {again}"
        case Stage.REJECTED:
            return f"It was turned down at gate {request.gate}. {request.url}".strip()
        case Stage.MERGED | Stage.CLOSED:
            return f"{request.url} was {request.stage}."
    if todos := state.todos(goal, status=_TO_DO, limit=_LISTED):
        lines = [f"To do, {todo.id}: {headline(todo.title)}" for todo in todos]
        return "\n".join([request.url, *lines, f"Go on: loopx run {goal}"]).strip()
    return f"{request.url} is open and up to date."


def unread(request: Request) -> str:
    if request.ended or not request.unread:
        return ""
    return _UNREAD.format(kinds=" or ".join(request.unread), url=request.url)


def report(state: State) -> Section | None:
    if not (request := find_request(state, state.goal_id)):
        return None
    return Section("Pull request", standing(state, request), (f"pull/{request.goal}",))


def health(state: State) -> HealthPacket:
    live = live_requests(state)
    figures = {"open": sum(request.number is not None for request in live)}
    for request in live:
        if error := state.bookmark(f"error/{request.goal}"):
            advice = f"Mend that, then: loopx pr {request.goal}"
            return HealthPacket(Health.FAILING, f"{request.goal}: {error}", advice, figures)
    if blind := next(filter(None, map(unread, live)), ""):
        advice = "Let the token read Actions, commit statuses and pull requests."
        return HealthPacket(Health.WARNING, blind, advice, figures)
    return HealthPacket(Health.OK, f"{figures['open']} pull request(s) open.", figures=figures)
