"""TeX becomes MathML here, so the browser loads nothing for it."""

import html
import re
from xml.etree.ElementTree import tostring

from latex2mathml.converter import convert_to_element
from markupsafe import Markup

_MAX_TEX = 2000
_TEX = rf"(?:[^$`\\]|\\.){{1,{_MAX_TEX}}}?"
# Many models write \( and \[ whatever they are told. As in pandoc, "$5 to $10" is no formula.
INLINE = re.compile(rf"\\\(({_TEX})\\\)|\$(?=\S)({_TEX})(?<=\S)\$(?!\d)", re.DOTALL)
DISPLAYED = re.compile(rf"\\\[({_TEX})\\\]|\$\$({_TEX})\$\$", re.DOTALL)
# A macro can expand without end, and each \sideset doubles what it holds.
_EXPANDS = re.compile(
    r"\\(?:[egx]?def|let|(?:re)?new\w+|providecommand|Declare\w+|sideset)(?![a-zA-Z])"
)
# TeX can also ask for links, styles, colours and sizes, with which text could hide or cover other.
_ATTRIBUTES = frozenset(
    {"display", "displaystyle", "mathvariant", "accent", "accentunder", "notation", "columnalign"}
    | {"fence", "form", "stretchy", "largeop", "movablelimits", "separator"}
)
_LENGTHS = frozenset({"width", "lspace", "rspace", "linethickness", "minsize", "maxsize"})
_SMALL = re.compile(r"[0-4](?:\.\d+)?(?:em|ex|px|pt)?")


def formula(tex: str, *, inline: bool) -> Markup:
    """TeX that cannot be set is shown as it was typed."""
    mathml = _mathml(tex.strip(), "inline" if inline else "block")
    return Markup(mathml) or Markup("<code>{}</code>").format(tex.strip())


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
