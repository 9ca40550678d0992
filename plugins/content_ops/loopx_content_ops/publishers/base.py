"""What every publisher is given, and what it promises."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Protocol, TypeAlias

import attrs

from loopx_core import LoopXError, digest_of

from ..site import Site
from ..trees import Tree, is_inside

Found: TypeAlias = Mapping[str, str | None]
"""The digest of what the target holds, by path; None for a file that is not there."""


class NotSentError(LoopXError):
    """A failure that certainly published nothing, so trying again is safe."""


@attrs.frozen(kw_only=True)
class Parcel:
    """One approved revision. `key` is the same on every try, until one is known to have worked.

    `ours` are the digests of what this item sent before: those may be replaced.
    """

    key: str
    path: str
    title: str
    slug: str
    content_hash: str
    text: str
    files: Mapping[str, bytes]
    ours: Collection[str] = ()
    overwrite: bool = False

    def __attrs_post_init__(self) -> None:
        for path in self.contents:
            if not is_inside(path):
                raise NotSentError(f"{path!r} would lead outside the target")

    @property
    def contents(self) -> dict[str, bytes]:
        """The page comes last, so that it is never out without its images."""
        return {**self.files, self.path: self.text.encode()}

    def changes(self, present: Found) -> dict[str, bytes]:
        """What is still to write. Refuses to replace what somebody else put there."""
        changes = {p: data for p, data in self.contents.items() if present[p] != digest_of(data)}
        for path in changes:
            if present[path] and present[path] not in self.ours and not self.overwrite:
                raise NotSentError(
                    f"the site has a {path} that this item did not publish; "
                    "publish with --overwrite to replace it"
                )
        return changes


def found_in(tree: Tree | None, paths: Iterable[str]) -> Found:
    return {p: digest_of(tree.read(p)) if tree and tree.is_file(p) else None for p in paths}


def differences(found: Found, expected: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(
        f"{path} is missing" if digest is None else f"{path} differs from what was approved"
        for path, digest in found.items()
        if digest != expected[path]
    )


class Publisher(Protocol):
    @property
    def repeatable(self) -> bool:
        """Whether publishing a parcel twice leaves the same result as publishing it once."""

    @property
    def local(self) -> bool:
        """Whether reading back needs no network and runs none of the owner's commands."""

    def site(self) -> Site | None:
        """The site's present files, where they can be seen without the network."""

    def publish(self, parcel: Parcel) -> str:
        """Send the parcel and say where it is."""

    def read_back(self, paths: Sequence[str], slug: str) -> Found | None:
        """Fetch an item's files, of which the page is last. None if there is no way to."""
