"""`loopx fix`."""

import sys
from collections.abc import Iterable, Mapping

import attrs
import click

from loopx_core import (
    JSON,
    ROWS,
    ExitCode,
    Group,
    Kernel,
    Problem,
    Refused,
    State,
    all_option,
    emit,
    headline,
    json_option,
    open_kernel,
    read_bytes,
    settings_options,
    structure,
    table,
    unstructure,
    warn,
)

from . import branches, issues, views
from .acceptance_loop import AcceptanceLoop
from .events import IssueReported
from .fixes import FOR_THE_OWNER, Fix, all_fixes, get_fix, is_shelved, is_under_way
from .patch import MAX_PATCH_BYTES
from .running import drive
from .settings import NAME, FixSettings
from .work import id_for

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
    code = drive(kernel, ids, watch)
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
    fixes = [get_fix(state, id)] if id else all_fixes(state)[::-1]
    ids = [each.id for each in fixes if id or is_under_way(state, each)]
    _finish(kernel, ids, drive(kernel, ids, watch), as_list=not id)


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
    _finish(kernel, [gate.fix], drive(kernel, [gate.fix], watch=False), as_list=False)


@fix.command("list")
@all_option
@json_option
def list_(all: bool) -> None:
    """List the fixes that are under way or need you, the latest first.

    \b
    Example:
      loopx fix list
    """
    state = _kernel().state()
    fixes = all_fixes(state)
    unfinished = (f for f in fixes if f.live or f.state in FOR_THE_OWNER)
    shown = fixes if all else [f for f in unfinished if not is_shelved(state, f)][:ROWS]
    rows = [
        (f.id, f.state.label, headline(f.title, 60), f.pull.url if f.pull else "") for f in shown
    ]
    none = "No fix is under way." if fixes else "No fixes yet. See: loopx fix start --help"
    emit([_as_data(state, f) for f in shown], table(rows) or none, more=len(fixes) - len(shown))


@fix.command()
@click.argument("id")
@json_option
def show(id: str) -> None:
    """Show a fix with its proof and impact.

    \b
    Example:
      loopx fix show issue-42
    """
    state = _kernel().state()
    _show_one(state, get_fix(state, id))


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
    emit(_as_data(state, undone), views.line(state, undone))


def _kernel() -> Kernel:
    return open_kernel().for_capability(NAME)


def _own_settings(state: State, flags: Mapping[str, JSON]) -> FixSettings:
    """The settings that the goal will have, which are needed before there is one."""
    prefix = f"{NAME}."
    given = {key.removeprefix(prefix): v for key, v in flags.items() if key.startswith(prefix)}
    merged = {**state.settings().tables.get(NAME, {}), **given}
    return structure(merged, FixSettings, origin=f"[{NAME}]", typed_in=True)


def _finish(kernel: Kernel, ids: Iterable[str], code: ExitCode, *, as_list: bool) -> None:
    state = kernel.state()
    fixes = [get_fix(state, id) for id in ids]
    if as_list:
        text = "\n".join(views.line(state, each) for each in fixes) or "No fix is under way."
        emit([_as_data(state, each) for each in fixes], text)
    elif fixes[0].state in FOR_THE_OWNER:
        _show_one(state, fixes[0])
    else:
        emit(_as_data(state, fixes[0]), views.line(state, fixes[0]))
    click.get_current_context().exit(code)


def _show_one(state: State, fix: Fix) -> None:
    paragraphs = [fix.title, *views.details(fix), views.line(state, fix)]
    emit(_as_data(state, fix), "\n\n".join(paragraphs))


def _as_data(state: State, fix: Fix) -> dict[str, JSON]:
    candidate = fix.candidate
    return {
        "id": fix.id,
        "title": fix.title,
        "state": fix.state,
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
