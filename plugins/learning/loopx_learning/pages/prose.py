"""Markdown with maths. TeX becomes MathML here, so the browser loads nothing for it."""

import html
import re
from collections.abc import Sequence
from functools import lru_cache
from xml.etree.ElementTree import tostring

from latex2mathml.converter import convert_to_element
from loopx_workspace import markdown
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup
from mdit_py_plugins.dollarmath import dollarmath_plugin

_MAX_TEX = 2000
_TEX = rf"(?:[^$`\\]|\\.){{1,{_MAX_TEX}}}?"
# Many models write \( and \[ whatever they are told. As in pandoc, "$5 to $10" is no formula.
_INLINE = re.compile(rf"\\\(({_TEX})\\\)|\$(?=\S)({_TEX})(?<=\S)\$(?!\d)", re.DOTALL)
_DISPLAYED = re.compile(rf"\\\[({_TEX})\\\]|\$\$({_TEX})\$\$", re.DOTALL)
# A macro can expand without end, and each \sideset doubles what it holds.
_EXPANDS = re.compile(
    r"\\(?:[egx]?def|let|(?:re)?new\w+|providecommand|Declare\w+|sideset)(?![a-zA-Z])"
)
# To Markdown 2*3*4 is 234, with the 3 in italics.
_TIMES = re.compile(r"(?<=[\w)\]])\*\*?(?=[\w(]|-\d)", re.ASCII)
# TeX can also ask for links, styles, colours and sizes, with which text could hide or cover other.
_ATTRIBUTES = frozenset(
    {"display", "displaystyle", "mathvariant", "accent", "accentunder", "notation", "columnalign"}
    | {"fence", "form", "stretchy", "largeop", "movablelimits", "separator"}
)
_LENGTHS = frozenset({"width", "lspace", "rspace", "linethickness", "minsize", "maxsize"})
_SMALL = re.compile(r"[0-4](?:\.\d+)?(?:em|ex|px|pt)?")


@lru_cache(maxsize=256)
def prose(text: str) -> Markup:
    """Cached, because a page that shows a reply being written is drawn twice a second."""
    return markdown(text, _maths)


def code(python: str) -> Markup:
    fence = "`" * (3 + max(map(len, re.findall("`+", python)), default=0))
    return prose(f"{fence}python\n{python}\n{fence}")


def _maths(parser: MarkdownIt) -> None:
    parser.options["breaks"] = True  # Each line of a working stays a line.
    parser.inline.ruler.before("emphasis", "times", _times)
    dollarmath_plugin(parser, allow_labels=False)
    parser.inline.ruler.at("math_inline", _within_text)  # The plugin's own runs into code spans.
    for kind in ("math_inline", "math_block"):
        parser.add_render_rule(kind, _formula)


def _times(state: StateInline, silent: bool) -> bool:
    if found := _TIMES.match(state.src, state.pos, state.posMax):
        if not silent:
            state.pending += found[0]
        state.pos = found.end()
    return bool(found)


def _within_text(state: StateInline, silent: bool) -> bool:
    for kind, pattern in (("math_block", _DISPLAYED), ("math_inline", _INLINE)):
        if found := pattern.match(state.src, state.pos, state.posMax):
            if not silent:
                state.push(kind, "math", 0).content = found[1] or found[2]
            state.pos = found.end()
            return True
    return False


def _formula(_renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    tex, inline = tokens[index].content.strip(), tokens[index].type == "math_inline"
    return _mathml(tex, "inline" if inline else "block") or str(
        Markup("<code>{}</code>").format(tex)
    )


def _mathml(tex: str, display: str) -> str:
    """Empty for TeX that cannot be set."""
    if len(tex) > _MAX_TEX or _EXPANDS.search(tex):
        return ""
    try:
        # The converter knows this layout only by its other name.
        root = convert_to_element(tex.replace("{aligned}", "{align*}"), display=display)
        for element in root.iter():
            # The library's own serialiser leaves text unescaped, and it writes entities as text.
            element.text = html.unescape(element.text or "")
            element.attrib = {
                name: value
                for name, value in element.attrib.items()
                if name in _ATTRIBUTES or (name in _LENGTHS and _SMALL.fullmatch(value))
            }
            if element.tag == "mi" and len(element.text) > 1:  # Such as sin, which needs room.
                element.set("data-name", "")
        return tostring(root, encoding="unicode", method="html")
    except Exception:  # Its errors have no common base.
        return ""
