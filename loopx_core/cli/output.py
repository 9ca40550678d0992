"""What every command shares, a plugin's too: `--json`, safe printing, and the kernel."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import import_module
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
    option = click.option("--all", is_flag=True, help="Also show what is left out by default.")
    return option(command)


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


def explained(error: Exception) -> str:
    """An error as a sentence. The system's own has no number in it."""
    if not (isinstance(error, OSError) and error.strerror):
        return str(error)
    return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."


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


class LazyGroup(Group):
    """A group of the core's, which lists its commands under headings and imports one when called.

    `sections` maps each heading to its commands, and each command to its module in this package.
    """

    def __init__(
        self, *args: Any, sections: Mapping[str, Mapping[str, str]], **options: Any
    ) -> None:
        super().__init__(*args, **options)
        self._sections = sections
        self._modules = {name: at for each in sections.values() for name, at in each.items()}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._modules:
            return None
        members = vars(import_module(f"{__package__}.{self._modules[cmd_name]}")).values()
        return next(m for m in members if isinstance(m, click.Command) and m.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self._modules))
        for heading, names in self._sections.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [(name.ljust(width), self._summary(ctx, name)) for name in names]
                )

    def _summary(self, ctx: click.Context, name: str) -> str:
        command = self.get_command(ctx, name)
        assert command is not None
        return command.get_short_help_str(limit=200)
