"""Where a page's links lead: the files to take along, and the links that lead nowhere."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import cached_property
from urllib.parse import unquote

from loopx_core import LoopXError

from .generators import Generator, anchors
from .outline import Link
from .relinking import addresses, beside, is_relative
from .schemas import ContentItem, front_matter_of, outline_of
from .site import Site
from .trees import PAGE_SUFFIXES, Tree, is_inside, is_media, is_page, text_of

MAX_ITEM_BYTES = 64 * 1024 * 1024

_UNBUILT = (Generator.ASTRO, Generator.DOCUSAURUS)
_ROUTING = (
    *PAGE_SUFFIXES,
    *(".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".astro"),
    *(".json", ".toml", ".yml", ".yaml", "_redirects"),
)
_INDEXES = ("index.md", "index.mdx", "_index.md", "README.md")
_LOCAL = re.compile(r"file:|[a-z]:[\\/]|~/|/(?:home|Users|root|tmp)/", re.IGNORECASE)
_ELSEWHERE = re.compile(r"[a-z][a-z0-9+.-]*:|//|.*\{|[@#]", re.IGNORECASE)


def wanted_files(path: str, item: ContentItem) -> tuple[str, ...]:
    """The images and downloads that the page at `path` may refer to, present or not."""
    places = (place for link in outline_of(item).links for place in _places(path, link))
    # A cover in the front matter, or an image that MDX imports.
    named = addresses(item.text, len(front_matter_of(item).fenced()))
    media = (
        beside(path, address) for address in named if is_relative(address) and is_media(address)
    )
    return tuple(sorted({p for p in (*places, *media) if is_inside(p) and not is_page(p)}))


def bundled_files(path: str, tree: Tree, generator: Generator) -> list[str]:
    """Hugo gives a page all that is in its folder, and templates use it without naming it."""
    if not is_bundle(path, generator):
        return []
    folder, name = posixpath.split(path)
    files = [file for file in tree.files(f"{folder}/") if is_inside(file) and not is_page(file)]
    return (
        files if name.startswith("index.") else [f for f in files if posixpath.dirname(f) == folder]
    )


def is_bundle(path: str, generator: Generator) -> bool:
    folder, name = posixpath.split(path)
    return generator is Generator.HUGO and bool(folder) and name.startswith(("index.", "_index."))


def gather(tree: Tree, wanted: Iterable[str]) -> dict[str, bytes]:
    files, size = {}, 0
    for path in filter(tree.is_file, wanted):
        files[path] = tree.read(path)
        size += len(files[path])
        if size > MAX_ITEM_BYTES:
            raise LoopXError(f"its files pass the limit of {MAX_ITEM_BYTES >> 20} MiB in all")
    return files


class LinkChecker:
    """Looks for a link's target among the drafts, then on the site. Never on the network."""

    def __init__(self, site: Site | None, generator: Generator) -> None:
        self._site = site
        self._generator = generator
        self._anchors: dict[tuple[Tree, str], set[str] | None] = {}

    def faults(
        self, path: str, item: ContentItem, drafts: Tree | None, *, built: bool
    ) -> Iterator[tuple[Link, str]]:
        """Where the site was `built`, its output tells better where a link leads."""
        own = anchors(outline_of(item), self._generator)
        for link in outline_of(item).links:
            url = unquote(link.url)
            if not url:
                yield link, "has no address"
            elif _LOCAL.match(url):
                yield link, f"{url} is a path on one computer; use a relative one"
            elif built:
                continue
            elif link.url.startswith("#"):
                yield from ((link, fault) for fault in _anchor_faults(link, own))
            elif self._lost_by_hugo(path, link, item):
                bundle = f"{posixpath.splitext(path)[0]}/index.md"
                yield link, f"{url} would be lost by Hugo; put it beside the page, as {bundle}"
            elif places := _places(path, link):
                yield from ((link, fault) for fault in self._follow(link, places, item, drafts))

    def drafts_linked(
        self, path: str, item: ContentItem, drafts: Tree
    ) -> Iterator[tuple[Link, str]]:
        for link in outline_of(item).links:
            for place in () if link.embedded else _places(path, link):
                files = (file for file in _sources(place) if is_page(file) and is_inside(file))
                yield from ((link, file) for file in files if drafts.is_file(file))

    def _lost_by_hugo(self, path: str, link: Link, item: ContentItem) -> bool:
        """Hugo serves `post.md` as `post/`, and LoopX makes bundles only in a site of files."""
        in_bundle = posixpath.basename(path).startswith(("index.", "_index."))
        if self._generator is not Generator.HUGO or in_bundle or self._site:
            return False
        return any(place in item.files for place in _places(path, link)[:1])

    def _follow(
        self, link: Link, places: list[str], item: ContentItem, drafts: Tree | None
    ) -> Iterator[str]:
        if any(place in item.files for place in places):
            return
        from_top = places[0].startswith("/")
        # Addresses from the top are the generator's to make; only files can be looked up.
        if from_top and not (link.embedded and self._site):
            if self._is_unheard_of(places[0].split("/")[1].lower(), drafts):
                yield f"{unquote(link.url)} does not exist"
            return
        if found := next(self._targets(link, places, drafts), None):
            if "#" in link.url and is_page(found[1]) and (known := self._read(*found)) is not None:
                yield from _anchor_faults(link, known)
        elif from_top or is_inside(places[0]):
            yield f"{unquote(link.url)} does not exist"
        else:
            yield f"{unquote(link.url)} is hidden, or outside the folder that gets published"

    def _is_unheard_of(self, name: str, drafts: Tree | None) -> bool:
        """Whether nothing in the site could make an address that starts with this name.

        It is asked only of the generators that LoopX has no command to build with.
        """
        if self._site is None or self._generator not in _UNBUILT or "." in name:
            return False
        paths = [*self._site.keys, *(drafts.files() if drafts else ())]
        if any(name in path.lower() for path in paths) or name in self._site_text:
            return False
        slug = re.compile(rf"(?im)^slug:.*{re.escape(name)}")
        pages = filter(is_page, drafts.files()) if drafts else ()
        return not (drafts and any(slug.search(_text_or_nothing(drafts, page)) for page in pages))

    @cached_property
    def _site_text(self) -> str:
        """A route may be named in a configuration, in code, in a slug, or in another's link."""
        assert self._site is not None
        keys = (key for key in self._site.keys if key.endswith(_ROUTING))
        return "\n".join(_text_or_nothing(self._site, key) for key in keys).lower()

    def _targets(
        self, link: Link, places: list[str], drafts: Tree | None
    ) -> Iterator[tuple[Tree, str]]:
        for place in places:
            for file in [place] if link.embedded else _sources(place):
                if drafts and is_page(file) and is_inside(file) and drafts.is_file(file):
                    yield drafts, file
                if self._site and (found := self._site.find(file)):
                    yield self._site.tree, found

    def _read(self, tree: Tree, path: str) -> set[str] | None:
        if (tree, path) not in self._anchors:
            try:
                outline = outline_of(
                    ContentItem.from_markdown(text_of(tree.read(path)), origin=path)
                )
                self._anchors[tree, path] = anchors(outline, self._generator)
            except LoopXError:  # that page's fault, and reported when it is checked
                self._anchors[tree, path] = None
        return self._anchors[tree, path]


