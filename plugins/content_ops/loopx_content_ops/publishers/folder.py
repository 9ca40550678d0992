"""Publish into a folder of a site."""

from collections.abc import Sequence
from pathlib import Path

from loopx_core import LoopXError, write_atomically

from ..site import Site
from ..trees import Folder
from .base import Found, NotSentError, Parcel, found_in


class FolderPublisher:
    """A location is public evidence, so it names `folder` as it was set, not as it is found."""

    repeatable = local = True

    def __init__(self, project: Path, folder: str) -> None:
        self._folder, self._name = Folder(project / Path(folder).expanduser()), folder

    def site(self) -> Site:
        root = self._folder.root
        return Site.around(Folder(Path(root.anchor)), str(root.relative_to(root.anchor)))

    def publish(self, parcel: Parcel) -> str:
        changes = parcel.changes(found_in(self._folder, parcel.contents))
        try:
            places = {self._folder.locate(path): data for path, data in changes.items()}
        except LoopXError as error:
            raise NotSentError(str(error)) from None
        for file, data in places.items():
            try:
                write_atomically(file, data)
            except OSError as error:
                raise LoopXError(f"cannot write {file}: {error.strerror}") from None
        return str(Path(self._name, parcel.path))

    def read_back(self, paths: Sequence[str], slug: str) -> Found:
        return found_in(self._folder, paths)
