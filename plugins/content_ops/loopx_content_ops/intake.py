"""Reading pages from the disk: where each belongs, and whether it changed."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import attrs

from loopx_core import LoopXError, State, digest_of

from . import revisions, schedule
from .checks import Checker, Draft, body_digest
from .links import gather, wanted_files
from .observations import Page
from .problems import PageProblem, UnreadableError
from .publishers import publisher_for
from .revisions import Content, Revision
from .schemas import ContentItem, front_matter_of
from .settings import ContentSettings, settings_for
from .transitions import bad_name
from .trees import Folder, Tree, text_of


@attrs.frozen
class Place:
    """Where a page is: at `path` in `tree`. `known` is its item, if it has one."""

    id: str
    path: str
    tree: Tree
    known: Revision | None


class Intake:
    """Reads for one goal, or for the project. Ids are paths from `base`.

    What cannot be read is left out and added to `problems`.
    """

    def __init__(self, state: State, base: Path, goal: str | None = None) -> None:
        self._state, self._base = state, os.path.join(base.resolve(), "")  # noqa: PTH118
        self.settings = settings_for(state, goal)
        self.problems: list[PageProblem] = []
        self.folder = cache(lambda folder: Folder(base / folder))
        self._digest = cache(lambda tree, path: digest_of(tree.read(path)))
        self._recipe = _recipe(self.settings)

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
                pages = Folder(given).pages(self._unlisted)
                found = [(f"{top}/{path}" if top else path, path) for path in pages]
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
        try:
            return (
                digest_of(tree.read(place.path)) == content.source
                and all(self._digest(tree, path) == sum for path, sum in content.files.items())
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
                text = text_of(place.tree.read(place.path))
                item = with_its_files(ContentItem.from_markdown(text, origin=place.id), place)
            except LoopXError as error:
                self._unreadable(place.id, error)
            else:
                yield Draft(place.id, place.path, item, place.tree)

    def pages(self, drafts: Iterable[Draft]) -> Iterator[Page]:
        for draft in drafts:
            try:
                page = self.page(draft)
            except LoopXError as error:
                self._unreadable(draft.id, error)
            else:
                yield page

    def _unreadable(self, id: str, error: LoopXError) -> None:
        known = isinstance(error, UnreadableError) and error.problem
        self.problems.append(known or PageProblem(id, 1, "unreadable", str(error)))

    def page(self, draft: Draft) -> Page:
        """The draft as it will go out. Front matter is set now, so that the owner sees it."""
        saved, item = draft.item.to_markdown(), draft.item.with_metadata(self.settings.front_matter)
        files = {path: digest_of(data) for path, data in item.files.items()}
        due = None
        if field := front_matter_of(item).get("publish_at"):
            with suppress(ValueError):  # The checks name it, and stop the page there.
                due = schedule.moment(field.value)
        content = Content(
            title=item.title,
            slug=item.slug,
            hash=item.content_hash,
            body_digest=body_digest(item),
            page=digest_of(item.text),
            source=digest_of(saved),
            files=files,
            absent=tuple(path for path in wanted_files(draft.path, item) if path not in files),
            recipe=self._recipe,
            publish_at=due,
        )
        blobs: dict[str, str | bytes] = {files[path]: data for path, data in item.files.items()}
        blobs |= {content.page: item.text, content.source: saved}
        return Page(draft.id, draft.path, content, blobs)

    def check(self, drafts: Iterable[Draft]) -> list[PageProblem]:
        """All that is wrong with these drafts, and whatever could not be read."""
        checker, found = self.checker(), []
        for draft in drafts:
            found += checker.problems(draft)
            try:
                draft.item.with_metadata(self.settings.front_matter)
            except LoopXError as error:
                self._unreadable(draft.id, error)
        return sorted(self.problems + found)

    def checker(self) -> Checker:
        publisher = publisher_for(self._state, self.settings)
        published = partial(revisions.published_as, self._state)
        return Checker(self.settings, publisher.site() if publisher else None, published)


def with_its_files(item: ContentItem, place: Place) -> ContentItem:
    wanted = wanted_files(place.path, item)
    return item.with_files({**gather(place.tree, wanted), **item.files}) if wanted else item


def _recipe(settings: ContentSettings) -> str:
    return digest_of(json.dumps(settings.front_matter))[:16] if settings.front_matter else ""
