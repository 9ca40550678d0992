"""Objects to work that adds a large file, which would stay in the repository's history for good."""

from collections.abc import Iterator

from attrs import frozen

from loopx_core import Finding, Manifest, Submission

_MB = 1_000_000
_ALL_FILES = 5
_ADVICE = "Delete large files, or have git ignore them, unless they belong in the repository."


@frozen
class Options:
    """`max_mb` is the limit of one file. All that a piece of work adds may be five times that."""

    max_mb: float = 10


class LargeFiles:
    manifest = Manifest(api_version=1, summary="Keeps dumps out of the work", settings=Options)
    screens = True

    def verify(self, work: Submission) -> Iterator[Finding]:
        limit = work.settings.table("large_files", Options).max_mb * _MB
        moved = {change.old.id for change in work.changes if change.old}
        changes = [c for c in work.changes if c.new and c.new.id not in moved]
        sizes = work.sizes([change.new for change in changes])
        if sum(sizes) <= limit:
            return
        olds = work.sizes([change.old for change in changes])
        rest = 0
        for change, old, new in zip(changes, olds, sizes, strict=True):
            if new > limit >= old or new - old > limit:
                message = f"This file has {new / _MB:,.1f} MB, and the limit is {limit / _MB:g} MB."
                yield Finding("large_file", message, path=change.path, advice=_ADVICE)
            else:
                rest += new - old
        if rest > limit * _ALL_FILES:
            message = f"The work adds {rest / _MB:,.0f} MB in {len(changes):,} files."
            yield Finding("large_file", message, advice=_ADVICE)
