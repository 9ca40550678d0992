"""The `[notify]` table."""

import re
from datetime import datetime, timedelta

from attrs import frozen

from loopx_core import State

NAME = "notify"
URLS = "LOOPX_NOTIFY_URLS"


@frozen
class TimeOfDay:
    hour: int
    minute: int

    @classmethod
    def parse(cls, value: object) -> "TimeOfDay":
        text = str(value).strip().lower()
        match = re.fullmatch(r"(\d\d?)(?:[:.]([0-5]\d)(?::00)?)? ?(?:([ap])\.?m\.?)?", text)
        if match and (match[2] or match[3]):
            hour, minute = int(match[1]), int(match[2] or 0)
            if not match[3] and hour < 24:
                return cls(hour, minute)
            if 1 <= hour <= 12:
                return cls(hour % 12 + (12 if match[3] == "p" else 0), minute)
        raise ValueError(f'must be a time of day, such as "08:00" or "6pm", not {value!r:.60}.')

    def latest(self, now: float) -> float:
        """When the local clock last showed this time."""
        # With no zone, so that a day's step keeps the hour when the clocks change.
        local = datetime.fromtimestamp(now)  # noqa: DTZ006
        today = local.replace(hour=self.hour, minute=self.minute, second=0, microsecond=0, fold=0)
        return (today if today.timestamp() <= now else today - timedelta(days=1)).timestamp()


@frozen(kw_only=True)
class NotifySettings:
    digest: TimeOfDay | None = None
    link: str = ""

    def __attrs_post_init__(self) -> None:
        if self.link and not re.fullmatch(r"https?://[^\s?#@]+", self.link):
            raise ValueError("link must be the workspace's address, with no token or password.")


def notify_settings(state: State, goal: str | None = None) -> NotifySettings:
    return state.settings(goal).table(NAME, NotifySettings)
