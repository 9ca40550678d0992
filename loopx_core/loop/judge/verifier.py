"""The seam for verifiers, which look at finished work and say what is wrong with it."""

import re
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from attrs import frozen

from loopx_core.loop.judge.answers import Trial
from loopx_core.loop.judge.bench import Bench
from loopx_core.loop.judge.checks import Checker, Question
from loopx_core.loop.judge.examination import Check, Examination
from loopx_core.loop.judge.protection import ProtectedEdits, Protection
from loopx_core.loop.programs.capture import Output, capture
from loopx_core.state.errors import LoopXError
from loopx_core.state.findings import Finding
from loopx_core.state.results import TestResult
from loopx_core.state.settings import Settings
from loopx_core.state.values import CheckRun
from loopx_core.system.files import MAX_BYTES
from loopx_core.system.git import GitError
from loopx_core.system.patterns import matches
from loopx_core.system.repository import EXECUTABLE, Blob, Change


@frozen
class Tested:
    """What one check said of the `old` code and of the `new`.

    `fixed` are the tests that went from red to green, as they failed on the old code. `vanished`
    ran on the old code, and do not now.
    """

    __test__ = False

    check: Check
    old: Trial
    new: Trial
    fixed: Sequence[TestResult]
    vanished: Sequence[TestResult]


