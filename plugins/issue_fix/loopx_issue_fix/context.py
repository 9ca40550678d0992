"""Finds the parts of a repository that a bug report points to."""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path, PurePosixPath

import attrs
from loopx_github.markup import clip, fenced

from loopx_core import GitError, git_bytes

from .impact import is_test
from .repository import read_files

CONTEXT_BYTES = 24_000
_MAX_FILES = 8
_MAX_NAMES = 24
_MAX_REPORT_CHARS = 200_000
_EXCERPT_BYTES = 1_600
_GUIDES_BYTES = 7_000
_COMMON = 200
"""A name in more files than this tells nothing, except where it is defined."""

_PLACE = re.compile(
    r'File "(?P<quoted>[^"\n]{1,400})", line (?P<at>\d{1,7})'
    r"|(?<![\w./\\@+-])(?P<path>[\w./\\@+-]{1,400}\.[A-Za-z]\w{0,40})"
    r"(?:(?::|#L|\(|:line )(?P<line>\d{1,7}))?"
)
_CODE_NAME = re.compile(r"`([A-Za-z_][\w.]{2,80})(?:\(\))?`|, in (\w{3,80})$|\b(\w{3,80})\(", re.M)
_WORD = re.compile(r"\b[A-Za-z_]\w{2,80}\b", re.ASCII)
_COMPOUND = re.compile(r"[A-Za-z0-9]_[A-Za-z0-9]|[a-z][A-Z]")
_DEFINER = "(def|class|function|func|fn|struct|enum|interface|trait|type|const) +"
_GUIDE = re.compile(
    r"(?:\.github/|docs/)?contributing(?:\.\w+)?|\.github/copilot-instructions\.md", re.IGNORECASE
)
_AGENT_GUIDES = ("AGENTS.md", "CLAUDE.md")


@attrs.frozen
class Lead:
    """A file that the report points to, why, and the lines to look at."""

    path: str
    reasons: tuple[str, ...]
    excerpt: str


@attrs.frozen
class Context:
    """Leads, the best first, with their recent commits and the repository's guides."""

    leads: tuple[Lead, ...]
    commits: tuple[str, ...]
    guides: tuple[tuple[str, str], ...]

    def render(self) -> str:
        """Return Markdown of at most `CONTEXT_BYTES`."""
        parts = []
        for path, text in self.guides:
            share = _GUIDES_BYTES // len(self.guides)
            parts += [f"### Guide: {path}", fenced(clip(text, share))]
        if self.commits:
            parts += ["### Recent commits to the files below", fenced("\n".join(self.commits))]
        for lead in self.leads:
            parts += [f"### {lead.path} ({'; '.join(lead.reasons)})", fenced(lead.excerpt)]
        if not self.leads:
            parts.append("The report names no file or identifier of this repository.")
        return clip("\n\n".join(parts) + "\n", CONTEXT_BYTES)


@attrs.define
class _Clues:
    score: float = 0
    reasons: list[str] = attrs.Factory(list)
    lines: list[int] = attrs.Factory(list)
    names: list[str] = attrs.Factory(list)

    def add(self, score: float, reason: str) -> None:
        if reason not in self.reasons:
            self.score += score
            self.reasons.append(reason)


def gather_context(repo: Path, commit: str, report: str) -> Context:
    """Rank files by the report's traceback, paths and identifiers; quote them from `commit`."""
    report = report[:_MAX_REPORT_CHARS].replace("\r\n", "\n")
    tracked = os.fsdecode(git_bytes("ls-files", "-z", cwd=repo)).split("\0")
    clues: defaultdict[str, _Clues] = defaultdict(_Clues)
    _follow_places(report, tracked, clues)
    _follow_names(repo, _names(report), clues)
    ranked = sorted(clues, key=lambda path: (-clues[path].score / (1 + is_test(path)), path))
    best = ranked[: _MAX_FILES * 2]
    guides = _guides(tracked, best[:_MAX_FILES])
    files = read_files(repo, commit, [*best, *guides])
    texts = {path: text for path, text in files.items() if text is not None}
    paths = [path for path in best if path in texts and path not in guides][:_MAX_FILES]
    return Context(
        leads=tuple(
            Lead(path, tuple(clues[path].reasons[:3]), _excerpt(texts[path], clues[path]))
            for path in paths
        ),
        commits=_recent_commits(repo, commit, paths),
        guides=tuple((path, texts[path]) for path in guides if path in texts),
    )


def _follow_places(report: str, tracked: list[str], clues: defaultdict[str, _Clues]) -> None:
    by_name = defaultdict(list)
    for path in tracked:
        by_name[path.rpartition("/")[2]].append(path)
    places = list(_PLACE.finditer(report))
    for position, place in enumerate(places):
        written = (place["quoted"] or place["path"]).replace("\\", "/")
        line = place["at"] or place["line"]
        paths = _resolve(written, by_name) or _resolve_module(written, by_name)
        # Python prints the innermost frame last; other languages print it first.
        depth = position / len(places) if place["quoted"] else 1 - position / len(places)
        for path in paths:
            if line:
                clues[path].add((20 + 10 * depth) / len(paths), f"line {line} is in the report")
                clues[path].lines.insert(
                    0 if place["quoted"] else len(clues[path].lines), int(line)
                )
            else:
                clues[path].add(15 / len(paths), "named in the report")


