"""What a cell gives back, gathered in constant memory."""

import base64
import codecs
import contextlib
import re
from collections.abc import Mapping
from enum import StrEnum

import attrs

MAX_PLOTS = 8
_PNG = b"\x89PNG\r\n\x1a\n"
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r(?=\n)|[\x00-\x08\x0b\x0c\x0e-\x1f]")


class CellStatus(StrEnum):
    OK = "ok"
    ERROR = "error"
    TIMEOUT = "timeout"
    STOPPED = "stopped"
    DIED = "died"


@attrs.frozen
class Cell:
    """One executed cell: its code, what the model was told, and its plots as PNG files."""

    code: str
    status: CellStatus
    output: str
    plots: tuple[bytes, ...] = attrs.field(default=(), repr=False)


def storable(text: str) -> str:
    """Replace what JSON can spell but UTF-8 or a database cannot hold."""
    return text.encode(errors="replace").decode().replace("\0", "?")


def clip(text: str, limit: int) -> str:
    """Keep both ends of a text that is over `limit` characters, and say how much is left out."""
    output = Output(limit)
    output.write(text)
    return output.text()


class Output:
    """Keeps the first and last `limit / 2` characters of all that is written to it."""

    def __init__(self, limit: int) -> None:
        self.plots: list[bytes] = []
        self._half = limit // 2
        self._head = self._tail = ""
        self._size = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def write(self, text: str) -> None:
        room = self._half - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:])[-self._half :]
        self._size += len(text)

    def write_bytes(self, data: bytes) -> None:
        self.write(self._decoder.decode(data))

    def write_line(self, text: str) -> None:
        ends_a_line = (self._tail or self._head or "\n").endswith("\n")
        self.write(f"{text}\n" if ends_a_line else f"\n{text}\n")

    def display(self, data: Mapping[str, object]) -> None:
        """Take one of Jupyter's MIME bundles."""
        picture = b""
        with contextlib.suppress(ValueError):
            picture = base64.b64decode(str(data.get("image/png", "")))
        if not picture.startswith(_PNG):
            self.write_line(str(data.get("text/plain", "")))
        elif len(self.plots) < MAX_PLOTS:
            self.plots.append(picture)
            self.write_line(f"[plot {len(self.plots)} captured]")
        else:
            self.write_line(f"[plot dropped: a cell keeps at most {MAX_PLOTS}]")

    def text(self) -> str:
        missing = self._size - len(self._head) - len(self._tail)
        gap = f"\n[... {missing} characters left out ...]\n" if missing else ""
        return storable(_TERMINAL_CODES.sub("", self._head + gap + self._tail)).rstrip()
