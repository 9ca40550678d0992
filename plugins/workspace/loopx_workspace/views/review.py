"""The review of a goal's work: read it, comment on it, change it, and deliver it."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from urllib.parse import quote, unquote

from loopx_core import (
    DiffPart,
    FileChange,
    GoalDiff,
    LoopXError,
    State,
    Todo,
    TodoStatus,
    diff_files,
    drop_todo,
    goal_diff,
    merge_goal,
    revise_todo,
    sync_goal,
)
from loopx_workspace.pages import Pages
from loopx_workspace.paths import project_path, with_query
from loopx_workspace.review import pull_requests
from loopx_workspace.review.comments import Comment, Comments, comment_on, revision
from loopx_workspace.review.lines import FileDiff, Spot, spot_of
from loopx_workspace.review.notes import place_notes
from loopx_workspace.review.tree import Entry, by_folder, tree
from loopx_workspace.speech import spoken
from loopx_workspace.versions import version
from loopx_workspace.views.goals import GOAL, render_goal
from loopx_workspace.views.todos import asking_first
from loopx_workspace.visit import Visit

pages = Pages("loopx_workspace")

_REVIEW = f"{GOAL}/review"
_FILES, _LINES, _OUTSIDE = 500, 3000, 20
_COMMIT = re.compile(r"(?:[0-9a-f]{40}|[0-9a-f]{64})?")


def _address(visit: Visit, *parts: str, **query: object) -> str:
    path = project_path(visit.kernel.project_id, "goals", visit.params["goal"], "review", *parts)
    return with_query(path, query)


@pages.get(_REVIEW)
def show(visit: Visit) -> object:
    """`at` is the commit that the owner began to read. Later work must not slip in unseen."""
    goal = visit.state.goal(visit.params["goal"]).id
    diff = goal_diff(visit.kernel, goal)
    parts = _by_name(diff)
    part = parts.get(visit.query.get("part", ""))
    shown, unsent = part or diff, Comments(visit.kernel, goal).all()
    changes, start = diff_files(visit.kernel, shown), visit.number("from", 0, 10**9)
    comments = {id: each for id, each in unsent.items() if not part or each.todo == part.todo}
    entries = _entries(visit, shown, changes[start : start + _FILES], comments)
    paths = {entry.change.path for entry in entries}
    return render_goal(
        visit,
        "review",
        diff=diff,
        at=visit.query.get("at") or diff.head,
        parts=parts,
        part=part,
        changes=changes,
        entries=entries,
        tree=tree(entries),
        start=start,
        step=_FILES,
        unplaced=[finding for finding in shown.findings if finding.path not in paths],
        unsent=_by_todo(unsent),
        outside=_outside(visit.state, goal),
        can_propose=pull_requests.is_available(),
        request=pull_requests.find(visit.kernel, goal),
    )


def _by_name(diff: GoalDiff) -> dict[str, DiffPart]:
    """A todo's last commit goes by the todo's id, which outlasts a rewrite. Others by their own."""
    last = {part.todo: part for part in diff.parts if part.todo}
    return {
        part.todo if last.get(part.todo) is part else part.new[:10]: part for part in diff.parts
    }


def _by_todo(comments: Mapping[str, Comment]) -> dict[str, dict[str, Comment]]:
    found = defaultdict[str, dict[str, Comment]](dict)
    for id, comment in comments.items():
        found[comment.todo][id] = comment
    return dict(found)


def _outside(state: State, goal: str) -> list[Todo]:
    """The todos whose work is not in the diff: those still to be done, and those dropped."""
    to_do = set(TodoStatus) - {TodoStatus.DONE, TodoStatus.CANCELLED}
    cancelled = state.todos(goal, status=TodoStatus.CANCELLED, limit=_OUTSIDE)
    dropped = (todo for todo in cancelled if todo.progress.work)
    return [*state.todos(goal, status=to_do, limit=_OUTSIDE), *dropped]


def _entries(
    visit: Visit,
    shown: GoalDiff | DiffPart,
    changes: Sequence[FileChange],
    comments: Mapping[str, Comment],
) -> list[Entry]:
    parts = shown.parts if isinstance(shown, GoalDiff) else [shown]
    todo = shown.todo if isinstance(shown, DiffPart) else ""
    notes = Counter(each.path for each in [*shown.findings, *comments.values()])
    common, entries = _address(visit, "file", old=shown.old, new=shown.new, todo=todo), []
    for change in changes:
        path = change.path
        # Quoted twice, since a query is read as UTF-8, and a file's name need not be that.
        source = f"{common}&path={quote(quote(path, errors='surrogateescape'))}"
        if notes[path]:
            judged = [part.todo for part in parts if any(f.path == path for f in part.findings)]
            ids = [id for id, comment in comments.items() if comment.path == path]
            source += "".join(f"&findings={quote(id)}" for id in dict.fromkeys(judged))
            source += f"&comments={version(ids)}"
        entries.append(Entry(f"file-{version(path)}", change, source, notes[path]))
    return by_folder(entries)


def _file(visit: Visit, given: Mapping[str, str]) -> FileDiff:
    old, new = given.get("old", ""), given.get("new", "")
    path = unquote(given.get("path", ""), errors="surrogateescape")
    if not (_COMMIT.fullmatch(old) and _COMMIT.fullmatch(new)) or "\0" in path:
        raise LoopXError("This is not the address of a file in a review.")
    return FileDiff(visit.kernel, old, new, path)


@pages.get(f"{_REVIEW}/file")
def show_file(visit: Visit) -> object:
    """One file's lines, which the page loads once they are about to be read."""
    state, file, todo = visit.state, _file(visit, visit.query), visit.query.get("todo")
    every = file.lines()
    lines = every if "all" in visit.query else every[:_LINES]
    unsent = Comments(visit.kernel, visit.params["goal"])
    turns = [
        state.turn(state.todo(id).progress.last_turn) for id in visit.query.getlist("findings")
    ]
    return visit.render(
        "review_file.html",
        here=_address(visit),
        lines=[(line, spot_of(line)) for line in lines],
        more=len(every) - len(lines),
        notes=place_notes(file, lines, turns, unsent.of(todo) if todo else unsent.all()),
    )


