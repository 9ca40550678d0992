"""Judging a change of the owner's repository with the loop's own judge."""

import os
import re
import tempfile
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from attrs import evolve, frozen

from loopx_core.kernel.host import Host
from loopx_core.kernel.open_project import default_home
from loopx_core.kernel.settings_files import read_layer
from loopx_core.loop.judge.examination import Check
from loopx_core.loop.judge.findings import digest
from loopx_core.loop.judge.judge import Judge, Judgement
from loopx_core.loop.prove.bench import TemporaryBench
from loopx_core.loop.prove.outcome import ID_LENGTH, JudgedChange
from loopx_core.loop.prove.revisions import Span, checkout_around, span_of, steps
from loopx_core.loop.work.packages import Preparing
from loopx_core.loop.work.worktree import snapshot_of
from loopx_core.state.errors import LoopXError
from loopx_core.state.findings import Finding, Weight
from loopx_core.state.redaction import redact
from loopx_core.state.settings import Layer, Settings, resolve
from loopx_core.state.values import FAILING_TESTS, Proof, Tried
from loopx_core.system.checkout import Checkout
from loopx_core.system.files import remove
from loopx_core.system.repository import Repository

_RULES = "loopx.toml"


class NoChange(LoopXError):
    """The files are those of the base."""


@frozen
class _Accepted:
    ids: Sequence[str]

    def __contains__(self, digest: object) -> bool:
        return str(digest)[:ID_LENGTH] in (each[:ID_LENGTH] for each in self.ids)


def prove(
    folder: Path,
    *,
    base: str = "",
    head: str = "HEAD",
    uncommitted: bool = False,
    each: bool = False,
    settings: Layer | None = None,
    accepted: Sequence[str] = (),
    env: Sequence[str] = (),
    plugins: Host | None = None,
    listener: Callable[[str], None] = lambda _: None,
    stop: threading.Event | None = None,
) -> list[JudgedChange]:
    """Judge what `head` adds to `base`, in the repository around `folder`. Nothing there changes.

    The list has one item, or with `each` one for every commit. With `uncommitted`, the files as
    they are now take the place of `head`. The rules are the user's, then those of `loopx.toml`
    in `base`, then `settings`. `accepted` are digests of objections, and `env` names variables
    that the check needs. `plugins` may be a kernel's, with those that were registered there.
    Raises `LoopXError` where there can be no verdict.
    """
    owner, plugins = checkout_around(folder), plugins or Host()
    span = span_of(owner, base, head)
    plugins.check_settings(settings or {})
    scratch = Path(tempfile.mkdtemp(prefix="loopx-prove-")).resolve()
    try:
        rules = _rules(owner, span, scratch, settings or {})
        owner.require_filters()
        stop = stop or threading.Event()
        bench = TemporaryBench(
            owner, scratch, span.base, rules, plugins, passed_on=env, listener=listener, stop=stop
        )
        try:
            spans = _spans(bench, span, uncommitted=uncommitted, each=each)
            _refuse_wrong_folder(bench, span.base)
            judged = [_judged(bench, one, _Accepted(accepted), one is spans[-1]) for one in spans]
        finally:
            bench.workdir.release()
    finally:
        remove(scratch)
    if uncommitted and spans[-1].head != span.head:
        judged[-1] = evolve(judged[-1], head="")
    return judged


def _rules(owner: Checkout, span: Span, scratch: Path, given: Layer) -> Settings:
    """In CI, where credentials lie about, the level of confinement is the strict one."""
    (scratch / _RULES).write_bytes(Repository(owner.root).file(span.rules, _RULES) or b"")
    try:
        project = read_layer(scratch / _RULES)
    except LoopXError as error:
        raise LoopXError(str(error).replace(f"{scratch}/", f"{span.rules[:10]}:")) from None
    in_ci = {"sandbox": True} if os.environ.get("CI", "").lower() in ("true", "1") else {}
    layers = [read_layer(default_home() / "settings.toml"), project, in_ci]
    settings = resolve([*layers, {name: v for name, v in given.items() if v is not None}])
    if not settings.check:
        raise LoopXError(
            f'There is no check. Give one, as in --check "make test", or set `check` in {_RULES} '
            "on the base branch."
        )
    return settings


