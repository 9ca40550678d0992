"""`loopx fix`."""

import sys
import time
from collections.abc import Iterable, Mapping

import attrs
import click

from loopx_core import (
    JSON,
    ROWS,
    Decision,
    ExitCode,
    Group,
    Kernel,
    LoopXError,
    Problem,
    Refused,
    State,
    all_option,
    emit,
    headline,
    json_option,
    open_kernel,
    read_bytes,
    run_with_progress,
    settings_options,
    should_run,
    structure,
    table,
    unstructure,
    warn,
)

from . import branches, issues, memory, views
from .acceptance_loop import AcceptanceLoop
from .driver import advance
from .events import IssueReported
from .fixes import Fix, Stage, all_fixes, get_fix
from .patch import MAX_PATCH_BYTES
from .settings import NAME, FixSettings
from .work import id_for

_GOES_ON = (Decision.RUN, Decision.FINISH, Decision.BUSY, Decision.WAIT)
_AT_WORK = (Stage.REPRODUCING, Stage.FIXING)
_FOR_THE_OWNER = (Stage.REVIEW, Stage.NOT_REPRODUCED)

_watch_option = click.option(
    "--watch", is_flag=True, help="Stay until the pull request is merged or closed."
)


@click.group(cls=Group)
def fix() -> None:
    """Take a bug report or a patch to a proven, approved pull request.

    \b
    Example:
      loopx fix start 42 --check "pytest -q"
    """


@fix.command()
@click.argument("issue", required=False)
@click.option("--label", metavar="LABEL", help="Take every open issue with this label.")
@_watch_option
@settings_options
@json_option
def start(issue: str | None, label: str | None, watch: bool, settings: Mapping[str, JSON]) -> None:
    """Reproduce and fix a reported bug.

    ISSUE is a GitHub URL or number, or a Markdown file. Starting it again takes in the report's
    latest text, and goes on where it stopped.

    \b
    Example:
      loopx fix start bug.md --check "pytest -q" --provider claude
    """
    if bool(issue) == bool(label):
        raise click.UsageError("Give either ISSUE or --label.")
    kernel = _kernel()
    branches.head_of(branches.checkout_of(kernel))
    kernel.plugins.check_settings(settings)
    own = _own_settings(kernel.state(), settings)
    if issue:
        reports = [issues.find_report(kernel, own, issue)]
    elif not (reports := issues.labelled(kernel, own, label or "")):
        emit([], f"No open issue has the label {label!r}.")
        return
    ids, refusals = [], list[Problem]()
    for report in reports:
        try:
            kernel.apply_transition(IssueReported(report=report, settings=settings))
            ids.append(id_for(kernel.state(), report))
        except Refused as refusal:
            refusals += refusal.problems
    if not ids:
        raise Refused(*dict.fromkeys(refusals))
    for problem in refusals:
        warn(f"Left out: {problem}")
    code = _drive(kernel, ids, watch)
    _finish(kernel, ids, ExitCode.ERROR if refusals else code, as_list=bool(label))


@fix.command()
@click.argument("id", required=False)
@_watch_option
@json_option
def resume(id: str | None, watch: bool) -> None:
    """Go on with one fix, or with all.

    It commits and publishes what is approved, and answers red checks and reviews.

    \b
    Example:
      loopx fix resume issue-42 --watch
    """
    kernel = _kernel()
    state = kernel.state()
    ids = [get_fix(state, id).id] if id else [f.id for f in all_fixes(state)[::-1] if f.live]
    _finish(kernel, ids, _drive(kernel, ids, watch), as_list=not id)


@fix.command()
@click.argument("file")
@click.option("--check", default="", metavar="CMD", help="Prove it. This runs the patch's code.")
@click.option(
    "-m", "--message", "title", default="", metavar="TEXT", help="The title of its commit."
)
@json_option
def patch(file: str, check: str, title: str) -> None:
    """Review a diff, and commit it once approved.

    FILE may be - for standard input.

    \b
    Example:
      loopx fix patch 0001-round-prices.patch --check "pytest -q"
    """
    kernel = _kernel()
    loop = AcceptanceLoop(kernel)
    data = sys.stdin.buffer.read(MAX_PATCH_BYTES + 1) if file == "-" else read_bytes(file)
    preflight = loop.validate_patch(data, check=check)
    if errors := preflight.errors:
        loop.reject(errors)
        raise Refused(*(f"{file}: {error}" for error in errors))
    review = loop.analyze_impact(preflight.normalized_patch)
    gate = loop.request_approval(review.assessment, title=title)
    _finish(kernel, [gate.fix], _drive(kernel, [gate.fix], watch=False), as_list=False)


