"""A built site: its files, the links and anchors of its pages, and where an address leads."""

import os
import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import attrs
import lxml.html  # type: ignore[import-untyped]

from loopx_core import LoopXError

from ..habits.configuration import settings_in
from ..trees import Folder

_EMBEDDED = (
    "//img/@src | //source/@src | //video/@src | //video/@poster | //audio/@src | //iframe/@src"
)


def parse(markup: bytes) -> Any:
    """An lxml document. Sites are UTF-8, whether or not a page says so."""
    parser = lxml.html.HTMLParser(encoding="utf-8", huge_tree=True)
    return lxml.html.document_fromstring(markup + b"<p></p>", parser)


def address_of(file: str) -> str:
    return (
        f"/{file}".removesuffix("index.html")
        if posixpath.basename(file) == "index.html"
        else f"/{file}"
    )


@attrs.frozen
class Reference:
    url: str
    embedded: bool


@attrs.frozen
class Destination:
    """Where a reference leads inside the site. `file` is empty if nothing is there."""

    address: str
    file: str
    anchor: str


class Output:
    """`netlify` is the text of the site's `netlify.toml`, if it has one."""

    def __init__(self, folder: Path, base_url: str, netlify: str = "") -> None:
        self._folder, self._netlify = Folder(folder), netlify
        self._host, self.base = urlsplit(base_url).netloc, urlsplit(base_url).path.rstrip("/")
        top = len(str(self._folder.root)) + 1
        self.files = {
            f"{parent}/{name}"[top:]
            for parent, _, names in os.walk(self._folder.root)
            for name in names
        }
        self._documents: dict[str, Any] = {}
        self._followed: dict[tuple[str, str, bool], Destination | None] = {}
        self._anchors: dict[str, set[str]] = {}

    def read(self, file: str) -> bytes:
        """Empty for a file that is too large, or is a link that leads outside."""
        try:
            return self._folder.read(file)
        except LoopXError:
            return b""

    def pages(self) -> Iterator[tuple[str, bytes]]:
        return ((file, self.read(file)) for file in sorted(self.files) if file.endswith(".html"))

    def document(self, file: str) -> Any:
        if file not in self._documents:
            self._documents = {file: parse(self.read(file))}  # Only the latest: they are large.
        return self._documents[file]

    def references(self, file: str) -> list[Reference]:
        document = self.document(file)
        return [
            Reference(url.strip(), embedded)
            for path, embedded in (("//a/@href", False), (_EMBEDDED, True))
            for url in dict.fromkeys(document.xpath(path, smart_strings=False))
        ]

    def anchors(self, file: str) -> set[str]:
        if file not in self._anchors:
            names = self.document(file).xpath("//@id | //a/@name")
            self._anchors[file] = {spelling for n in names for spelling in (str(n), unquote(n))}
        return self._anchors[file]

    def paragraphs(self, file: str) -> list[str]:
        return paragraphs_of(self.document(file))

    def is_redirect(self, file: str) -> bool:
        return bool(re.search(rb"(?i)http-equiv=.?refresh", self.read(file)[:20_000]))

    def follow(self, page: str, url: str, *, own_host: bool = False) -> Destination | None:
        """None for another site, and for what lies above this one's base URL.

        A full address counts as another site's, since a host may serve more than this build.
        """
        # Most links are the menu's, and mean the same on every page.
        key = ("" if url.startswith(("/", "http://", "https://")) else page, url, own_host)
        if key not in self._followed:
            self._followed[key] = self._follow(page, url, own_host)
        return self._followed[key]

    def _follow(self, page: str, url: str, own_host: bool) -> Destination | None:
        try:
            parts = urlsplit(url)
        except ValueError:
            return None
        if (parts.scheme or parts.netloc) and not (own_host and parts.netloc == self._host != ""):
            return None
        path, anchor = unquote(parts.path), unquote(parts.fragment)
        if not path and not parts.netloc:
            return Destination(address_of(page), page, anchor)
        whole = posixpath.normpath(
            posixpath.join(f"{self.base}/{posixpath.dirname(page)}", path or "/")
        )
        whole = f"/{whole.lstrip('/')}"
        if not f"{whole}/".startswith(f"{self.base}/"):
            return Destination(whole, "", anchor) if self.file_at(whole) else None
        address = whole.removeprefix(self.base) or "/"
        return Destination(address, self.file_at(address), anchor)

    def file_at(self, address: str) -> str:
        name = address.strip("/")
        names = (name, posixpath.join(name, "index.html"), f"{name}.html")
        return next((file for file in names if file in self.files), "")

    def is_broken(self, destination: Destination) -> bool:
        if not destination.file:
            return not any(fnmatchcase(destination.address, rule) for rule in self._redirected)
        anchor, file = destination.anchor, destination.file
        if anchor in ("", "top") or anchor[0] in "/!:" or not file.endswith(".html"):
            return False
        return anchor not in self.anchors(file) and not self.is_redirect(file)

    @cached_property
    def _redirected(self) -> list[str]:
        """The addresses that the host answers for, by `_redirects` or `netlify.toml`."""
        listed = self.read("_redirects") if "_redirects" in self.files else b""
        rules = re.findall(
            r"(?m)^[ \t]*(/\S*)(?!.*\b4(?:04|10)\b)", listed.decode(errors="replace")
        )
        rules += _netlify_redirects(self._netlify)
        patterns = (re.sub(r":\w+", "*", rule).rstrip("/") for rule in rules)
        return [pattern for pattern in patterns if pattern != "/*"]


def _netlify_redirects(text: str) -> list[str]:
    """The addresses that lead somewhere. A rule may also say that nothing is there."""
    try:
        rules = settings_in("netlify.toml", text).get("redirects")
    except LoopXError:  # Then the host follows none of them either.
        return []
    return [
        str(rule["from"])
        for rule in (rules if isinstance(rules, list) else ())
        if isinstance(rule, dict)
        and "from" in rule
        and str(rule.get("status")) not in ("404", "410")
    ]


def paragraphs_of(document: Any) -> list[str]:
    texts = (
        " ".join(element.text_content().split()) for element in document.iter("p", "li", "pre")
    )
    return [text for text in texts if text]
