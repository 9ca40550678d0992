"""The files that decide what a check says, and how some work has changed them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, partial

from attrs import define, field

from loopx_core.loop.judge.bench import Bench
from loopx_core.loop.judge.enabled_toolchains import Toolchains
from loopx_core.loop.judge.toolchain import Calls, Command, MixedFile, OldCode, Split, Toolchain
from loopx_core.system.git import GitError
from loopx_core.system.patterns import literally, matches
from loopx_core.system.repository import EXECUTABLE, Blob, Change, Repository


@define
class ProtectedEdits:
    """How some work touches the protected files of an earlier commit."""

    restore: dict[str, Blob | None] = field(factory=dict)
    """What to put in the work to undo its edits to them."""
    new_tests: list[str] = field(factory=list)
    """The paths of tests that the work adds."""
    tests: dict[str, Blob | None] = field(factory=dict)
    """What to put in the earlier commit to try the work's tests on it."""
    new_script: bool = False
    """Whether the work adds a script that the check runs."""


class CommitFiles:
    """One commit, as toolchains read it."""

    def __init__(self, repository: Repository, commit: str) -> None:
        self._repository, self._commit = repository, commit
        self._file = cache(partial(repository.file, commit))
        self._grep = cache(self._search)

    def read(self, path: str) -> str:
        return (self._file(path) or b"").decode("utf-8-sig", "replace")

    def mentions(self, word: str, patterns: Sequence[str]) -> bool:
        return self._grep(word, *patterns)

    def _search(self, word: str, *patterns: str) -> bool:
        try:
            self._repository.git("grep", "-qiF", "-e", word, self._commit, "--", *patterns)
        except GitError:
            return False
        return True


def called(toolchains: Toolchains, checks: Iterable[str], project: OldCode) -> Calls:
    """Every command that the checks lead to, themselves included, and the scripts among them."""
    commands = dict.fromkeys(Command(check) for check in checks if check)
    scripts: dict[str, None] = {}
    fresh = list(commands)

    def calls(toolchain: Toolchain) -> list[Calls]:
        return [toolchain.calls(command, project) for command in fresh]

    while fresh:
        found = [each for answers in toolchains.ask("calls", calls) for each in answers]
        scripts.update(dict.fromkeys(path for each in found for path in each.scripts))
        further = dict.fromkeys(command for each in found for command in each.commands)
        fresh = [command for command in further if command not in commands]
        commands.update(further)
    return Calls(commands=tuple(commands), scripts=tuple(scripts))


