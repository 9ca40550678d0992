"""Reading pages from the disk: where each belongs, and whether it changed."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

import attrs

from loopx_core import Kernel, LoopXError, State, digest_of

from . import revisions, schedule
from .checks import Draft, body_digest
from .generators import Generator
from .habits import habits_of
from .habits.api import Habits
from .layout import LaidOut, lay_out
from .links import bundled_files, gather, wanted_files
from .observations import Page
from .problems import PageProblem, UnreadableError
from .publishers import publisher_for
from .revisions import Content, Naming, Revision
from .schemas import ContentItem, front_matter_of
from .settings import settings_for
from .site import Site
from .transitions import bad_name
from .trees import Folder, Tree, is_page, text_of


@attrs.frozen
class Place:
    """Where a page is: at `path` in `tree`. `known` is its item, if it has one."""

    id: str
    path: str
    tree: Tree
    known: Revision | None


class Intake:
    """Reads for one goal, or for the project. Ids are paths from `base`.

    What cannot be read is left out and added to `problems`. `others` are the files that
    were found in a folder and are no pages.
    """

    def __init__(self, state: State, base: Path, goal: str | None = None) -> None:
        self._state, self._base = state, os.path.join(base.resolve(), "")  # noqa: PTH118
        self._goal, self.settings = goal, settings_for(state, goal)
        self.others: list[str] = []
        self._carried: set[str] = set()
        self.problems: list[PageProblem] = []
        self.folder = cache(lambda folder: Folder(base / folder))
        self._digest = cache(lambda tree, path: digest_of(tree.read(path)))

    @cached_property
    def site(self) -> Site | None:
        publisher = publisher_for(self._state, self._goal)
        return publisher.site() if publisher else None

    def look_again(self, kernel: Kernel) -> None:
        """Fetch a site that is at a remote. Call it before `site` is first used."""
        if publisher := publisher_for(self._state, self._goal, kernel):
            publisher.fetch()

    @property
    def unread(self) -> list[str]:
        """The files that are no page, and that no page read so far takes along."""
        return [id for id in self.others if id not in self._carried]

    @cached_property
    def _habits(self) -> Habits | None:
        return habits_of(self.site) if self.site else None

    @cached_property
    def _generator(self) -> Generator:
        return self.settings.generator or (self.site.generator if self.site else Generator.ANY)

    @cached_property
    def _recipe(self) -> str:
        parts = [json.dumps(self.settings.front_matter)] if self.settings.front_matter else []
        if self.site and self.site.generator is not Generator.ANY:
            parts.append(self.site.generator)
        return digest_of("".join(parts))[:16] if parts else ""

    def id_of(self, file: Path) -> str:
        """A symbolic link to a page keeps its own name."""
        real = file.resolve() if file.is_dir() else file.parent.resolve() / file.name
        return f"{real}/".removeprefix(self._base).removesuffix("/")

    def places(self, paths: Iterable[Path]) -> Iterator[Place]:
        """The pages at or below these paths, each once."""
        seen = set()
        for given in paths:
            top = self.id_of(given)
            if given.is_dir():
                files = [
                    (f"{top}/{p}" if top else p, p) for p in Folder(given).walk(self._unlisted)
                ]
                found = [(id, path) for id, path in files if is_page(path)]
                self.others += (id for id, path in files if not is_page(path))
            else:
                found = [(top, given.name)]
            for id, path in found:
                if id not in seen:
                    seen.add(id)
                    known = revisions.find(self._state, id)
                    path = self.path_of(id, path, known)
                    yield Place(id, path, self.folder(id.removesuffix(path)), known)

    def _unlisted(self, error: OSError) -> None:
        self.problems.append(PageProblem(error.filename, 1, "unreadable", str(error.strerror)))

    def path_of(self, id: str, given: str, known: Revision | None) -> str:
        """A path from `drafts`, or else from the widest folder that the page was added with."""
        if known and known.live:
            return known.path
        if id.startswith(f"{self.settings.drafts}/"):
            return id.removeprefix(f"{self.settings.drafts}/")
        return max(given, known.path if known else "", key=len)

    def is_unchanged(self, place: Place) -> bool:
        """Told from digests alone, which costs far less than parsing."""
        known, tree = place.known, place.tree
        if known is None or (known.path, known.content.recipe) != (place.path, self._recipe):
            return False
        content = known.content
        self._carried.update(known.folder + path for path in content.inputs)
        if not set(bundled_files(place.path, tree, self._generator)) <= content.inputs.keys():
            return False
        try:
            return (
                digest_of(tree.read(place.path)) == content.source
                and all(self._digest(tree, path) == sum for path, sum in content.inputs.items())
                and not any(map(tree.is_file, content.absent))
                and revisions.has_blob(self._state, content.page)
            )
        except LoopXError:
            return False

    def drafts(self, places: Iterable[Place]) -> Iterator[Draft]:
        for place in places:
            try:
                if cause := bad_name(place.id, place.path):
                    raise LoopXError(cause)
                if not is_page(place.path) and self._generator is not Generator.ANY:
                    raise LoopXError("it is not read: only Markdown and MDX are")
                text = text_of(place.tree.read(place.path))
                item = with_its_files(
                    ContentItem.from_markdown(text, origin=place.id), place, self._generator
                )
            except LoopXError as error:
                self.unreadable(place.id, error)
            else:
                self._carried.update(place.id.removesuffix(place.path) + p for p in item.files)
                yield Draft(place.id, place.path, item, place.tree, place.known)

    def pages(self, drafts: Iterable[Draft]) -> Iterator[Page]:
        for draft in drafts:
            try:
                page = self.page(draft)
            except LoopXError as error:
                self.unreadable(draft.id, error)
            else:
                yield page

    def unreadable(self, id: str, error: LoopXError) -> None:
        known = isinstance(error, UnreadableError) and error.problem
        self.problems.append(known or PageProblem(id, 1, "unreadable", str(error)))

    def page(self, draft: Draft) -> Page:
        """The draft as it will go out. All is set now, so that the owner sees it."""
        saved, item = draft.item.to_markdown(), draft.item.with_metadata(self.settings.front_matter)
        known, laid, due = draft.known, LaidOut(draft.path, item), None
        naming = known.live.content.naming if known and known.live else Naming()
        if self._habits and (naming.path or self._generator is not Generator.ANY):
            laid = lay_out(self._habits, draft.path, item, naming, known.target if known else "")
        if field := front_matter_of(item).get("publish_at"):
            with suppress(ValueError):  # The checks name it, and stop the page there.
                due = schedule.moment(field.value)
        content, blobs = content_of(laid, draft.path)
        sources = (
            content.files if laid.item is item else {p: digest_of(d) for p, d in item.files.items()}
        )
        content = attrs.evolve(
            content,
            source=digest_of(saved),
            sources=None if sources == content.files else sources,
            body_digest=body_digest(item),
            absent=tuple(path for path in wanted_files(draft.path, item) if path not in sources),
            recipe=self._recipe,
            publish_at=due,
            naming=naming,
        )
        return Page(draft.id, draft.path, content, blobs | {content.source: saved})


def content_of(laid: LaidOut, path: str) -> tuple[Content, dict[str, str | bytes]]:
    """What is kept of a page whose source is at `path`, and its blobs."""
    item, page = laid.item, digest_of(laid.item.text)
    files = {key: digest_of(data) for key, data in item.files.items()}
    content = Content(
        title=item.title,
        slug=item.slug,
        hash="",
        body_digest=body_digest(item),
        page=page,
        source=page,
        files=files,
        target="" if laid.target == path else laid.target,
    )
    return content.sealed(), {
        **{files[key]: data for key, data in item.files.items()},
        page: item.text,
    }


def with_its_files(
    item: ContentItem, place: Place, generator: Generator = Generator.ANY
) -> ContentItem:
    wanted = {*wanted_files(place.path, item), *bundled_files(place.path, place.tree, generator)}
    return item.with_files({**gather(place.tree, sorted(wanted)), **item.files}) if wanted else item
