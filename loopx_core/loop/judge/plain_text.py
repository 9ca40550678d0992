"""What a program printed, as text that is fit to be stored and shown."""

import re

from loopx_core.state.redaction import redact

_ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|\([A-Z])")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


def plain(text: str) -> str:
    """What a program printed for a terminal, without its colours and other instructions."""
    return _CONTROLS.sub("", _ESCAPES.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def last_lines(text: str, size: int) -> str:
    """The last whole lines of some output that fit in `size`, as plain text fit to be stored."""
    text = redact(plain(text[-size - 20_000 :]))
    if len(text) <= size:
        return text
    lines = text[-size - 1 :].partition("\n")[2]
    return lines if lines.strip() else text[-size:]
