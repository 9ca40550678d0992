"""`loopx team`: members, their work and their results."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import click

from loopx_core import (
    JSON,
    ROWS,
    Group,
    assignments,
    emit,
    json_option,
    open_kernel,
    table,
    unstructure,
)
from loopx_team import changes
from loopx_team.members import Member, out_of_budget, roster, spent
from loopx_team.results import Results, results
from loopx_team.settings import MANAGER, REVIEWER
from loopx_team.words import Ask

F = TypeVar("F", bound=Callable[..., Any])

_NO_MEMBERS = "The team has no members. Add one: loopx team add NAME --provider PROVIDER"
_MEMBER_OPTIONS = (
    ("--role", "ROLE", "A word to assign work by, such as developer, reviewer or manager."),
    ("--provider", "NAME", "The provider that runs this member. By default, the goal's."),
    ("--command", "CMD", "A shell command to run as this member, with the brief on stdin."),
    ("--instructions", "TEXT", "Goes into each of this member's briefs."),
    ("--max-turns", "N", "A budget over all goals, such as 20, 40/day or none."),
    ("--max-tokens", "N", "A budget such as 2M."),
    ("--max-cost", "USD", "A budget such as 5 or 10/day."),
    ("--max-time", "8h", "A budget of time spent in turns."),
    ("--turn-timeout", "30m", "How long one turn may take."),
)


def _member_options(command: F) -> F:
    command = click.option(
        "--set",
        "pairs",
        metavar="NAME=VALUE",
        multiple=True,
        help="A provider's own setting, such as claude.model=opus. Repeatable.",
    )(command)
    for flag, metavar, text in reversed(_MEMBER_OPTIONS):
        command = click.option(flag, metavar=metavar, help=text)(command)
    return command


def _save(
    name: str, role: str | None, pairs: tuple[str, ...], *, new: bool, **flags: str | None
) -> Member:
    settings = {key: value for key, value in flags.items() if value is not None}
    return changes.save_member(open_kernel(), name, role, settings | assignments(pairs), new=new)


def _data(member: Member) -> JSON:
    """A member as `--json` shows it."""
    state = open_kernel().state()
    short = None if member.removed else out_of_budget(state, member)
    return unstructure(member) | {
        "provider": member.provider,
        "spent": spent(state, member.name),
        "out_of_budget": bool(short),
        "reason": short.reason if short else "",
    }


@click.group(cls=Group)
def team() -> None:
    """Have named agents share the work and review it.

    \b
    Example:
      loopx team add alice --provider claude --role developer
    """


@team.command()
@click.argument("name")
@_member_options
@json_option
def add(name: str, **options: Any) -> None:
    """Add a member to this project's team.

    \b
    Example:
      loopx team add rita --provider codex --role reviewer --max-cost 5/day
    """
    member = _save(name, new=True, **options)
    uses = {
        REVIEWER: f"Have a goal reviewed: loopx goal set GOAL --set team.review={member.name}",
        MANAGER: 'Talk to the manager: loopx ask "TEXT"',
    }
    work = (
        f"Give them a todo: loopx team assign TODO --to {member.name}\n"
        f"Or a whole goal: loopx goal set GOAL --set team.assignee={member.name}"
    )
    emit(_data(member), f"Added {member.name}.\n{uses.get(member.role, work)}")


@team.command("set")
@click.argument("name")
@_member_options
@json_option
def set_(name: str, **options: Any) -> None:
    """Change a member. An empty value removes a setting.

    \b
    Example:
      loopx team set alice --max-turns 100
    """
    member = _save(name, new=False, **options)
    emit(_data(member), f"Changed {member.name}.")


@team.command()
@click.argument("name")
@json_option
def remove(name: str) -> None:
    """Take a member off the team. Its results stay, and a running turn goes on to its end.

    \b
    Example:
      loopx team remove alice
    """
    member = changes.remove_member(open_kernel(), name)
    emit(_data(member), f"Removed {member.name}.")


@team.command("list")
@json_option
def list_() -> None:
    """List the members, with their budgets and spend.

    \b
    Example:
      loopx team list
    """
    members = [_data(member) for member in roster(open_kernel().state())]
    rows = [("NAME", "ROLE", "PROVIDER", "BUDGET", "SPENT"), *map(_row, members)]
    emit(members, table(rows) if members else _NO_MEMBERS)


def _row(member: JSON) -> tuple[str, ...]:
    budget = ", ".join(f"{name[4:]} {amount}" for name, amount in member["budget"].items())
    words = (member["name"], member["role"], member["provider"], budget)
    name, role, provider, budget = (word or "-" for word in words)
    return (
        name,
        role,
        provider,
        f"{budget} (spent)" if member["out_of_budget"] else budget,
        str(member["spent"]),
    )


@team.command()
@click.argument("todos", nargs=-1, required=True, metavar="TODO...")
@click.option(
    "--to", "who", required=True, metavar="WHO", help='A member, a role, or "" for nobody.'
)
@json_option
def assign(todos: tuple[str, ...], who: str) -> None:
    """Give todos to a member, or to whoever has a role.

    \b
    Example:
      loopx team assign t1 t2 --to developer
    """
    changes.assign(kernel := open_kernel(), todos, who)
    assigned = [kernel.state().todo(todo) for todo in todos]
    emit(assigned, f"Assigned {', '.join(todos)} to {assigned[0].assignee or 'nobody'}.")


@team.command()
@click.argument("brief")
@click.option("--to", "who", required=True, metavar="WHO", help="A member or a role.")
@click.option("--goal", metavar="GOAL", help="The goal that pays for it, and gets the work.")
@click.option("--check", default="", metavar="CMD", help="A check that the work must pass.")
@json_option
def request(brief: str, who: str, goal: str | None, check: str) -> None:
    """Ask a member for work. Its report comes to you as a gate, to accept or send back.

    \b
    Example:
      loopx team request "Write the upgrade notes" --to bob
    """
    made = changes.request(open_kernel(), goal, Ask(to=who, brief=brief), check)
    shown = {name: getattr(made, name) for name in ("id", "goal", "to", "title", "state")}
    emit(shown, f"{made.to} is asked, as {made.id}. Start the work: loopx run {made.goal}")


@team.command("results")
@click.option("--goal", metavar="GOAL", help="Only this goal.")
@click.option("--all", "everything", is_flag=True, help="Show every todo.")
@json_option
def results_(goal: str | None, everything: bool) -> None:
    """Show who did what, and what is outstanding.

    Each finished todo has its proof, and each member its spend.

    \b
    Example:
      loopx team results --goal parser
    """
    found = results(open_kernel().state(public=True), goal, limit=None if everything else ROWS)
    emit(found, "\n\n".join(_paragraphs(found)) or _NO_MEMBERS)


def _paragraphs(found: Results) -> Iterator[str]:
    for member in found.members:
        about = ", ".join(
            filter(None, (member.role, member.provider, "removed" if member.removed else ""))
        )
        title = (
            f"{member.name}{about and f' ({about})'}: {member.spent}"
            if member.name
            else "No member"
        )
        rows = [
            (work.todo, work.proof or "reviewed", work.title, work.note, f"[{work.evidence}]")
            for work in member.delivered
        ]
        yield _under(title, table(rows), member.reason)
    if found.more_delivered:
        yield f"… and {found.more_delivered:,} more finished todos. Show them with --all."
    if found.outstanding:
        rows = [(o.todo, o.label, o.assignee or "-", o.title, o.note) for o in found.outstanding]
        yield _under("Outstanding", table(rows, more=found.more_outstanding))


def _under(title: str, *texts: str) -> str:
    return "\n  ".join([title, *(line for text in texts for line in text.splitlines())])
