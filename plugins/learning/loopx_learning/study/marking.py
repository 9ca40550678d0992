"""Whether an answer is right. No model is asked."""

import math
import re
import unicodedata
from enum import StrEnum

from loopx_core import Refused

PUNCTUATION = str.maketrans("‘’“”–—−", "''\"\"---")
"""Each style of quote and dash, as a keyboard has it."""

_DECIMAL = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?"
_NUMBER = re.compile(rf"({_DECIMAL})(?: ?/ ?({_DECIMAL}))?")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:(?:,\d{3})+|(?: \d{3})+)(?:\.\d+)?")


class Form(StrEnum):
    """What kind of answer an exercise takes."""

    NUMBER = "number"
    TEXT = "text"
    CHOICE = "choice"


def plain(text: str) -> str:
    """Without what cannot be wrong: spacing, a final full stop, the style of a dash or quote."""
    text = unicodedata.normalize("NFC", text).translate(PUNCTUATION)
    return " ".join(text.split()).removesuffix(".")


def number(text: str) -> float:
    """Refuses what is no number, or could be two, so that it is never counted as a miss."""
    typed = plain(text).lower()
    if _EITHER.fullmatch(typed):
        whole, decimal = typed.replace(",", ""), typed.replace(",", ".")
        raise Refused(f"{typed} could be {whole} or {decimal}. Write one of those.")
    typed = re.sub("[, ]", "", typed) if _GROUPED.fullmatch(typed) else typed.replace(",", ".")
    if (found := _NUMBER.fullmatch(typed)) and (divisor := float(found[2] or 1)):
        value = float(found[1]) / divisor
        if math.isfinite(value):
            return int(typed) if typed.lstrip("+-").isdecimal() else value
    raise Refused(f"{text!r:.40} is not a number. Write one such as 12, 0.5 or 3/4, with no unit.")


def same(given: str, right: str, *, case_sensitive: bool) -> bool:
    a, b = plain(given), plain(right)
    return a == b if case_sensitive else a.casefold() == b.casefold()


def choice(text: str, choices: tuple[str, ...], *, case_sensitive: bool) -> str:
    """The choice that `text` means. Letter case always counts where two choices differ by it."""
    exact = [each for each in choices if same(each, text, case_sensitive=True)]
    found = exact or [each for each in choices if same(each, text, case_sensitive=case_sensitive)]
    if len(found) != 1:
        raise Refused(f"{text!r:.40} is not one of the choices: {'; '.join(choices)}")
    return found[0]


def near(given: str, right: str, within: float) -> bool:
    a, b = number(given), number(right)
    if isinstance(a, int) and isinstance(b, int):  # However large, they have no rounding.
        return abs(a - b) <= within
    return math.isclose(a, b, rel_tol=1e-13, abs_tol=within * (1 + 1e-9))
