"""How to know a page when it is served, and whether the site that readers visit shows it."""

import posixpath
import re
from collections.abc import Iterator
from urllib.parse import quote

from loopx_core import HTTPReply, digest_of, http_request

from ..parcels import Parcel
from ..revisions import Served
from .candidates import Builds, Result
from .output import Output, address_of, paragraphs_of, parse

_ABSENT = (404, 410)
_REMEMBERED = 12


def how_served(
    parcel: Parcel, live: str, result: Result, builds: Builds, mark: re.Pattern[str]
) -> Served | None:
    """`live` is the source of the page that it replaces. `mark` is no part of the real page."""
    before, after, old, new = builds.before, builds.after, result.old, result.new
    if not new:
        return Served(address=address_of(old), gone=True) if old and parcel.gone else None
    now = _own_paragraphs(after, new, parcel.text, mark)
    then = _own_paragraphs(before, old, live, mark) if before and old else []
    carried = {posixpath.basename(key) for key in parcel.files}
    embedded = (
        after.follow(new, r.url, own_host=True) for r in after.references(new) if r.embedded
    )
    images = [d.address for d in embedded if d and posixpath.basename(d.file) in carried]
    redirects = old not in ("", new) and old in after.files
    return Served(
        address=address_of(new),
        shows=tuple(sorted(now, key=lambda digest: digest in then)[:_REMEMBERED]),
        lacks=tuple(digest for digest in then if digest not in now)[:_REMEMBERED],
        images=tuple(images[:_REMEMBERED]),
        former=address_of(old) if redirects else "",
    )


def _own_paragraphs(output: Output, file: str, source: str, mark: re.Pattern[str]) -> list[str]:
    """Digests of the paragraphs whose words are the page's own, and so not a date or a menu."""
    words = " ".join(re.findall(r"\w+", source))
    digests = []
    for text in output.paragraphs(file):
        start = re.findall(r"\w+", text)[:3]
        if len(start) == 3 and " ".join(start) in words and not mark.search(text):
            digests.append(_digest(text))
    return list(dict.fromkeys(digests))


def _digest(paragraph: str) -> str:
    return digest_of(paragraph)[:12]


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
    shown = set(map(_digest, paragraphs_of(parse(reply.body))))
    if not shown.issuperset(served.shows) or not shown.isdisjoint(served.lacks):
        yield f"{url} does not show the approved text"
    for address in filter(None, (*served.images, served.former)):
        url, reply = get(address)
        if reply.status >= 400:
            yield f"{url} answers {reply.status}"
