"""The changed files of a review, and the tree of their folders."""

from collections.abc import Iterable

from attrs import define, field, frozen

from loopx_core import FileChange


@frozen
class Entry:
    """A changed file. Its lines load from `source`, and again whenever that differs."""

    anchor: str
    change: FileChange
    source: str
    notes: int

    @property
    def name(self) -> str:
        return self.change.path.rpartition("/")[2]


def by_folder(entries: Iterable[Entry]) -> list[Entry]:
    """In the order of the tree: a folder's own files, and then those of its folders."""
    return sorted(entries, key=lambda entry: (entry.change.path.split("/")[:-1], entry.name))


@define
class Folder:
    name: str = ""
    files: list[Entry] = field(factory=list)
    folders: dict[str, "Folder"] = field(factory=dict)


_DEPTH = 6


def tree(entries: Iterable[Entry]) -> Folder:
    """Folders that hold only one other share a row, as do all below the sixth level."""
    top = Folder()
    for entry in entries:
        folder, names = top, entry.change.path.split("/")[:-1]
        for name in filter(None, [*names[:_DEPTH], "/".join(names[_DEPTH:])]):
            folder = folder.folders.setdefault(name, Folder(name))
        folder.files.append(entry)
    top.folders = {name: _joined(folder) for name, folder in top.folders.items()}
    return top


def _joined(folder: Folder) -> Folder:
    inner = {name: _joined(each) for name, each in folder.folders.items()}
    if len(inner) == 1 and not folder.files:
        [only] = inner.values()
        return Folder(f"{folder.name}/{only.name}", only.files, only.folders)
    return Folder(folder.name, folder.files, inner)
