"""The headings, links and prose of a Markdown body, each with its line."""

import attrs


@attrs.frozen
class Heading:
    text: str
    id: str | None = None


@attrs.frozen
class Link:
    """`embedded` is an image or other media; `html` is a tag, which site generators leave alone."""

    url: str
    line: int
    embedded: bool = False
    html: bool = False


@attrs.frozen
class Prose:
    """A block of text, with its code blanked out."""

    text: str
    line: int


@attrs.frozen
class Outline:
    headings: tuple[Heading, ...]
    links: tuple[Link, ...]
    ids: frozenset[str]
    prose: tuple[Prose, ...]
