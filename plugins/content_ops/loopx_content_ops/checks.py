"""What a page must pass before the owner is asked to read it."""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator

import attrs

from loopx_core import digest_of, find_credentials, redact

from .front_matter import Format
from .generators import Generator
from .links import LinkChecker
from .outline import Link, Prose
from .problems import PageProblem
from .revisions import Revision
from .schedule import moment
from .schemas import ContentItem, front_matter_of, outline_of
from .settings import ContentSettings
from .site import Site
from .trees import Tree, is_inside

_YAML_ONLY = (Generator.MKDOCS, Generator.JEKYLL, Generator.DOCUSAURUS)
_NO_MDX = (Generator.HUGO, Generator.JEKYLL, Generator.MKDOCS)
_HIDING = (
    *((hider, "draft", True) for hider in (Generator.HUGO, Generator.DOCUSAURUS, Generator.ASTRO)),
    (Generator.JEKYLL, "published", False),
)

_UNRENDERED = ("headless", "_build", "redirect_to")
#: With one of these, a template may supply all of a page's text.
_TEMPLATED = ("layout", "template", "hero")

_Finding = tuple[int, str, str]
_LATE_FRONT_MATTER = re.compile(r"^---\n(?:[\w-]+:.*\n)+---$", re.MULTILINE)


@attrs.frozen
class Draft:
    """A page with its place: `id` from the project, `path` from the content folder."""

    id: str
    path: str
    item: ContentItem
    tree: Tree | None = None
    known: Revision | None = None

    @property
    def folder(self) -> str:
        """The content folder that it lies in, with its last slash."""
        return self.id.removesuffix(self.path)


def body_digest(item: ContentItem) -> str:
    """Equal for pages that differ only in front matter, spacing or letter case."""
    return digest_of(" ".join(item.body.casefold().split()))


class Checker:
    """`published` gives, for a body digest, the id of the item that went out with it."""

    def __init__(
        self, rules: ContentSettings, site: Site | None, published: Callable[[str], str | None]
    ) -> None:
        self._rules = rules
        self._published = published
        self._generator = rules.generator or (site.generator if site else Generator.ANY)
        self._links = LinkChecker(site, self._generator)
        self._placeholders = [re.compile(pattern) for pattern in rules.placeholders]

    def problems(self, draft: Draft, *, links: bool = True) -> list[PageProblem]:
        item = draft.item
        found = {
            *self._required(item),
            *_substance(draft),
            *self._front_matter(item),
            *_names(draft),
            *self._broken_links(draft, follow=links),
            *self._format(draft),
            *self._credentials(item),
            *_schedule(item),
            *self._leftovers(item),
            *self._duplicate(draft),
        }
        return [PageProblem(item.origin, *finding) for finding in sorted(found)]

    def links_to_drafts(self, draft: Draft) -> Iterator[tuple[Link, str]]:
        """Each link to another draft, with that draft's path."""
        if draft.tree:
            found = self._links.drafts_linked(draft.path, draft.item, draft.tree)
            yield from ((link, path) for link, path in found if path != draft.path)

    def _format(self, draft: Draft) -> Iterator[_Finding]:
        if self._generator in _NO_MDX and draft.path.lower().endswith(".mdx"):
            yield 1, "left-out", f"{self._generator} does not read .mdx files; make it .md"

    def _required(self, item: ContentItem) -> Iterator[_Finding]:
        for name in self._rules.required:
            field = front_matter_of(item).get(name)
            if name in self._rules.front_matter:
                continue
            if field is None:
                yield 1, "front-matter", f"the front matter needs `{name}`"
            elif field.value in (None, [], {}) or not str(field.value).strip():
                yield front_matter_of(item).line_of(field), "front-matter", f"`{name}` is empty"

    def _front_matter(self, item: ContentItem) -> Iterator[_Finding]:
        front, generator = front_matter_of(item), self._generator
        for name, field in front.fields.items():
            if field.cut_off:
                cause = f"`{name}` loses {field.cut_off!r} as a comment; put the value in quotes"
                yield front.line_of(field), "front-matter", cause
        if generator in _YAML_ONLY and front.format in (Format.TOML, Format.JSON):
            yield 1, "front-matter", f"{generator} reads YAML front matter only"
        for hider, name, value in _HIDING:
            flag = None if name in self._rules.front_matter else front.get(name)
            if generator is hider and flag and flag.value is value:
                cause = f"`{name}: {str(value).lower()}` makes {generator} leave the page out"
                cause += "; take it out, or have content_ops.front_matter set it"
                yield front.line_of(flag), "front-matter", cause
        if not front.fields and (line := _late_front_matter(item)):
            yield line, "front-matter", "this looks like front matter, which must come first"

    def _broken_links(self, draft: Draft, *, follow: bool) -> Iterator[_Finding]:
        for link, fault in self._links.faults(draft.path, draft.item, draft.tree, built=not follow):
            kind = "image" if link.embedded else "link"
            yield link.line, kind, f"{kind} {fault}"

    def _leftovers(self, item: ContentItem) -> Iterator[_Finding]:
        front = Prose(front_matter_of(item).text, front_matter_of(item).line)
        for prose in (front, *outline_of(item).prose):
            hits = [hit for pattern in self._placeholders for hit in pattern.finditer(prose.text)]
            for hit, line in zip(hits, _lines(prose, (h.start() for h in hits)), strict=True):
                if hit[0] not in self._rules.allow:
                    yield line, "placeholder", f"leftover placeholder {hit[0]!r}"

    def _credentials(self, item: ContentItem) -> Iterator[_Finding]:
        """Anywhere in the page, code included, or in a text file that goes with it."""
        for line, kind in self._secrets(_lf(item.to_markdown())):
            yield line, "credential", f"a credential ({kind}); remove it and revoke it"
        for path, data in item.files.items():
            if b"\0" not in data:
                for line, kind in self._secrets(data.decode(errors="replace")):
                    yield 1, "credential", f"{path} holds a credential ({kind}) at line {line}"

    def _secrets(self, text: str) -> Iterator[tuple[int, str]]:
        for hit in find_credentials(text):
            if text[hit.start : hit.end] not in self._rules.allow:
                yield hit.line, hit.kind
        if redact(text) != redact(text, ()):
            for number, line in enumerate(text.split("\n"), 1):
                if redact(line) != redact(line, ()):
                    yield number, "a secret from the environment"

    def _duplicate(self, draft: Draft) -> Iterator[_Finding]:
        twin = self._published(body_digest(draft.item))
        if twin not in (None, draft.id):
            yield 1, "duplicate", f"the same text is already published as {twin}"


