"""What the hooks take and return."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from attrs import field, frozen

from loopx_core.state.convert import JSON


class Source(NamedTuple):
    """Input for `ingest`: a value from a program, or from `loopx ingest` a `pathlib.Path`."""

    data: JSON
    origin: str = "input"
    goal: str | None = None


class Health(StrEnum):
    """How well something works. `loopx health` exits with 1 if anything is failing."""

    OK = "ok"
    WARNING = "warning"
    FAILING = "failing"


@frozen
class HealthPacket:
    """`advice` says what to do about a fault. The kernel fills in `name`."""

    status: Health
    summary: str
    advice: str = ""
    figures: Mapping[str, JSON] = field(factory=dict)
    name: str = ""


class Surface(StrEnum):
    """Where a capability's sections can show."""

    BRIEF = "brief"
    REPORT = "report"
    BOARD = "board"
    METRICS = "metrics"


@frozen
class Card:
    """One item of a board. `gate` is the id of a gate that it waits for."""

    id: str
    title: str
    detail: str = ""
    gate: str = ""


@frozen
class Column:
    """`more` counts the cards that were left out."""

    title: str
    cards: tuple[Card, ...] = ()
    more: int = 0


@frozen
class Metric:
    """One figure for the `metrics` surface."""

    name: str
    value: float
    help: str = ""
    labels: Mapping[str, str] = field(factory=dict)


@frozen
class Section:
    """A capability's part of a surface. The kernel redacts it, and fills in `capability`.

    `text` is Markdown. `used` lists the keys of the records behind it, which the turn keeps.
    A brief has little room: a section that does not fit becomes a file that the brief names,
    unless it is the owner's own words (`from_owner`), which are never cut.
    """

    title: str
    text: str = ""
    used: tuple[str, ...] = ()
    columns: tuple[Column, ...] = ()
    metrics: tuple[Metric, ...] = ()
    from_owner: bool = False
    capability: str = ""
