"""The `loopx` command. It parses and prints, and imports a command only when it is called."""

import io
import os
import sys
from importlib import import_module

import click

from loopx_core.cli.output import Group, warn
from loopx_core.kernel.decision import ExitCode
from loopx_core.kernel.plugins import PluginKind, Plugins
from loopx_core.state.errors import LoopXError

# heading: {command: (module, what it is for)}
_COMMANDS = {
    "Get work done": {
        "demo": ("demo", 'See LoopX catch a false "done", in a throw-away repository.'),
        "prove": ("prove", "Judge any branch: do its tests prove it, and were they gamed?"),
        "goal": ("goal", "Add, change, steer and merge goals."),
        "todo": ("todo", "Split a goal into todos, or work on one yourself."),
        "run": ("run", "Run an agent on a goal until it is done or needs you."),
        "gate": ("gate", "Answer the questions that wait for you."),
    },
    "See what happened": {
        "status": ("status", "What needs you, what is running, what finished."),
        "report": ("status", "Each todo with its proof, its changes and the spend."),
        "log": ("log", "The evidence, or what the agent is doing now."),
        "quota": ("quota", "Budgets, and whether a turn may run."),
    },
    "Look after it": {
        "health": ("health", "Whether the store and each plugin work."),
        "plugins": ("plugins", "List, switch, check and write plugins."),
        "ingest": ("plugins", "Hand a file to a capability."),
        "verify": ("archive", "Check the evidence chain."),
        "export": ("archive", "Write the project's history to a file."),
        "restore": ("archive", "Rebuild the project from an export, or from .loopx/."),
        "erase": ("archive", "Destroy the text of a piece of evidence."),
    },
}
_MAX_LINES = 200
_MODULES = {name: entry[0] for group in _COMMANDS.values() for name, entry in group.items()}


class _Root(Group):
    _plugins = Plugins()

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*_MODULES, *self._plugins.names(PluginKind.COMMAND)})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command: click.Command | None = None
        if cmd_name in _MODULES:
            command = getattr(import_module(f"{__name__}.{_MODULES[cmd_name]}"), cmd_name)
        elif cmd_name in self._plugins.names(PluginKind.COMMAND):
            command = self._plugins.load(PluginKind.COMMAND, cmd_name)
        return command

    def _guesses(self, ctx: click.Context, word: str) -> list[str]:
        groups = {name: self.get_command(ctx, name) for name in ("goal", "todo", "gate")}
        within = [f"{n} {word}" for n, g in groups.items() if word in getattr(g, "commands", ())]
        return within or super()._guesses(ctx, word)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, commands in _COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(f"{name:8}", text) for name, (_, text) in commands.items()])
        if added := self._plugins.names(PluginKind.COMMAND):
            with formatter.section("From plugins (see loopx COMMAND --help)"):
                formatter.write_text(", ".join(added))

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)


@click.group(
    cls=_Root, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="loopx-core", prog_name="loopx")
def loopx() -> None:
    """Run a coding agent until your check passes:

    \b
      loopx goal add "Make the tests pass" --check "pytest -q" --command my-agent --run
    """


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
    except LoopXError as error:
        lines = str(error).splitlines()
        if len(lines) > _MAX_LINES:
            lines[_MAX_LINES:] = [f"… and {len(lines) - _MAX_LINES:,} more."]
        warn("Error: " + "\n".join(lines))
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        warn(f"Error: {where}{os.strerror(error.errno) if error.errno else error}.")
    return ExitCode.ERROR
