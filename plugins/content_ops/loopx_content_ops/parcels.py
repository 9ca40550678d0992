"""What publishing a revision does to a site: the files that it writes, removes and edits."""

import posixpath
from collections.abc import Callable, Collection, Mapping
from urllib.parse import unquote

import attrs

from loopx_core import LoopXError, digest_of

from .habits import habits_of
from .habits.api import stem_of
from .revisions import Action, Content, Plan, Publication
from .site import Site
from .trees import is_inside, is_media


class NotSentError(LoopXError):
    """A failure that certainly published nothing, so trying again is safe."""


@attrs.frozen(kw_only=True)
class Parcel:
    """One revision, ready to go. `key` is the same on every try, until one is known to have worked.

    `ours` are the digests of what this item sent before: those may be replaced.
    """

    key: str = ""
    path: str
    title: str
    slug: str
    content_hash: str
    text: str
    files: Mapping[str, bytes]
    action: Action = Action.WRITE
    plan: Plan = Plan()
    navigation: bool = True
    ours: Collection[str] = ()
    overwrite: bool = False

    @classmethod
    def of(cls, path: str, content: Content, plan: Plan, read: Callable[[str], bytes]) -> "Parcel":
        return cls(
            path=content.target or path,
            title=content.title,
            slug=content.slug,
            content_hash=content.hash,
            text=read(content.page).decode(),
            files={key: read(digest) for key, digest in content.files.items()},
            action=content.action,
            plan=plan,
        )

    @property
    def gone(self) -> bool:
        return self.action is Action.UNPUBLISH

    @property
    def subject(self) -> str:
        return f"{self.action.verb} {self.title}"

    @property
    def contents(self) -> dict[str, bytes]:
        """For a target that is no site of files. The page comes last, after its images."""
        for path in (*self.files, self.path):
            if not is_inside(path):
                raise NotSentError(f"{path!r} would lead outside the target")
        return {**self.files, self.path: self.text.encode()}

    def writes(self, site: Site) -> dict[str, bytes | None]:
        """Every file's new content, or None to remove it, in an order that breaks no link."""
        page = {} if self.gone else {self.path: self.text.encode()}
        edits = {
            key: text.encode(errors="surrogateescape") for key, text in self.edits(site).items()
        }
        return {**self.files, **page, **edits, **dict.fromkeys(self.plan.removes)}

    def edits(self, site: Site) -> dict[str, str]:
        """The navigation, and other pages' links, made afresh: other pages go out too."""
        habits, old = habits_of(site), self.plan.present
        new = "" if self.gone else self.path
        edits = habits.listed(old, new, self.title) if self.navigation or old else {}
        if old and new and old != new:
            for page in site.pages():
                if page in (old, new) or stem_of(old) not in unquote(text := site.text(page)):
                    continue
                if (edited := habits.following(text, page, old, new)) != text:
                    edits[page] = edited
        return edits

    def changes(self, site: Site) -> dict[str, bytes | None]:
        """What is still to do. Refuses to replace or remove what the owner has not seen."""
        changes = {}
        own = {self.path, *self.files, *self.plan.removes}
        for key, data in self.writes(site).items():
            try:
                site.path(key)
                there = site.read(key) if site.is_file(key) else None
            except LoopXError as error:
                raise NotSentError(str(error)) from None
            if there == data:
                continue
            if there is not None and key in own:
                self._require_known(key, digest_of(there))
            changes[key] = data
        return changes

    def _require_known(self, key: str, digest: str) -> None:
        # A script or a style that a draft links to may be the site's own, under the same name.
        shown = key not in self.files or is_media(key) or self.action is not Action.WRITE
        if self.overwrite or digest in self.ours or (shown and self.plan.seen.get(key) == digest):
            return
        again = "`loopx content submit` it again to see the difference, or " if shown else ""
        raise NotSentError(
            f"the site has a {posixpath.normpath(key)} that you have not seen replaced; "
            f"{again}publish with --overwrite to replace it"
        )


def plan_for(site: Site | None, path: str, content: Content, live: Publication | None) -> Plan:
    """What the site has now in the places that this content touches."""
    target = content.target or path
    if site is None:
        return Plan()
    out = (live.content.target or path) if live else ""
    present = out if out and site.is_file(out) else habits_of(site).present(path)
    present = present or (target if site.is_file(target) else "")
    gone = content.action is Action.UNPUBLISH
    removes = [key for key in content.drops if site.is_file(key)]
    if present and (gone or present != target):
        removes.append(present)
    touched = filter(site.is_file, dict.fromkeys([target, *content.files, *removes]))
    return Plan(present, tuple(removes), {key: digest_of(site.read(key)) for key in touched})
