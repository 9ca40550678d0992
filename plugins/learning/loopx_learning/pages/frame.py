"""What every page shares."""

from loopx_workspace import Pages, Visit

from loopx_core import LoopXError

from ..settings import NAME
from .prose import code, prose

pages = Pages("loopx_learning", capability=NAME)


def render(visit: Visit, template: str, **values: object) -> object:
    return visit.render(template, prose=prose, code=code, **values)


def whole(text: str | None) -> int:
    """A number from a path or a form. None given is 0."""
    if text and not (text.isascii() and text.isdecimal() and len(text) < 16):
        raise LoopXError(f"Expected a whole number, not {text!r:.40}.")
    return int(text or 0)
