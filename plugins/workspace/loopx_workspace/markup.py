"""Text that anyone wrote, made fit for a page. It stays text: no HTML, and nothing is fetched."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

_MAX_MARKDOWN = 100_000
_MAX_HIGHLIGHTED = 10_000
_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
# Control characters, and the marks that make text read in another order than it runs.
_HIDDEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_DUNDER = re.compile(r"__\w{1,60}__")

Extension = Callable[[MarkdownIt], object]


def markdown(text: str, *extensions: Extension) -> Markup:
    """CommonMark with tables and coloured code. HTML shows as typed, and an image as a link.

    Each extension is a markdown-it-py plugin, and must escape what it renders. Text of more than
    100,000 characters is shown as it is.
    """
    if len(text) > _MAX_MARKDOWN:
        return Markup('<pre tabindex="0">{}</pre>').format(text)
    return Markup(_parser(extensions).render(text))


def visible(text: str) -> str:
    """`text` with each character that could hide or reorder others spelled out."""
    return _HIDDEN.sub(lambda found: f"<U+{ord(found[0]):04X}>", text)


def output(text: str) -> str:
    """A program's output, without the colours and carriage returns meant for a terminal."""
    return visible(re.sub(r"\r\n?", "\n", _ESCAPE_SEQUENCE.sub("", text)).rstrip())


@lru_cache(maxsize=16)
def _parser(extensions: tuple[Extension, ...]) -> MarkdownIt:
    parser = MarkdownIt("js-default", {"html": False})
    parser.inline.ruler.before("emphasis", "dunder", _dunder)
    parser.core.ruler.push("fit_in_page", _fit_in_page)
    parser.add_render_rule("image", _image)
    parser.add_render_rule("fence", _code)
    parser.add_render_rule("code_block", _code)
    for extension in extensions:
        extension(parser)
    return parser


def _dunder(state: StateInline, silent: bool) -> bool:
    """Among programmers, `__init__` is a name and not bold."""
    name = _DUNDER.match(state.src, state.pos, state.posMax)
    if name:
        state.pending += "" if silent else name[0]
        state.pos = name.end()
    return bool(name)


def _fit_in_page(state: StateCore) -> None:
    """Headings rank below the page's own, and what scrolls can take the keyboard's focus."""
    for token in state.tokens:
        if token.type.startswith("heading_"):
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        elif token.type == "table_open":
            token.attrSet("tabindex", "0")


def _image(_renderer: Any, tokens: Sequence[Token], index: int, *_: object) -> str:
    image = tokens[index]
    link = Markup('<a href="{}">Image: {}</a>')
    return str(link.format(image.attrs["src"], image.content or image.attrs["src"]))


def _code(_renderer: Any, tokens: Sequence[Token], index: int, *_: object) -> str:
    code, language = visible(tokens[index].content), tokens[index].info.strip().partition(" ")[0]
    return str(Markup('<pre tabindex="0"><code>{}</code></pre>\n').format(_colour(code, language)))


def _colour(code: str, language: str) -> str:
    if not language or len(code) > _MAX_HIGHLIGHTED:
        return code
    try:
        lexer = get_lexer_by_name(language)
    except ClassNotFound:
        return code
    return Markup(highlight(code, lexer, HtmlFormatter(nowrap=True, classprefix="hl-")))