@pages.post(f"{_REVIEW}/comments")
def add_comment(visit: Visit) -> object:
    form, goal = visit.form, visit.params["goal"]
    text = form.get("text", "").strip()
    line = re.fullmatch(r"([+-])(\d{1,9})", form.get("line", ""))
    if not (text and line):
        raise LoopXError("Choose a line, and say what should change there.")
    todo = form.get("todo")
    parts = [part for part in goal_diff(visit.kernel, goal).parts if not todo or part.todo == todo]
    comment = comment_on(_file(visit, form), Spot(int(line[2]), line[1] == "-"), text, parts)
    Comments(visit.kernel, goal).add(comment)
    return visit.back(f"The comment is for {comment.todo}. Send it once you have read all.")


@pages.post(f"{_REVIEW}/comments/remove")
def remove_comment(visit: Visit) -> object:
    Comments(visit.kernel, visit.params["goal"]).remove(visit.form.getlist("comment"))
    return visit.back("The comment is removed.")


def _seen_head(visit: Visit) -> str:
    head = visit.state.goal(visit.params["goal"]).head
    visit.require_seen(head, "The goal's work")
    return head


def _changed(visit: Visit, notice: str) -> object:
    """Go to the work as the owner's own action has left it."""
    head = visit.kernel.state().goal(visit.params["goal"]).head
    return visit.redirect(_address(visit, at=head), spoken(notice).striptags())


@pages.post(f"{_REVIEW}/{{todo}}/revise")
def revise(visit: Visit) -> object:
    todo = visit.state.todo(visit.params["todo"])
    unsent = Comments(visit.kernel, visit.params["goal"])
    comments = unsent.of(todo.id)
    visit.require_seen([todo.progress.last_turn, list(comments)], f"The review of {todo.id}")
    if not (text := revision(visit.form.get("text", "").strip(), comments.values())):
        raise LoopXError("Say what should change, here or on a line.")
    revise_todo(visit.kernel, todo.id, text, confirm=asking_first(visit, todo.id))
    unsent.remove(comments)
    return _changed(visit, f"Todo {todo.id} goes back to the agent, with your comments.")


@pages.post(f"{_REVIEW}/{{todo}}/drop")
def drop(visit: Visit) -> object:
    todo = visit.state.todo(visit.params["todo"])
    visit.require_seen(todo.progress.last_turn, f"The work of {todo.id}")
    drop_todo(visit.kernel, todo.id, confirm=asking_first(visit, todo.id))
    return _changed(visit, f"Todo {todo.id} is dropped. “Reopen” brings its work back.")


@pages.post(f"{_REVIEW}/sync")
def sync(visit: Visit) -> object:
    said = sync_goal(visit.kernel, visit.params["goal"])
    return _changed(visit, said)


@pages.post(f"{GOAL}/merge")
def merge(visit: Visit) -> object:
    form, head = visit.form, _seen_head(visit)
    squash, message = "squash" in form, form.get("message", "").strip()
    if message and not squash:
        raise LoopXError("A message is for one commit. Tick “As one commit”, or leave it empty.")
    said = merge_goal(
        visit.kernel,
        visit.params["goal"],
        check="no_check" not in form,
        squash=squash,
        message=message,
        head=head,
    )
    return visit.back(said)


@pages.post(f"{_REVIEW}/pull-request")
def propose(visit: Visit) -> object:
    """With no title in the form, the request keeps its text and is only brought up to date."""
    form, goal = visit.form, visit.params["goal"]
    _seen_head(visit)
    request = pull_requests.propose(
        visit.kernel,
        goal,
        title=form.get("title"),
        summary=form.get("summary"),
        squash="squash" in form if "title" in form else None,
    )
    if request.stage == "asking":
        return visit.redirect(project_path(visit.kernel.project_id, "gates", request.gate))
    if visit.kernel.state().tally(goal).unfinished:
        return visit.back("The goal has work to do. See “Not in the diff”.")
    return visit.back(f"The pull request is {request.stage}, and has no news.")
