"""Publish into a folder of a site."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from loopx_core import LoopXError, fault_point

from ..parcels import NotSentError, Parcel
from ..settings import ContentSettings
from ..site import Site
from ..trees import Folder
from .base import Found, Publisher, Receipt, edits_in, found_in


class FolderPublisher(Publisher):
    """A location is public evidence, so it names `folder` as it was set, not as it is found."""

    repeatable = local = True

    def __init__(self, project: Path, settings: ContentSettings, journal: Path) -> None:
        self._folder, self._name = (
            Folder(project / Path(settings.folder).expanduser()),
            settings.folder,
        )
        self._generator, self._journal = settings.generator, journal
        self._drafts = project.resolve() / settings.drafts

    def site(self) -> Site:
        """Its tree is the repository around it, or else the folder that has its configuration."""
        folder = self._folder.root
        top = next(
            (above for above in (folder, *folder.parents) if (above / ".git").exists()), None
        )
        if top is None:
            anchor = Path(folder.anchor)
            top = anchor / Site.around(Folder(anchor), str(folder.relative_to(anchor))).root
        drafts = str(self._drafts.relative_to(top)) if self._drafts.is_relative_to(top) else ""
        return Site.around(Folder(top), str(folder.relative_to(top)), self._generator, drafts)

    def publish(self, parcel: Parcel) -> Receipt:
        from .undo import change_all

        site = self.site()
        changes = parcel.changes(site)
        edits, root = edits_in(changes, parcel, site), Folder(site.tree.home / site.root)
        try:
            files = {
                root.locate(site.from_root(key))
                if key.startswith("../")
                else self._folder.locate(key): data
                for key, data in changes.items()
            }
            if files:
                change_all(files, self._journal, lambda: fault_point("content.writing"))
        except LoopXError as error:
            raise NotSentError(str(error)) from None
        except OSError as error:
            raise NotSentError(f"cannot write {error.filename}: {error.strerror}") from None
        return Receipt(str(Path(self._name, parcel.path)), edits)

    def read_back(self, paths: Sequence[str], slug: str) -> Found:
        return found_in(self._site, paths)

    @cached_property
    def _site(self) -> Site:
        return self.site()
