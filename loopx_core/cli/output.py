"""What every command shares, a plugin's too: `--json`, safe printing, and the kernel."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import click

from loopx_core.kernel.handle import Kernel
from loopx_core.state.convert import unstructure

F = TypeVar("F", bound=Callable[..., Any])

ROWS = 50
"""How many rows a list shows without `--all`."""

# Escape sequences, other control characters, and the marks that reverse text.
_UNSAFE = r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


def json_option(command: F) -> F:
    """Give a command `--json`. `emit` obeys it, and the function gets no argument for it."""

    def remember(context: click.Context, _parameter: click.Parameter, value: bool) -> None:
        context.meta["loopx.json"] = value

    option = click.option(
        "--json", is_flag=True, expose_value=False, callback=remember, help="Print JSON."
    )
    return option(command)


def wants_json() -> bool:
    """Whether the running command was given `--json`."""
    return bool(click.get_current_context().meta.get("loopx.json"))


def all_option(command: F) -> F:
    """Give a list `--all`. The function gets it as `all`."""
    return click.option("--all", is_flag=True, help="Show everything, finished items too.")(command)


def emit(data: object, text: str, *, more: int = 0) -> None:
    """Print `data` (plain or attrs values) under `--json`, and `text` otherwise.

    `more` is how many rows of a list were left out.
    """
    if wants_json():
        click.echo(json.dumps(unstructure(data), indent=2, default=str))
    elif text:
        click.echo(printable(text))
    if more > 0:
        click.echo(table([], more=more), err=wants_json())


def warn(text: str) -> None:
    """Tell the user something on stderr, where it cannot spoil `--json`."""
    click.echo(printable(text), err=True)


def printable(text: str) -> str:
    """`text` without anything that a terminal would take as an instruction."""
    return re.sub(_UNSAFE, "", text)


def table(rows: Iterable[Sequence[object]], *, more: int = 0) -> str:
    """Rows as aligned columns, with a last line for `more` rows that were left out."""
    cells = [[" ".join(str(cell).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    if more > 0:
        lines.append(f"… and {more:,} more. Show them with --all.")
    return "\n".join(lines)


def open_kernel() -> Kernel:
    """The kernel of the current folder. `.loopx/` is refreshed when the command ends."""
    root = click.get_current_context().find_root()
    if "loopx.kernel" not in root.meta:
        kernel = root.meta["loopx.kernel"] = Kernel.open()
        root.call_on_close(kernel.refresh_files)
    opened: Kernel = root.meta["loopx.kernel"]
    return opened


class Group(click.Group):
    """A group that answers a mistyped command with the nearest one."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not (ctx.resilient_parsing or args[0].startswith("-") or self.get_command(ctx, args[0])):
            near = "".join(f" Did you mean {name!r}?" for name in self._guesses(ctx, args[0])[:1])
            raise click.UsageError(f"There is no command {args[0]!r}.{near}", ctx)
        return super().resolve_command(ctx, args)

    def _guesses(self, ctx: click.Context, word: str) -> list[str]:
        from difflib import get_close_matches

        return get_close_matches(word[:200].lower(), self.list_commands(ctx), cutoff=0.7)
