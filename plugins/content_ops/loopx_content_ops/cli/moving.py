"""The commands for a page that is out. Each opens a gate; `publish` then makes the move."""

from collections.abc import Callable
from pathlib import Path

import click

from loopx_core import Forbidden, Kernel, LoopXError, NotFound, Role, emit, json_option

from .. import drafting, revisions
from ..intake import Intake
from ..moves import Mover
from ..revisions import ItemState, Revision
from ..trees import is_inside, is_page
from .selection import content_kernel, one, row, rows_text


@click.command()
@click.argument("name", metavar="ITEM")
@json_option
def unpublish(name: str) -> None:
    """Ask to take a page off the site.

    The files that only it uses go with it.

    \b
    Example:
      loopx content unpublish launch
    """
    _move(name, Mover.unpublish)


@click.command()
@click.argument("name", metavar="ITEM")
@click.argument("new_name")
@json_option
def rename(name: str, new_name: str) -> None:
    """Ask to move a page. Its old address redirects, and the site's links to it follow.

    NEW_NAME is a name in the page's folder, or a path from the content folder.

    \b
    Example:
      loopx content rename launch version-2
    """
    _move(name, lambda mover: mover.rename(new_name))


@click.command()
@click.argument("name", metavar="ITEM")
@click.option("--to", type=click.IntRange(1), metavar="N", help="A revision that was out.")
@json_option
def rollback(name: str, to: int | None) -> None:
    """Ask to put back what the site had before.

    That is what it had before this page last went out, or else revision N.

    \b
    Example:
      loopx content rollback launch
    """
    _move(name, lambda mover: mover.roll_back(to))


def _move(name: str, step: Callable[[Mover], Revision]) -> None:
    kernel = content_kernel()
    if kernel.actor.role is Role.AGENT:
        raise Forbidden("An agent can only add and submit pages. Ask the owner.")
    try:
        item = step(_mover(kernel, name))
    except NotFound:
        raise
    except LoopXError as error:
        raise LoopXError(f"{name}: {str(error).rstrip('.')}.") from None
    if item.state in (ItemState.DRAFT, ItemState.SKIPPED):
        examiner = drafting.examiner(kernel, item.goal)
        examination = examiner.examine([examiner.case_of(item)])[item.id]
        drafting.submit(kernel, item, examination, item.goal)
    state = kernel.state()
    shown = row(revisions.require(state, item.id), state.now)
    emit(shown, rows_text([shown]))


def _mover(kernel: Kernel, name: str) -> Mover:
    """An item, or a page of the site by its file or by its path from the content folder."""
    state = kernel.state()
    try:
        return Mover(kernel, one(state, name))
    except NotFound:
        intake = Intake(state, drafting.base_of(state))
        if (site := intake.site) is None:
            raise
        folder = site.tree.home / site.folder
        file = Path(name).resolve()
        path = str(file.relative_to(folder)) if file.is_relative_to(folder) else name
        if not (is_inside(path) and is_page(path) and site.is_file(path)):
            raise
    out = (item for item in revisions.current(state) if item.live and item.live_target == path)
    known = next(out, None) or revisions.find(state, f"{intake.settings.drafts}/{path}")
    return Mover(kernel, known, path)