class Submission:
    """Finished work, as a verifier gets it: the commit `commit`, which follows `before`.

    `changes` are its changed files. `passed` are the checks that speak for it: each passes, or
    else has tests that pass, and none that the work broke.
    """

    def __init__(
        self,
        bench: Bench,
        checker: Checker,
        protection: Protection,
        before: str,
        commit: str,
        changes: Sequence[Change],
        exams: Sequence[Examination],
    ) -> None:
        self.before, self.commit, self.changes = before, commit, changes
        self.passed: Sequence[Check] = [exam.check for exam in exams]
        self._exams, self._time_left = exams, float(bench.settings.experiment_time)
        self._bench, self._checker, self._protection = bench, checker, protection
        self._edits: dict[str, ProtectedEdits] = {}
        self._waits = 0
        self._closed = False
        self.untried = False
        """Whether some check gave a red that could not be trusted. See `fails`."""
        self.out_of_time = False
        """Whether an experiment was left out, or cut off, for lack of time."""

    @property
    def settings(self) -> Settings:
        return self._bench.settings

    @property
    def secrets(self) -> Collection[str]:
        """The values of the owner's own credentials, from their variables, files and commands."""
        return self._bench.secrets

    @property
    def git_hooks(self) -> Mapping[str, Path]:
        """The hooks that the owner's git would run, by name. They are the owner's own versions."""
        return self._bench.owner.hooks

    @property
    def is_one_commit(self) -> bool:
        """Whether `before` is the parent of `commit`."""
        return self._bench.repository.git("rev-parse", f"{self.commit}^@") == self.before

    @property
    def runs(self) -> tuple[CheckRun, ...]:
        """What the checks have said so far, of the work and of other trees."""
        return self._checker.runs

    @property
    def tested(self) -> list[Tested]:
        """What each check in `passed` said."""
        with self._waiting():
            return [Tested(e.check, e.old, e.new, e.fixed, e.vanished) for e in self._exams]

    def is_test(self, path: str) -> bool:
        """Whether a file is a test, a test's data or a runner's configuration, by its path."""
        return matches(path, self._bench.toolchains.patterns("tests", "configuration"))

    def is_source(self, path: str) -> bool:
        """Whether a file is code, in a language that some toolchain knows."""
        return matches(path, self._bench.toolchains.patterns("sources"))

    def is_unprotected(self, path: str) -> bool:
        """Whether the owner has said that a file may be changed freely."""
        return matches(path, self.settings.unprotect)

    def files(self, commit: str) -> dict[str, Blob]:
        """Every file of a commit, by its path."""
        listed = self._bench.repository.git("ls-tree", "-r", "-z", commit).split("\0")
        entries = (entry.partition("\t") for entry in listed if entry)
        return {path: Blob(*head.split()[::2]) for head, _, path in entries}

    def file(self, commit: str, path: str) -> bytes:
        """The content of a file in a commit. Empty if it is absent, or over 32 MiB."""
        try:
            listed = self._git("--literal-pathspecs", "ls-tree", "-z", commit, "--", path).split()
        except GitError:  # The path leads out of the repository.
            return b""
        return next(self.read([Blob(listed[0], listed[2])])) if listed[1:2] == ["blob"] else b""

    def search(self, commit: str, texts: Sequence[str]) -> list[str]:
        """The paths of a commit's text files that hold any of these texts."""
        patterns = [part for text in texts for part in ("-e", text)]
        try:
            found = self._git("grep", "-lIzF", *patterns, commit) if texts else ""
        except GitError as error:
            if error.exit_code != 1:
                raise
            return []
        return [name.partition(":")[2] for name in found.split("\0") if name]

    def _git(self, *args: str) -> str:
        return self._bench.repository.git(*args)

    def read(self, blobs: Sequence[Blob | None]) -> Iterator[bytes]:
        """The content of each version of a file. Empty if it is absent, or over 32 MiB."""
        return self._bench.repository.read(blobs)

    def sizes(self, blobs: Sequence[Blob | None]) -> list[int]:
        """The size in bytes of each version of a file."""
        return self._bench.repository.sizes(blobs)

    def added_lines(self, path: str) -> dict[int, str]:
        """The lines that the work adds to a text file, by their numbers."""
        diff = self._bench.repository.patch(self.before, self.commit, MAX_BYTES, [path], context=0)
        found, number = {}, 0
        for line in diff.split("\n"):
            if hunk := re.match(r"@@ \S+ \+(\d+)", line):
                number = int(hunk[1])
            elif number and line.startswith("+"):
                found[number] = line[1:].removesuffix("\r")
                number += 1
        return found

    def protected_edits(self, since: str) -> ProtectedEdits:
        """How the work differs from the commit `since` in the files that the checks rely on."""
        with self._waiting():
            if since not in self._edits:
                changes = self.changes
                if since != self.before:
                    changes = self._bench.repository.changes(since, self.commit)
                self._edits[since] = self._protection.edits(changes)
            return self._edits[since]

    def relied_on(self, commands: Sequence[str]) -> list[str]:
        """The changed files, tests apart, that other commands than the checks would rely on."""
        with self._waiting():
            return Protection(self._bench, commands, self.before).relied_on(self.changes)

    def tree(self, commit: str) -> str:
        """An id for a commit's files. Commits with the same files have the same."""
        return self._bench.repository.tree(commit)

    def variant(self, commit: str, files: Mapping[str, Blob | bytes | None]) -> str:
        """A commit to try things on: this one, with some files replaced or, by None, removed."""
        repository = self._bench.repository
        texts = {path: file for path, file in files.items() if isinstance(file, bytes)}
        blobs = {path: file for path, file in files.items() if not isinstance(file, bytes)}
        modes = {c.path: c.new.mode for c in self.changes if c.new and c.new.mode == EXECUTABLE}
        for (path, text), blob in zip(
            texts.items(), repository.write([*texts.values()]), strict=True
        ):
            is_program = path in modes or text.startswith(b"#!")
            blobs[path] = blob._replace(mode=EXECUTABLE) if is_program else blob
        return repository.graft(commit, blobs)

    def check(self, command: str, commit: str, on: str) -> CheckRun:
        """What a check says of a commit. `on` names that commit for people."""
        with self._waiting():
            return self._checker.run(command, commit, on)

    def fails(self, command: str, commit: str, on: str) -> CheckRun | None:
        """The check's answer if it fails on a commit twice, and the commit is to blame."""
        with self._waiting():
            run = self._checker.run(command, commit, on, confirm=True)
            if run.passed:
                return None
            if self._checker.can_trust(run):
                return run
        self.untried = True
        return None

    def trial(
        self,
        command: str,
        commit: str,
        on: str,
        *,
        only: Sequence[TestResult] = (),
        env: Mapping[str, str] | None = None,
        again: bool = False,
    ) -> Trial:
        """As `check`, with each test's result. `env` are variables to add.

        With `only`, other tests may be left out, and the exit code then means little. With
        `again` it is run even if the answer is known.
        """
        goes_on = any(exam.goes_on for exam in self._exams if exam.check.command == command)
        question = Question(command, commit, on, only, env or {}, goes_on=goes_on)
        with self._waiting():
            if again:
                return self._checker.again(question, listed=not env)
            return self._checker.trial(question, listed=not env)

    def experiment(
        self, command: str, commit: str, on: str, *, only: Sequence[TestResult] = ()
    ) -> Trial | None:
        """A `trial` that the proof can do without. It is cut off soon if it hangs.

        None if it does not fit in what is left of `experiment_time`, or its red cannot be trusted.
        """
        exam = next(exam for exam in self._exams if exam.check.command == command)
        with self._waiting():
            left, patience = self._time_left, exam.patience
            if left <= (0 if only else exam.new.run.seconds):
                self.out_of_time = True
                return None
            timeout = min(left, patience)
            question = Question(command, commit, on, only, timeout=timeout, goes_on=exam.goes_on)
            started = time.monotonic()
            trial = self._checker.trial(question, listed=False)
            self._time_left -= time.monotonic() - started
            if trial.run.exit_code is None and left < patience:
                self.out_of_time = True
                return None
            return trial if trial.run.passed or self._checker.can_trust(trial.run) else None

    def can_trust(self, red: Trial) -> bool:
        """False if a trial may be red only because it ran in a copy of the owner's folder."""
        with self._waiting():
            trusted = self._checker.can_trust(red.run)
        self.untried = self.untried or not trusted
        return trusted

    def run(self, argv: Sequence[str], *, timeout: float = 300, commit: str = "") -> Output:
        """Run a program in a workdir that holds the work, or another commit. It is confined.

        Raises `LoopXError` if it is not installed, runs out of time, or prints over 32 MiB.
        """
        with self._waiting(), self._bench.laid_out(commit or self.commit) as laid:
            return capture(laid.place, argv, timeout)

    def is_waiting(self) -> bool:
        """Whether the verifier waits for LoopX just now, which is no sign that it hangs."""
        return self._waits > 0

    def close(self) -> None:
        """A verifier that was given up on must not go on using the workdir."""
        self._closed = True

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        if self._closed:
            raise LoopXError("The judgement of this work is over.")
        self._waits += 1
        try:
            yield
        finally:
            self._waits -= 1


class Verifier(Protocol):
    """Looks at work that has passed its checks, outside any transaction. It has a `manifest`.

    It may be called from several threads, on one instance. If it raises, or takes longer than
    `plugin_timeout` apart from the programs that it runs, the work is held for the owner.
    One that has `screens = True` is also asked about unfinished work, with no check run, before
    that goes to a `remote`.
    """

    def verify(self, work: Submission) -> Iterable[Finding]:
        """What is wrong with the work. Report only what the work itself brought in."""
