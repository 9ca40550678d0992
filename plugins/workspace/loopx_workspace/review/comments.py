"""The owner's comments on lines, until they go back to the agent as one revision of a todo."""

import secrets
from collections.abc import Iterable, Sequence

from attrs import frozen

from loopx_core import DiffPart, Kernel, Refused, State, structure
from loopx_workspace.paths import OWN
from loopx_workspace.review.lines import FileDiff, Spot

_QUOTED_CHARS = 300


@frozen(kw_only=True)
class Comment:
    """`line` is a line of `path` in `commit`, which the diff of `todo` shows as `quote`.

    `revisions` counts those that the todo had been given when the comment was written.
    """

    todo: str
    path: str
    commit: str
    line: int
    removed: bool
    quote: str
    text: str
    revisions: int

    @property
    def spot(self) -> Spot:
        return Spot(self.line, self.removed)

    @property
    def place(self) -> str:
        if self.removed:
            return f"{self.path}, removed line {self.line}"
        return f"{self.path}:{self.line}"

    @property
    def for_agent(self) -> str:
        return f"At {self.place}:\n> {self.quote}\n\n{self.text}"

    def was_sent(self, state: State) -> bool:
        """A server can die after it records a revision, and before it removes the comments."""
        later = state.todo(self.todo).comments[self.revisions :]
        return any(self.for_agent in revision for revision in later)


class Comments:
    """A goal's unsent comments. They are in the store, so that another device has them too."""

    def __init__(self, kernel: Kernel, goal: str) -> None:
        self._kernel = kernel
        self._marks, self._prefix = kernel.for_capability(OWN).bookmarks(), f"comment/{goal}/"

    def all(self) -> dict[str, Comment]:
        """By id, in the order of the files and their lines."""
        found = [
            (key.removeprefix(self._prefix), structure(value, Comment))
            for key, value in self._marks.items(self._prefix).items()
        ]
        state = self._kernel.state()
        unsent = [(id, comment) for id, comment in found if not comment.was_sent(state)]
        return dict(sorted(unsent, key=lambda item: (item[1].path, item[1].line, item[0])))

    def of(self, todo: str) -> dict[str, Comment]:
        return {id: comment for id, comment in self.all().items() if comment.todo == todo}

    def add(self, comment: Comment) -> None:
        self._marks.set(self._prefix + secrets.token_hex(6), comment)

    def remove(self, ids: Iterable[str]) -> None:
        self._marks.update(dict.fromkeys(self._prefix + id for id in ids))


def comment_on(shown: FileDiff, spot: Spot, text: str, parts: Sequence[DiffPart]) -> Comment:
    """A comment for the todo that wrote the line, or else for the last that worked near it."""
    near = []
    for part in reversed(parts):
        own = shown._replace(old=part.old, new=part.new)
        if not (part.todo and own.lines()):
            continue
        there = own.find(shown.commit_of(spot), spot)
        if there and (line := own.line_at(there)):
            comment = Comment(
                todo=part.todo,
                path=shown.path,
                commit=own.commit_of(there),
                line=there.number,
                removed=there.removed,
                quote=line.text[:_QUOTED_CHARS],
                text=text,
                revisions=len(shown.kernel.state().todo(part.todo).comments),
            )
            if line.kind != "same":
                return comment
            near.append(comment)
    if not near:
        raise Refused("No todo's work has this line. Comment on one that an agent changed.")
    return near[0]


def revision(text: str, comments: Iterable[Comment]) -> str:
    """What the agent is told: the owner's words on the whole, and then on each line."""
    return "\n\n".join(filter(None, [text, *(each.for_agent for each in comments)]))
