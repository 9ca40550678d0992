"""Where site generators differ: the front matter they read and the anchors they make."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .outline import Outline


class Generator(StrEnum):
    ANY = "any"
    ASTRO = "astro"
    DOCUSAURUS = "docusaurus"
    HUGO = "hugo"
    JEKYLL = "jekyll"
    MKDOCS = "mkdocs"


def anchors(outline: "Outline", generator: Generator) -> set[str]:
    """The fragments that lead somewhere in a page. `ANY` accepts each generator's spelling."""
    found = set(outline.ids)
    if generator in (Generator.ANY, Generator.MKDOCS):
        found.update(_numbered([_ascii_id(h.text) for h in outline.headings if not h.id], "_"))
    if generator is not Generator.MKDOCS:
        found.update(_numbered([_github_id(h.text) for h in outline.headings if not h.id], "-"))
    return found


def _github_id(heading: str) -> str:
    """As all but MkDocs do by default."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def _ascii_id(heading: str) -> str:
    """As Python-Markdown's `toc` does by default."""
    letters = unicodedata.normalize("NFKD", heading).encode("ascii", "ignore").decode()
    return re.sub(r"[\s-]+", "-", re.sub(r"[^\w\s-]", "", letters).strip().lower())


def _numbered(ids: list[str], separator: str) -> Iterator[str]:
    seen = Counter([""])
    for name in ids:
        yield f"{name}{separator}{seen[name]}" if seen[name] else name
        seen[name] += 1
