"""What a run tells its listener as it goes."""

from collections.abc import Callable

import attrs

from loopx_core import Usage

from .output import Cell


@attrs.frozen
class Text:
    """The next piece of what the model is writing."""

    text: str


@attrs.frozen
class Retry:
    """The model's reply was no use, and it is asked again. Drop the text of this step."""

    reason: str


@attrs.frozen
class CellStarted:
    """The model's step ended in code, which now runs. A `Cell` follows."""

    code: str


@attrs.frozen
class Compacted:
    """This many old messages were replaced by a summary."""

    messages: int


Event = Text | Retry | CellStarted | Cell | Compacted | Usage
"""A `Usage` is the run's total so far."""
Listener = Callable[[Event], object]
