"""Rewrites the addresses in a page's text, and no other character."""

import posixpath
import re
from collections.abc import Callable
from urllib.parse import quote, unquote

_DESTINATION = re.compile(
    r"""(?mx)
      ^[ \t]*(?P<fence>```|~~~) (?s:.*?) (?:^[ \t]*(?P=fence)|\Z)
    | (?P<ticks>`++) [^`\n]++ (?P=ticks)
    | (?: \]\([ \t]* | ^[ ]{0,3}\[[^\]\n]{1,999}\]:[ \t]* )
      (?: <(?P<angled>[^<>\n]+) | (?P<bare>[^\s()<]+) )
    | (?: \b(?:src|href|poster)= | \bfrom[ ] | \brequire\( ) ["'] (?P<quoted>[^"'\n]+)
    """
)
_VALUE = re.compile(
    r"""(?mx) (?: [:=\[,] | ^[ \t]*- ) [ \t]* ["']?
    (?P<value> [^\s"',\[\]:] [^\n"',\[\]:]{0,300} \.\w{2,5} ) \b"""
)
_GROUPS = ("angled", "bare", "quoted")

Rewrite = Callable[[str], str | None]
"""Given an address without its query or anchor, and unquoted: the new one, or None to keep it."""


def relinked(text: str, rewrite: Rewrite, front_matter_end: int = 0) -> str:
    """Code stays as it is. In the front matter, any value that looks like a file counts."""

    def replace(found: re.Match[str], group: str | None) -> str:
        if group is None:
            return found[0]
        path, rest = re.match(r"([^?#]*)(.*)", found[group]).groups()  # type: ignore[union-attr]
        new = rewrite(unquote(path)) if path else None
        if new is None or new == unquote(path):
            return found[0]
        if group == "value":
            new = new.removeprefix("{{site.baseurl}}")  # Liquid does not run in front matter.
        lead = found[0][: found.start(group) - found.start()]
        return lead + quote(new, safe="/{}@~") + rest

    front = _VALUE.sub(lambda found: replace(found, "value"), text[:front_matter_end])
    return front + _DESTINATION.sub(
        lambda found: replace(found, next((g for g in _GROUPS if found[g]), None)),
        text[front_matter_end:],
    )


def addresses(text: str, front_matter_end: int = 0) -> list[str]:
    """Every address that `relinked` would offer to rewrite."""
    found: list[str] = []
    relinked(text, found.append, front_matter_end)
    return found


def is_relative(address: str) -> bool:
    return not re.match(r"[a-zA-Z][a-zA-Z0-9+.-]*:|[/{~@]", address)


def between(page: str, key: str) -> str:
    """The relative address of one file from another. Both may start with `../`."""
    deep = "/_" * 40
    return posixpath.relpath(f"{deep}/{key}", posixpath.dirname(f"{deep}/{page}"))


def beside(page: str, address: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(page), address))
