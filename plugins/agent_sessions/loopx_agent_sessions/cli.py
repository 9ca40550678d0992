"""`loopx session` and `loopx mcp`."""

import json
import os
import sys

import attrs
import click

from loopx_core import (
    ROWS,
    Duration,
    ExitCode,
    Group,
    Kernel,
    LoopXError,
    Outcome,
    State,
    TurnResult,
    emit,
    json_option,
    local_time,
    open_kernel,
    parse_json,
    should_run,
    table,
)

from .install.cli import install, uninstall
from .lifecycle import Binding
from .replies import brief
from .sessions import NAME, AgentSession, Presence, find, recent

_LEASE = Duration(1800)


@attrs.frozen(kw_only=True)
class _Row:
    """A session as `--json` shows it."""

    id: str
    agent: str
    goal: str
    state: Presence
    todo: str | None
    token: str | None
    started_at: float
    seen_at: float


def _row(state: State, session: AgentSession) -> _Row:
    todo = None if session.ended_at else next(iter(session.claims(state)), None)
    return _Row(
        id=session.id,
        agent=session.agent,
        goal=session.goal,
        state=session.presence(state),
        todo=todo.id if todo else None,
        token=todo.claim.token if todo and todo.claim else None,
        started_at=session.started_at,
        seen_at=session.seen_at(state),
    )


def _kernel() -> Kernel:
    return open_kernel().for_capability(NAME)


def _outside_a_turn() -> Kernel:
    if os.environ.get("LOOPX_TURN"):
        raise LoopXError("An agent that LoopX started has no session. Use $LOOPX_RESULT.")
    return _kernel()


def _bound(id: str | None) -> Binding:
    kernel = _outside_a_turn()
    return Binding(kernel, find(kernel.state(), id))


@click.group(cls=Group, commands=[install, uninstall])
def session() -> None:
    """Let an agent that LoopX did not start work on a goal.

    \b
    Example:
      loopx session install claude
    """


@session.command()
@click.argument("id", required=False)
@click.option("--as", "agent", metavar="AGENT", help="The agent's name, for a new session.")
@click.option("--goal", metavar="GOAL", help="The goal to work on.")
@click.option("--todo", metavar="ID", help="The todo to claim. By default, the next.")
@click.option(
    "--lease",
    type=Duration.parse,
    metavar="30m",
    help="How long a new session may be silent. By default, 30m.",
)
@json_option
def bind(
    id: str | None, agent: str | None, goal: str | None, todo: str | None, lease: Duration | None
) -> None:
    """Claim a todo for a session, and print its brief.

    With --as, the session is new. With ID, that session shows that it is alive, and keeps its
    todo or gets the next.

    \b
    Example:
      loopx session bind --as aider
    """
    if (id is None) == (agent is None) or (id and lease):
        raise click.UsageError("Give --as AGENT for a new session, or else only a session's ID.")
    kernel = _outside_a_turn()
    if agent is None:
        binding = _bound(id)
    else:
        state = kernel.state()
        goal = state.todo(todo).goal if todo else state.goal(goal).id
        binding = Binding.begin(kernel, agent, goal, lease or _LEASE)
    claimed = None
    try:
        claimed = binding.claim(todo, goal)
    finally:
        if agent and not claimed:
            binding.end()
    row = _row(kernel.state(), binding.session)
    if claimed is None:
        reason = should_run(kernel.state(), goal or row.goal)["reason"]
        emit(attrs.asdict(row) | {"brief": None, "reason": reason}, f"Nothing to claim. {reason}")
        click.get_current_context().exit(ExitCode.WAITING)
    text = brief(binding.kernel, claimed, _how_to_report(binding, row))
    reply = attrs.asdict(row) | {"brief": text, "reason": ""}
    emit(reply, f"Session {row.id} holds {row.todo}.\n\n{text}")


def _how_to_report(binding: Binding, row: _Row) -> str:
    return (
        f"- When the todo is finished: loopx todo done {row.todo} --token {row.token}\n"
        f'- To stop earlier: loopx session handoff {row.id} -m "DONE SO FAR" --next "NEXT STEP"\n'
        f"- For the next todo, and at least every {Duration(binding.session.lease)} to keep this "
        f"one: loopx session bind {row.id}"
    )


