"""`loopx goal`."""

from pathlib import Path

import click

from loopx_core.cli.output import (
    ROWS,
    LazyGroup,
    all_option,
    emit,
    json_option,
    open_kernel,
    table,
    wants_json,
)
from loopx_core.cli.settings import goal_options, point_out_idle_settings, with_plugins_on
from loopx_core.state.convert import JSON
from loopx_core.state.errors import LoopXError
from loopx_core.state.operations import AddGoal, EditGoal, SetGoalState, SteerGoal, WithdrawSteer
from loopx_core.state.settings import NAMES, Layer, resolve
from loopx_core.state.values import Goal, GoalState, headline
from loopx_core.views.status import GoalStatus, goal_status

_goal_argument = click.argument("id", metavar="[GOAL]", required=False)


_SECTIONS = {
    "Say what you want": dict.fromkeys(("add", "set", "plan", "show", "list"), "goal"),
    "Review the work": dict.fromkeys(("diff", "merge", "sync"), "review"),
    "Steer": dict.fromkeys(("steer", "unsteer", "pause", "resume", "stop", "archive"), "goal"),
}


@click.group(cls=LazyGroup, sections=_SECTIONS)
def goal() -> None:
    """Add, change, steer and merge goals.

    A goal is what you want, with the check that says when it is done. You may leave GOAL out when
    the project has only one.

    \b
    Example:
      loopx goal add "Fix the tests" --check "pytest -q" --command my-agent --run
    """


def _status(id: str) -> GoalStatus:
    return goal_status(open_kernel().state(), id)


@click.command()
@click.argument("objective")
@click.option("--id", default="", help="Its id. By default, made from the objective.")
@goal_options
@click.option("--run", is_flag=True, help="Start it at once.")
@json_option
def add(objective: str, id: str, settings: Layer, run: bool) -> None:
    """Add a goal: what you want, and the check that says it is done.

    \b
    Example:
      loopx goal add "Fix the tests" --check "pytest -q" --provider claude --run
    """
    kernel = open_kernel()
    settings = with_plugins_on(settings)
    id = kernel.apply_transition(AddGoal(objective, id=id, settings=settings)).ids("goal.added")[0]
    point_out_idle_settings(settings, id)
    text = f"Added goal {id}."
    if not kernel.state().settings(id).check:
        text += " It has no --check, so its work can only be claimed, not proven."
    elif kernel.root != Path.cwd().resolve():
        text += " The agent and the check run at the top of the project, not in this folder."
    if not (run and wants_json()):
        emit(_status(id), text if run else f"{text}\nStart it: loopx run {id}")
    if run:
        from loopx_core.cli.display import run_with_progress

        click.get_current_context().exit(run_with_progress(kernel, id))


@click.command("list")
@all_option
@json_option
def list_(all: bool) -> None:
    """List the goals. Archived ones show with --all.

    \b
    Example:
      loopx goal list --all
    """
    goals = [g for g in open_kernel().state().goals() if all or g.state is not GoalState.ARCHIVED]
    shown = [_status(g.id) for g in (goals if all else goals[-ROWS:])]
    rows = [
        (g.id, g.state, g.proof or "", f"{g.todos_done}/{g.todos_total}", g.title) for g in shown
    ]
    emit(shown, table(rows) or "No goals.", more=len(goals) - len(shown))


@click.command()
@_goal_argument
@json_option
def show(id: str | None) -> None:
    """Show a goal, with its settings and what comes next.

    \b
    Example:
      loopx goal show
    """
    state = open_kernel().state()
    found = state.goal(id)
    status = goal_status(state, found.id)
    rows = [("state", f"{found.state}. {status.reason}"), ("spent", str(found.spent))]
    rows.append(("todos", status.progress))
    if status.unmerged:
        rows.append(("work", f"{found.head[:10]}, on {found.branch}"))
    rows += [(f"steer {number}", text) for number, text in enumerate(found.steering, 1)]
    named = {name: value for layer in state.layers(found.id) for name, value in layer.items()}
    settings = state.settings(found.id)
    rows += [(n, _shown(getattr(settings, n) if n in NAMES else v)) for n, v in named.items()]
    emit(status, f"{found.id}: {found.objective}\n\n{table(rows)}")


def _shown(value: JSON) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


