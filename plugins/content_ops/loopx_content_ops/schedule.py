"""Times to publish at, as people type them."""

import re
import time
from contextlib import suppress
from datetime import date, datetime

from loopx_core import Duration


def moment(value: object) -> float:
    """A date or a time, year first. With no zone it is this machine's; a date starts at 00:00."""
    if isinstance(value, str | date):
        typed = str(value).strip().upper().replace("/", "-")
        padded = re.sub(r"(?<=[-T ])\d(?=[-T :]|$)", r"0\g<0>", typed)  # As in 2027-3-1 9:00.
        with suppress(ValueError, OverflowError, OSError):
            return datetime.fromisoformat(padded).timestamp()
    raise ValueError(f"must be a time such as 2027-03-01 09:00, year first, not {value!r:.60}")


def moment_from(text: str, now: float) -> float:
    """Also takes `now`, and a delay such as `2h`."""
    typed = text.strip().lower()
    if typed == "now":
        return now
    if typed[-1:].isalpha():  # A bare number could be an hour, a day or a year.
        with suppress(ValueError):
            return now + Duration.parse(typed.removeprefix("in "))
    return moment(text)


def shown(when: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(when))
