"""Runs each case of a suite in a repository and a store of its own."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from loopx_core import JSON, Kernel, LoopXError, Plugins, did_you_mean, git

from .goals import ProviderSubject
from .results import CaseResult, Results, score
from .suite import Case, Suite
from .trace import Trace

GROUP = "loopx.evals.subjects"


class Subject(Protocol):
    """What a suite tests. `measures` is shown with every score, to say what it tells."""

    measures: str

    def run(self, case: Case, kernel: Kernel, settings: Mapping[str, JSON]) -> Trace:
        """`kernel` is the owner's, on a scratch project that holds the case's files.

        `settings` are those of the command line. A `LoopXError` fails this case alone.
        """


def run_suite(
    suite: Suite,
    settings: Mapping[str, JSON] = {},
    *,
    on_case: Callable[[CaseResult], object] = lambda result: None,
) -> Results:
    """Run and score every case. Unless the suite has a subject, `settings` name the provider."""
    plugins = Plugins()
    subject = _subject(suite.subject, plugins) if suite.subject else ProviderSubject()
    name = (
        suite.subject or settings.get("provider") or ("command" if settings.get("command") else "")
    )
    if not name:
        raise LoopXError("Name the agent to score, with --provider NAME or --command CMD.")
    plugins.check_settings(settings)
    for case in suite.cases:  # A typo in the last case must not wait for the others to be paid for.
        try:
            plugins.check_settings(case.settings)
        except LoopXError as problem:
            raise LoopXError(f"{suite.name}: case {case.id}: settings: {problem}") from None
    results = []
    for case in suite.cases:
        try:
            with _scratch(case) as kernel:
                trace = subject.run(case, kernel, settings)
        except LoopXError as problem:
            trace = Trace(error=str(problem))
        results.append(score(case, trace))
        on_case(results[-1])
    return Results(
        suite=suite.name,
        version=suite.version,
        about=suite.about,
        subject=name,
        measures=subject.measures,
        cases=tuple(results),
    )


def _subject(name: str, plugins: Plugins) -> Subject:
    points = {point.name: point for point in plugins.entry_points(GROUP)}
    if name not in points:
        hint = did_you_mean(name, points) or " Install the plugin that the suite is for."
        raise LoopXError(f"No subject named {name!r} is installed.{hint}")
    try:
        subject: Subject = points[name].load()()
    except Exception as problem:
        raise LoopXError(f"The subject {name} cannot be loaded: {problem}") from problem
    return subject


@contextmanager
def _scratch(case: Case) -> Iterator[Kernel]:
    with tempfile.TemporaryDirectory(prefix="loopx-eval-", ignore_cleanup_errors=True) as folder:
        root, home = Path(folder, "project"), Path(folder, "home")
        git("init", "-q", "-b", "main", root)
        for name, text in case.files.items():
            try:
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_bytes(text.encode())
            except OSError as problem:
                raise LoopXError(f"Cannot write the file {name}: {problem.strerror}.") from None
        git("add", "--all", "--force", cwd=root)
        identity = ("-c", "user.name=LoopX", "-c", "user.email=evals@example.invalid")
        git(*identity, "commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", case.id, cwd=root)
        with Kernel.open(root, home=home, store=f"sqlite://{home}/store.db") as kernel:
            yield kernel
