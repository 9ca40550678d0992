"""A page as one HTML file, with its styles and images inside it, and nothing that runs or loads."""

import html
import mimetypes
import re
from base64 import b64encode
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

import lxml.html  # type: ignore[import-untyped]
from markdown_it import MarkdownIt

from ..relinking import beside
from ..schemas import ContentItem
from .output import Output, parse

#: The browser enforces this whatever the page holds. Taking scripts out is only a second guard.
POLICY = (
    "default-src 'none'; img-src data:; media-src data:; font-src data:; "
    "style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
)
_MOST_BYTES = 96 * 1024 * 1024
_CSS_URL = re.compile(r"""url\(\s*["']?([^"')]+)["']?\s*\)""")
_CSS_IMPORT = re.compile(r"""@import\s+(?:url\()?\s*["']?([^"')\s;]+)["']?\s*\)?[^;]*;""")
_PLAIN = (
    "body{font:16px/1.6 system-ui,sans-serif;max-width:46rem;margin:auto;padding:1rem}"
    "img{max-width:100%}pre{overflow:auto;background:#f4f4f4;padding:.75rem}"
)
_BANNER = (
    "all:initial;display:block;position:fixed;inset:auto 0 0;z-index:2147483647;max-height:40vh;"
    "overflow:auto;padding:8px 12px;background:#fff4d6;color:#4a3500;white-space:pre-wrap;"
    "font:14px/1.4 system-ui,sans-serif"
)

Fetch = Callable[[str, str], tuple[str, bytes] | None]
"""Given a file and an address in it: the file that the address leads to, and its content."""


def from_output(output: Output, file: str, mark: re.Pattern[str], remarks: Sequence[str]) -> str:
    def fetch(page: str, url: str) -> tuple[str, bytes] | None:
        found = output.follow(page, url, own_host=True)
        return (found.file, output.read(found.file)) if found and found.file else None

    markup = mark.sub("", output.read(file).decode(errors="replace"))
    return _Packer(fetch).packed(markup, file, remarks)


def from_source(
    item: ContentItem, path: str, find: Callable[[str], bytes | None], remarks: Sequence[str]
) -> str:
    """As plain Markdown, for a site that cannot be built here. `find` reads a key or an address."""

    def fetch(page: str, url: str) -> tuple[str, bytes] | None:
        address = unquote(url).removeprefix("{{site.baseurl}}")
        if urlsplit(address).netloc:
            return None
        for key in (beside(page, address), beside(page.rpartition(".")[0] + "/", address)):
            if (data := find(key)) is not None:
                return key, data
        return None

    body = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(item.body)
    heading = "" if "<h1" in body else f"<h1>{html.escape(item.title)}</h1>"
    markup = f"<html><head><style>{_PLAIN}</style></head><body>{heading}{body}</body></html>"
    return _Packer(fetch).packed(markup, path, remarks)


class _Packer:
    def __init__(self, fetch: Fetch) -> None:
        self._fetch, self._room = fetch, _MOST_BYTES

    def packed(self, markup: str, file: str, remarks: Sequence[str]) -> str:
        document, missing = parse(markup.encode()), []
        for element in document.xpath(
            "//script | //base | //meta[@http-equiv] | //source[@srcset]"
        ):
            element.drop_tree()
        for link in document.xpath("//link"):
            found = (
                self._fetch(file, link.get("href", ""))
                if "stylesheet" in link.get("rel", "")
                else None
            )
            link.tag, media = "style", link.get("media", "all")
            disabled = "disabled" in link.attrib or "alternate" in link.get("rel", "")
            link.attrib.clear()
            link.set("media", media)
            if found and not disabled:
                _set_text(link, self._style(found[1].decode(errors="replace"), found[0]))
        for element in document.xpath("//*[@src]"):
            element.attrib.pop("srcset", None)
            source = element.get("src")
            if not source.startswith("data:"):
                packed = self._data(file, source) if element.tag != "iframe" else ""
                element.set("src", packed)
                if not packed:
                    missing.append(source)
        for anchor in document.xpath("//a[@href]"):
            if not anchor.get("href").startswith("#"):  # The reviewer sees where it would lead.
                anchor.set("title", anchor.get("href"))
                anchor.set("href", "#")
        if missing:
            remarks = [*remarks, f"Not shown here: {', '.join(dict.fromkeys(missing))[:600]}"]
        banner = (
            f'<div style="{_BANNER}">{html.escape(chr(10).join(remarks))}</div>' if remarks else ""
        )
        guard = (
            f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{POLICY}">'
        )
        page = lxml.html.tostring(document, encoding="unicode")
        return f"<!doctype html>{guard}{page}{banner}"

    def _style(self, css: str, file: str, depth: int = 0) -> str:
        def imported(found: re.Match[str]) -> str:
            sheet = self._fetch(file, found[1]) if depth < 3 else None
            return (
                self._style(sheet[1].decode(errors="replace"), sheet[0], depth + 1) if sheet else ""
            )

        def inlined(found: re.Match[str]) -> str:
            if found[1].startswith(("data:", "#")):
                return found[0]
            return f'url("{self._data(file, found[1]) or "data:,"}")'

        return _CSS_URL.sub(inlined, _CSS_IMPORT.sub(imported, css.removeprefix("\ufeff")))

    def _data(self, page: str, url: str) -> str:
        found = self._fetch(page, url)
        if found is None or len(found[1]) > self._room:
            return ""
        self._room -= len(found[1])
        kind = mimetypes.guess_type(found[0])[0] or "application/octet-stream"
        return f"data:{kind};base64,{b64encode(found[1]).decode()}"


def _set_text(style: Any, css: str) -> None:
    """lxml refuses control characters, and `</style` would end the element."""
    style.text = re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", "", css).replace("</", "<\\/")