@session.command("list")
@click.option("--goal", metavar="GOAL", help="Only this goal's sessions.")
@click.option("--all", "everything", is_flag=True, help="Show everything, ended sessions too.")
@json_option
def list_sessions(goal: str | None, everything: bool) -> None:
    """Show the sessions, newest first, and what each holds.

    \b
    Example:
      loopx session list --all
    """
    state = _kernel().state()
    goal = goal and state.goal(goal).id
    found = recent(state, None) if everything else [s for s in recent(state) if not s.ended_at]
    found = [one for one in found if goal in (None, one.goal)]
    rows = [_row(state, one) for one in found[: None if everything else ROWS]]
    cells = [(r.id, r.agent, r.state, r.goal, r.todo or "-", local_time(r.seen_at)) for r in rows]
    heads = ("ID", "AGENT", "STATE", "GOAL", "TODO", "LAST SEEN")
    nothing = "No session is bound. Bind one: loopx session bind --as AGENT"
    emit(rows, table([heads, *cells]) if rows else nothing, more=len(found) - len(rows))


@session.command()
@click.argument("id", required=False)
@click.option("-m", "--message", "summary", required=True, help="What is done so far.")
@click.option("--next", "step", default="", help="The next step.")
@click.option("--tried", multiple=True, help="Something that did not work. Repeatable.")
@click.option("--decision", "decisions", multiple=True, help="A choice to keep to. Repeatable.")
@json_option
def handoff(
    id: str | None, summary: str, step: str, tried: tuple[str, ...], decisions: tuple[str, ...]
) -> None:
    """Give a session's todo back, with its work and notes.

    \b
    Example:
      loopx session handoff -m "The parser works" --next "Wire up the command"
    """
    binding = _bound(id)
    result = TurnResult(
        outcome=Outcome.PROGRESS, summary=summary, next=step, tried=tried, decisions=decisions
    )
    todo = binding.hand_off(result)
    row = attrs.asdict(_row(binding.kernel.state(), binding.session)) | {"released": [todo.id]}
    emit(row, f"Handed off {todo.id}. Another session can go on with it, or: loopx run {todo.goal}")


@session.command()
@click.argument("id", required=False)
@click.option("-m", "--message", "summary", default="", help="What is done so far.")
@json_option
def end(id: str | None, summary: str) -> None:
    """End a session. Its todo returns, with the work so far.

    \b
    Example:
      loopx session end s1
    """
    binding = _bound(id)
    released = [todo.id for todo in binding.end(summary)]
    row = _row(binding.kernel.state(), binding.session)
    returned = f" It gave back {', '.join(released)}." if released else ""
    emit(attrs.asdict(row) | {"released": released}, f"Session {row.id} has ended.{returned}")


@session.command(hidden=True)
@json_option
def hook() -> None:
    """Answer one of Claude Code's hook events, read from stdin. `session install` sets this up.

    \b
    Example:
      echo '{"hook_event_name": "SessionStart"}' | loopx session hook
    """
    from .hooks import answer
    from .host import Host, identity

    event = parse_json(sys.stdin.buffer.read().decode(errors="replace"), "stdin")
    if os.environ.get("LOOPX_TURN"):
        return  # `loopx run` started this agent, and decides itself when it goes on.
    # The agent may have changed folder since it started.
    with Kernel.open(os.environ.get("CLAUDE_PROJECT_DIR", ".")) as kernel:
        host = Host(kernel, "claude", identity())
        click.echo(json.dumps(answer(host, event if isinstance(event, dict) else {})))


@click.command()
@click.option("--as", "agent", default="agent", metavar="AGENT", help="The agent's name.")
@click.option("--goal", metavar="GOAL", help="The goal to work on, if the project has several.")
@json_option
def mcp(agent: str, goal: str | None) -> None:
    """Serve LoopX's tools to an agent, over MCP on standard input and output.

    The agent's program starts this in the project's folder. `loopx session install` sets that up
    for Claude Code and Codex.

    \b
    Example:
      loopx mcp --as cursor
    """
    from .keeper import Keeper
    from .server import SessionServer  # The MCP SDK takes over a second to import.

    with Keeper() as keeper:
        SessionServer(agent, goal, keeper).run()
