"""Publish into a folder of a site."""

from pathlib import Path

from loopx_core import LoopXError, write_atomically

from ..site import Site
from ..trees import Folder
from .base import NotSentError, Parcel, ReadBack


class FolderPublisher:
    repeatable = True

    def __init__(self, folder: Path) -> None:
        self._folder = Folder(folder)

    def site(self) -> Site:
        root = self._folder.root
        return Site.around(Folder(Path(root.anchor)), str(root.relative_to(root.anchor)))

    def publish(self, parcel: Parcel) -> str:
        changes = parcel.changes(self.read_back(parcel).found)
        try:
            places = {self._folder.locate(path): data for path, data in changes.items()}
        except LoopXError as error:
            raise NotSentError(str(error)) from None
        for file, data in places.items():
            try:
                write_atomically(file, data)
            except OSError as error:
                raise LoopXError(f"cannot write {file}: {error.strerror}") from None
        return str(self._folder.root / parcel.path)

    def read_back(self, parcel: Parcel) -> ReadBack:
        return ReadBack.of(self._folder, parcel)
