"""Cuts Markdown, MDX or reStructuredText into passages short enough to rank and to quote."""

import re
from collections import Counter, deque
from collections.abc import Iterator

import attrs
from markdown_it import MarkdownIt

from loopx_core import find_credentials, redact

from .front_matter import split_front_matter

PASSAGE_CHARACTERS = 2000
#: Every passage carries the front matter, so any that is longer stays text.
_LONGEST_FRONT_MATTER = 4000
#: Room before a credential for a label such as `Authorization: Bearer`.
_LABEL = 40

_RST_TITLE = re.compile(
    r"""(?mx) (?: \A | (?<=\A\n) | (?<=\n\n) )
    (?P<over> [!-/:-@\[-`{-~]{2,}+ [ \t]*\n [ ]* )?
    (?P<text> \S.* ) \n
    (?P<rule> (?P<mark> [!-/:-@\[-`{-~] ) (?P=mark)++ ) [ \t]*$"""
)


@attrs.frozen
class Passage:
    """`anchor` is empty for a file's first passage, and else names the heading above it."""

    anchor: str
    text: str
    metadata: dict[str, str]


def passages(text: str, suffix: str = ".md") -> Iterator[Passage]:
    """One passage for each section, or several for a long one, with the file's front matter."""
    text = re.sub(r"\r\n?", "\n", text)
    fields, body = split_front_matter(text)
    if len(text) - len(body) > _LONGEST_FRONT_MATTER:
        fields, body = {}, text
    seen: Counter[str] = Counter()
    if suffix == ".mdx":
        body = _without_modules(body)
    for headings, section in _rst_sections(body) if suffix == ".rst" else _sections(body, suffix):
        title = headings[-1].casefold() if headings else ""
        slug = "-".join(re.findall(r"\w+", title))[:60]
        metadata = fields | {"headings": " > ".join(headings)} if headings else fields
        for piece in _pieces(section):
            name = slug if seen else ""
            seen[name] += 1
            yield Passage(name if seen[name] == 1 else f"{name}~{seen[name]}", piece, metadata)


def _sections(body: str, suffix: str) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each section with the headings above it. A heading with no text joins the next section."""
    lines = body.split("\n")
    tokens = _parser(suffix).parse(body)
    trail: dict[str, str] = {}
    start, has_text = 0, False
    for at, token in enumerate(tokens):
        if token.level or token.map is None:
            continue
        if token.type != "heading_open":
            has_text = True
            continue
        if has_text:
            yield tuple(trail.values()), "\n".join(lines[start : token.map[0]])
            start, has_text = token.map[0], False
        trail = {tag: title for tag, title in trail.items() if tag < token.tag}
        trail[token.tag] = redact(tokens[at + 1].content)[:200]  # It becomes part of an id.
    yield tuple(trail.values()), "\n".join(lines[start:])


def _parser(suffix: str) -> MarkdownIt:
    """In MDX, Markdown goes on inside a tag, and indenting makes no code."""
    unknown = ["html_block", "code"] if suffix == ".mdx" else []
    return MarkdownIt("commonmark").disable(["inline", *unknown])


def _without_modules(mdx: str) -> str:
    """Without the `import` and `export` statements, which readers never see."""
    lines = mdx.split("\n")
    for token in reversed(_parser(".mdx").parse(mdx)):
        if token.type != "paragraph_open" or token.map is None or token.level:
            continue
        if lines[token.map[0]].startswith(("import ", "export ")):
            del lines[token.map[0] : token.map[1]]
    return "\n".join(lines)


def _rst_sections(body: str) -> Iterator[tuple[tuple[str, ...], str]]:
    """As `_sections`. A title's level is the order in which its style of rule first appeared."""
    styles: list[tuple[bool, str]] = []
    trail: dict[int, str] = {}
    start = text_from = 0
    for title in _RST_TITLE.finditer(body):
        if len(title["rule"]) < min(len(title["text"].strip()), 4):
            continue
        if body[text_from : title.start()].strip():
            yield tuple(trail.values()), body[start : title.start()]
            start = title.start()
        if (style := (bool(title["over"]), title["mark"])) not in styles:
            styles.append(style)
        level, text_from = styles.index(style), title.end()
        trail = {depth: name for depth, name in trail.items() if depth < level}
        trail[level] = redact(title["text"].strip())[:200]
    yield tuple(trail.values()), body[start:]


def _pieces(section: str) -> Iterator[str]:
    """Cuts at a paragraph's end if there is one, else at a line's, else at a word's.

    A credential stays whole, and with its label: a part of one would not be recognised.
    """
    text = section.strip()
    credentials = deque(find_credentials(text))
    start = 0
    while start < len(text):
        end = start + PASSAGE_CHARACTERS
        if end < len(text):
            earliest = start + PASSAGE_CHARACTERS // 4
            cuts = (text.rfind(mark, earliest, end) for mark in ("\n\n", "\n", "。", " "))
            end = next((cut + 1 for cut in cuts if cut > 0), end)
        while credentials and credentials[0].start - _LABEL < end:
            end = max(end, credentials.popleft().end)
        if piece := text[start:end].strip():
            yield piece
        start = end
