"""Whether the site that readers visit shows a page as it was built."""

from collections.abc import Iterator
from urllib.parse import quote

from loopx_core import HTTPReply, digest_of, http_request

from ..revisions import Served
from .output import paragraphs_of, parse

_ABSENT = (404, 410)


def unserved(site_url: str, served: Served, timeout: float) -> Iterator[str]:
    """How the site differs. Raises `LoopXError` if it does not answer."""

    def get(address: str) -> tuple[str, HTTPReply]:
        url = site_url.rstrip("/") + quote(address)
        fresh = {"Cache-Control": "no-cache"}
        return url, http_request("GET", url, headers=fresh, timeout=timeout, tries=2)

    url, reply = get(served.address)
    if served.gone:
        if reply.status not in _ABSENT:
            yield f"{url} is still served"
        return
    if not reply.ok:
        yield f"{url} answers {reply.status}"
        return
    shown = {digest_of(text)[:12] for text in paragraphs_of(parse(reply.body))}
    if not shown.issuperset(served.shows) or not shown.isdisjoint(served.lacks):
        yield f"{url} does not show the approved text"
    for address in filter(None, (*served.images, served.former)):
        url, reply = get(address)
        if reply.status >= 400:
            yield f"{url} answers {reply.status}"
