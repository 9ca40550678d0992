"""What every publisher promises."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import attrs

from loopx_core import digest_of

from ..parcels import Parcel
from ..site import Site

Found: TypeAlias = Mapping[str, str | None]
"""The digest of what the target holds, by path; None for a file that is not there."""


@attrs.frozen
class Receipt:
    """`edits` has the digests, before and after, of the other files that were changed."""

    location: str
    edits: Mapping[str, tuple[str, str]] = attrs.field(factory=dict)
    pull: int | None = None


class Publisher(ABC):
    repeatable: bool
    """Whether publishing a parcel twice leaves the same result as publishing it once."""
    local: bool
    """Whether reading back needs no network and runs none of the owner's commands."""

    def site(self) -> Site | None:
        """The site's files, where they can be seen, as they last were without the network."""
        return None

    def fetch(self) -> None:  # noqa: B027
        """Bring `site` up to date."""

    def is_waiting(self, pull: int) -> bool:
        """Whether what was sent in this pull request has yet to be merged or refused."""
        return False

    @abstractmethod
    def publish(self, parcel: Parcel) -> Receipt: ...

    @abstractmethod
    def read_back(self, paths: Sequence[str], slug: str) -> Found | None:
        """Fetch an item's files, of which the page is last. None if there is no way to."""


def found_in(site: Site | None, keys: Iterable[str]) -> Found:
    return {k: digest_of(site.read(k)) if site and site.is_file(k) else None for k in keys}


def edits_in(
    changes: Mapping[str, bytes | None], parcel: Parcel, site: Site
) -> dict[str, tuple[str, str]]:
    others = {key: data for key, data in changes.items() if key not in (parcel.path, *parcel.files)}
    return {
        key: (digest_of(site.read(key)), digest_of(data)) for key, data in others.items() if data
    }


def differences(found: Found, expected: Found) -> tuple[str, ...]:
    def fault(path: str) -> str:
        if expected[path] is None:
            return f"{path} is still there"
        return (
            f"{path} is missing"
            if found[path] is None
            else f"{path} differs from what was approved"
        )

    return tuple(fault(path) for path, digest in found.items() if digest != expected[path])