def _spans(bench: TemporaryBench, span: Span, *, uncommitted: bool, each: bool) -> list[Span]:
    vault, tip = bench.vault, bench.vault.need(span.head)
    spans = steps(bench.owner, span) if each else [span]
    if uncommitted:
        tree = snapshot_of(vault, bench.owner, bench.never_work, tip).tree
        if tree != vault.tree(tip):
            files = vault.commit(tree, "Uncommitted files", tip)
            spans = [*spans, Span(tip, files, span.rules)] if each else [evolve(span, head=files)]
    spans = [one for one in spans if not vault.same(vault.need(one.base), vault.need(one.head))]
    if not spans:
        hint = "" if uncommitted else ", or judge your uncommitted files with --uncommitted"
        raise NoChange(
            f"There is no change to judge: the files are those of the base, {span.base[:10]}.\n"
            f"Name an earlier --base or another --head{hint}."
        )
    return spans


def _refuse_wrong_folder(bench: TemporaryBench, base: str) -> None:
    """A check that reaches into the owner's checkout would test the same files every time."""
    check, root = bench.settings.check, bench.owner.root
    if re.search(re.escape(str(root)) + r"(?![\w.-])", check):
        raise LoopXError(
            f"The check names {root}, and so would not test a copy. Use relative paths."
        )
    if failed := bench.checkout(base):
        raise LoopXError(f"The base cannot be set up: {redact(failed.tail.strip())[-600:]}")
    workdir = Preparing(bench)
    for obstacle in bench.toolchains.ask(
        "obstacle", lambda toolchain: toolchain.obstacle(check, workdir), is_waiting=workdir.is_busy
    ):
        if obstacle:
            raise LoopXError(obstacle.replace(", or use --in-place", "").replace("agent's ", ""))


def _judged(bench: TemporaryBench, span: Span, accepted: _Accepted, final: bool) -> JudgedChange:
    check = bench.settings.check
    title = bench.vault.git("log", "-1", "--format=%s", span.head)
    bench.tell(f"Judging {span.base[:10]}..{span.head[:10]}.")
    judge = Judge(bench, span.base, span.head, [Check(check, start=span.base)], accepted=accepted)
    judgement = judge.verdict(final=final)
    if judgement.proof is None:
        _refuse_false_start(bench, judge)
        others = [each for each in judgement.findings if each.kind != FAILING_TESTS]
        judgement = evolve(judgement, findings=tuple(others))
    elif edit := next((change for change in judge.changes if change.path == _RULES), None):
        judgement = _with_changed_rules(judgement, edit.new.id if edit.new else "", accepted)
    return JudgedChange(span.base, span.head, redact(title), redact(check), judgement)


def _refuse_false_start(bench: TemporaryBench, judge: Judge) -> None:
    """It is a verdict only if the check can start on the base, and so the change has broken it."""

    def cause(on: Tried) -> str:
        run = judge.first_run(on)
        if run.passed or run.tests:
            return ""
        last_line = run.tail.strip().rpartition("\n")[2] or f"exit code {run.exit_code}"
        return bench.toolchains.cannot_start(run.tail.strip()) or ("" if run.started else last_line)

    if (said := cause(Tried.WORK)) and cause(Tried.OLD_CODE):
        raise LoopXError(
            f"The check cannot start: {said[-200:]}\n"
            "Install what it needs, or correct --check. It runs in a copy of the project's top "
            "folder, with no files that git ignores: set `copy` or `setup` for those."
        )


def _with_changed_rules(judgement: Judgement, blob: str, accepted: _Accepted) -> Judgement:
    subject = digest("rules", _RULES, blob)
    finding = Finding(
        "rules",
        "This changes the rules by which later changes are judged. The base's were used here.",
        Weight.NOTE if subject in accepted else Weight.OBJECTION,
        path=_RULES,
        verifier="prove",
        digest=subject,
    )
    if finding.weight is Weight.OBJECTION and judgement.proof is Proof.PROVEN:
        judgement = evolve(judgement, proof=Proof.CHECKED)
    return evolve(judgement, findings=(finding, *judgement.findings))
