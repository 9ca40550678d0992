"""`loopx fix`."""

import sys
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TypeVar

import attrs
import click
from loopx_github import GitHubSettings

from loopx_core import (
    JSON,
    ROWS,
    ExitCode,
    Group,
    Kernel,
    Note,
    NotFound,
    Refused,
    State,
    all_option,
    emit,
    headline,
    json_option,
    open_kernel,
    read_bytes,
    read_text,
    settings_options,
    structure,
    table,
    unstructure,
    warn,
)

from . import batches, branches, views
from .acceptance_loop import AcceptanceLoop
from .driver import Steps, exclusively
from .fixes import FOR_THE_OWNER, Fix, all_fixes, get_fix, is_shelved, is_under_way
from .intake import start_all
from .issues import Issues
from .patch import MAX_PATCH_BYTES
from .running import drive
from .settings import NAME, FixSettings

T = TypeVar("T")

_watch_option = click.option(
    "--watch", is_flag=True, help="Stay until the pull request is merged or closed."
)


@click.group(cls=Group)
def fix() -> None:
    """Take a bug report or a patch to a proven pull request.

    \b
    Example:
      loopx fix start 42 --check "pytest -q"
    """


@fix.command()
@click.argument("names", metavar="[ISSUE]...", nargs=-1)
@click.option("--label", metavar="LABEL", help="Take every open issue with this label.")
@_watch_option
@settings_options
@json_option
def start(
    names: tuple[str, ...], label: str | None, watch: bool, settings: Mapping[str, JSON]
) -> None:
    """Reproduce and fix reported bugs.

    ISSUE is a GitHub URL or number, or a Markdown file. Starting it again takes in the report's
    latest text, and goes on where it stopped. Several issues, or a label's, share one budget.

    \b
    Example:
      loopx fix start bug.md --check "pytest -q" --provider claude
    """
    if bool(names) == bool(label):
        raise click.UsageError("Give either ISSUE or --label.")
    kernel = _kernel()
    branches.head_of(branches.checkout_of(kernel))
    kernel.plugins.check_settings(settings)
    source = Issues(kernel, _github_settings(kernel.state(), settings))
    readers = source.labelled(label) if label else [partial(source.find, name) for name in names]
    if not readers:
        emit([], f"No open issue has the label {label!r}.")
        return
    ids, refusals = start_all(kernel, readers, settings)
    for problem in refusals:
        warn(f"Left out: {problem}")
    batch = f"Label {label}" if label else f"{len(ids)} reports" if len(names) > 1 else ""
    kernel.apply_transition(lambda state: batches.regroup(state, ids, batch, settings))
    code = drive(kernel, ids, watch)
    if refusals:
        code = ExitCode.ERROR
    if not batch:
        _finish(kernel, ids, code, as_list=False)
    text = _show_batch(kernel.state())
    kernel.record_evidence(Note(f"{NAME}.batch_finished", " ".join(text.splitlines()[:2])))
    click.get_current_context().exit(code)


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
    """List the fixes that are under way or need you.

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


@fix.command()
@json_option
def summary() -> None:
    """Sum up the fixes that were last started together.

    It says what needs you, what is done, and what it cost.

    \b
    Example:
      loopx fix summary
    """
    _show_batch(_kernel().state())


@fix.command()
@click.argument("id")
@click.option("--send", is_flag=True, help="Post it on the issue.")
@click.option("--body-file", metavar="FILE", help="Send this Markdown in place of the draft.")
@json_option
def reply(id: str, send: bool, body_file: str | None) -> None:
    """Show or send the reply to a report that led to no fix.

    \b
    Example:
      loopx fix reply issue-42 --send
    """
    kernel = _kernel()
    if body_file and not send:
        raise click.UsageError("--body-file goes with --send.")
    if not get_fix(kernel.state(), id).reply:
        raise NotFound(f"Fix {id} has no draft reply. See: loopx fix show {id}")
    if send:
        with exclusively(kernel):
            Steps(kernel, id).send_reply(read_text(body_file) if body_file else None)
    found = get_fix(kernel.state(), id)
    assert found.reply
    emit(_as_data(kernel.state(), found), found.reply.url if send else found.reply.text)


def _kernel() -> Kernel:
    return open_kernel().for_capability(NAME)


def _github_settings(state: State, flags: Mapping[str, JSON]) -> GitHubSettings:
    """The settings that the goal will have, which are needed before there is one."""

    def merged(name: str, kind: type[T]) -> T:
        prefix = f"{name}."
        given = {key.removeprefix(prefix): v for key, v in flags.items() if key.startswith(prefix)}
        values = {**state.settings().tables.get(name, {}), **given}
        return structure(values, kind, origin=f"[{name}]", typed_in=True)

    return merged(NAME, FixSettings).over(merged("github", GitHubSettings))


def _show_batch(state: State) -> str:
    if not (batch := batches.latest(state)):
        raise NotFound("No fixes were started together yet. See: loopx fix start --help")
    text = views.summary(state, batch)
    emit([_as_data(state, each) for each in batches.members(state, batch)], text)
    return text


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
        "reply": fix.reply and attrs.asdict(fix.reply),
        "branch": fix.branch or None,
        "commit": fix.tip or None,
        "pull_request": fix.pull and fix.pull.url,
        "error": views.last_error(state, fix) or None,
    }
