"""Ranks files in two passes: all of them by the index, then the best by their functions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from enum import StrEnum

import attrs

from ..repository import read_files
from . import signals
from .clues import Clues
from .index import Index
from .kinds import Kind, is_aside, kind_of
from .search import Collection, Scores, document, words
from .signals import HITS
from .syntax import Definition, definitions

_CANDIDATES = 30
_FUNCTION_HITS = 300


class Signal(StrEnum):
    """Why a file may hold the bug. The value is said to the agent."""

    FRAME = "it is in the traceback"
    NAMED = "the report names it"
    MODULE = "the report names its module"
    MESSAGE = "it has a message that the report quotes"
    WORDS = "it has the report's words"
    TITLE = "it has the title's words"
    NAMES = "it has the report's identifiers"
    CODE_NAMES = "it has names from the report's code"
    PATH = "its path has the report's words"
    PATH_TITLE = "its path has the title's words"
    FUNCTION = "a function has the report's words"
    FUNCTION_TITLE = "a function has the title's words"
    FUNCTION_NAME = "a function's name has the title's words"
    DEFINES = "it defines a name in the report"
    COMMITS = "commits like the report changed it"
    COMMITS_TITLE = "commits like the title changed it"
    COMMITS_NAMES = "commits about the report's identifiers changed it"
    RELEASE = "it changed shortly before the reported version"
    TESTED = "tests like the report are named after it"
    CO_CHANGED = "it changes together with tests like the report"
    EXECUTED = "the failing test runs it"
    ASIDE = "it is an example, a tool or data"


# Fitted to real reports of eight projects, which the published figure leaves out. `EXECUTED` is
# not fitted: a bug is nearly always in code that its test runs.
WEIGHTS = {
    Signal.FRAME: 1.8,
    Signal.NAMED: 0.9,
    Signal.MODULE: 0.4,
    Signal.MESSAGE: 0.9,
    Signal.WORDS: 0.2,
    Signal.TITLE: 0.9,
    Signal.NAMES: 0.5,
    Signal.CODE_NAMES: 0.8,
    Signal.PATH: 1.3,
    Signal.PATH_TITLE: 0.7,
    Signal.FUNCTION: 0.9,
    Signal.FUNCTION_TITLE: 0.7,
    Signal.FUNCTION_NAME: 0.3,
    Signal.DEFINES: 0.7,
    Signal.COMMITS: 0.7,
    Signal.COMMITS_TITLE: 0.9,
    Signal.COMMITS_NAMES: 1.1,
    Signal.RELEASE: 0.2,
    Signal.TESTED: 0.2,
    Signal.CO_CHANGED: 0.6,
    Signal.EXECUTED: 5.0,
    Signal.ASIDE: -1.3,
}


@attrs.frozen
class Suspect:
    """A file, how strongly each signal points to it (0 to 1), and where to look in it."""

    path: str
    signals: Mapping[Signal, float]
    text: str = attrs.field(repr=False)
    functions: tuple[Definition, ...]
    lines: tuple[int, ...]

    @property
    def score(self) -> float:
        return _total(self.signals)

    @property
    def reasons(self) -> list[Signal]:
        """The signals that count for it, the strongest first."""
        shares = {signal: WEIGHTS[signal] * value for signal, value in self.signals.items()}
        return sorted((s for s in shares if shares[s] > 0), key=lambda signal: -shares[signal])


def rank(index: Index, clues: Clues, executed: Iterable[str]) -> list[Suspect]:
    """The likeliest files first. `executed` are the files that a failing test has run."""
    frames, named, lines = signals.mentions(index, clues)
    tests = _scaled(signals.similar_tests(index, clues))
    found = {
        Signal.FRAME: frames,
        Signal.NAMED: named,
        Signal.MODULE: signals.modules(index, clues),
        Signal.MESSAGE: index.code.quoting(clues.phrases, HITS),
        Signal.WORDS: index.code.matching("words", clues.words, HITS),
        Signal.TITLE: index.code.matching("words", clues.lead, HITS),
        Signal.NAMES: index.code.matching("names", clues.names, HITS),
        Signal.PATH: index.code.matching("title", clues.words, HITS),
        Signal.PATH_TITLE: index.code.matching("title", clues.lead, HITS),
        Signal.CODE_NAMES: index.code.matching("names", clues.code_names, HITS),
        Signal.EXECUTED: {path: 1.0 for path in executed if kind_of(path) is Kind.CODE},
        Signal.COMMITS: signals.similar_commits(index, "words", clues.words),
        Signal.COMMITS_TITLE: signals.similar_commits(index, "words", clues.lead),
        Signal.COMMITS_NAMES: signals.similar_commits(index, "names", clues.names),
    }
    paths = {path for scores in found.values() for path in scores}
    found |= {
        Signal.CO_CHANGED: signals.changed_with(index, tests, Kind.CODE),
        Signal.RELEASE: signals.released(index, clues),
        Signal.TESTED: _tested(paths, tests),
        Signal.ASIDE: dict.fromkeys(filter(is_aside, paths), 1),
    }
    table = _by_path(found, paths)
    best = sorted(paths, key=lambda path: (-_total(table[path]), path))[:_CANDIDATES]
    texts = {path: text or "" for path, text in read_files(index.repo, index.commit, best).items()}
    inside, functions = _look_inside(texts, clues, lines)
    closer = _by_path(inside, set(texts))
    suspects = [
        Suspect(path, table[path] | closer[path], text, functions[path], tuple(lines.get(path, ())))
        for path, text in texts.items()
    ]
    return sorted(suspects, key=lambda suspect: (-suspect.score, suspect.path))


def _total(values: Mapping[Signal, float]) -> float:
    return sum(WEIGHTS[signal] * value for signal, value in values.items())


def _scaled(scores: Scores) -> Scores:
    best = max(scores.values(), default=0) or 1
    return {key: score / best for key, score in scores.items()}


def _by_path(found: Mapping[Signal, Scores], paths: set[str]) -> dict[str, dict[Signal, float]]:
    table: dict[str, dict[Signal, float]] = {path: {} for path in paths}
    for signal, scores in found.items():
        for path, value in _scaled({path: scores[path] for path in paths & scores.keys()}).items():
            table[path][signal] = value
    return table


def _tested(paths: set[str], tests: Scores) -> Scores:
    subjects = {signals.subject_of(test): score for test, score in reversed(tests.items())}
    return {path: subjects.get(signals.subject_of(path), 0) for path in paths}


def _look_inside(
    texts: Mapping[str, str], clues: Clues, lines: Mapping[str, list[int]]
) -> tuple[dict[Signal, Scores], dict[str, tuple[Definition, ...]]]:
    """Return the files' signals from their functions, and each file's functions, the best first."""
    defined = {path: definitions(path, text) for path, text in texts.items()}
    functions = [(p, each) for p, found in defined.items() for each in found if not each.is_type]
    rows = {path: text.split("\n") for path, text in texts.items()}
    collection = Collection()
    collection.update(
        (),
        (
            document(str(at), each.name, "\n".join(rows[path][each.first - 1 : each.last]))
            for at, (path, each) in enumerate(functions)
        ),
    )
    by_body = _scaled(collection.matching("words", clues.words, _FUNCTION_HITS))
    by_title = _scaled(collection.matching("words", clues.lead, _FUNCTION_HITS))
    by_name = _scaled(collection.matching("title", clues.lead, _FUNCTION_HITS))
    definers = Counter(
        name for found in defined.values() for name in {each.name.lower() for each in found}
    )

    def mentioned(definition: Definition) -> float:
        """A name that is a plain word, or that many files define, says less."""
        name = definition.name.lower().strip("_")
        telling = 1.0 if len(words(definition.name)) > 1 else 0.5
        return clues.code_names.get(name, 0) * telling / definers[definition.name.lower()]

    found: dict[Signal, Scores] = defaultdict(dict)
    found[Signal.DEFINES] = {
        path: sum(sorted({each.name: mentioned(each) for each in own}.values())[-3:])
        for path, own in defined.items()
    }
    scored = defaultdict(list)
    for at, (path, each) in enumerate(functions):
        body, title, name = (scores.get(str(at), 0) for scores in (by_body, by_title, by_name))
        own = {Signal.FUNCTION: body, Signal.FUNCTION_TITLE: title, Signal.FUNCTION_NAME: name}
        for signal, value in own.items():
            found[signal][path] = max(found[signal].get(path, 0), value)
        in_frame = any(each.first <= line <= each.last for line in lines.get(path, ()))
        if score := body + title / 2 + name / 3 + min(mentioned(each), 3) / 6 + in_frame / 2:
            scored[path].append((score, each))
    return found, {
        path: tuple(each for _, each in sorted(scored[path], reverse=True)) for path in texts
    }
