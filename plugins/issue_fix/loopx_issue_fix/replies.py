"""Draft answers to a report that leads to no fix. The owner sends them, or does not."""

from typing import NamedTuple

from loopx_github.markup import prose

from loopx_core import Turn, headline

from .fixes import Reply
from .settings import NAME

MARK = "<!-- loopx fix reply -->"
"""Ends a reply that was sent, so that it is not later taken for news about the bug."""

_THANKS = "Thank you for the report."
_BASICS = (
    "What exactly did you do? A few lines of code or a command would be ideal.",
    "What did you expect, and what happened instead? Please include the whole error message.",
    "Which version are you using?",
)


class Said(NamedTuple):
    """What an agent's result says about reproducing."""

    cannot_reproduce: bool
    already_fixed: bool
    questions: tuple[str, ...]
    tests: tuple[str, ...]


def said_in(turn: Turn) -> Said:
    data = turn.data.get(NAME)
    data = data if isinstance(data, dict) else {}

    def texts(key: str) -> tuple[str, ...]:
        given = data.get(key)
        items = given if isinstance(given, list | tuple) else [given]
        return tuple(item for item in items if isinstance(item, str) and item.strip())[:20]

    return Said(
        cannot_reproduce=data.get("cannot_reproduce") is True,
        already_fixed=data.get("already_fixed") is True,
        questions=texts("questions"),
        tests=texts("tests"),
    )


def too_little() -> Reply:
    return Reply(
        f"{_THANKS} There is not yet enough in it to look for the cause.\n\n{_list(_BASICS)}"
    )


def fixed_by(commit: str) -> Reply:
    return Reply(
        f"{_THANKS} Commit {commit[:10]} says that it fixes this. "
        "Could you try a version that has it, and tell us whether the problem remains?",
        fixed_already=True,
    )


def after_trying(commit: str, said: Said, attempts: tuple[str, ...]) -> Reply:
    if said.already_fixed:
        opening = f"This seems to be fixed already: it does not happen on commit {commit[:10]}."
        ending = "Could you try the latest version, and tell us whether the problem remains?"
    else:
        opening = f"We could not reproduce this on commit {commit[:10]}."
        ending = f"Could you tell us more?\n\n{_list(said.questions or _BASICS)}"
    tried = f"What was tried:\n\n{_list(attempts[-8:])}" if attempts else ""
    text = "\n\n".join(filter(None, [f"{_THANKS} {opening}", tried, ending]))
    return Reply(text, fixed_already=said.already_fixed)


def _list(lines: tuple[str, ...]) -> str:
    return "\n".join(f"- {prose(headline(line, 300))}" for line in lines)
