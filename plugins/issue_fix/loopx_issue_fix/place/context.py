"""What the agent is told about the repository: where to look, and the rules that hold there."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

import attrs
from loopx_github.markup import clip, code, fenced

from loopx_core import git

from ..repository import list_files, read_files
from . import signals
from .clues import Clues, clues_in
from .index import Index, open_index
from .kinds import Kind
from .ranking import Suspect, rank
from .search import Scores

CONTEXT_BYTES = 24_000
_MAX_FILES = 8
_MAX_TESTS = 3
_EXCERPT_BYTES = 1_600
_GUIDES_BYTES = 7_000
_GUIDE = re.compile(
    r"(?:\.github/|docs/)?contributing(?:\.\w+)?|\.github/copilot-instructions\.md", re.IGNORECASE
)
_ON_CHANGES = re.compile(r"(?i)\b(tests?|changelog|news|style|lint|must|never|always|do not)\b")
_AGENT_GUIDES = ("AGENTS.md", "CLAUDE.md")


@attrs.frozen
class Lead:
    """A file that the report points to, why, its likeliest functions, and lines to look at."""

    path: str
    reasons: tuple[str, ...]
    functions: tuple[str, ...]
    excerpt: str

    @property
    def line(self) -> str:
        within = f" ({', '.join(map(code, self.functions))})" if self.functions else ""
        return f"{code(self.path)}{within}: {'; '.join(self.reasons[:1])}"


@attrs.frozen
class Context:
    """Leads, the best first, with their nearest tests, their commits and the guides."""

    leads: tuple[Lead, ...]
    tests: tuple[str, ...]
    history: str
    guides: tuple[tuple[str, str], ...]

    def render(self) -> str:
        """Return Markdown of at most `CONTEXT_BYTES`."""
        parts = []
        for path, text in self.guides:
            share = _GUIDES_BYTES // len(self.guides)
            parts += [f"### Guide: {code(path)}", fenced(_gist(text, share))]
        if self.history:
            parts.append(self.history)
        for lead in self.leads:
            parts += [f"### {code(lead.path)} ({'; '.join(lead.reasons)})", fenced(lead.excerpt)]
        if not self.leads:
            parts.append("Nothing in the report points to a file of this repository.")
        return clip("\n\n".join(parts) + "\n", CONTEXT_BYTES)


def gather_context(
    repo: Path,
    commit: str,
    folder: Path,
    lead: str,
    text: str,
    executed: Iterable[str] = (),
) -> Context:
    """Rank the files of `commit` for a report, with the index that is kept in `folder`.

    `lead` is its title and corrections. `executed` are the files that a failing test ran.
    """
    clues = clues_in(lead, text)
    with open_index(repo, commit, folder) as index:
        suspects = rank(index, clues, executed)[:_MAX_FILES]
        paths = [suspect.path for suspect in suspects]
        return Context(
            leads=tuple(map(_lead, suspects)),
            tests=_nearest_tests(index, clues, paths[:3]),
            history=_history(index, clues, paths),
            guides=_guides(repo, commit, paths),
        )


def _gist(guide: str, room: int) -> str:
    """A guide that is too long gives way to its paragraphs on how a change is made."""
    if len(guide.encode(errors="replace")) > room:
        paragraphs = guide.replace("\r\n", "\n").split("\n\n")
        guide = "\n\n".join(filter(_ON_CHANGES.search, paragraphs)) or guide
    return clip(guide, room)


def _lead(suspect: Suspect) -> Lead:
    functions = dict.fromkeys(each.name for each in suspect.functions[:3] if each.name)
    return Lead(suspect.path, tuple(suspect.reasons[:3]), tuple(functions), _excerpt(suspect))


def _excerpt(suspect: Suspect) -> str:
    """Numbered lines around the report's own, then the best functions, while there is room."""
    lines = suspect.text.replace("\r\n", "\n").split("\n")
    spans = [(line - 4, line + 5) for line in suspect.lines[:2]]
    spans += [(each.first, min(each.last, each.first + 20)) for each in suspect.functions[:3]]
    shown: dict[int, str] = {}
    room = _EXCERPT_BYTES
    for first, last in spans or [(1, 20)]:
        for number in range(max(first, 1), min(last, len(lines)) + 1):
            row = f"{number:>5}  {clip(lines[number - 1], 160)}".rstrip()
            if number not in shown and (room := room - len(row.encode()) - 1) >= 0:
                shown[number] = row
    return "\n".join(shown[number] for number in sorted(shown))


def _nearest_tests(index: Index, clues: Clues, paths: list[str]) -> tuple[str, ...]:
    """Tests that are like the report, named after the first leads, or changed with them."""
    leads = {path: 1 / place**2 for place, path in enumerate(paths, 1)}
    subjects = {signals.subject_of(path): leads[path] for path in reversed(paths)}
    similar = index.tests.matching("words", clues.words, signals.HITS)
    together = signals.changed_with(index, leads, Kind.TEST)
    best = max(similar.values(), default=1)
    scores: Scores = {
        test: score / best + together.get(test, 0) + subjects.get(signals.subject_of(test), 0)
        for test, score in similar.items()
    }
    return tuple(sorted(scores, key=lambda test: -scores[test])[:_MAX_TESTS])


def _history(index: Index, clues: Clues, paths: list[str]) -> str:
    """The leads' latest commits. One since the reported version may have fixed the bug already."""
    ids = [id for id, changed in index.history.items() if set(changed) & set(paths)][:10]
    if not ids:
        return ""
    heading = "Recent commits to the files below"
    options = ("--no-walk", "--no-show-signature", "--no-notes", "--format=%h %as %s")
    if tag := signals.reported_tag(index, clues):
        date = git(
            "log", "-1", *options[1:3], "--format=%as", f"refs/tags/{tag}", "--", cwd=index.repo
        )
        heading += f" (the report mentions {code(tag)}, of {date})"
    log = git("log", *options, *ids, "--", cwd=index.repo)
    return f"### {heading}\n\n" + fenced("\n".join(clip(line, 120) for line in log.splitlines()))


def _guides(repo: Path, commit: str, leads: list[str]) -> tuple[tuple[str, str], ...]:
    """The contributing guides, and the agent guides that govern the leads' folders."""
    folders = {PurePosixPath(), *(up for path in leads for up in PurePosixPath(path).parents)}
    agents = [str(folder / name) for folder in sorted(folders) for name in _AGENT_GUIDES]
    general = filter(_GUIDE.fullmatch, list_files(repo, commit, ".", ".github/", "docs/"))
    found = read_files(repo, commit, [*general, *agents])
    return tuple((path, text) for path, text in found.items() if text is not None)[:6]
