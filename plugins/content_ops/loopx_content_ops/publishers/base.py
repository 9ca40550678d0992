"""What every publisher is given, and what it promises."""

import hashlib
from collections.abc import Mapping
from typing import Protocol, Self

import attrs

from loopx_core import LoopXError

from ..site import Site
from ..trees import Tree, is_inside


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class NotSentError(LoopXError):
    """A failure that certainly published nothing, so trying again is safe."""


@attrs.frozen
class Parcel:
    """One approved revision. `key` is the same on every attempt to publish it."""

    key: str
    path: str
    title: str
    slug: str
    content_hash: str
    text: str
    files: Mapping[str, bytes]
    # Digests, by path, of what this item published before: those may be replaced.
    ours: Mapping[str, str] = attrs.field(factory=dict)
    overwrite: bool = False

    def __attrs_post_init__(self) -> None:
        for path in self.contents:
            if not is_inside(path):
                raise NotSentError(f"{path!r} would lead outside the target")

    @property
    def contents(self) -> dict[str, bytes]:
        """The page comes last, so that it is never out without its images."""
        return {**self.files, self.path: self.text.encode()}

    def changes(self, present: Mapping[str, bytes | None]) -> dict[str, bytes]:
        """What is still to write. Refuses to replace what somebody else put there."""
        changes = {path: data for path, data in self.contents.items() if present[path] != data}
        for path in changes:
            there = present[path]
            if there is not None and not self.overwrite and self.ours.get(path) != digest(there):
                raise NotSentError(
                    f"{path} is on the site with text or data that this item did not publish; "
                    "publish with --overwrite to replace it"
                )
        return changes


@attrs.frozen
class ReadBack:
    """What the target holds now, by path; `None` for a file that is not there."""

    found: Mapping[str, bytes | None]

    @classmethod
    def of(cls, tree: Tree, parcel: Parcel) -> Self:
        return cls({p: tree.read(p) if tree.is_file(p) else None for p in parcel.contents})

    def differences(self, parcel: Parcel) -> list[str]:
        sent = parcel.contents
        return [
            f"{path} is missing" if data is None else f"{path} differs from what was approved"
            for path, data in self.found.items()
            if data != sent[path]
        ]


class Publisher(Protocol):
    @property
    def repeatable(self) -> bool:
        """Whether publishing a parcel twice leaves the same result as publishing it once."""

    def site(self) -> Site | None:
        """The site's present files, where they can be seen without the network."""

    def publish(self, parcel: Parcel) -> str:
        """Send the parcel and say where it is."""

    def read_back(self, parcel: Parcel) -> ReadBack | None:
        """Fetch the parcel's files from the target; `None` if there is no way to."""
