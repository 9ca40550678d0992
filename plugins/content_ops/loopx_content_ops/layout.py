"""Turns a draft into what its site needs: the page's name, its files' places, and its links."""

import html
import posixpath
from collections.abc import Sequence
from urllib.parse import quote, urlsplit

import attrs

from .habits.api import Habits, stem_of
from .relinking import beside, between, is_relative, relinked
from .revisions import Naming
from .schemas import ContentItem, front_matter_of
from .trees import is_page

_STUB = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>Moved</title>
<link rel="canonical" href="{url}">
<meta http-equiv="refresh" content="0; url={url}">
<p>This page has moved to <a href="{url}">{url}</a>.</p>
</html>
"""


@attrs.frozen
class LaidOut:
    """`item` has its files by their keys in the site."""

    target: str
    item: ContentItem


def lay_out(
    habits: Habits, path: str, item: ContentItem, naming: Naming, earlier: str = ""
) -> LaidOut:
    """`item` is the page at `path`. `earlier` is where its last revision was to go."""
    target = habits.target(naming.path or path, item, earlier)
    places = {file: habits.file_target(file, path, target) for file in item.files}
    if len(set(places.values())) < len(places):  # Two files would meet, so each keeps its folders.
        places = {
            file: habits.file_target(file, posixpath.basename(path), target) for file in places
        }

    def rewrite(address: str) -> str | None:
        if not is_relative(address):
            return None
        # `guide.md` is served as `guide/`, and what the generator does not rewrite starts there.
        for old, new in ((path, target), (_served(path), _served(target))):
            file = beside(old, address)
            if file in places:
                moved = habits.link_to(places[file], target) or between(new, places[file])
                return None if moved == posixpath.normpath(address) else moved
        if is_page(address) and posixpath.dirname(path) != posixpath.dirname(target):
            return between(target, beside(path, address))
        return None

    files = {places[file]: data for file, data in item.files.items()}
    if places or target != path:
        end = len(front_matter_of(item).fenced())
        if (text := relinked(item.text, rewrite, end)) != item.text:
            item = ContentItem.from_markdown(text, origin=item.origin)
    item = habits.completed(item, target)
    if naming.path:
        item = _readdressed(item, habits.addressed_by, stem_of(naming.path))
    if naming.former:
        if redirecting := habits.redirected(item, naming):
            item = redirecting
        else:
            stub = redirect_page(habits, naming.address)
            files |= dict.fromkeys(map(habits.stub, naming.former), stub)
    return LaidOut(target, item.with_files(files))


def redirect_page(habits: Habits, address: str) -> bytes:
    """A plain HTML file that sends the reader on to this address of the site."""
    url = urlsplit(habits.base_url).path.rstrip("/") + address
    return _STUB.format(url=html.escape(quote(url))).encode()


def _served(path: str) -> str:
    return f"{posixpath.splitext(path)[0]}/index.html"


def _readdressed(item: ContentItem, keys: Sequence[str], name: str) -> ContentItem:
    """A slug or a permalink would keep a renamed page where it was, so its last part follows."""
    changes = {}
    for key in keys:
        if (field := front_matter_of(item).get(key)) and field.typed and ":" not in field.typed:
            bare = field.typed.rstrip("/").removesuffix(".html")
            new = posixpath.join(posixpath.dirname(bare), name) + field.typed[len(bare) :]
            if new != field.typed:
                changes[key] = new
    return item.with_metadata(changes)
