"""The ways in which a report points to files. Each gives paths a score, where more is likelier."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import pairwise, takewhile

from loopx_core import git

from .clues import Clues
from .index import Index
from .kinds import Kind, kind_of
from .search import Scores

HITS = 100
_NAMESAKES = 200
_SIMILAR_COMMITS = 30
_SIMILAR_TESTS = 10
_LIBRARY = re.compile(r"(?:-packages|node_modules|python[\d.]+|pkg/mod|/gems|/registry)/.")
_PACKAGE_FILES = ("__init__.py", "mod.rs", "index.js", "index.ts")
_MODULE_ENDINGS = ("py", "rs", "java", "kt", "rb", "php", "js", "ts", "go", "cs")


def mentions(index: Index, clues: Clues) -> tuple[Scores, Scores, dict[str, list[int]]]:
    """The files in a traceback, the files that are named, and the lines that are given."""
    frames: Scores = {}
    named: Scores = {}
    lines = defaultdict(list)
    for mention in clues.mentions:
        paths = _resolve(index, mention.path)
        for path in paths:
            if mention.line:
                frames.setdefault(path, (1 + mention.depth) / len(paths))
                lines[path].append(mention.line)
            else:
                named[path] = max(named.get(path, 0), 1 / len(paths))
    return frames, named, dict(lines)


def _resolve(index: Index, written: str) -> list[str]:
    """The files that end most like a path from the reporter's machine."""
    parts = written.lower().split("/")[::-1]

    def shared(path: str) -> int:
        pairs = zip(parts, reversed(path.lower().split("/")), strict=False)
        return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))

    scores = {path: shared(path) for path in index.code.tagged(parts[:1], _NAMESAKES)}
    most = max(scores.values(), default=0)
    best = [path for path, score in scores.items() if score == most]
    # A library's `utils.py` is not ours just because we have one too.
    if most == 1 and _LIBRARY.search(written) and not re.search(r"-packages/[^/]+$", written):
        best = [path for path in best if "/" not in path and "-packages" not in written]
    return best if len(best) <= 3 else []


def modules(index: Index, clues: Clues) -> Scores:
    """The files that qualified names such as `shop.cart.total` or `Shop::Cart` lead to."""
    scores: Scores = {}
    pairs = {pair for parts in clues.modules for pair in pairwise(parts)}
    for name in sorted({name for _, name in pairs}):
        tags = [f"{name}.{ending}" for ending in _MODULE_ENDINGS]
        for path in index.code.tagged(tags, _NAMESAKES):
            if any((folder, name) in pairs for folder in path.lower().split("/")[-3:-1]):
                scores[path] = 1
    return scores


def similar_commits(index: Index, field: str, terms: Mapping[str, float]) -> Scores:
    """The files that were changed by commits whose messages have these terms."""
    scores: Scores = defaultdict(float)
    for id, score in index.commits.matching(field, terms, _SIMILAR_COMMITS).items():
        paths = [path for path in index.history.get(id, ()) if kind_of(path) is Kind.CODE]
        for path in paths:
            scores[path] += score**2 / len(paths)
    return {path: math.sqrt(score) for path, score in scores.items()}


def similar_tests(index: Index, clues: Clues) -> Scores:
    return index.tests.matching("words", clues.words, _SIMILAR_TESTS)


def changed_with(index: Index, given: Mapping[str, float], kind: Kind) -> Scores:
    """The files of a kind that tend to change together with the given ones."""
    together: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for paths in index.history.values():
        for path in given.keys() & paths:
            together[path].update(other for other in paths if kind_of(other) is kind)
    scores: Scores = defaultdict(float)
    for path, others in together.items():
        for other, count in others.items():
            scores[other] += given[path] * count / (others.total() + 2)
    return scores


def subject_of(path: str) -> str:
    """What a file and its test share in their names: `cart`, of `cart.py` and `CartTest.java`."""
    *folders, name = path.split("/")
    if name in _PACKAGE_FILES and folders:
        name = folders[-1]
    return re.sub(r"^test_?|[_-]?(?:tests?|spec)$|[_-]", "", name.partition(".")[0].lower())


def reported_tag(index: Index, clues: Clues) -> str:
    """The latest tag in the history that has the name of a version in the report."""
    patterns = [f"{prefix}{version}" for version in clues.versions for prefix in ("", "v")]
    if not patterns:
        return ""
    options = ("--list", "--no-column", "--sort=-creatordate", "--merged", index.commit)
    return git("tag", *options, *patterns, cwd=index.repo).partition("\n")[0]


def released(index: Index, clues: Clues) -> Scores:
    """The files that changed just before the reported version, which the bug often came with."""
    if not (tag := reported_tag(index, clues)):
        return {}
    ids = git("rev-list", "--no-merges", "-100", f"refs/tags/{tag}", "--", cwd=index.repo).split()
    return {path: 1 for id in ids for path in index.history.get(id, ())}
