"""The rest of a page's life. Each move is a new revision, which the owner must approve."""

import posixpath
from collections.abc import Iterable, Mapping
from urllib.parse import unquote

import attrs

from loopx_core import Kernel, LoopXError, NotFound, digest_of

from . import drafting, revisions
from .examining import Case, Examiner
from .generators import Generator
from .habits import habits_of
from .habits.api import is_index
from .intake import Intake, Place, content_of, with_its_files
from .layout import LaidOut, lay_out, redirect_page
from .observations import Drafted, Page
from .parcels import Parcel, plan_for
from .revisions import Action, Content, Naming, Origin, Revision
from .schemas import ContentItem
from .site import Site
from .trees import is_inside, is_media, is_page, text_of


class Mover:
    """Moves the page of an item or, given only its `path`, one that LoopX did not publish."""

    def __init__(self, kernel: Kernel, item: Revision | None, path: str = "") -> None:
        self._kernel, self._state, self._item = kernel, kernel.state(), item
        self._goal = item.goal if item else None
        self._intake = Intake(self._state, drafting.base_of(self._state), self._goal)
        self._intake.look_again(kernel)
        self._path = item.path if item else path
        self._id = item.id if item else f"{self._intake.settings.drafts}/{path}"
        self._live = item.live if item else None

    def unpublish(self) -> Revision:
        site, present, item = self._on_site("taken off")
        content, blobs = content_of(LaidOut(present, item.with_files({})), self._path)
        drops = _unused(site, present, [*item.files, *self._live_files])
        return self._revision(content, blobs, Action.UNPUBLISH, drops)

    def rename(self, name: str) -> Revision:
        site, present, item = self._on_site("renamed")
        habits, old = habits_of(site), self._live.content.naming if self._live else Naming()
        naming = Naming(_new_path(present, name))
        stubs = tuple(map(habits.stub, old.former))

        def page(naming: Naming) -> tuple[Content, dict[str, str | bytes]]:
            laid = lay_out(habits, present, item, naming, present)
            content, blobs = content_of(laid, self._path)
            return attrs.evolve(content, naming=naming, action=Action.RENAME), blobs

        content, blobs = page(naming)
        if site.is_file(target := content.target or self._path) or habits.present(naming.path):
            raise LoopXError(f"the site already has {target}")
        before, after = self._addresses(attrs.evolve(content, drops=stubs), blobs)
        if not (before and after):
            raise LoopXError(
                "its address cannot be told without building the site, so there would be no "
                "redirect; install the generator, or set content_ops.build"
            )
        former = tuple(
            address for address in dict.fromkeys([*old.former, before]) if address != after
        )
        content, blobs = page(Naming(naming.path, former, after))
        elsewhere = {
            k: d for k, d in self._live_files.items() if k not in item.files and k not in stubs
        }
        content = attrs.evolve(content, files={**elsewhere, **content.files})
        left = [key for key in (*item.files, *self._live_files, *stubs) if key not in content.files]
        return self._revision(content, blobs, Action.RENAME, _unused(site, present, left))

    def roll_back(self, number: int | None) -> Revision:
        """To a revision that was out or, by default, to what the site had before the last one."""
        if self._item is None or self._live is None:
            raise LoopXError("LoopX has not published it, so there is nothing to roll back")
        every = [*revisions.superseded(self._state, self._id), self._item]
        out = {each.live.number: each.live.content for each in every if each.live}
        if number is not None and number not in out:
            raise NotFound(
                f"revision {number} was never out; these were: {', '.join(map(str, out))}"
            )
        if number == self._live.number:
            raise LoopXError(f"revision {number} is the one that is out")
        last = next(each for each in every if each.number == self._live.number)
        content = out[number] if number else self._before(last, out)
        if content is None or content.action is Action.UNPUBLISH:
            return self.unpublish()
        site, drops = self._intake.site, tuple[str, ...]()
        if site:
            added = [
                key
                for key in self._live_files
                if key not in content.files and key not in last.plan.seen
            ]
            stubs = [
                key
                for key in map(habits_of(site).stub, self._live.content.naming.former)
                if key not in content.files
            ]
            drops = _unused(site, self._live.content.target or self._path, [*added, *stubs])
        blobs: dict[str, str | bytes] = {}
        if site and content.naming != self._live.content.naming:
            content, blobs = self._with_redirect(site, attrs.evolve(content, drops=drops))
        return self._revision(content, blobs, Action.ROLL_BACK, drops)

    def _with_redirect(
        self, site: Site, content: Content
    ) -> tuple[Content, dict[str, str | bytes]]:
        """Undoing a rename must not leave the newer address dead: others may link to it by now."""
        kept = (content.page, *content.files.values())
        newer, older = self._addresses(content, {d: revisions.blob(self._state, d) for d in kept})
        naming = content.naming
        if not (newer and older) or newer in (older, *naming.former):
            return content, {}
        habits = habits_of(site)
        page = redirect_page(habits, older)
        return attrs.evolve(
            content,
            files={**content.files, habits.stub(newer): digest_of(page)},
            naming=Naming(naming.path, (*naming.former, newer), older),
        ), {digest_of(page): page}

    def _before(self, last: Revision, out: Mapping[int, Content]) -> Content | None:
        earlier = out.get(max((number for number in out if number < last.number), default=0))
        replaced = last.plan.seen.get(last.plan.present)
        if replaced is None or (earlier and earlier.page == replaced):
            return earlier
        # The site had a page of its own, or one that was edited there. It comes back byte for byte.
        item = ContentItem.from_markdown(text_of(revisions.blob(self._state, replaced)))
        content, _ = content_of(LaidOut(last.plan.present, item), self._path)
        files = {key: digest for key, digest in last.plan.seen.items() if not is_page(key)}
        return attrs.evolve(content, page=replaced, files=files)

    @property
    def _live_files(self) -> Mapping[str, str]:
        return self._live.content.files if self._live else {}

    def _on_site(self, done: str) -> tuple[Site, str, ContentItem]:
        if (site := self._intake.site) is None:
            raise LoopXError(f"a page can be {done} only in a folder, a branch or a pull request")
        out = (self._live.content.target or self._path) if self._live else ""
        present = out if out and site.is_file(out) else habits_of(site).present(self._path)
        if not present:
            raise LoopXError("the site does not have it")
        item = ContentItem.from_markdown(site.text(present), origin=present)
        item = with_its_files(item, Place(self._id, present, site, None), site.generator)
        return site, present, item

    def _addresses(self, content: Content, blobs: Mapping[str, str | bytes]) -> tuple[str, str]:
        """Where the page is served now, and where it would be. Empty if only a build could tell."""
        page = Page(self._id, self._path, content, blobs)
        plan = plan_for(self._intake.site, self._path, content, self._live)
        case = Case(self._id, content, Parcel.of(self._path, content, plan, page.read), None)
        examiner, site = Examiner(self._state, self._intake, self._kernel), self._intake.site
        assert site is not None
        if examiner.no_build:
            habits, parcel = habits_of(site), case.parcel
            before, after = map(ContentItem.from_markdown, (site.text(plan.present), parcel.text))
            return habits.address(plan.present, before), habits.address(parcel.path, after)
        from .building.output import address_of  # Slow to import.

        with examiner.trial([case]) as trial:
            result = trial.results[case.id]
        if failures := [problem for problem in result.problems if problem.rule == "build"]:
            raise LoopXError(failures[0].message)
        return result.old and address_of(result.old), result.new and address_of(result.new)

    def _revision(
        self,
        content: Content,
        blobs: Mapping[str, str | bytes],
        action: Action,
        drops: tuple[str, ...],
    ) -> Revision:
        """It keeps the source of the page that is out, so that its draft is not taken for new."""
        written = self._live.content if self._live else content
        content = attrs.evolve(
            content,
            action=action,
            drops=drops,
            publish_at=None,
            source=written.source,
            sources=written.inputs,
            absent=written.absent,
            recipe=written.recipe,
        ).sealed()
        origin = Origin(
            actor=str(self._state.actor),
            at=self._state.now,
            from_file=bool(self._item and self._item.origin.from_file),
        )
        page = Page(self._id, self._path, content, blobs)
        drafting.follow(self._kernel)
        self._kernel.apply_transition(Drafted(pages=(page,), origin=origin, goal=self._goal))
        return revisions.require(self._kernel.state(), self._id)


