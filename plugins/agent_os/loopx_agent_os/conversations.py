"""Stored sessions, for a host that shows, exports or erases them."""

from pathlib import Path
from typing import TypedDict

from loopx_core import Kernel

from . import journal, transcript
from .place import homes_of


class Said(TypedDict):
    role: str
    text: str
    cells: list[str]


class Conversations:
    """The sessions of whoever `kernel` is for: the owner or, with `NAME@PERSON`, that person."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    @property
    def homes(self) -> Path:
        """The folder on this machine with their agents' Homes, each under its agent's name."""
        return homes_of(self._kernel)

    def ids(self) -> list[str]:
        """The one that changed last comes first."""
        return list(journal.sessions(self._kernel))

    def read(self, id: str) -> list[Said]:
        return [
            Said(role=m.role.value, text=m.text, cells=[transcript.code(c) for c in m.calls])
            for m in transcript.messages(self._kernel, id)
        ]

    def erase(self, id: str) -> None:
        journal.Journal(self._kernel, id).erase()
