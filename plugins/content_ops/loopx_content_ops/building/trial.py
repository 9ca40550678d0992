"""Builds a site without some parcels and with them, and finds what they newly broke."""

import posixpath
import re
import secrets
from collections.abc import Iterator, Sequence
from urllib.parse import quote, unquote

import attrs

from loopx_core import digest_of

from ..habits.api import stem_of
from ..parcels import Parcel
from ..problems import PageProblem
from ..revisions import Served
from ..site import Site
from ..trees import Overlay, text_of
from .output import Destination, Output, Reference, address_of
from .workshop import BuildFailed, Workshop

_LINKING = re.compile(r"\]\(|\]:|href|src|link|url|ref|image", re.I)
_ANCHOR = re.compile(rb"""\s(?:id|name)\s*=\s*(?:"[^"]*|'[^']*|[^\s>]+)""")
_REMEMBERED, _NAMED = 12, 5


@attrs.frozen
class Entrant:
    """`source` is the page as its writer has it, for line numbers.

    `excused` are the names of drafts that it links to and that are not in this build.
    """

    id: str
    parcel: Parcel
    source: str
    excused: frozenset[str] = frozenset()
    scheduled: bool = False


@attrs.define
class Result:
    """`old` and `new` are the page's files in the two builds. Each is empty if it has none."""

    problems: list[PageProblem] = attrs.field(factory=list)
    old: str = ""
    new: str = ""
    served: Served | None = None


