"""`loopx todo take`, `claim`, `done` and `release`: work by somebody whom LoopX did not start."""

import click

from loopx_core.cli.output import (
    emit,
    json_option,
    open_kernel,
    warn,
)
from loopx_core.cli.todo import goal_option, hindrance
from loopx_core.kernel.decision import ExitCode, should_run
from loopx_core.kernel.outside_claims import claim_todo
from loopx_core.state.convert import unstructure
from loopx_core.state.errors import Refused
from loopx_core.state.operations import (
    ReleaseTodo,
)
from loopx_core.state.units import Duration
from loopx_core.state.values import Outcome, headline

_token_option = click.option("--token", default="", help="The token that `todo claim` gave.")


@click.command()
@click.argument("id", required=False)
@goal_option
@click.option("--as", "holder", required=True, metavar="AGENT", help="Who takes it.")
@click.option(
    "--lease", type=Duration.parse, default="30m", metavar="30m", help="How long it is reserved."
)
@json_option
def claim(id: str | None, goal: str | None, holder: str, lease: Duration) -> None:
    """Reserve a todo for an agent that you run yourself.

    With no ID, it is the next that is ready. Exits with 5 if there is none.

    \b
    Example:
      loopx todo claim --as me
    """
    kernel = open_kernel()
    found = claim_todo(kernel, holder, todo=id, goal=goal, seconds=lease)
    if found is None or found.claim is None:
        emit(None, "")
        warn(f"Nothing to claim. {should_run(kernel.state(), goal)['reason']}")
        raise click.exceptions.Exit(ExitCode.WAITING)
    token = found.claim.token
    text = f"{found.id} is yours for {lease}: {headline(found.title)}"
    emit(
        unstructure(found) | {"token": token},
        f"{text}\nThen: loopx todo done {found.id} --token {token}",
    )


@click.command()
@click.argument("id")
@_token_option
@click.option("-m", "--message", default="", help="A summary of the work.")
@json_option
def done(id: str, token: str, message: str) -> None:
    """Have your work on a todo judged. The todo is done only if it passes.

    The work is that in the clone which `todo take` made, or else in this checkout.

    \b
    Example:
      loopx todo done t1 --token 12
    """
    from loopx_core.loop.agent.result import TurnResult
    from loopx_core.loop.schedule.outside import submit

    kernel = open_kernel()
    turn = submit(kernel, id, token=token, result=TurnResult(outcome=Outcome.DONE, summary=message))
    found = kernel.state().todo(id)
    if turn.proof:
        emit(found, f"Todo {id} is done, {turn.proof}. {turn.reason}")
    elif found.gates or found.blocked_by:
        emit(found, f"Todo {id} {hindrance(found)}. {turn.reason}")
        raise click.exceptions.Exit(ExitCode.NEEDS_OWNER if found.gates else ExitCode.WAITING)
    elif found.progress.held_by == turn.id:  # Behind a gate on the whole goal.
        emit(found, turn.reason)
        raise click.exceptions.Exit(ExitCode.NEEDS_OWNER)
    else:
        log = kernel.turn_folder(turn.id) / "check.log"
        advice = f"\nSee {log}" if log.exists() else ""
        raise Refused(f"Todo {id} is not done. {turn.reason}{advice}")


@click.command()
@click.argument("id")
@_token_option
@json_option
def release(id: str, token: str) -> None:
    """Give a todo back to the agent, or end its wait.

    \b
    Example:
      loopx todo release t1
    """
    from loopx_core.loop.schedule.taking import is_taken

    kernel = open_kernel()
    found = kernel.state().todo(id)
    if not found.finished and is_taken(kernel, found):
        from loopx_core.loop.agent.result import TurnResult
        from loopx_core.loop.schedule.outside import submit

        submit(kernel, id, token=token, result=TurnResult(outcome=Outcome.PROGRESS))
        emit(kernel.state().todo(id), f"Todo {id} is open. The agent goes on from your work.")
    else:
        kernel.apply_transition(ReleaseTodo(id, token=token))
        emit(kernel.state().todo(id), f"Todo {id} is open.")


@click.command()
@click.argument("id")
@json_option
def take(id: str) -> None:
    """Work on a todo yourself, from where the agent left it.

    It prints the path of a clone that has the agent's work so far.

    \b
    Example:
      loopx todo take t3
    """
    from loopx_core.loop.schedule.taking import take_todo

    kernel = open_kernel()
    folder = take_todo(kernel, id)
    emit(
        unstructure(kernel.state().todo(id)) | {"path": str(folder)},
        f"{id} is yours, in:\n  {folder}\n"
        f"Have it judged: loopx todo done {id}    Or hand it back: loopx todo release {id}",
    )