def _new_path(present: str, name: str) -> str:
    """A bare name stays in the page's folder, and a bundle stays a bundle."""
    folder, file = posixpath.split(present)
    bundled = is_index(present)
    if "/" not in name:
        name = posixpath.join(posixpath.dirname(folder) if bundled else folder, name)
    path = posixpath.normpath(name)
    if bundled and not is_index(path):
        path = f"{posixpath.splitext(path)[0] if is_page(path) else path}/{file}"
    elif not is_page(path):
        path += posixpath.splitext(file)[1]
    if not is_inside(path):
        raise LoopXError(f"{name!r} is hidden, or outside the folder that gets published")
    return path


def _unused(site: Site, page: str, keys: Iterable[str]) -> tuple[str, ...]:
    """Those of a page's files that nothing else in the site names."""
    keys = [key for key in dict.fromkeys(keys) if site.is_file(key)]
    shared = {key for key in keys if not key.endswith(".html") and not _is_own(site, key, page)}
    used = set()
    for other in site.keys if shared else ():
        if other != page and other not in keys and not is_media(other) and site.is_file(other):
            try:
                text = unquote(site.text(other))
            except LoopXError:
                continue
            used |= {key for key in shared if posixpath.basename(key) in text}
    return tuple(key for key in keys if key not in used)


def _is_own(site: Site, key: str, page: str) -> bool:
    """Whether it is in the page's Hugo bundle."""
    leaf = site.generator is Generator.HUGO and posixpath.basename(page).startswith("index.")
    return leaf and key.startswith(f"{posixpath.dirname(page)}/")
