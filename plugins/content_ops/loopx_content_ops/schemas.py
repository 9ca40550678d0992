"""A page as a value: its text, its front matter, and the files that go out with it."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import attrs

from loopx_core import LoopXError, digest_of, read_bytes

from . import front_matter
from .front_matter import FrontMatter
from .front_matter.values import Value
from .outline import Outline
from .problems import PageProblem, UnreadableError
from .revisions import ItemState, hash_of
from .trees import text_of

__all__ = ["ContentItem", "ItemState", "PageProblem", "UnreadableError"]

_MAX_CHARACTERS = 32 * 1024 * 1024
_BOM = "\ufeff"


@attrs.frozen
class ContentItem:
    """One Markdown page. Build it with `from_markdown` or `from_file`.

    `text` is what gets published: the page with LF line ends and no byte-order mark. `files`
    are its images and downloads, by path from the site's content folder. Items are equal when
    both are, however the page was saved.
    """

    text: str = attrs.field(repr=False)
    title: str
    body: str = attrs.field(repr=False)
    files: Mapping[str, bytes] = attrs.field(repr=False, hash=False)
    origin: str = attrs.field(eq=False)
    _saved: str = attrs.field(eq=False, repr=False)
    _front_matter: FrontMatter = attrs.field(eq=False, repr=False)
    _outline: Outline = attrs.field(eq=False, repr=False)

    @classmethod
    def from_markdown(cls, text: str, *, origin: str = "<text>") -> Self:
        """Parse a page. Raises `UnreadableError`, which names `origin`, the line and the cause."""
        from .markdown import outline  # Slow to import, and most commands parse no page.

        page = _plain(text, origin)
        front = front_matter.read(page, origin)
        rest = page[front.body_start :]
        shape = outline(
            rest, page.count("\n", 0, front.body_start) + 1, mdx=origin.lower().endswith(".mdx")
        )
        title = _text_field(front, "title", origin)
        title = title or next((heading.text for heading in shape.headings), "")
        whole = (front.fenced() + rest).lstrip("\n").rstrip() + "\n"
        return cls(whole, title, rest.strip("\n").rstrip(), {}, origin, text, front, shape)

    @classmethod
    def from_file(cls, path: str | Path) -> Self:
        """Read a UTF-8 page. Its images are gathered when it is added, not here."""
        return cls.from_markdown(text_of(read_bytes(path)), origin=str(path))

    @property
    def metadata(self) -> dict[str, Value]:
        """The front matter, in the file's order. A `status` here is data and decides nothing."""
        return {name: field.value for name, field in self._front_matter.fields.items()}

    @property
    def slug(self) -> str:
        """`slug` from the front matter, else one made from the title."""
        typed = _text_field(self._front_matter, "slug", self.origin)
        title = unicodedata.normalize("NFC", self.title).lower()
        return typed or "-".join(re.findall(r"[^\W_]+", title))[:60].rstrip("-")

    @property
    def content_hash(self) -> str:
        """SHA-256 of `text`; with files, of that and of each file's path and SHA-256."""
        return hash_of(digest_of(self.text), {p: digest_of(d) for p, d in self.files.items()})

    def with_metadata(self, changes: Mapping[str, Value]) -> Self:
        """A copy with these top-level keys set. Other keys, comments and order stay as typed."""
        item = self
        for name, value in changes.items():
            item = item._with(name, value)
        return item.with_files(self.files)

    def with_files(self, files: Mapping[str, bytes]) -> Self:
        """A copy that goes out with these images and downloads."""
        return attrs.evolve(self, files=dict(files))

    def to_markdown(self) -> str:
        """The page as it was saved, byte-order mark and line ends included, plus any edits."""
        return self._saved

    def _with(self, name: str, value: Value) -> Self:
        page = self._front_matter.set(_plain(self._saved, self.origin), name, value, self.origin)
        mark = _BOM if self._saved.startswith(_BOM) else ""
        line_end = re.search(r"\r\n?|\n", self._saved)
        saved = mark + page.replace("\n", line_end[0] if line_end else "\n")
        cause = f"{self.origin}: cannot set {name!r} alone, as a YAML anchor shares its value"
        try:
            edited = self.from_markdown(saved, origin=self.origin)
        except UnreadableError:
            raise LoopXError(cause) from None
        key = self._front_matter.spelling(name)
        if repr(edited.metadata | {key: None}) != repr(self.metadata | {key: None}):
            raise LoopXError(cause)
        return edited


def front_matter_of(item: ContentItem) -> FrontMatter:
    """The parsers' findings serve the checks, and are no part of the API."""
    return item._front_matter


def outline_of(item: ContentItem) -> Outline:
    return item._outline


def _plain(text: str, origin: str) -> str:
    if len(text) > _MAX_CHARACTERS:
        raise UnreadableError(origin, 1, "larger than the limit of 32 MiB")
    page = text.removeprefix(_BOM).replace("\r\n", "\n").replace("\r", "\n")
    if found := re.search("[\0\ud800-\udfff]", page):
        line = page.count("\n", 0, found.start()) + 1
        raise UnreadableError(origin, line, "not UTF-8 text; save it as UTF-8")
    return page


def _text_field(front: FrontMatter, name: str, origin: str) -> str:
    field = front.get(name)
    if field is None:
        return ""
    if field.typed is None:
        cause = f"{name} is a list or a table; if it is text, put it in quotes"
        raise UnreadableError(origin, front.line_of(field), cause)
    return " ".join(field.typed.split())
