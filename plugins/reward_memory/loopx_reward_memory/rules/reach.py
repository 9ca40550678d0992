"""How far a remark of the owner's reaches, judged from its English wording. Pure.

A remark stands for every later brief unless something ties it to the work at hand. So one in
another language stands, and the owner narrows it.
"""

import re
from enum import Enum, auto

from .stance import sentences, stance_of


class Reach(Enum):
    NOWHERE = auto()
    ITS_GOAL = auto()
    RELATED_WORK = auto()
    EVERYWHERE = auto()


_FOR_GOOD = re.compile(
    r"\b(never(?! mind)|always|ever|whenever|anywhere|everywhere|every time|as a rule|in general"
    r"|from now on|in (the )?future|going forward|in this (project|repo|repository|codebase))\b"
)
_FOR_NOW = re.compile(
    r"\b(for now|right now|this time|this once|today|tonight|temporarily|yet"
    r"|(for|in|on) this (goal|todo|task|run|one|turn))\b"
)
_NORM = re.compile(
    r"\b(don'?t|do not|must|mustn't|should|shouldn't|avoid|prefer|every|each|instead of|allowed"
    r"|rather than|you may|fine to|we (use|keep|want|need|only))\b|, not\b"
    r"|^(please )?(no \w|use|keep|stop \w+ing|only|all)"
)
_POINTS = re.compile(
    r"\b(this|these|those|here|line \d+)\b|^(that|it)\b|\b(that|it)\W*$"
    r"|\b(change|do|use|touch|edit|remove|keep|add|like|in|of|for|with) that\b"
)
_COMPLAINT = re.compile(
    r"\b(broken?|wrong|fails?|failing|still|missing|forgot|typo|you|needed|anymore|already)\b|\?$"
)
_ERRAND = re.compile(
    r"^(please |also |now |first |then |just |and )*(add|begin|build|change|check|continue|create"
    r"|delete|do|drop|finish|fix|focus|give|go|handle|ignore|implement|leave|look|make|move|put"
    r"|redo|remove|rename|replace|restore|revert|rewrite|skip|split|start|stop|support|try|undo"
    r"|update|wait|work|write)\b"
)
# "Add a changelog entry" is asked of any work, and "Add a test for empty input" of this work.
_HABIT = re.compile(
    r"^(please |also )*(add|update|write|put) .*\b(change ?log|changes|docstrings?|docs|tests?"
    r"|documentation|type (hints|annotations)|release notes?)\b(?!.*\bfor (?!new|any|public|user))"
)
_SMALL_TALK = re.compile(
    r"\W*((no|nope|not|now|yet|ok|okay|stop|wait|thanks|sorry|please|wrong|bad|try|again|go|on"
    r"|ahead|keep|going|continue|redo|it|this|that|never|mind|later|rejected|don'?t|do)\b\W*)*"
)
#: A remark with no verb of its own, such as "too heavy", needs the question that it answers.
_FEWEST_WORDS = 3


def reach_of(text: str) -> Reach:
    if _SMALL_TALK.fullmatch(" ".join(sentences(text)).casefold()):
        return Reach.NOWHERE
    if is_for_good(text):
        return Reach.EVERYWHERE
    if _FOR_NOW.search(text.casefold()):
        return Reach.ITS_GOAL
    if states_a_norm(text):
        return Reach.EVERYWHERE
    tied = any(_ties(sentence.casefold()) for sentence in sentences(text))
    short = text.isascii() and sum(len(claim.words) for claim in stance_of(text)) < _FEWEST_WORDS
    return Reach.RELATED_WORK if tied or short else Reach.EVERYWHERE


def is_for_good(text: str) -> bool:
    """Whether it says in so many words that it holds for other work too."""
    said = (sentence.casefold() for sentence in sentences(text))
    return any(_FOR_GOOD.search(s) and not re.search(r"^(this|that|it)\b|\?$", s) for s in said)


def states_a_norm(text: str) -> bool:
    """Whether some sentence says how work is to be done, and points at nothing in particular."""
    said = (sentence.casefold() for sentence in sentences(text))
    return is_for_good(text) or any(
        (_NORM.search(s) or _HABIT.search(s)) and not _POINTS.search(s) and not s.endswith("?")
        for s in said
    )


def points_at_something(text: str) -> bool:
    return any(_POINTS.search(sentence.casefold()) for sentence in sentences(text))


def _ties(sentence: str) -> bool:
    return any(sign.search(sentence) for sign in (_POINTS, _COMPLAINT, _ERRAND))
