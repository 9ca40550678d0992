"""The pages that a site is built with, and what the builds say of each."""

import posixpath

import attrs

from ..outline import Link
from ..parcels import Parcel
from ..problems import PageProblem
from ..revisions import Served
from .output import Output


@attrs.frozen
class Candidate:
    """A page to try. `source` is its text as its writer has it, where `links` have their lines.

    `excused` are the names of drafts that it links to and that are not in this build.
    """

    id: str
    parcel: Parcel
    source: str
    links: tuple[Link, ...] = ()
    excused: frozenset[str] = frozenset()
    scheduled: bool = False

    @property
    def is_section(self) -> bool:
        """Hugo makes a section's page whether or not it has a source."""
        return posixpath.basename(self.parcel.path).startswith("_index.")

    def problem(self, rule: str, message: str, line: int = 1) -> PageProblem:
        return PageProblem(self.id, line, rule, message)


@attrs.frozen
class Builds:
    """The site without the candidates, if it builds so, and with them."""

    before: Output | None
    after: Output

    def had(self, file: str) -> bool:
        return self.before is not None and file in self.before.files


@attrs.define
class Result:
    """`old` and `new` are the page's files in the two builds. Each is empty if it has none.

    `shows_text` is false if the layout leaves the page's own text out.
    """

    problems: list[PageProblem] = attrs.field(factory=list)
    old: str = ""
    new: str = ""
    shows_text: bool = False
    served: Served | None = None
