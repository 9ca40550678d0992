"""Finds which file of a built site a page became."""

import re
import secrets
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..habits.api import stem_of
from .candidates import Builds, Candidate
from .output import Output


class _Holder(NamedTuple):
    """A built file that has a page's mark, among `marks` in all."""

    file: str
    marks: int
    title: bytes


class Marker:
    """Adds a word to the end of each page in the scratch copy, and looks for it in the output.

    So permalinks, slugs and plugins need not be understood.
    """

    def __init__(self, candidates: Sequence[Candidate]) -> None:
        self._candidates = list(candidates)
        self._numbers = {candidate.id: number for number, candidate in enumerate(candidates)}
        self._word = f"loopx{secrets.token_hex(6)}n"
        self.pattern = re.compile(rf"{self._word}(\d+)x")

    def marked(self, page: bytes, candidate: Candidate) -> bytes:
        return page + f"\n\n{self._word}{self._numbers[candidate.id]}x\n".encode()

    def find(self, output: Output, builds: Builds) -> dict[str, str]:
        """Each page's file, by id. A list of posts may repeat a page, so the likeliest is taken."""
        found = {}
        for number, holders in self._holders(output).items():
            candidate = self._candidates[number]
            parcel, names = candidate.parcel, _names(candidate)
            named, titled, *_, file = max(
                (name_of(file) in names, parcel.title.encode() in title, -marks, -len(file), file)
                for file, marks, title in holders
            )
            # A page that was there, under another name and title, only lists the new one.
            only_lists_it = builds.had(file) and not parcel.plan.present
            if named or titled or not only_lists_it:
                found[candidate.id] = file
        return found

    def _holders(self, output: Output) -> dict[int, list[_Holder]]:
        holders = defaultdict(list)
        pattern = re.compile(self.pattern.pattern.encode())
        for file, markup in output.pages():
            numbers = {n for n in map(int, pattern.findall(markup)) if n < len(self._candidates)}
            title = re.search(rb"(?is)<title[^>]*>([^<]*)", markup) if numbers else None
            for number in numbers:
                holders[number].append(_Holder(file, len(numbers), title[1] if title else b""))
        return holders


def by_name(candidate: Candidate, builds: Builds, old: str) -> str:
    """A layout may show none of a page's text. It is then known by its name."""
    names, folders = _names(candidate), candidate.parcel.path.split("/")[:-1]
    may_be_old = candidate.is_section or (candidate.parcel.plan.present and not old)
    ranked = [
        (sum(folder in file.split("/") for folder in folders), -len(file), file)
        for file in builds.after.files
        if file.endswith(".html") and (may_be_old or not builds.had(file))
        if name_of(file) in names
    ]
    return max(ranked)[-1] if ranked else ""


def name_of(path: str) -> str:
    """The same for a page's source and for its file in the output, as far as names go."""
    return re.sub(r"^\d{4}-\d\d?-\d\d?-", "", stem_of(path)).lower().replace(" ", "-")


def _names(candidate: Candidate) -> set[str]:
    parcel = candidate.parcel
    paths = filter(None, (parcel.path, parcel.plan.present))
    return {*map(name_of, paths), *filter(None, [parcel.slug.lower()])}
