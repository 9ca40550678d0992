"""Errors that are meant for a person: each says the cause and what to do."""

from collections.abc import Iterable

from attrs import frozen


class LoopXError(Exception):
    """A mistake or a fault that the user can act on. The command prints it with no traceback."""


class Interrupted(LoopXError):
    """The job was told to stop."""


class NotFound(LoopXError):
    """An id or a name that does not exist."""


@frozen
class Problem:
    """One reason to refuse a change. `where` is a position such as `notes.md:12`."""

    message: str
    where: str = ""
    capability: str = ""

    def __str__(self) -> str:
        return f"{self.where}: {self.message}" if self.where else self.message


class Refused(LoopXError):
    """A change broke a rule or was vetoed. Nothing of it was written."""

    def __init__(self, *problems: Problem | str) -> None:
        self.problems = tuple(Problem(p) if isinstance(p, str) else p for p in problems)
        super().__init__("\n".join(map(str, self.problems)))


class Forbidden(Refused):
    """The actor may not do this. The attempt is kept as evidence."""


def require_label(text: str, what: str) -> str:
    """Keys and kinds go into indexes as they are, so they must be short and printable."""
    if not isinstance(text, str) or not 0 < len(text) <= 500 or not text.isprintable():
        raise Refused(f"{what} must be 1 to 500 printable characters, not {text!r:.80}.")
    return text


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence naming the nearest choice, with a leading space; empty if none is near."""
    from difflib import get_close_matches

    folded = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(word.casefold()[:200], folded, n=1, cutoff=0.5)
    return f" Did you mean {folded[near[0]]!r}?" if near else ""
