"""The habits of a site with no known generator, which each generator's class refines."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from loopx_core import LoopXError

from ..relinking import beside, between, is_relative, relinked
from ..revisions import Naming
from ..schemas import ContentItem
from ..site import Site
from ..trees import PAGE_SUFFIXES
from .configuration import settings_in


def stem_of(path: str) -> str:
    """The name that a page goes by: `post` for `post.md` and for `post/index.md`."""
    folder, name = posixpath.split(posixpath.splitext(path)[0])
    return posixpath.basename(folder) if is_index(path) else name


def is_index(path: str) -> bool:
    return posixpath.basename(path).lower().startswith(("index.", "_index.", "readme."))


def pretty(path: str) -> str:
    """`/guide/setup/` for `guide/setup.md` and for `guide/setup/index.md`."""
    name = posixpath.dirname(path) if is_index(path) else posixpath.splitext(path)[0]
    return f"/{name}/" if name else "/"


class Habits:
    """Paths are the site's keys. An address starts at the site's top, below its base URL."""

    static = "."
    """The folder, from the site's root, whose files are served as they are."""
    addressed_by: Sequence[str] = ()
    """The front matter keys that decide a page's address."""

    def __init__(self, site: Site) -> None:
        self.site = site

    def command(self, output: Path, *, future: bool) -> list[str]:
        """What builds the site, in its root. Empty if the owner must name it."""
        return []

    @property
    def base_url(self) -> str:
        return ""

    def present(self, path: str) -> str:
        """The site's page that a draft at `path` would update. Empty if there is none."""
        stem = posixpath.splitext(path)[0]
        names = (path, *(stem + suffix for suffix in PAGE_SUFFIXES))
        return next(filter(self.site.is_file, names), "")

    def target(self, path: str, item: ContentItem, earlier: str) -> str:
        """Where the page must go. `earlier` is where its last revision was to go."""
        return path

    def file_target(self, file: str, path: str, target: str) -> str:
        """Where a file must go that came with the page at `path`."""
        return file

    def link_to(self, file: str, target: str) -> str | None:
        """How the page must name its file, if a relative address will not do."""
        return None

    def completed(self, item: ContentItem, target: str) -> ContentItem:
        """The page with any front matter that the generator cannot do without."""
        return item

    def refusals(self, target: str, files: Mapping[str, bytes]) -> Iterator[str]:
        """Why the page or one of its files would become part of the site's machinery."""
        return iter(())

    def warnings(self) -> Iterator[str]:
        """What the owner should know about how the site is set up."""
        return iter(())

    def address(self, target: str, item: ContentItem) -> str:
        """Where the page is served, as far as that can be told without a build. Else empty."""
        return ""

    def redirected(self, item: ContentItem, naming: Naming) -> ContentItem | None:
        """The page with front matter that redirects its former addresses, if any can."""
        return None

    def stub(self, address: str) -> str:
        """The key of a plain HTML file that is served at this address."""
        file = address if address.endswith(".html") else f"{address.rstrip('/')}/index.html"
        return self.site.key(f"{self.static}{file}")

    def listed(self, old: str, new: str, title: str) -> dict[str, str]:
        """New texts for the files that list the pages. `old` or `new` is empty if there is none."""
        return {}

    def following(self, text: str, page: str, old: str, new: str) -> str:
        """Another page's text, with its links to the page at `old` leading to `new`."""

        def follow(address: str) -> str | None:
            leads_there = is_relative(address) and beside(page, address) == old
            return between(page, new) if leads_there else None

        return relinked(text, follow)

    @cached_property
    def configuration(self) -> str:
        name = self.site.configuration
        return self.site.text(self.site.key(name)) if name else ""

    @property
    def unreadable(self) -> str:
        """Why the configuration cannot be read. Empty if it can."""
        try:
            settings_in(self.site.configuration, self.configuration)
        except LoopXError as error:
            return str(error)
        return ""

    @cached_property
    def settings(self) -> Mapping[str, object]:
        """The configuration's top level. While it is `unreadable`, no page passes the checks."""
        return {} if self.unreadable else settings_in(self.site.configuration, self.configuration)

    def setting(self, name: str) -> str:
        """One of the `settings` as text. Empty if it is not set."""
        value = self.settings.get(name.lower())
        return "" if value is None else str(value).strip()

    def flag(self, name: str, *, default: bool) -> bool:
        said = self.setting(name).lower()
        return said in ("true", "yes", "on") if said else default


def merged(item: ContentItem, key: str, naming: Naming) -> ContentItem:
    """The page with its former addresses, and not its own, in a list in its front matter."""
    given = item.metadata.get(key) or []
    old = given if isinstance(given, list) else [given]
    new = [value for value in old if value != naming.address]
    new += [address for address in naming.former if address not in old]
    return item.with_metadata({key: new}) if new != old else item
