"""A plan as its file states it, whatever the format."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum

import attrs

MAX_DEPTH = 100
MAX_ITEMS = 200_000
TOO_MANY = f"it has more than the limit of {MAX_ITEMS:,} items. Split it."


class Format(StrEnum):
    CHECKLIST = "checklist"
    SECTIONS = "sections"
    NUMBERED = "numbered"
    KIRO = "kiro"
    PRD = "prd"
    SPEC_KIT = "spec_kit"
    TASK_MASTER = "task_master"
    BEADS = "beads"
    BACKLOG = "backlog"
    GITHUB = "github"

    @property
    def label(self) -> str:
        return _LABELS.get(self, self.value)


_LABELS = {
    Format.SECTIONS: "task sections",
    Format.NUMBERED: "a numbered plan",
    Format.KIRO: "Kiro",
    Format.PRD: "prd.json",
    Format.SPEC_KIT: "spec-kit",
    Format.TASK_MASTER: "Task Master",
    Format.BACKLOG: "Backlog.md",
    Format.GITHUB: "GitHub issues",
}

MARKDOWN = (Format.CHECKLIST, Format.SECTIONS, Format.NUMBERED, Format.KIRO, Format.SPEC_KIT)


class Standing(StrEnum):
    """What the plan says should happen to an item."""

    OPEN = "open"
    DONE = "done"
    HELD = "held"
    """Wanted, but not to be run until the owner says so."""
    DEFERRED = "deferred"
    """It is not run, and the goal can finish without it."""
    CANCELLED = "cancelled"


_PENDING = (Standing.OPEN, Standing.HELD)


@attrs.frozen
class Item:
    """One piece of work in a plan."""

    id: str
    title: str
    where: str
    """Its place in the source, for messages: "line 12"."""
    standing: Standing = Standing.OPEN
    reason: str = ""
    """Why it is held or deferred, worded to follow its id: "is marked blocked"."""
    detail: str = ""
    criteria: tuple[str, ...] = ()
    priority: int | None = None
    after: tuple[str, ...] = ()
    """The dependencies that the plan writes down."""
    parent: str | None = None
    stage: int | None = None
    """Where the format orders work: stages run one after another, a stage's items side by side."""
    named: bool = True
    """False when the plan gives no id, so that `id` was made from the title."""

    @property
    def pending(self) -> bool:
        return self.standing in _PENDING


@attrs.frozen
class Plan:
    """Items in the order they should be worked on."""

    format: Format
    items: tuple[Item, ...]
    name: str = ""
    objective: str = ""
    tag: str = ""
    notes: tuple[str, ...] = ()
    """What the owner should know about how the file was read."""


_PRIORITIES = {
    **dict.fromkeys(["0", "p0", "critical", "urgent", "highest"], 0),
    **dict.fromkeys(["1", "p1", "high"], 1),
    **dict.fromkeys(["2", "p2", "medium", "normal"], 2),
    **dict.fromkeys(["3", "p3", "low"], 3),
    **dict.fromkeys(["4", "p4", "lowest"], 4),
}
_WORD = re.compile(r"[^\W_]+")

_STATUSES = {
    Standing.OPEN: ["", "open", "pending", "to do", "todo", "in progress", "review", "hooked"],
    Standing.DONE: ["done", "completed", "complete", "closed"],
    Standing.HELD: ["blocked"],
    Standing.DEFERRED: ["deferred", "pinned", "draft"],
    Standing.CANCELLED: ["cancelled", "canceled"],
}
STANDINGS = {word: standing for standing, words in _STATUSES.items() for word in words}


def plain(text: str) -> str:
    """The words of a heading or status alone: "🚧 In-Progress:" gives "in progress"."""
    return " ".join(_WORD.findall(text.casefold()))


def priority_named(text: str) -> int | None:
    """The priority that "high", "P1" or "Priority: High" names, if any."""
    return _PRIORITIES.get(plain(text).removeprefix("priority ").removesuffix(" priority"))


def standing_of(status: str, known: Mapping[str, Standing] = STANDINGS) -> tuple[Standing, str]:
    """A status as a standing and its reason. An unknown one may mean anything, so it is held."""
    standing = known.get(status) or known.get(plain(status))
    if standing is None:
        return Standing.HELD, f"has the unknown status {status!r}"
    if standing is Standing.OPEN or standing is Standing.DONE:
        return standing, ""
    return standing, f"is marked {plain(status)}"


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def left_out(what: str, lines: Sequence[int], why: str) -> tuple[str, ...]:
    """A note on what was not imported, if there was any."""
    where = ", ".join(map(str, lines[:10])) + (", …" if lines[10:] else "")
    return (f"Left out {what}, {why}: line {where}.",) if lines else ()


def distinct(stems: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Each stem, with a number after it if it is taken by then."""
    ids, used, repeats = [], set(taken), Counter[str]()
    for stem in stems:
        made = stem
        while made in used:
            repeats[stem] += 1
            made = f"{stem}-{repeats[stem] + 1}"
        used.add(made)
        ids.append(made)
    return ids


def slug(text: str, limit: int = 32) -> str:
    """The first words of `text`, as an id that can be typed in a shell."""
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text[:200]))
    words = "-".join(re.findall(r"[a-z0-9]+", unaccented.lower()))
    return words if len(words) <= limit else words[: limit + 1].rsplit("-", 1)[0][:limit]
