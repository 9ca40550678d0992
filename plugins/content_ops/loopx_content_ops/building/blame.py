"""Says which pages made a build fail, and on which line, from what the generator printed."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ..problems import PageProblem
from .candidates import Candidate
from .output import Output
from .workshop import BuildFailed

_SHOWN = 5
_QUOTED = re.compile(r"""(?<=["'`])[^"'`\s]+(?=["'`])""")


def blame(
    candidates: Sequence[Candidate], failure: BuildFailed, before: Output | None
) -> list[PageProblem]:
    """The problems of those that the errors point to or, if they point to none, of all."""
    quoting = defaultdict(list)
    for complaint in failure.complaints:
        for address in _QUOTED.findall(complaint):
            quoting[_bare(address)].append(complaint)
    problems = [p for each in candidates for p in _own_faults(each, failure, quoting, before)]
    what = "does not build with it" if before else "does not build, with it or without"
    return problems or [_failure(each, str(failure), what=what) for each in candidates]


def _own_faults(
    candidate: Candidate,
    failure: BuildFailed,
    quoting: Mapping[str, list[str]],
    before: Output | None,
) -> Iterator[PageProblem]:
    """An error points to a page by its path, or by a link of its own that leads nowhere."""
    path = re.compile(rf"(?<![\w-]){re.escape(candidate.parcel.path)}(?::(\d+))?")
    naming = [error for error in failure.complaints or [str(failure)] if path.search(error)]
    for link in candidate.links:
        address = _bare(link.url)
        is_dead = before and address.startswith("/") and not before.file_at(address)
        if is_dead and (errors := quoting.get(address)):
            kind = "image" if link.embedded else "link"
            yield candidate.problem(kind, f"{kind} {link.url} stops the build", link.line)
            yield _failure(candidate, (naming or errors)[0], link.line)
            return
    if naming:
        error = "\n".join(naming[:_SHOWN])
        line = next(filter(None, path.findall(error)), 1)
        # Front matter that was added for the site would shift the generator's lines.
        same_lines = candidate.source.rstrip().count("\n") + 1 == candidate.parcel.text.count("\n")
        yield _failure(candidate, error, int(line) if same_lines else 1)


def _failure(
    candidate: Candidate, error: str, line: int = 1, what: str = "does not build with it"
) -> PageProblem:
    indented = error.replace("\n", "\n  ")
    return candidate.problem("build", f"the site {what}:\n  {indented}", line)


def _bare(address: str) -> str:
    return address.partition("#")[0].rstrip("/")
