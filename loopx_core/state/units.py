"""Times, durations, budgets and hours, as people type and read them."""

import re
import time
from typing import Self

from attrs import frozen

_SECONDS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
_UNIT = r"w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?"
_PART = rf"(\d{{1,9}}(?:\.\d+)?)\s*({_UNIT})\s*"


def local_time(moment: float) -> str:
    """A time for a person, in the machine's zone."""
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


class Duration(float):
    """Seconds. A setting is written `90s`, `20m`, `1h30m` or `2d`; a bare number is seconds."""

    @classmethod
    def parse(cls, value: object) -> Self:
        text = str(value).strip().lower()
        if re.fullmatch(r"\d{1,9}(\.\d+)?", text):
            text += "s"
        if re.fullmatch(f"(?:{_PART})+", text):
            seconds = sum(float(n) * _SECONDS[unit[0]] for n, unit in re.findall(_PART, text))
            if 0 < seconds < 1e9:
                return cls(seconds)
        raise ValueError(f"must be a duration such as 90s, 20m or 8h, not {value!r:.60}.")

    def __str__(self) -> str:
        if self < 10:
            return f"{round(self, 1):g}s"
        left, parts = round(self), list[str]()
        for unit in "dhms":
            count, left = divmod(left, _SECONDS[unit])
            if count or parts:
                parts.append(f"{count}{unit}" if count else "")
        return "".join(parts[:2])


@frozen
class Budget:
    """A cap such as `50`, `2M` or `$5`; rolling, as in `40/day`; or `none`."""

    amount: float | None = None
    window: float | None = None

    @classmethod
    def parse(cls, value: object) -> Self:
        amount, slash, window = str(value).strip().lower().partition("/")
        if amount in ("none", "unlimited") and not slash:
            return cls()
        if not slash:
            return cls(cls._amount(amount))
        window = window.strip()
        return cls(
            cls._amount(amount), Duration.parse(window if window[:1].isdigit() else f"1{window}")
        )

    @staticmethod
    def _amount(text: str) -> float:
        # No count of thousands starts with 0, so that comma is a decimal one.
        pointed = re.sub(r"^(\$?0+),", r"\1.", text.strip())
        match = re.fullmatch(r"\$?(\d{1,3}(?:,\d{3})+|[\d_]{0,15}\d(?:\.\d+)?)([km]?)", pointed)
        if not match:
            raise ValueError(f"must be an amount such as 50, 2M, 40/day or none, not {text!r:.60}.")
        return float(re.sub("[,_]", "", match[1])) * {"": 1, "k": 1e3, "m": 1e6}[match[2]]

    def __str__(self) -> str:
        if self.amount is None:
            return "none"
        named = {3600.0: "hour", 86400.0: "day", 604800.0: "week"}
        per = f"/{named.get(self.window) or Duration(self.window)}" if self.window else ""
        return self._shown(self.amount) + per

    @staticmethod
    def _shown(amount: float) -> str:
        return f"{amount:.12g}"


class TimeBudget(Budget):
    """A budget of seconds, written as a duration: `8h` or `2h/day`."""

    __slots__ = ()

    @staticmethod
    def _amount(text: str) -> float:
        return Duration.parse(text)

    @staticmethod
    def _shown(amount: float) -> str:
        return str(Duration(amount))


@frozen
class Hours:
    """A daily span of local time, such as `22:00-07:00`, in minutes after midnight."""

    start: int
    end: int

    @classmethod
    def parse(cls, value: object) -> Self:
        clock = r"([01]?\d|2[0-4])(?::([0-5]\d))?"
        match = re.fullmatch(rf"{clock}\s*[-–]\s*{clock}", str(value).strip())
        if not match:
            raise ValueError(f"must be a span such as 22:00-07:00, not {value!r:.60}.")
        hour, minute, end_hour, end_minute = (int(part or 0) for part in match.groups())
        return cls((hour * 60 + minute) % 1440, (end_hour * 60 + end_minute) % 1440)

    def minutes_until_open(self, minute: int) -> int:
        """Zero while `minute` of the day lies in the span."""
        length = (self.end - self.start) % 1440 or 1440
        return 0 if (minute - self.start) % 1440 < length else (self.start - minute) % 1440

    def __str__(self) -> str:
        return "-".join(f"{m // 60:02}:{m % 60:02}" for m in (self.start, self.end))