def is_unrendered(item: ContentItem) -> bool:
    """Whether its front matter says that it is to have no page of its own."""
    return any(front_matter_of(item).get(key) for key in _UNRENDERED)


def _substance(draft: Draft) -> Iterator[_Finding]:
    item = draft.item
    if posixpath.basename(draft.path).startswith("_index.") or is_unrendered(item):
        return  # A Hugo section takes its title from its folder, and lists its pages.
    if not item.title:
        yield 1, "title", "no title: give one in the front matter, or start with a heading"
    if not item.body and not any(front_matter_of(item).get(key) for key in _TEMPLATED):
        yield 1, "empty", "the page has no text"


def _names(draft: Draft) -> Iterator[_Finding]:
    slug = front_matter_of(draft.item).get("slug")
    if slug and slug.typed and not is_inside(slug.typed):
        line = front_matter_of(draft.item).line_of(slug)
        yield line, "slug", f"the slug {slug.typed!r} could lead outside the site's folder"
    elif not is_inside(draft.path):
        yield 1, "slug", f"{draft.path!r} is not a name to publish under"


def _schedule(item: ContentItem) -> Iterator[_Finding]:
    if field := front_matter_of(item).get("publish_at"):
        try:
            moment(field.value)
        except ValueError as error:
            yield front_matter_of(item).line_of(field), "front-matter", f"`publish_at` {error}"


def _lf(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


def _late_front_matter(item: ContentItem) -> int | None:
    """The line of a fenced block of keys that stands below a title or a comment, not in code."""
    page = _lf(item.to_markdown())
    if found := _LATE_FRONT_MATTER.search(page):
        line = page.count("\n", 0, found.start()) + 1
        if any(prose.line == line + 1 for prose in outline_of(item).prose):
            return line
    return None


def _lines(prose: Prose, offsets: Iterable[int]) -> list[int]:
    breaks = [found.start() for found in re.finditer("\n", prose.text)]
    return [prose.line + bisect_left(breaks, offset) for offset in offsets]