@fix.command()
@click.argument("id", required=False)
@all_option
@json_option
def show(id: str | None, all: bool) -> None:
    """Show a fix with its proof and impact, or list the fixes.

    \b
    Example:
      loopx fix show issue-42
    """
    state = _kernel().state()
    if id:
        _show_one(state, get_fix(state, id))
        return
    fixes = all_fixes(state)
    shown = fixes if all else fixes[:ROWS]
    rows = [
        (f.id, f.stage.label, headline(f.title, 60), f.pull.url if f.pull else "") for f in shown
    ]
    text = table(rows) or "No fixes yet. See: loopx fix start --help"
    emit([_as_data(state, each) for each in shown], text, more=len(fixes) - len(shown))


@fix.command()
@click.argument("id")
@json_option
def rollback(id: str) -> None:
    """Undo a fix.

    It deletes the branch or, if that was pushed, pushes a commit that reverts it.

    \b
    Example:
      loopx fix rollback issue-42
    """
    kernel = _kernel()
    AcceptanceLoop(kernel).rollback(id)
    state = kernel.state()
    undone = get_fix(state, id)
    emit(_as_data(state, undone), _line(state, undone))


def _kernel() -> Kernel:
    return open_kernel().for_capability(NAME)


def _own_settings(state: State, flags: Mapping[str, JSON]) -> FixSettings:
    """The settings that the goal will have, which are needed before there is one."""
    prefix = f"{NAME}."
    given = {key.removeprefix(prefix): v for key, v in flags.items() if key.startswith(prefix)}
    merged = {**state.settings().tables.get(NAME, {}), **given}
    return structure(merged, FixSettings, origin=f"[{NAME}]", typed_in=True)


def _drive(kernel: Kernel, ids: list[str], watch: bool) -> ExitCode:
    """Take each fix as far as it goes. Among several, or under watch, a fault stops only one."""
    last: dict[str, str] = {}
    while True:
        codes = []
        for id in ids:
            try:
                codes.append(_take_on(kernel, id))
            except LoopXError as error:
                if len(ids) == 1 and not watch:
                    raise
                codes.append(ExitCode.ERROR)
                _say_once(last, id, f"{id}: {error}")
            else:
                if watch:
                    _say_once(last, id, _line(kernel.state(), get_fix(kernel.state(), id)))
        memory.catch_up(kernel)
        state = kernel.state()
        if not (watch and any(get_fix(state, id).live for id in ids)):
            return min(filter(None, codes), default=ExitCode.DONE)
        time.sleep(state.settings().poll)


def _say_once(last: dict[str, str], id: str, text: str) -> None:
    if last.get(id) != text:
        warn(text)
    last[id] = text


def _take_on(kernel: Kernel, id: str) -> ExitCode:
    current = advance(kernel, id)
    while current.goal and _can_run(kernel.state(), current.goal):
        memory.catch_up(kernel)
        code = run_with_progress(open_kernel(), current.goal, summary=False)
        if code is ExitCode.WAITING and _can_run(kernel.state(), current.goal):
            raise click.Abort  # Only a signal ends a run that could go on.
        current = advance(kernel, id)
    if current.stage in _FOR_THE_OWNER:
        return ExitCode.NEEDS_OWNER
    if current.stage in _AT_WORK:
        return should_run(kernel.state(), current.goal)["decision"].exit_code
    return ExitCode.DONE


def _can_run(state: State, goal: str) -> bool:
    return should_run(state, goal)["decision"] in _GOES_ON


def _finish(kernel: Kernel, ids: Iterable[str], code: ExitCode, *, as_list: bool) -> None:
    state = kernel.state()
    fixes = [get_fix(state, id) for id in ids]
    if as_list:
        text = "\n".join(_line(state, each) for each in fixes) or "No fix is under way."
        emit([_as_data(state, each) for each in fixes], text)
    elif fixes[0].stage in _FOR_THE_OWNER:
        _show_one(state, fixes[0])
    else:
        emit(_as_data(state, fixes[0]), _line(state, fixes[0]))
    click.get_current_context().exit(code)


def _show_one(state: State, fix: Fix) -> None:
    paragraphs = [fix.title, *views.details(fix), _line(state, fix)]
    emit(_as_data(state, fix), "\n\n".join(paragraphs))


def _line(state: State, fix: Fix) -> str:
    return f"{fix.id}: {fix.stage.label}. {views.standing(state, fix)}"


def _as_data(state: State, fix: Fix) -> dict[str, JSON]:
    candidate = fix.candidate
    return {
        "id": fix.id,
        "title": fix.title,
        "stage": fix.stage,
        "goal": fix.goal,
        "issue": fix.issue,
        "gate": fix.gate or None,
        "proof": candidate and candidate.proof,
        "reproduction": unstructure(fix.reproduction or (candidate and candidate.reproduction)),
        "impact": candidate and attrs.asdict(candidate.impact),
        "tried": fix.tried,
        "branch": fix.branch or None,
        "commit": fix.tip or None,
        "pull_request": fix.pull and fix.pull.url,
        "error": views.last_error(state, fix) or None,
    }
