"""What a page newly breaks in a site that builds: its address, its links, and links to it."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import quote, unquote

from loopx_core import some_of

from ..problems import PageProblem
from .candidates import Builds, Candidate, Result
from .locating import name_of
from .output import Destination, Output, Reference, address_of

_LINKING = re.compile(r"\]\(|\]:|href|src|link|url|ref|image", re.I)
_ANCHOR = re.compile(rb"""\s(?:id|name)\s*=\s*(?:"[^"]*|'[^']*|[^\s>]+)""")
_NAMED = 5


class _Target(NamedTuple):
    """What a link can lead to: a built file, or an anchor in one."""

    file: str
    anchor: str = ""


def misplaced(candidate: Candidate, result: Result, builds: Builds) -> Iterator[PageProblem]:
    parcel, old, new = candidate.parcel, result.old, result.new
    if not new:
        if old or not parcel.plan.present:
            advice = "see to its name and date, and that no other page has its address"
            message = f"the site builds, but without {parcel.path}; {advice}"
            yield candidate.problem("left-out", message)
        return
    if old and old not in builds.after.files and parcel.action.keeps_address:
        move = f"{address_of(old)} would move to {address_of(new)}"
        yield candidate.problem("address", f"{move} with no redirect; use `loopx content rename`")
    is_its_own = new == old or (parcel.plan.present and not old) or candidate.is_section
    if builds.before and builds.had(new) and not (is_its_own or builds.before.is_redirect(new)):
        yield candidate.problem("address", f"it would replace the page at {address_of(new)}")


def broken_links(candidate: Candidate, result: Result, builds: Builds) -> Iterator[PageProblem]:
    """Only those that the page's own text makes: the theme's are not its writer's doing."""
    if not (broken := list(_broken(builds.after, result.new))):
        return
    numbered = enumerate(candidate.source.split("\n"), 1)
    lines = [(number, unquote(text)) for number, text in numbered if _LINKING.search(text)]
    known = set()
    if builds.before and result.old:
        known = {_tail(reference.url) for reference, _ in _broken(builds.before, result.old)}
    for reference, destination in broken:
        name, anchor = tail = _tail(reference.url)
        if tail in known or (name in candidate.excused and not destination.file):
            continue
        if line := _line_of(lines, unquote(reference.url), name, anchor):
            kind = "image" if reference.embedded else "link"
            fault = f"#{anchor} matches no heading" if destination.file else " does not exist"
            message = f"{kind} {destination.address}{fault} in the built site"
            yield candidate.problem(kind, message, line)


def losses(
    candidates: Sequence[Candidate], results: Mapping[str, Result], before: Output, after: Output
) -> Iterator[PageProblem]:
    """Other pages' links to a page, a file or a heading that is there no more."""
    lost = {
        target: candidate
        for candidate in candidates
        for target in _lost(candidate, results[candidate.id], before, after)
    }
    if not lost:
        return
    words = {f"#{anchor}" if anchor else name_of(file) for file, anchor in lost}
    spellings = (re.escape(spelling) for word in words for spelling in (word, quote(word, "#")))
    mention = re.compile("|".join(spellings).encode(), re.I)
    own = results[candidates[0].id].new if len(candidates) == 1 else ""
    linking = defaultdict(list)
    for file, markup in after.pages():
        if file == own or file not in before.files or not mention.search(markup):
            continue
        for target in _newly_broken(file, before, after):
            target = target if target in lost else _Target(target.file)
            if target in lost and target.file != file:
                linking[target].append(address_of(file))
    for target, pages in linking.items():
        what = address_of(target.file) + (f"#{target.anchor}" if target.anchor else "")
        named = some_of(list(dict.fromkeys(pages)), _NAMED)
        message = f"{what} would be gone, and is linked from {named}"
        yield lost[target].problem("link", message)


def _lost(candidate: Candidate, result: Result, before: Output, after: Output) -> Iterator[_Target]:
    page = result.old
    if page and page not in after.files:
        yield _Target(page)
    elif page and page == result.new and _may_lose_anchors(page, before, after):
        yield from (_Target(page, gone) for gone in before.anchors(page) - after.anchors(page))
    if removed := {posixpath.basename(key) for key in candidate.parcel.plan.removes}:
        for file in before.files - after.files:
            if not file.endswith(".html") and posixpath.basename(file) in removed:
                yield _Target(file)


def _may_lose_anchors(page: str, before: Output, after: Output) -> bool:
    """A quick look, which spares parsing both versions of most pages."""
    return not set(_ANCHOR.findall(before.read(page))) <= set(_ANCHOR.findall(after.read(page)))


def _newly_broken(file: str, before: Output, after: Output) -> Iterator[_Target]:
    """Where a page's broken links led before. MkDocs respells one that it cannot follow."""
    if tails := {_tail(reference.url) for reference, _ in _broken(after, file)}:
        for reference in before.references(file):
            was = before.follow(file, reference.url) if _tail(reference.url) in tails else None
            if was and was.file and not before.is_broken(was):
                yield _Target(was.file, was.anchor)


def _broken(output: Output, file: str) -> Iterator[tuple[Reference, Destination]]:
    for reference in output.references(file):
        destination = output.follow(file, reference.url)
        if destination and output.is_broken(destination):
            yield reference, destination


def _line_of(lines: Sequence[tuple[int, str]], url: str, name: str, anchor: str) -> int | None:
    """The line that spells the link as the built page does or, failing that, ends as it does."""
    ending = (
        rf"#{re.escape(anchor)}(?![\w-])" if anchor else rf"(?<![\w-]){re.escape(name)}(?![\w-])"
    )
    patterns = (rf"""[(<"' ]{re.escape(url)}(?![\w./#-])""", ending) if name or anchor else ()
    return next((n for pattern in patterns for n, text in lines if re.search(pattern, text)), None)


def _tail(url: str) -> tuple[str, str]:
    """What a link ends in, however the generator has respelled it: a name, and an anchor."""
    path, _, anchor = unquote(url).partition("#")
    last = posixpath.basename(path.partition("?")[0].rstrip("/"))
    return re.sub(r"\.(html|md|markdown|mdx)$", "", last), anchor
