"""Who answers a message. No model is asked, and no I/O is done."""

import re

from ..spaces import is_learner
from .messages import Message
from .places import Place

# Code, a quoted line, an address and a link mention nobody.
_MENTION = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]*`|^[ ]*>[^\n]*|(?<![\w/@])@([a-z][a-z0-9]*)(?!\w)",
    re.ASCII | re.IGNORECASE | re.DOTALL | re.MULTILINE,
)


def mentions(text: str) -> list[str]:
    return list(dict.fromkeys(name.lower() for name in _MENTION.findall(text) if name))


def route(place: Place, message: Message, replied_to: str = "") -> list[str]:
    """The members that a message wakes, in order. `replied_to` wrote the message it answers."""
    handed = [message.handoff.agent] if message.handoff else []
    rules = [handed]
    if is_learner(message.author):
        rules += [mentions(message.text), [replied_to]]
        if not (is_learner(replied_to) and replied_to != message.author):  # Not between learners.
            rules.append([place.leader])
    woken = ([name for name in names if name in place.members] for names in rules)
    return next(filter(None, woken), [])
