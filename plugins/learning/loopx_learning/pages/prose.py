"""Markdown with maths, for messages and notes. It leaves alone what a working or code needs."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from loopx_workspace import markdown
from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, blockquote, list_block
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup
from mdit_py_plugins.dollarmath import dollarmath_plugin

from loopx_core import fenced

from .maths import DISPLAYED, INLINE, formula

# To Markdown, 2*3*4 is 234 with the 3 in italics, and __init__ is a bold "init".
_NO_EMPHASIS = re.compile(r"(?<=[\w)\]])\*\*?(?=[\w(]|-\d)|_+", re.ASCII)
# To Markdown, `> 0` quotes a zero, and a `+` alone is a list with nothing in it.
_NO_BLOCK = re.compile(r">(?:=|>>| ?[-+.]?\d|\s*$)|(?:[-+*]|\d+[.)])\s*$")
# A table's row is cut at each bar before any formula is read, so formulas hide theirs.
_CODE_OR_MATHS = re.compile(f"`[^`\n]*`|{DISPLAYED.pattern}|{INLINE.pattern}")
_HIDDEN_BAR = "\ufdd0"  # Unicode keeps this for a program's own use.

BlockRule = Callable[[StateBlock, int, int, bool], bool]


@lru_cache(maxsize=4096)
def prose(text: str) -> Markup:
    """Cached, because a page that shows a reply being written is drawn twice a second."""
    return Markup(str(markdown(_hide_bars(text), _extend)).replace(_HIDDEN_BAR, "|"))


def code(python: str) -> Markup:
    return markdown(fenced(python, "python"))


def _hide_bars(text: str) -> str:
    def hidden(found: re.Match[str]) -> str:
        # In |$a|$b| the bar is the table's. A formula's own come in pairs, or stand in brackets.
        paired = found[0].replace("\\|", "").count("|") % 2 == 0
        own = found[0][0] != "`" and (paired or re.search(r"[({]", found[0]))
        return found[0].replace("|", _HIDDEN_BAR) if own else found[0]

    return _CODE_OR_MATHS.sub(hidden, text) if "|" in text else text


def _extend(parser: MarkdownIt) -> None:
    parser.options["breaks"] = True  # Each line of a working stays a line.
    parser.inline.ruler.before("emphasis", "no_emphasis", _no_emphasis)
    ends = ["paragraph", "reference", "blockquote"]
    parser.block.ruler.at("blockquote", _unless_a_sign(blockquote), {"alt": [*ends, "list"]})
    parser.block.ruler.at("list", _unless_a_sign(list_block), {"alt": ends})
    dollarmath_plugin(parser, allow_labels=False)
    parser.inline.ruler.at("math_inline", _within_text)  # The plugin's own runs into code spans.
    for kind in ("math_inline", "math_block"):
        parser.add_render_rule(kind, _formula)


def _unless_a_sign(rule: BlockRule) -> BlockRule:
    def guarded(state: StateBlock, line: int, end: int, silent: bool) -> bool:
        start = state.bMarks[line] + state.tShift[line]
        is_sign = _NO_BLOCK.match(state.src, start, state.eMarks[line])
        return not is_sign and rule(state, line, end, silent)

    return guarded


def _no_emphasis(state: StateInline, silent: bool) -> bool:
    if found := _NO_EMPHASIS.match(state.src, state.pos, state.posMax):
        if not silent:
            state.pending += found[0]
        state.pos = found.end()
    return bool(found)


def _within_text(state: StateInline, silent: bool) -> bool:
    for kind, pattern in (("math_block", DISPLAYED), ("math_inline", INLINE)):
        if found := pattern.match(state.src, state.pos, state.posMax):
            if not silent:
                state.push(kind, "math", 0).content = found[1] or found[2]
            state.pos = found.end()
            return True
    return False


def _formula(_renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    tex = tokens[index].content.replace(_HIDDEN_BAR, "|")
    return str(formula(tex, inline=tokens[index].type == "math_inline"))
