"""The services to notify, through Apprise. Their URLs are secrets, and no error repeats one."""

import logging
import os
import re
from typing import NamedTuple
from urllib.parse import unquote

from attrs import field, frozen

from loopx_core import LoopXError, digest_of, redact
from loopx_notify.settings import URLS

_TIMEOUT = 20
# Apprise waits 4 s for a receipt. A service that takes longer would get a repeat with every try.
_RECEIPT = 10.0


class Message(NamedTuple):
    """Apprise escapes the `body` for each service but not the `title`. `kind` sets the colour."""

    title: str
    body: str
    kind: str = "info"


@frozen
class Target:
    number: int
    url: str = field(repr=False)

    @property
    def id(self) -> str:
        return digest_of(self.url)[:16]

    @property
    def name(self) -> str:
        scheme = re.match(r"(\w{1,20})://", self.url)
        return f"URL {self.number}" + (f" ({scheme[1]})" if scheme else "")

    def send(self, message: Message) -> str:
        """Returns why the message did not go out, or nothing if it did."""
        import apprise

        sender = apprise.Apprise()
        if not sender.add(self.url):
            return f"Apprise cannot read it. Check {URLS}, and write a space in a URL as %20."
        for service in sender:
            # Apprise does not say which of them failed, so the rest would get every retry.
            if len(service) > 1:
                return f"It has {len(service)} recipients. Give each a URL of its own."
            service.socket_read_timeout = max(service.socket_read_timeout, _RECEIPT)
            # Left alone, a service would refuse a message that is too long on every try.
            if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
                service.overflow_mode = apprise.OverflowMode.TRUNCATE
        with sender.notify(
            title=message.title,
            body=message.body,
            notify_type=message.kind,
            body_format="text",
            timeout=_TIMEOUT,
            log_level=logging.WARNING,
        ) as result:
            if result:
                return ""
            said = next((entry.message for entry in result.logs()), "It did not answer in time.")
        # Nothing tells which pieces of a URL are the secret ones.
        pieces = re.findall(r"[^/:@?&=#,]{6,}", self.url.partition("://")[2])
        return redact(said, sorted({*pieces, *map(unquote, pieces)}, key=len, reverse=True))[:200]


def targets() -> list[Target]:
    """One for each URL. Spaces part them, and so does a comma or semicolon before a scheme."""
    urls = re.split(r"[,;]?(?:\s+|$)|[,;](?=\w+://)", os.environ.get(URLS, ""))
    if not any(urls):
        raise LoopXError(f"{URLS} is not set. Export an Apprise URL there, such as ntfys://TOPIC.")
    return [Target(number, url) for number, url in enumerate(dict.fromkeys(filter(None, urls)), 1)]