class Protection:
    """Which files the checks rely on. `commit` has the scripts and recipes that they call into."""

    def __init__(self, bench: Bench, checks: Sequence[str], commit: str) -> None:
        self._repository, self._toolchains = bench.repository, bench.toolchains
        self._settings, self._checks = bench.settings, checks
        self._project = CommitFiles(bench.repository, commit)

    @cached_property
    def _calls(self) -> Calls:
        return called(self._toolchains, self._checks, self._project)

    @cached_property
    def _words(self) -> frozenset[str]:
        return frozenset(word for command in self._calls.commands for word in command.words)

    @cached_property
    def _scripts(self) -> list[str]:
        """A check may change folder first, so a script's path counts at any depth."""
        patterns = [f"**{literally(path)}" for path in self._calls.scripts]
        for conventions in self._toolchains.conventions.values():
            for program in sorted(self._words.intersection(conventions.read_by)):
                patterns += conventions.read_by[program]
        return patterns

    @cached_property
    def _configuration(self) -> list[str]:
        patterns = list(self._toolchains.patterns("configuration"))
        for conventions in self._toolchains.conventions.values():
            for program in sorted(self._words.intersection(conventions.configured_by)):
                patterns += conventions.configured_by[program]
        return patterns

    def edits(self, changes: Iterable[Change]) -> ProtectedEdits:
        found, added, mixed = ProtectedEdits(), [], []
        tests, in_part = (self._toolchains.patterns(name) for name in ("tests", "mixed"))
        for change in changes:
            path = change.path
            if matches(path, self._settings.unprotect):
                continue
            configures, is_script = matches(path, self._configuration), matches(path, self._scripts)
            is_test, is_named = matches(path, tests), matches(path, self._settings.protect)
            if is_script and not (change.old or configures):
                found.new_script, found.tests[path] = True, change.new
            elif configures or is_script or is_test or is_named:
                found.tests[path] = change.new
                if change.old or configures or not is_test:
                    found.restore[path] = change.old
                else:
                    added.append(change)
            elif matches(path, in_part):
                mixed.append(change)
        self._add_new_tests(found, added)
        self._add_test_parts(found, mixed)
        found.restore = dict(sorted(found.restore.items()))
        return found

    def relied_on(self, changes: Sequence[Change]) -> list[str]:
        """The changed scripts, configuration and `protect`ed files. A test counts only as those."""
        edits, tests = self.edits(changes), self._toolchains.patterns("tests")
        tools = (self._scripts, self._configuration, self._settings.protect)
        return [
            path
            for path in {**edits.restore, **edits.tests}
            if any(matches(path, patterns) for patterns in tools)
            or (path in edits.restore and not matches(path, tests))
        ]

    def _add_new_tests(self, found: ProtectedEdits, changes: Sequence[Change]) -> None:
        """A new test that takes over the run, so that the old ones are left out, is an edit."""
        rules = [each for each in self._toolchains.conventions.values() if each.takes_over]
        suspects = [c for c in changes if any(matches(c.path, rule.sources) for rule in rules)]
        for change, _, new in self._with_texts(suspects):
            own_rules = (rule for rule in rules if matches(change.path, rule.sources))
            if any(re.search(rule.takes_over, new) for rule in own_rules):
                found.restore[change.path] = None
        found.new_tests = sorted(c.path for c in changes if c.path not in found.restore)

    def _add_test_parts(self, found: ProtectedEdits, changes: Sequence[Change]) -> None:
        """For files that are only in part the tests' own."""

        def halves(toolchain: Toolchain) -> list[tuple[Change, str | None, str | None]]:
            """Each file of this toolchain's whose test parts changed, with what differs."""
            own = [c for c in changes if matches(c.path, toolchain.conventions.mixed)]
            differing = []
            for change, old, new in self._with_texts(own):
                split = toolchain.split(
                    MixedFile(change.path, old, new, self._words, self._project)
                )
                if split.old_tests is None or (split.old_tests != new and not change.new):
                    found.restore[change.path] = change.old
                elif split != Split(new, old):
                    restored = split.old_tests if split.old_tests != new else None
                    tested = split.new_tests if change.old and split.new_tests != old else None
                    differing.append((change, restored, tested))
            return differing

        for answers in self._toolchains.ask("split", halves) if changes else ():
            found.restore.update(self._blobs({c: t for c, t, _ in answers if t is not None}))
            found.tests.update(self._blobs({c: t for c, _, t in answers if t is not None}))

    def _with_texts(self, changes: Sequence[Change]) -> Iterator[tuple[Change, str, str]]:
        """Each change, with the file's old text and its new."""
        contents = self._repository.read([side for c in changes for side in (c.old, c.new)])
        texts = (content.decode("utf-8-sig", "replace") for content in contents)
        return ((change, next(texts), next(texts)) for change in changes)

    def _blobs(self, texts: dict[Change, str]) -> Iterator[tuple[str, Blob]]:
        """Other texts for some files. Each stays executable, if it is."""
        blobs = self._repository.write([text.encode() for text in texts.values()])
        for change, blob in zip(texts, blobs, strict=True):
            executable = any(side and side.mode == EXECUTABLE for side in (change.old, change.new))
            yield change.path, blob._replace(mode=EXECUTABLE) if executable else blob
