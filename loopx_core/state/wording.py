"""Putting things into sentences."""

from collections.abc import Iterable


def some_of(names: Iterable[str], most: int = 3) -> str:
    """The first few names for a sentence, such as `a, b, c and 4 more`."""
    listed = list(names)
    shown = ", ".join(listed[:most])
    return f"{shown} and {len(listed) - most:,} more" if len(listed) > most else shown
