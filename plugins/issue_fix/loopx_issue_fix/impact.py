"""Says what a patch touches, and how risky that is."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import attrs

from loopx_core import find_credentials, some_of

from .fixes import Impact, Risk
from .patch import Change, FileChange, Patch
from .repository import read_files
from .suite import Suite

MEDIUM_SIZE = (5, 100)
"""More files, or more changed lines, than this is no longer a low risk."""
HIGH_SIZE = (25, 1000)

_CODEOWNERS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")  # GitHub's order.

_RECIPES = re.compile(r"(?:^|/)(?:(?:GNUm|[Mm])akefile|[Jj]ustfile)$")
_DEPENDENCY = re.compile(
    r"(?:^|/)(?:(?:requirements|constraints)[^/]*(?:/[^/]+)?\.(?:txt|in)|[^/]*-requirements\.txt"
    r"|pyproject\.toml|setup\.(?:py|cfg)|Pipfile|environment\.ya?ml|package(?:-lock)?\.json"
    r"|npm-shrinkwrap\.json|pnpm-lock\.yaml|Cargo\.toml|go\.(?:mod|sum)|Gemfile|pom\.xml"
    r"|build\.gradle(?:\.kts)?|composer\.json|mix\.exs|Package\.swift|Dockerfile[^/]*"
    r"|\.gitmodules|\.npmrc)$|\.(?:lockb?|csproj|gemspec)$"
)
_CI = re.compile(
    r"^\.(?:github/(?:workflows|actions)|circleci|buildkite|ci|husky|githooks)/"
    r"|(?:^|/)(?:\.gitlab-ci|\.travis|\.drone|azure-pipelines|bitbucket-pipelines"
    r"|\.pre-commit-config)\.ya?ml$|(?:^|/)Jenkinsfile$"
)
_MIGRATION = re.compile(r"(?:^|/)(?:[Mm]igrations?|migrate|alembic/versions)/")
_POLICY = re.compile(r"(?:^|/)(?:CODEOWNERS|loopx\.toml|AGENTS\.md|CLAUDE\.md|\.gitattributes)$")

_TEST_CASE = re.compile(
    r"^[ \t]*(?:(?:async )?def (test\w*)|func (Test\w+)|(?:pub )?(?:async )?fn (test\w*)"
    r"|(?:public )?void (test\w+)|(?:it|test)[ (][ \t]*['\"`]([^'\"`\n]+))",
    re.MULTILINE,
)
_SKIP = re.compile(
    r"\bmark\.(?:skip|xfail)|\b(?:pytest|unittest|it|test|describe)\.(?:skip|xfail|only)"
    r"|\bx(?:it|describe)\(|\bt\.Skip|\.skipTest\(|#\[ignore|@(?:Disabled|Ignore)\b"
)


@attrs.frozen
class _Lines:
    """The text that a patch adds to one file, and takes from it."""

    file: FileChange
    added: str
    removed: str


def assess(repo: Path, patch: Patch, suite: Suite) -> Impact:
    """Assess the patch. The rules of ownership are the base's, which the patch cannot change."""
    changes = patch.changes
    texts = list(_lines_by_file(patch))
    tests = [text for text in texts if any(map(suite.is_test, _paths([text.file])))]
    paths = _paths(changes)
    tests_added, tests_removed = _test_cases(tests, suite)
    rules_file, rules = next(iter(read_files(repo, patch.base, _CODEOWNERS).items()), ("", ""))
    impact = Impact(
        files=_unique(change.path for change in changes),
        added=sum(change.added for change in changes),
        removed=sum(change.removed for change in changes),
        tests_added=tests_added,
        tests_removed=tests_removed,
        dependencies=tuple(filter(_DEPENDENCY.search, paths)),
        ci=tuple(filter(_CI.search, paths)),
        migrations=tuple(filter(_MIGRATION.search, paths)),
        binaries=_unique(change.path for change in changes if change.binary),
        mode_changes=_unique(change.path for change in changes if _changes_mode(change)),
        credentials=_credentials(texts),
        owners=_owners(rules, paths) if rules else (),
    )
    high = tuple(_high_risks(impact, changes, tests))
    medium = tuple(_medium_risks(impact, changes, tests, suite))
    if rules is None:
        medium += (f"may touch code that has owners: {rules_file} is not UTF-8",)
    risk = Risk.HIGH if high else Risk.MEDIUM if medium else Risk.LOW
    reasons = high + medium or ("a small change that touches nothing sensitive",)
    return attrs.evolve(impact, risk=risk, reasons=reasons)


