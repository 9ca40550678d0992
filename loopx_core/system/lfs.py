"""Git LFS keeps a file's content outside git's objects, so it must travel on its own."""

import re
from collections.abc import Iterable
from pathlib import Path

from loopx_core.system.checkout import Checkout
from loopx_core.system.files import link_or_copy
from loopx_core.system.repository import Blob, Repository

_POINTER = re.compile(rb"version https://\S+\n(?:ext-.*\n)*oid sha256:([\da-f]{64})\n")
_POINTER_SIZE = 1024


def storage_of(owner: Checkout) -> Path:
    return owner.common_dir / (owner.setting("lfs.storage") or "lfs")


def objects_in(repository: Repository, *revisions: str) -> list[str]:
    """The ids of the LFS files that some commits, as `git log` takes them, add or change."""
    raw = repository.git("log", "--format=", "--raw", "--no-abbrev", "--no-renames", *revisions)
    sides = {Blob(fields[1], fields[3]) for line in raw.split("\n") if (fields := line.split())}
    blobs = sorted(blob for blob in sides if int(blob.mode))
    sized = zip(blobs, repository.sizes(blobs), strict=True)
    contents = repository.read([blob for blob, size in sized if size < _POINTER_SIZE])
    return [pointer[1].decode() for content in contents if (pointer := _POINTER.match(content))]


def copy(ids: Iterable[str], source: Path, target: Path) -> None:
    """Give the storage `target` those of the files that `source` has."""
    for id in ids:
        if has(source, id):
            link_or_copy(source / _path(id), target / _path(id))


def has(storage: Path, id: str) -> bool:
    return (storage / _path(id)).is_file()


def _path(id: str) -> Path:
    return Path("objects", id[:2], id[2:4], id)


def command(owner: Checkout, remote: str, verb: str) -> list[str]:
    """git's arguments to `push` or `fetch` LFS files. LFS wants a remote that has a name."""
    options = ["-c", "lfs.locksverify=false"]
    if not owner.setting(f"remote.{remote}.url"):
        url = owner.remote_url(remote)
        options += ["-c", f"remote.loopx.url={Path(url).as_uri() if url.startswith('/') else url}"]
        remote = "loopx"
    return [*options, "lfs", verb, remote]
