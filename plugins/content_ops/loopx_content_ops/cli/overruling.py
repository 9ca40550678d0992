"""The command by which the owner sets a finding aside."""

from pathlib import Path

import attrs
import click

from loopx_core import Forbidden, Kernel, LoopXError, NotFound, Role, emit, json_option

from .. import drafting, overruling, revisions
from ..examining import Examiner
from ..intake import Intake
from ..overruling import OVERRULINGS, Overruling
from ..problems import PageProblem
from ..revisions import ItemState
from .selection import content_kernel, one


@click.command()
@click.argument("name", metavar="[ITEM]", required=False)
@click.option(
    "--rule",
    type=click.Choice(overruling.RULES),
    metavar="RULE",
    help=f"Only findings of this rule: {', '.join(overruling.RULES)}.",
)
@click.option("--line", type=click.IntRange(1), metavar="N", help="Only findings on this line.")
@click.option("--always", is_flag=True, help="In every page. With no item, the whole --rule.")
@click.option("-m", "--message", default="", metavar="TEXT", help="Your reason.")
@click.option("--withdraw", metavar="ID", help="Take an overruling back.")
@json_option
def overrule(
    name: str | None,
    rule: str | None,
    line: int | None,
    always: bool,
    message: str,
    withdraw: str | None,
) -> None:
    """Set a page's findings aside.

    That holds until the page is edited. With no arguments, it lists what is set aside.

    \b
    Example:
      loopx content overrule drafts/launch.md --line 12 -m "TODO is a name."
    """
    kernel = content_kernel()
    if not (name or rule or line or always or withdraw):
        _show(overruling.in_force(kernel.state()), "Nothing is overruled.")
        return
    if kernel.actor.role is not Role.OWNER:
        raise Forbidden("Only the owner can overrule a finding.")
    if withdraw:
        if (old := OVERRULINGS.get(kernel.state(), withdraw)) is None:
            raise NotFound(f"There is no overruling {withdraw!r:.40}. See: loopx content overrule")
        kernel.apply_transition(OVERRULINGS.delete(withdraw))
        emit(_row(old), f"Withdrawn: {old}")
        return
    by = str(kernel.actor)
    if name:
        digest, problems = _findings(kernel, name)
        chosen = [p for p in problems if rule in (None, p.rule) and line in (None, p.line)]
        new = [
            Overruling(
                rule=p.rule,
                message=p.message,
                reason=message,
                by=by,
                **({} if always else {"page": p.file, "digest": digest}),
            )
            for p in chosen
        ]
    elif rule and always:
        new = [Overruling(rule=rule, reason=message, by=by)]
    else:
        raise click.UsageError("Name an item, or give --rule with --always.")
    if not new:
        raise LoopXError(f"{name} has no such finding. See: loopx content check {name}")
    if cause := next(filter(None, map(overruling.refusal, new)), ""):
        raise LoopXError(f"{cause[0].upper()}{cause[1:]}")
    new = list(dict.fromkeys(new))
    kernel.apply_transition([operation for each in new for operation in overruling.recorded(each)])
    _show(new, "")


def _findings(kernel: Kernel, name: str) -> tuple[str, tuple[PageProblem, ...]]:
    """A file is judged as it is now, and an item as it was kept."""
    state = kernel.state()
    if Path(name).is_file():
        intake = Intake(state, drafting.base_of(state))
        examiner = Examiner(state, intake, kernel)
        cases = examiner.cases_of(intake.drafts(intake.places([Path(name)])))
        if not cases:
            raise LoopXError(str(intake.problems[0]))
    else:
        item = drafting.refreshed(kernel, one(state, name).id)
        examiner = drafting.examiner(kernel, item.goal)
        cases = [examiner.case_of(item)]
    case = cases[0]
    problems = examiner.examine(cases)[case.id].problems
    known = revisions.find(state, case.id)
    if known and known.state is ItemState.APPROVED:
        problems += examiner.links_to_unpublished(case)
    return case.content.hash, problems


def _row(each: Overruling) -> dict[str, str]:
    return {"id": each.id, **attrs.asdict(each)}


def _show(overrulings: list[Overruling], nothing: str) -> None:
    emit(
        list(map(_row, overrulings)),
        "\n".join(f"{each.id}  {each}" for each in overrulings) or nothing,
    )