def _high_risks(
    impact: Impact, changes: tuple[FileChange, ...], tests: list[_Lines]
) -> Iterator[str]:
    links = [change.path for change in changes if change.mode in ("120000", "160000")]
    yield from _reason("adds a credential", impact.credentials)
    yield from _reason("removes tests", impact.tests_removed)
    yield from _reason("skips tests", [t.file.path for t in tests if _SKIP.search(t.added)])
    yield from _reason("changes CI", impact.ci)
    yield from _reason("changes migrations", impact.migrations)
    yield from _reason("changes the repository's rules", filter(_POLICY.search, _paths(changes)))
    yield from _reason("adds a symbolic link or a submodule", links)
    if _exceeds(impact, HIGH_SIZE):
        yield f"is very large: {_size(impact)}"


def _medium_risks(
    impact: Impact, changes: tuple[FileChange, ...], tests: list[_Lines], suite: Suite
) -> Iterator[str]:
    runners = [p for p in _paths(changes) if suite.is_configuration(p) or _RECIPES.search(p)]
    deleted = [change.path for change in changes if change.change is Change.DELETED]
    yield from _reason("changes dependencies", impact.dependencies)
    yield from _reason("changes how tests run", runners)
    yield from _reason("edits existing tests", [t.file.path for t in tests if t.removed.strip()])
    yield from _reason("changes binary files", impact.binaries)
    yield from _reason("changes file modes", impact.mode_changes)
    yield from _reason("deletes files", deleted)
    yield from _reason("touches code that has owners", impact.owners)
    if _exceeds(impact, MEDIUM_SIZE) and not _exceeds(impact, HIGH_SIZE):
        yield f"is large: {_size(impact)}"
    if not any(test.file.added for test in tests):
        yield "adds no test"


def _reason(what: str, names: Iterable[str]) -> Iterator[str]:
    if found := _unique(names):
        yield f"{what}: {some_of(found)}"


def _exceeds(impact: Impact, size: tuple[int, int]) -> bool:
    return len(impact.files) > size[0] or impact.added + impact.removed > size[1]


def _size(impact: Impact) -> str:
    return f"{len(impact.files)} file(s), {impact.added + impact.removed} lines"


def _unique(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


def _paths(changes: Iterable[FileChange]) -> tuple[str, ...]:
    """Every path that changes: moving a file away changes its old place too."""
    return _unique(
        path
        for change in changes
        for path in (change.path, change.change is Change.RENAMED and change.old_path)
        if path
    )


def _changes_mode(change: FileChange) -> bool:
    return change.mode is not None and (change.change, change.mode) != (Change.ADDED, "100644")


def _lines_by_file(patch: Patch) -> Iterator[_Lines]:
    """Deal the diff's changed lines out to its files, by git's counts."""
    added, removed = iter(patch.diff.added), iter(patch.diff.removed)
    for change in patch.changes:
        yield _Lines(
            change,
            b"\n".join(islice(added, change.added)).decode(errors="replace"),
            b"\n".join(islice(removed, change.removed)).decode(errors="replace"),
        )


def _test_cases(tests: list[_Lines], suite: Suite) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the cases added and removed, as `path::name`. A case that moved is neither."""

    def cases(path: str, text: str) -> list[tuple[str, str]]:
        return [(path, "".join(groups)) for groups in _TEST_CASE.findall(text)]

    def only(these: list[tuple[str, str]], those: list[tuple[str, str]]) -> list[str]:
        names = {name for _, name in those}
        return [f"{path}::{name}" for path, name in these if name not in names]

    added = [case for test in tests for case in cases(test.file.path, test.added)]
    removed = [case for test in tests for case in cases(test.file.path, test.removed)]
    hidden = [test.file.old_path or "" for test in tests if not suite.is_test(test.file.path)]
    return _unique(only(added, removed)), _unique(only(removed, added) + hidden)


def _credentials(texts: list[_Lines]) -> tuple[str, ...]:
    if not find_credentials("\n".join(text.added for text in texts)):
        return ()
    return _unique(text.file.path for text in texts if find_credentials(text.added))


def _owners(rules: str, paths: tuple[str, ...]) -> tuple[str, ...]:
    from codeowners import CodeOwners

    # GitHub skips a rule with a character range or a negation, and allows a comment after a rule.
    lines = (re.split(r"(?<!\\)\s#", line)[0].strip() for line in rules.splitlines())
    skipped = re.compile(r"!|(?:\\ |[^\s[])*+\[")
    owners = CodeOwners("\n".join(line for line in lines if not skipped.match(line)))
    words = _unique(word for path in paths for _, word in owners.of(path))
    return _unique(name for word in words for name in re.findall(r"[^,;]+", word))
