"""`loopx import`."""

import gc
from collections.abc import Iterator, Mapping
from pathlib import Path

import attrs
import click

from loopx_core import (
    JSON,
    ROWS,
    Kernel,
    LoopXError,
    Operation,
    State,
    emit,
    headline,
    is_unmerged,
    json_option,
    open_kernel,
    read_bytes,
    read_text,
    settings_options,
    some_of,
    table,
)

from .capability import NAME
from .importing import Account, Prepared, Request, prepare
from .plan import MARKDOWN, Format
from .reading import parse_plan, read_plan
from .target import PIPED, source_of

_TICKABLE = (Format.CHECKLIST, Format.SECTIONS, Format.KIRO, Format.SPEC_KIT, Format.PRD)


@click.command("import")
@click.argument("file", type=click.Path(allow_dash=True, path_type=Path))
@click.option("--goal", metavar="GOAL", help="Import into this goal. By default, a new one.")
@click.option(
    "--tag", metavar="TAG", help="Which of a Task Master file's plans. By default, master."
)
@click.option(
    "--format",
    "format_name",
    metavar="NAME",
    type=click.Choice([format.value for format in MARKDOWN], case_sensitive=False),
    help=f"How to read Markdown that could be read in two ways: {', '.join(MARKDOWN)}.",
)
@click.option("--dry-run", is_flag=True, help="Show what would happen, and change nothing.")
@click.option("--skip-invalid", is_flag=True, help="Import what is sound, and list the rest.")
@click.option("--write-back", "tick", is_flag=True, help="Also tick merged items in FILE.")
@settings_options
@json_option
def import_plan(
    file: Path,
    goal: str | None,
    tag: str | None,
    format_name: str | None,
    dry_run: bool,
    skip_invalid: bool,
    tick: bool,
    settings: Mapping[str, JSON],
) -> None:
    """Turn a plan into a goal's todos. Importing it again updates them.

    FILE is a Markdown checklist, a plan in task sections, a numbered plan, Kiro's or spec-kit's
    tasks.md, Ralph's prd.json, Task Master's tasks.json, beads' issues.jsonl, a Backlog.md folder,
    or the output of `gh issue list --json`. With `-` it is read from standard input. The settings
    flags apply to the goal.

    \b
    Example:
      loopx import specs/001-albums/tasks.md --check "pytest -q"
    """
    # A large plan makes many objects and no cycles. Searching them for some only takes time.
    gc.disable()
    click.get_current_context().find_root().call_on_close(gc.enable)
    path = None if str(file) == "-" else file
    original = read_bytes(path) if tick and path and path.is_file() else None
    format = Format(format_name) if format_name else None
    if path:
        plan = read_plan(path, tag, format)
    else:
        plan = parse_plan(read_text("/dev/stdin"), PIPED, tag, format)
    if tick and (original is None or plan.format not in _TICKABLE):
        raise LoopXError("--write-back needs a Markdown file with checkboxes, or a prd.json file.")
    kernel = open_kernel().for_capability(NAME)
    source = source_of(path, plan, kernel.root)
    request = Request(
        plan=plan, source=source, goal=goal, settings=settings, skip_invalid=skip_invalid
    )
    prepared = prepare(kernel.state(), request) if dry_run else _apply(kernel, request)
    account = attrs.evolve(prepared.account, dry_run=dry_run)
    if original is not None:
        from .write_back import write_back

        finished, notes = _merged(kernel.state(), account.goal, prepared.finished)
        ticked = write_back(file, original, plan.format, finished, dry_run=dry_run)
        account = attrs.evolve(account, ticked=tuple(ticked), notes=(*notes, *account.notes))
    lines = [*_preview(prepared)] if dry_run else []
    lines += _describe(account, source, tick)
    emit(account, "\n".join(lines if dry_run else [*lines, *_next_steps(kernel.state(), account)]))


def _apply(kernel: Kernel, request: Request) -> Prepared:
    attempts: list[Prepared] = []

    def operations(state: State) -> list[Operation]:
        attempts.append(prepare(state, request))
        return attempts[-1].operations

    kernel.apply_transition(operations)
    return attempts[-1]


def _merged(state: State, goal: str, finished: set[str]) -> tuple[set[str], list[str]]:
    """The items to tick, or why none is. A plan must not call work done that its branch lacks."""
    if finished and is_unmerged(state, state.goal(goal)):
        return set(), [f"The work is not in your branch yet. First: loopx goal merge {goal}"]
    return finished, []


def _preview(prepared: Prepared) -> Iterator[str]:
    if added := prepared.added:
        yield table((id, item.standing, headline(item.title)) for id, item in added[:ROWS])
        yield f"… and {len(added) - ROWS:,} more.\n" if added[ROWS:] else ""


def _describe(account: Account, source: str, tick: bool) -> Iterator[str]:
    counts = {
        "done": account.done,
        "held for your answer": account.held,
        "deferred": account.deferred,
        "cancelled": account.cancelled,
    }
    counts = {"open": account.items - sum(counts.values()), **counts}
    shown = ", ".join(f"{count:,} {label}" for label, count in counts.items() if count)
    yield f"Read {source} as {account.format.label}: {shown or 'nothing sound'}."
    goal = f"{'New goal' if account.new_goal else 'Goal'} {account.goal}"
    would = "would be " if account.dry_run else ""
    yield f"{goal}: {_todos(account.added)} {would}added, {account.updated:,} updated."
    if tick:
        ticked = some_of(account.ticked, ROWS) or "nothing"
        yield f"{'Would tick' if would else 'Ticked'}: {ticked}."
    remarks = [
        f"Skipped ({fault.kind.label}): {fault.message}. Left out: {fault.left_out}."
        for fault in account.skipped
    ]
    remarks += account.notes
    yield from remarks[:ROWS]
    if remarks[ROWS:]:
        yield f"… and {len(remarks) - ROWS:,} more. See them all with --json."


def _next_steps(state: State, account: Account) -> Iterator[str]:
    if account.added and account.held:
        yield "Say whether the held ones should run: loopx gate list"
    if account.added and state.tally(account.goal).unfinished:
        if not state.settings(account.goal).check:
            yield f'It has no check yet. Give it one: loopx goal set {account.goal} --check "CMD"'
        yield f"Start with: loopx run {account.goal}"


def _todos(count: int) -> str:
    return f"{count:,} todo{'' if count == 1 else 's'}"
