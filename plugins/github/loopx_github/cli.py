"""`loopx pr`."""

import sys

import click

from loopx_core import (
    EditGoal,
    ExitCode,
    Gate,
    ResolveGate,
    emit,
    json_option,
    open_kernel,
    printable,
    read_text,
    wants_json,
    warn,
)

from . import views
from .goals import advance, propose
from .records import Stage
from .settings import NAME


@click.command()
@click.argument("goal", required=False)
@click.option("--title", metavar="TEXT", help="Its title. By default, the goal's objective.")
@click.option("--body-file", metavar="FILE", help="Markdown of your own, to begin the body with.")
@click.option("--base", metavar="BRANCH", help="The branch that it asks to join.")
@click.option("--draft/--no-draft", default=None, help="Open it as a draft.")
@click.option("--squash/--no-squash", default=None, help="Send one commit, not one for each todo.")
@click.option("-y", "--yes", is_flag=True, help="Approve it unseen.")
@json_option
def pr(
    goal: str | None,
    title: str | None,
    body_file: str | None,
    base: str | None,
    draft: bool | None,
    squash: bool | None,
    yes: bool,
) -> None:
    """Open a pull request for a goal, or bring it up to date.

    It shows the title, the body and the diff, and pushes once you approve. Run it again to send
    more work, and to turn red checks and reviews into todos.

    \b
    Example:
      loopx pr tests --title "Make the tests pass" --squash
    """
    kernel = open_kernel().for_capability(NAME)
    id = kernel.state().goal(goal).id
    summary = read_text(body_file) if body_file else None
    flags = {f"{NAME}.target": base, f"{NAME}.draft": draft}
    if settings := {name: value for name, value in flags.items() if value is not None}:
        kernel.apply_transition(EditGoal(id, settings=settings))
    request, shown = propose(kernel, id, title=title, summary=summary, squash=squash), ""
    if request.stage is Stage.ASKING:
        gate = kernel.state().gate(request.gate)
        if yes or _confirmed(gate):
            kernel.apply_transition(ResolveGate(gate.id, approve=True, digest=gate.digest))
            request = advance(kernel, id) or request
        elif not _is_interactive():
            shown = f"{_contents(gate)}\n\n{gate.question}\n"
    if blind := views.unread(request):
        warn(blind)
    proposal = request.proposal
    data = {
        "goal": id,
        "state": request.stage,
        "gate": request.gate,
        "url": request.url or None,
        "repository": proposal.route.repository,
        "base": proposal.route.target,
        "branch": proposal.branch,
        "commit": proposal.commit,
        "title": proposal.title,
        "body": proposal.body,
        "open_todos": kernel.state().tally(id).unfinished,
    }
    emit(data, shown + views.standing(kernel.state(), request))
    if request.stage is Stage.ASKING:
        click.get_current_context().exit(ExitCode.NEEDS_OWNER)


def _is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty() and not wants_json()


def _confirmed(gate: Gate) -> bool:
    if not _is_interactive():
        return False
    click.echo_via_pager(printable(_contents(gate)))
    return click.confirm(printable(gate.question))


def _contents(gate: Gate) -> str:
    return "\n\n".join(f"--- {a.name} ---\n{a.text.rstrip()}" for a in gate.attachments if a.text)
