"""The `loopx` command. It parses and prints, and imports a command only when it is called."""

import io
import sys
from pathlib import Path

import click

from loopx_core.cli.output import LazyGroup, explained, warn
from loopx_core.kernel.decision import ExitCode
from loopx_core.kernel.plugins import PluginKind, Plugins
from loopx_core.state.errors import LoopXError

_SECTIONS = {
    "Get work done": {
        "demo": "demo",
        "prove": "prove",
        "goal": "goal",
        "todo": "todo",
        "run": "run",
        "gate": "gate",
    },
    "See what happened": {"status": "status", "report": "status", "log": "log", "quota": "quota"},
    "Look after it": {
        "health": "health",
        "plugins": "plugins",
        "ingest": "plugins",
        "verify": "archive",
        "export": "archive",
        "restore": "archive",
        "erase": "archive",
    },
}
_MAX_LINES = 200


class _Root(LazyGroup):
    _plugins = Plugins()

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*super().list_commands(ctx), *self._plugins.names(PluginKind.COMMAND)})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command = super().get_command(ctx, cmd_name)
        if command is None and cmd_name in self._plugins.names(PluginKind.COMMAND):
            command = self._plugins.load(PluginKind.COMMAND, cmd_name)
        return command

    def _guesses(self, ctx: click.Context, word: str) -> list[str]:
        for name in ("goal", "todo", "gate"):
            group = self.get_command(ctx, name)
            if isinstance(group, click.Group) and word in group.list_commands(ctx):
                return [f"{name} {word}"]
        return super()._guesses(ctx, word)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_commands(ctx, formatter)
        if added := self._plugins.names(PluginKind.COMMAND):
            with formatter.section("From plugins (see loopx COMMAND --help)"):
                formatter.write_text(", ".join(added))

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)


@click.group(
    cls=_Root,
    sections=_SECTIONS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="loopx-core", prog_name="loopx")
def loopx() -> None:
    """Run a coding agent until your check passes:

    \b
      loopx goal add "Fix the tests" --check "pytest -q" --command my-agent --run
    """
    try:
        Path.cwd()
    except FileNotFoundError:
        raise LoopXError("The current folder has been deleted. Go to one that exists.") from None


@loopx.result_callback()
def _flush(code: int | None) -> int | None:
    """If the reader has gone, click ends quietly. Python's own last flush would complain."""
    sys.stdout.flush()
    return code


def main() -> int | None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        code: int | None = loopx.main(prog_name="loopx", standalone_mode=False)
        return code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return ExitCode.USAGE
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "loopx"
        warn(f"Error: {error.format_message()}\nSee: {path} --help")
        return ExitCode.USAGE
    except click.ClickException as error:
        warn(f"Error: {error.format_message()}")
    except click.Abort:
        warn("Interrupted.")
    except (LoopXError, OSError) as error:
        lines = explained(error).splitlines()
        if len(lines) > _MAX_LINES:
            lines[_MAX_LINES:] = [f"… and {len(lines) - _MAX_LINES:,} more."]
        warn("Error: " + "\n".join(lines))
    except RuntimeError as error:
        # pathlib has no class of its own for these two.
        if "home directory" in str(error):
            warn("Error: A path starts with ~ and a name that is no user's. Your own home is ~/.")
        elif "Symlink loop" in str(error):
            warn(f"Error: {error}.")
        else:
            raise
    return ExitCode.ERROR
