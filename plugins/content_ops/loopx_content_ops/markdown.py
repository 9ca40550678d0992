"""Reads the outline of a Markdown body."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from html.parser import HTMLParser
from urllib.parse import unquote

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.utils import EnvType

from .outline import Heading, Link, Outline, Prose

# MkDocs indents admonitions and tabs, which CommonMark would take for code.
_CONTAINER = re.compile(r'(?:!!!|\?\?\?\+?|===[+!]?) +["\w]')
_MAX_CONTAINERS = 20
_ATTRIBUTES = re.compile(r"\{:? *[#.][^{}\n]*\}")
_ATTRIBUTE_ID = re.compile(r"#([^\s}]+)")
_FIGURE = re.compile(r"""\{\{[<%]\s*figure\b[^{}]*?\bsrc=["']([^"']+)""")
_EMBEDS = {"img", "source", "video", "audio", "track", "embed"}

_InlineRule = Callable[[StateInline, bool], bool]


def outline(body: str, first_line: int, *, mdx: bool = False) -> Outline:
    reader = _Reader(_parser(mdx))
    reader.blocks(body, first_line)
    return Outline(
        tuple(reader.headings), tuple(reader.links), frozenset(reader.ids), tuple(reader.prose)
    )


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Nothing is rendered, and a `file:` link has to be seen to be reported."""
        return True


@cache
def _parser(mdx: bool) -> MarkdownIt:
    """In MDX, Markdown goes on inside a tag, and indenting makes no code."""
    parser = _Parser("commonmark", {"store_labels": True}).enable("table")
    if mdx:
        parser.disable(["html_block", "code"])
    for name, rule in (
        ("link", rules_inline.link),
        ("image", rules_inline.image),
        ("autolink", rules_inline.autolink),
        ("html_inline", rules_inline.html_inline),
        ("backticks", rules_inline.backtick),
    ):
        parser.inline.ruler.at(name, _with_span(rule))
    return parser


def _with_span(rule: _InlineRule) -> _InlineRule:
    """markdown-it gives lines to blocks only, so note where each inline token was found."""

    def spanned(state: StateInline, silent: bool) -> bool:
        start, first = state.pos, len(state.tokens) + bool(state.pending)
        matched = rule(state, silent)
        if matched and not silent and first < len(state.tokens):
            state.tokens[first].meta["span"] = (start, state.pos)
        return matched

    return spanned


class _Reader:
    def __init__(self, parser: MarkdownIt) -> None:
        self._parser = parser
        self.headings: list[Heading] = []
        self.links: list[Link] = []
        self.ids: set[str] = set()
        self.prose: list[Prose] = []
        self._references: EnvType = {}

    def blocks(self, text: str, first_line: int, depth: int = 0) -> None:
        tokens = self._parser.parse(text, self._references)
        in_container = False
        for index, token in enumerate(tokens):
            line = first_line + token.map[0] if token.map else first_line
            if token.type == "inline":
                self._inline(token, line)
                in_container = bool(_CONTAINER.match(token.content))
                if tokens[index - 1].type == "heading_open":
                    self.headings.append(_heading(token))
            elif token.type == "html_block":
                self._html(token.content, line)
                self.prose.append(Prose(token.content, line))
            elif token.type == "code_block" and in_container and depth < _MAX_CONTAINERS:
                self.blocks(token.content, line, depth + 1)

    def _inline(self, block: Token, first_line: int) -> None:
        breaks = [found.start() for found in re.finditer("\n", block.content)]
        code = []
        for token in block.children or ():
            if "span" not in token.meta:
                continue
            line = first_line + bisect_left(breaks, token.meta["span"][0])
            if token.type == "code_inline":
                code.append(token.meta["span"])
            elif token.type == "html_inline":
                self._html(token.content, line)
            elif not token.meta.get("label", "").startswith("^"):  # a footnote is no link
                url = token.attrs["src" if token.type == "image" else "href"]
                self.links.append(Link(str(url), line, embedded=token.type == "image"))
        text = "".join(_blanked(block.content, code))
        self.prose.append(Prose(text, first_line))
        for figure in _FIGURE.finditer(text):
            line = first_line + text.count("\n", 0, figure.start(1))
            self.links.append(Link(figure[1], line, embedded=True, html=True))
        for attributes in _ATTRIBUTES.findall(text):
            self.ids.update(_ATTRIBUTE_ID.findall(attributes))

    def _html(self, html: str, first_line: int) -> None:
        tags = _Tags(first_line)
        # Older Pythons assert on a `<![` that opens no section; a browser reads a comment.
        tags.feed(html.replace("<![", "<!_"))
        self.links += tags.links
        self.ids |= tags.ids


class _Tags(HTMLParser):
    def __init__(self, first_line: int) -> None:
        super().__init__()
        self._first_line = first_line
        self.links: list[Link] = []
        self.ids: set[str] = set()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        line = self._first_line + self.getpos()[0] - 1
        for name, value in attrs:
            if value is None:
                continue
            if name == "id" or (tag, name) == ("a", "name"):
                self.ids.add(unquote(value))
            elif (tag, name) == ("a", "href"):
                self.links.append(Link(value, line, html=True))
            elif tag in _EMBEDS and name in ("src", "poster", "srcset"):
                for url in _candidates(value) if name == "srcset" else [value]:
                    self.links.append(Link(url, line, embedded=True, html=True))


def _candidates(srcset: str) -> list[str]:
    return [] if "data:" in srcset else re.findall(r"(?:^|,)\s*+([^\s,]+)", srcset)


def _heading(block: Token) -> Heading:
    parts = (
        " " if token.type == "softbreak" else token.content
        for token in block.children or ()
        if token.type in ("text", "code_inline", "softbreak")
    )
    text = "".join(parts).strip()
    attributes = _ATTRIBUTES.fullmatch(text, max(text.rfind("{"), 0))
    if attributes is None:
        return Heading(text)
    own_id = _ATTRIBUTE_ID.search(attributes[0])
    return Heading(text[: attributes.start()].strip(), own_id[1] if own_id else None)


def _blanked(text: str, spans: Sequence[tuple[int, int]]) -> Iterator[str]:
    position = 0
    for start, end in spans:
        yield text[position:start]
        yield "``" + "\n" * text.count("\n", start, end)
        position = end
    yield text[position:]
