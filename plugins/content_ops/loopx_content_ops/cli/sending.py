"""The commands that come after an approval."""

import click

from loopx_core import Kernel, LoopXError, State, emit, json_option

from .. import revisions, schedule, views
from ..drafting import saved_since
from ..observations import Scheduled
from ..publishing import Courier, Options
from ..revisions import OUT, Action, ItemState, Revision
from ..settings import settings_for
from ..transitions import unsendable
from .selection import content_kernel, exit_if, for_each, row, select

_items = click.argument("names", nargs=-1, metavar="[ITEM]...")


@click.command()
@_items
@click.option("--at", metavar="WHEN", help="Not before then: 2027-03-01 09:00, 2h, or now.")
@click.option("--overwrite", is_flag=True, help="Replace files that others put on the site.")
@click.option("--again", is_flag=True, help="Send it even if it went out, or may have.")
@click.option("--arrived", is_flag=True, help="The try that was cut short did go out.")
@click.option("--dry-run", is_flag=True, help="Say what would go where, and send nothing.")
@json_option
def publish(names: tuple[str, ...], at: str | None, dry_run: bool, **choices: bool) -> None:
    """Publish approved pages, and read them back. With no item, all that are due.

    \b
    Example:
      loopx content publish launch --at "2027-03-01 09:00"
    """
    kernel, options = content_kernel(), Options(**choices)
    state, courier = kernel.state(), Courier(kernel)
    if options.again and options.arrived:
        raise click.UsageError("Give --again or --arrived, not both.")
    if (options.again or options.arrived) and not names:
        raise click.UsageError("--again and --arrived need the items that you mean.")
    try:
        due = None if at is None else schedule.moment_from(at, state.now)
    except ValueError as error:
        raise click.UsageError(f"--at {error}.") from None
    if due is not None and due < state.now - 60:
        raise click.UsageError(f"{schedule.shown(due)} has passed. To publish now: --at now")
    states = (ItemState.APPROVED, *(OUT if options.again else ()))
    items = select(state, names, states) if names else revisions.current(state, states=states)
    if dry_run:
        _rehearse(kernel, items, due, options)
        return

    def send(item: Revision) -> None:
        if due is not None:
            kernel.apply_transition(
                Scheduled(id=item.id, number=item.number, at=due, goal=item.goal)
            )
        if due is None or due <= state.now:
            _require_whole(courier.publish(item.id, options))

    if due is None:
        courier.prepare(item for item in items if options.again or item.state is ItemState.APPROVED)
    for_each(kernel, items, send, "No approved page waits.")


def _require_whole(item: Revision) -> None:
    if item.state in OUT and item.live and item.live.doubts:
        raise LoopXError(f"published, but not verified: {', '.join(item.live.doubts)}")


def _rehearse(kernel: Kernel, items: list[Revision], due: float | None, options: Options) -> None:
    state, rows, lines = kernel.state(), [], []
    for item in items:
        target, when = settings_for(state, item.goal).target, due or item.publish_at or 0
        cause = _obstacle(state, item) or ("" if target else "no target is set")
        plan = f"would send {', '.join(item.digests(item.content))} to {target}"
        if item.content.action is Action.UNPUBLISH:
            plan = f"would take {item.target} off {target}"
        if when > state.now:
            plan += f" at {schedule.shown(when)}"
        if item.state in OUT and not options.again:
            plan = f"is already {item.state}"
        rows.append(row(item, state.now, cause))
        lines.append(f"{item.id}@{item.number}: {cause or plan}")
    emit(rows, "\n".join(lines) or "No approved page waits.")
    exit_if(any(row.error for row in rows))


def _obstacle(state: State, item: Revision) -> str:
    try:
        page = saved_since(state, item) if item.state is ItemState.APPROVED else None
    except LoopXError as error:
        return str(error)
    if page and page.content.hash != item.content.hash:
        return "it was edited, and needs a new approval"
    return unsendable(state, item)


@click.command()
@_items
@json_option
def verify(names: tuple[str, ...]) -> None:
    """Compare published pages with what was approved. Exits 1 on a drift.

    \b
    Example:
      loopx content verify
    """
    kernel = content_kernel()
    state, courier = kernel.state(), Courier(kernel)
    items = select(state, names) if names else revisions.current(state)

    def compare(item: Revision) -> None:
        seen = courier.verify(item.id)
        if seen.live and seen.live.doubts:
            raise LoopXError(", ".join(seen.live.doubts))
        if seen.live and (seen.live.pull or seen.live.unserved):
            raise LoopXError(views.detail(seen, state.now))
        if seen.state is ItemState.PUBLISHED:
            raise LoopXError("it cannot be read back; set content_ops.read_command or .read_url")

    out = [item for item in items if item.live or (names and len(items) == 1)]
    for_each(kernel, out, compare, "No page is published.")