def _resolve(written: str, by_name: dict[str, list[str]]) -> list[str]:
    """Return the tracked files that end most like a path from the reporter's machine."""
    parts = written.split("/")[::-1]

    def shared(path: str) -> int:
        pairs = zip(parts, reversed(path.split("/")), strict=False)
        return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))

    scores = {path: shared(path) for path in by_name.get(parts[0], ())}
    most = max(scores.values(), default=0)
    best = [path for path, score in scores.items() if score == most]
    # A library's `utils.py` is not ours just because we have one too.
    foreign = most == 1 and re.search(r"(?:-packages|node_modules|python[\d.]+)/.", written)
    if foreign and not re.search(r"-packages/[^/]+$", written):
        return []
    return best if len(best) <= 3 else []


def _resolve_module(written: str, by_name: dict[str, list[str]]) -> list[str]:
    """Resolve `package.module.name` to the file of its longest prefix that is a module."""
    parts = written.split(".")[:8]
    for length in range(len(parts), 1, -1):
        suffix = "/".join(parts[:length]) + ".py"
        paths = [path for path in _resolve(suffix, by_name) if f"/{path}".endswith(f"/{suffix}")]
        if paths:
            return paths
    return []


def _names(report: str) -> list[str]:
    """Return the words that look like code: marked as such, called, or compound."""
    marked = (
        word for found in _CODE_NAME.findall(report) for word in _WORD.findall("".join(found))
    )
    compound = filter(_COMPOUND.search, _WORD.findall(report))
    return [name for name, _ in Counter([*marked, *compound]).most_common(_MAX_NAMES)]


def _follow_names(repo: Path, names: list[str], clues: defaultdict[str, _Clues]) -> None:
    uses, definitions = defaultdict(set), defaultdict(set)
    for hit in _grep(repo, names):
        path, _, match = hit.partition("\0")
        definer, _, name = match.rpartition(" ")
        uses[name].add(path)
        if definer:
            definitions[name].add(path)
    for name in names:
        for paths, weight, verb in ((definitions[name], 12, "defines"), (uses[name], 3, "uses")):
            for path in paths if len(paths) <= _COMMON else ():
                if name not in clues[path].names:
                    clues[path].add(weight / math.sqrt(len(paths)), f"{verb} {name}")
                    clues[path].names.append(name)


def _grep(repo: Path, names: list[str]) -> set[str]:
    """Search for all names in one pass, in the checkout: twice as fast as in a commit."""
    if not names:
        return set()
    pattern = f"({_DEFINER})?({'|'.join(names)})"
    plain = ("--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules")
    for engine in ("-P", "-E"):  # Perl's is far faster, but git can be built without it.
        try:
            hits = git_bytes("grep", *plain, "-Iowz", engine, "-e", pattern, cwd=repo)
        except GitError as error:
            if not error.stderr.strip():  # It fails silently when nothing matches.
                break
        else:
            return set(os.fsdecode(hits).splitlines())
    return set()


def _excerpt(text: str, clues: _Clues) -> str:
    """Return numbered lines around the clues, the strongest clues first to get room."""
    lines = text.replace("\r\n", "\n").split("\n")
    shown: dict[int, str] = {}
    room = _EXCERPT_BYTES
    for anchor in [*clues.lines[:3], *_mentions(text, clues.names[:3])] or [1]:
        for number in range(max(anchor - 4, 1), min(anchor + 10, len(lines)) + 1):
            row = f"{number:>5}  {clip(lines[number - 1], 160)}".rstrip()
            if number not in shown and (room := room - len(row.encode()) - 1) >= 0:
                shown[number] = row
    return "\n".join(shown[number] for number in sorted(shown))


def _mentions(text: str, names: Iterable[str]) -> Iterator[int]:
    for name in names:
        if found := re.search(rf"\b{_DEFINER}{name}\b", text) or re.search(rf"\b{name}\b", text):
            yield text.count("\n", 0, found.start()) + 1


def _guides(tracked: list[str], leads: list[str]) -> list[str]:
    """Return the contributing guides, and the agent guides that govern the leads' folders."""
    folders = {PurePosixPath(), *(up for path in leads for up in PurePosixPath(path).parents)}
    agents = {str(folder / name) for folder in folders for name in _AGENT_GUIDES}
    return [path for path in tracked if path in agents or _GUIDE.fullmatch(path)][:6]


def _recent_commits(repo: Path, commit: str, paths: list[str]) -> tuple[str, ...]:
    if not paths:
        return ()
    options = ("-10", "--no-merges", "--no-show-signature", "--no-follow", "--format=%h %as %s")
    log = git_bytes("--literal-pathspecs", "log", *options, commit, "--", *paths, cwd=repo)
    return tuple(clip(line, 120) for line in log.decode(errors="replace").splitlines())