@click.command("set")
@_goal_argument
@click.option("--objective", help="A new objective.")
@goal_options
@json_option
def set_(id: str | None, objective: str | None, settings: Layer) -> None:
    """Change a goal's objective, check, agent or budgets.

    \b
    Example:
      loopx goal set --max-turns 100 --set test_edits=defer
    """
    if objective is None and not settings:
        raise click.UsageError("Say what to change, such as --max-turns 100.")
    kernel = open_kernel()
    found = kernel.state().goal(id)
    for name in (name for name in ("protect", "unprotect") if isinstance(settings.get(name), list)):
        earlier = getattr(resolve([found.settings]), name)
        settings = {**settings, name: [*dict.fromkeys((*earlier, *settings[name]))]}
    settings = with_plugins_on(settings, found.id)
    kernel.apply_transition(EditGoal(found.id, objective=objective, settings=settings))
    point_out_idle_settings(settings, found.id)
    status = _status(found.id)
    changed = list(settings) if objective is None else ["objective", *settings]
    text = f"Changed goal {found.id}: {', '.join(changed)}."
    if found.state is GoalState.DONE and status.state is GoalState.ACTIVE:
        text += f" It is no longer done. Go on: loopx run {found.id}"
    emit(status, text)


@click.command()
@_goal_argument
@click.option(
    "--provider", default="", metavar="NAME", help="Who plans. By default, the goal's agent."
)
@json_option
def plan(id: str | None, provider: str) -> None:
    """Have an agent propose todos, each with a check. You approve them at one gate.

    \b
    Example:
      loopx goal plan
    """
    from loopx_core.cli.display import Display
    from loopx_core.cli.gate import described
    from loopx_core.loop.schedule.planner import ProviderPlanner, propose_plan

    kernel = open_kernel()
    gate = propose_plan(kernel, id, ProviderPlanner(kernel, provider, Display()))
    emit(gate, described(gate))


def _state_command(name: str, state: GoalState, text: str) -> click.Command:
    @click.command(name, help=f"{text}\n\n\b\nExample:\n  loopx goal {name}")
    @_goal_argument
    @click.option("-m", "--message", default="", help="Why.")
    @json_option
    def command(id: str | None, message: str) -> None:
        kernel = open_kernel()
        others = [g.id for g in kernel.state().goals() if g.state is not GoalState.ARCHIVED]
        if not id and len(others) > 1 and state in (GoalState.ACTIVE, GoalState.ARCHIVED):
            raise LoopXError(f"Name the goal: {', '.join(others[-10:])}.")
        found = kernel.state().goal(id)
        kernel.apply_transition(SetGoalState(found.id, state, message))
        if kernel.root and kernel.state().turns(found.id, running=True, limit=1):
            from loopx_core.loop.schedule.recovery import recover_abandoned
            from loopx_core.loop.work.context import RunContext

            # If their `loopx run` was killed, nobody else will end these agents.
            recover_abandoned(RunContext(kernel.for_goal(found.id)), found.id, set())
        emit(_status(found.id), f"Goal {found.id} is {state}.")

    return command


pause = _state_command("pause", GoalState.PAUSED, "Let running turns finish, and start no more.")
resume = _state_command(
    "resume", GoalState.ACTIVE, "Make a paused, stopped or archived goal active again."
)
stop = _state_command("stop", GoalState.STOPPED, "Interrupt running turns now. Their work is kept.")
archive = _state_command(
    "archive", GoalState.ARCHIVED, "Put a goal away. Its history and its branch stay."
)


@click.command()
@click.argument("words", metavar="[GOAL] TEXT", nargs=-1, required=True)
@click.option("--goal", "id", metavar="GOAL", help="The goal, if the project has several.")
@click.option("--now", is_flag=True, help="Interrupt the running turn. Its work is kept.")
@json_option
def steer(words: tuple[str, ...], id: str | None, now: bool) -> None:
    """Tell the agent something, in every later turn.

    \b
    Example:
      loopx goal steer "Use the standard library only" --now
    """
    if len(words) > (1 if id else 2):
        raise click.UsageError("Put the text in quotes.")
    kernel = open_kernel()
    found: Goal = kernel.state().goal(words[0] if len(words) == 2 else id)
    kernel.apply_transition(SteerGoal(found.id, words[-1], now=now))
    is_done = found.state is GoalState.DONE
    idle = " It is done, so there is none until it gets a todo." if is_done else ""
    emit(_status(found.id), f"The next brief of {found.id} will say so.{idle}")


@click.command()
@_goal_argument
@click.option(
    "--number",
    type=click.IntRange(1),
    metavar="N",
    help="Which, as `goal show` numbers them. By default, the latest.",
)
@json_option
def unsteer(id: str | None, number: int | None) -> None:
    """Withdraw what you said with `steer`.

    \b
    Example:
      loopx goal unsteer --number 2
    """
    kernel = open_kernel()
    found = kernel.state().goal(id)
    if (number or 1) > len(found.steering):
        which = f"steer {number}" if number else "steer"
        raise LoopXError(f"Goal {found.id} has no {which}. See: loopx goal show {found.id}")
    text = found.steering[number - 1 if number else -1]
    kernel.apply_transition(WithdrawSteer(found.id, text))
    emit(_status(found.id), f"No later brief of {found.id} will say: {headline(text)}")