class Trial:
    """A page is found in the output by a word that is added to its end in the scratch copy.

    So permalinks, slugs and plugins need not be understood.
    """

    def __init__(self, workshop: Workshop, site: Site, entrants: Sequence[Entrant]) -> None:
        self._workshop, self._site, self._entrants = workshop, site, list(entrants)
        self._word = f"loopx{secrets.token_hex(6)}n"
        self._numbers = {entrant.id: number for number, entrant in enumerate(entrants)}
        self._future = any(entrant.scheduled for entrant in entrants)
        self.mark = re.compile(rf"{self._word}(\d+)x")
        self.results = {entrant.id: Result() for entrant in entrants}
        self.before: Output | None = None
        self.after: Output | None = None

    def run(self, *, describe: bool) -> None:
        """With `describe`, each result also says how to know its page once it is served."""
        broken_already = self._build_before()
        while self._entrants and self.after is None:
            try:
                self.after = self._workshop.build(self._writes(), future=self._future)
            except BuildFailed as failure:
                self._blame(failure, broken_already)
        if (after := self.after) is None:
            return
        old = self._find(self.before) if self.before else {}
        new = self._find(after)
        for entrant in self._entrants:
            result = self.results[entrant.id]
            result.old = old.get(entrant.id, "")
            if not entrant.parcel.gone:
                result.new = new.get(entrant.id) or self._by_name(entrant, after)
                result.problems += self._misplaced(entrant, result, after)
            if result.new:
                result.problems += self._broken_links(entrant, result, after)
            if describe:
                result.served = self._served(entrant, result, after)
        if self.before:
            self._blame_for_losses(self.before, after)

    def _build_before(self) -> str:
        """Returns the generator's error, if the site does not build as it is."""
        present = {e.parcel.plan.present: e for e in self._entrants if e.parcel.plan.present}
        marked = {key: self._marked(self._site.read(key), e) for key, e in present.items()}
        try:
            self.before = self._workshop.build(marked, future=self._future)
        except BuildFailed as failure:
            return str(failure)
        return ""

    def _marked(self, page: bytes, entrant: Entrant) -> bytes:
        return page + f"\n\n{self._word}{self._numbers[entrant.id]}x\n".encode()

    def _writes(self) -> dict[str, bytes | None]:
        """Each parcel edits the navigation as the one before it left that."""
        writes: dict[str, bytes | None] = {}
        paths: dict[str, bytes | None] = {}
        site = attrs.evolve(self._site, tree=Overlay(self._site.tree, paths))
        for entrant in self._entrants:
            for key, data in entrant.parcel.writes(site).items():
                writes[key] = paths[site.path(key)] = data
        for entrant in self._entrants:
            if page := writes.get(entrant.parcel.path):
                writes[entrant.parcel.path] = self._marked(page, entrant)
        return writes

    def _blame(self, failure: BuildFailed, broken_already: str) -> None:
        """Those that the generator names drop out, and the rest are built again."""
        named = {}
        for entrant in self._entrants:
            names = re.compile(rf"(?<![\w-]){re.escape(entrant.parcel.path)}").search
            if own := list(filter(names, failure.complaints)):
                named[entrant.id] = "\n".join(own[:_NAMED])
            elif names(str(failure)) and not failure.complaints:
                named[entrant.id] = str(failure)
        what = "the site does not build with it"
        if broken_already and not named:
            what = "the site does not build, with it or without"
        for entrant in (e for e in self._entrants if not named or e.id in named):
            error = self.mark.sub("", named.get(entrant.id) or str(failure))
            place = re.search(rf"{re.escape(entrant.parcel.path)}:(\d+)", error)
            exact = entrant.source.rstrip().count("\n") + 1 == entrant.parcel.text.count("\n")
            line = int(place[1]) if place and exact else 1
            message = f"{what}:\n  " + error.replace("\n", "\n  ")
            self.results[entrant.id].problems.append(
                PageProblem(entrant.id, line, "build", message)
            )
        self._entrants = [e for e in self._entrants if named and e.id not in named]

    def _find(self, output: Output) -> dict[str, str]:
        """A list of posts may repeat a page's whole text, so the likeliest holder is taken."""
        holders: dict[int, list[tuple[str, int, bytes]]] = {}
        mark = re.compile(self.mark.pattern.encode())
        for file, markup in output.pages():
            numbers = set(map(int, mark.findall(markup)))
            title = re.search(rb"(?is)<title[^>]*>([^<]*)", markup) if numbers else None
            for number in numbers:
                holders.setdefault(number, []).append(
                    (file, len(numbers), title[1] if title else b"")
                )
        found = {}
        for entrant in self._entrants:
            parcel = entrant.parcel
            names = _names(parcel)
            ranked = [
                (_name(file) in names, parcel.title.encode() in title, -marks, -len(file), file)
                for file, marks, title in holders.get(self._numbers[entrant.id], ())
            ]
            if not ranked:
                continue
            named, titled, *_, file = max(ranked)
            # A page that was there, under another name and title, only lists the new one.
            listing = self.before and file in self.before.files and not parcel.plan.present
            if named or titled or not listing:
                found[entrant.id] = str(file)
        return found

    def _by_name(self, entrant: Entrant, after: Output) -> str:
        """A layout may show none of a page's text. It is then known by its name."""
        names, folder = _names(entrant.parcel), entrant.parcel.path.split("/")[:-1]
        had = self.before.files if self.before else set()
        updated = entrant.parcel.plan.present and not self.results[entrant.id].old
        section = posixpath.basename(entrant.parcel.path).startswith("_index.")
        files = (
            f for f in after.files if f.endswith(".html") and (updated or section or f not in had)
        )
        ranked = [
            (sum(part in f.split("/") for part in folder), -len(f), f)
            for f in files
            if _name(f) in names
        ]
        return max(ranked)[-1] if ranked else ""

    def _misplaced(self, entrant: Entrant, result: Result, after: Output) -> Iterator[PageProblem]:
        parcel, had = entrant.parcel, self.before.files if self.before else set()
        if not result.new:
            if result.old or not parcel.plan.present:
                cause = "see to its name and date, and that no other page has its address"
                yield PageProblem(
                    entrant.id,
                    1,
                    "left-out",
                    f"the site builds, but without {parcel.path}; {cause}",
                )
            return
        if result.old and result.old not in after.files:
            move = f"{address_of(result.old)} would move to {address_of(result.new)}"
            if parcel.action.keeps_address:
                yield PageProblem(
                    entrant.id, 1, "address", f"{move} with no redirect; use `loopx content rename`"
                )
        section = posixpath.basename(parcel.path).startswith("_index.")
        own = result.new == result.old or (parcel.plan.present and not result.old)
        if (
            self.before
            and result.new in had
            and not (own or section or self.before.is_redirect(result.new))
        ):
            yield PageProblem(
                entrant.id, 1, "address", f"it would replace the page at {address_of(result.new)}"
            )

    def _broken_links(
        self, entrant: Entrant, result: Result, after: Output
    ) -> Iterator[PageProblem]:
        """Only those that the page's own text makes: the theme's are not its writer's doing."""
        if not (broken := list(_broken(after, result.new))):
            return
        lines = [
            (n, unquote(s))
            for n, s in enumerate(entrant.source.split("\n"), 1)
            if _LINKING.search(s)
        ]
        known = set()
        if self.before and result.old:
            known = {_tail(reference.url) for reference, _ in _broken(self.before, result.old)}
        for reference, destination in broken:
            name, anchor = tail = _tail(reference.url)
            if tail in known or (name in entrant.excused and not destination.file):
                continue
            if line := _line_of(lines, unquote(reference.url), name, anchor):
                kind = "image" if reference.embedded else "link"
                fault = "matches no heading" if destination.file else "does not exist"
                shown = destination.address + (f"#{anchor}" if destination.file else "")
                yield PageProblem(
                    entrant.id, line, kind, f"{kind} {shown} {fault} in the built site"
                )

    def _blame_for_losses(self, before: Output, after: Output) -> None:
        """Other pages' links to a page, a file or a heading that is there no more."""
        lost: dict[tuple[str, str], Entrant] = {}
        for entrant in self._entrants:
            result = self.results[entrant.id]
            if result.old and result.old not in after.files:
                lost[result.old, ""] = entrant
            elif (
                result.old and result.old == result.new and _may_lose_anchors(result, before, after)
            ):
                gone = before.anchors(result.old) - after.anchors(result.new)
                lost |= {(result.old, anchor): entrant for anchor in gone}
            removed = {posixpath.basename(key) for key in entrant.parcel.plan.removes}
            for file in before.files - after.files if removed else ():
                if not file.endswith(".html") and posixpath.basename(file) in removed:
                    lost[file, ""] = entrant
        if not lost:
            return
        words = {f"#{anchor}" if anchor else _name(file) for file, anchor in lost}
        mention = re.compile(
            "|".join(re.escape(w) for word in words for w in (word, quote(word, "#"))).encode(),
            re.I,
        )
        own, linking = (
            {result.new for result in self.results.values()},
            dict[tuple[str, str], list[str]](),
        )
        for file, markup in after.pages():
            if (
                file in before.files
                and (file not in own or len(self._entrants) > 1)
                and mention.search(markup)
            ):
                for place in self._newly_broken(file, before, after):
                    if key := next(
                        (k for k in (place, (place[0], "")) if k in lost and place[0] != file), None
                    ):
                        linking.setdefault(key, []).append(address_of(file))
        for (file, anchor), pages in linking.items():
            entrant, named = lost[file, anchor], list(dict.fromkeys(pages))
            what = address_of(file) + (f"#{anchor}" if anchor else "")
            more = f" and {len(named) - _NAMED} more" if len(named) > _NAMED else ""
            message = f"{what} would be gone, and is linked from {', '.join(named[:_NAMED])}{more}"
            self.results[entrant.id].problems.append(PageProblem(entrant.id, 1, "link", message))

    @staticmethod
    def _newly_broken(file: str, before: Output, after: Output) -> Iterator[tuple[str, str]]:
        """Where a page's broken links led before. MkDocs respells one that it cannot follow."""
        if tails := {_tail(reference.url) for reference, _ in _broken(after, file)}:
            for reference in before.references(file):
                was = before.follow(file, reference.url) if _tail(reference.url) in tails else None
                if was and was.file and not before.is_broken(was):
                    yield was.file, was.anchor

    def _served(self, entrant: Entrant, result: Result, after: Output) -> Served | None:
        if not result.new:
            return (
                Served(address=address_of(result.old), gone=True)
                if result.old and entrant.parcel.gone
                else None
            )
        now = self._own_paragraphs(after, result.new, entrant.parcel.text)
        references = (
            after.follow(result.new, r.url, own_host=True)
            for r in after.references(result.new)
            if r.embedded
        )
        carried = {posixpath.basename(key) for key in entrant.parcel.files}
        images = [
            d.address for d in references if d and d.file and posixpath.basename(d.file) in carried
        ]
        then = []
        if self.before and result.old:
            then = self._own_paragraphs(
                self.before, result.old, text_of(self._site.read(entrant.parcel.plan.present))
            )
        return Served(
            address=address_of(result.new),
            shows=tuple(sorted(now, key=set(then).__contains__)[:_REMEMBERED]),
            lacks=tuple(digest for digest in then if digest not in now)[:_REMEMBERED],
            images=tuple(images[:_REMEMBERED]),
            former=address_of(result.old)
            if result.old not in ("", result.new) and result.old in after.files
            else "",
        )

    def _own_paragraphs(self, output: Output, file: str, source: str) -> list[str]:
        """Digests of the paragraphs whose words are the page's own, and so not a date or a menu."""
        words = " ".join(re.findall(r"\w+", source))
        texts = (text for text in output.paragraphs(file) if not self.mark.search(text))
        own = (
            text
            for text in texts
            if len(start := re.findall(r"\w+", text)[:3]) == 3 and " ".join(start) in words
        )
        return list(dict.fromkeys(digest_of(text)[:12] for text in own))


def _may_lose_anchors(result: Result, before: Output, after: Output) -> bool:
    """A quick look, which spares parsing both versions of most pages."""
    old, new = _ANCHOR.findall(before.read(result.old)), _ANCHOR.findall(after.read(result.new))
    return not set(old) <= set(new)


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


def _name(path: str) -> str:
    """The same for a page's source and for its file in the output, as far as names go."""
    return re.sub(r"^\d{4}-\d\d?-\d\d?-", "", stem_of(path)).lower().replace(" ", "-")


def _names(parcel: Parcel) -> set[str]:
    paths = filter(None, (parcel.path, parcel.plan.present))
    return {*map(_name, paths), *filter(None, [parcel.slug.lower()])}