def _text_or_nothing(tree: Tree, path: str) -> str:
    try:
        return text_of(tree.read(path))
    except LoopXError:
        return ""


def _places(page: str, link: Link) -> list[str]:
    """What the link may mean, as paths from the content folder. Empty if it is not a file."""
    target = unquote(re.split("[?#]", link.url, maxsplit=1)[0])
    if not target or _ELSEWHERE.match(target) or _LOCAL.match(target):
        return []
    bases = [posixpath.dirname(page)]
    # `guide.md` is served as `guide/`, and what the generator does not rewrite starts there.
    if not is_page(target) and (link.html or not link.embedded):
        bases.append(posixpath.splitext(page)[0])
    return [posixpath.normpath(posixpath.join(base, target)) for base in bases]


def _sources(place: str) -> list[str]:
    """The files that a generator could serve at this address."""
    if is_page(place):
        return [place]
    stem = place.removesuffix(".html")
    indexes = [posixpath.normpath(f"{place}/{name}") for name in _INDEXES]
    return [place, *(stem + suffix for suffix in PAGE_SUFFIXES), *indexes]


def _anchor_faults(link: Link, known: set[str]) -> Iterator[str]:
    anchor = unquote(link.url.partition("#")[2])
    if anchor not in known and anchor not in ("", "top"):
        near = get_close_matches(anchor, known, n=1) if len(known) < 500 else []
        hint = f"; did you mean #{near[0]}?" if near else ""
        yield f"{unquote(link.url)} matches no heading{hint}"
