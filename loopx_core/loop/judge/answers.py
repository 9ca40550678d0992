"""What checks and verifiers have said of trees, kept so that they need not be asked again."""

import json
import time
from collections.abc import Hashable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from attrs import field, frozen
from cattrs import BaseValidationError

from loopx_core.state.chain import digest_of
from loopx_core.state.convert import encode, stored
from loopx_core.state.findings import Finding
from loopx_core.state.results import TestResult
from loopx_core.state.values import CheckRun
from loopx_core.system.files import write_atomically

LIFETIME = 24 * 3600
"""The machine changes under a tree, so an answer on disk lapses after this many seconds."""

_IN_MEMORY = 64


@frozen
class Trial:
    """One run of a check, with each test that it reported, by name.

    If its results could not be believed there are no `tests`, and `flaw` says why.
    """

    run: CheckRun
    tests: Mapping[str, TestResult] = field(factory=dict)
    flaw: str = ""

    @property
    def failing(self) -> list[TestResult]:
        return [test for test in self.tests.values() if test.failed]

    def passes(self, name: str) -> bool:
        return name in self.tests and self.tests[name].passed

    def fails(self, name: str) -> bool:
        return name in self.tests and self.tests[name].failed


@frozen(kw_only=True)
class Answer:
    """A check's trial or a verifier's findings, and when. A `confirmed` red was seen twice."""

    at: float
    trial: Trial | None = None
    findings: tuple[Finding, ...] = ()
    confirmed: bool = False


class Answers:
    """Answers by question. With a `folder` they outlast the run, for as long as `epoch` does."""

    def __init__(self, folder: Path | None = None, epoch: object = None) -> None:
        self._folder, self.epoch = folder, epoch
        self._recent: dict[Hashable, Answer] = {}
        self.flaky: set[str] = set()
        """The tests that have both passed and failed on one tree. They prove nothing."""
        self.going_on: set[str] = set()
        """The checks in which a failing test was found to keep the rest from running."""

    def get(self, question: Hashable, *, from_disk: bool) -> Answer | None:
        if question in self._recent or not (from_disk and self._folder):
            return self._recent.get(question)
        with suppress(OSError, ValueError, TypeError, LookupError, BaseValidationError):
            data: Any = json.loads(self._file(question).read_bytes())
            answer = stored.structure(data, Answer)
            if time.time() - answer.at < LIFETIME:
                return answer
        return None

    def put(self, question: Hashable, answer: Answer, *, on_disk: bool) -> None:
        self._recent.pop(question, None)
        self._recent[question] = answer
        for stale in list(self._recent)[:-_IN_MEMORY]:
            self._recent.pop(stale, None)
        if not self._folder:
            return
        with suppress(OSError):  # On a full disk, it is only asked again.
            if on_disk:
                text = encode(stored.unstructure(answer))
                write_atomically(self._file(question), text, durable=False)
            else:
                self._file(question).unlink(missing_ok=True)

    def _file(self, question: Hashable) -> Path:
        assert self._folder is not None
        return self._folder / f"{digest_of(repr((self.epoch, question)))[:32]}.json"
