"""`loopx session install` and `uninstall`."""

import shutil
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

import click

from loopx_core import LoopXError, emit, json_option, open_kernel, wants_json

from .change import Change, apply

_agent = click.argument("agent", type=click.Choice(["claude", "codex"], case_sensitive=False))
_dry_run = click.option("--dry-run", is_flag=True, help="Show the changes, and make none.")
_yes = click.option("-y", "--yes", is_flag=True, help="Do not ask first, even in a terminal.")


@click.command()
@_agent
@_dry_run
@_yes
@json_option
def install(agent: str, dry_run: bool, yes: bool) -> None:
    """Register LoopX's MCP server with Claude Code or Codex.

    Claude Code gets it for this project, with hooks that give it the brief and keep it going.
    Codex gets it for every project. Your other settings stay as they are.

    \b
    Example:
      loopx session install claude --dry-run
    """
    from . import claude, codex

    changes = (
        claude.install(_root(), _program()) if agent == "claude" else codex.install(_program())
    )
    done = f"Installed. Start {agent} afresh to use it. To undo: loopx session uninstall {agent}"
    _make(changes, dry_run, yes, done if changes else "It is installed already.")


@click.command()
@_agent
@_dry_run
@_yes
@json_option
def uninstall(agent: str, dry_run: bool, yes: bool) -> None:
    """Take out what `session install` added.

    \b
    Example:
      loopx session uninstall claude
    """
    from . import claude, codex

    changes = claude.uninstall(_root()) if agent == "claude" else codex.uninstall()
    _make(changes, dry_run, yes, "Uninstalled." if changes else "It is not installed.")


def _make(changes: Sequence[Change], dry_run: bool, yes: bool, closing: str) -> None:
    shown = "\n".join("\n  ".join([str(change.path), *change.summary]) for change in changes)
    if not wants_json():
        emit(None, shown)
    if changes and dry_run:
        closing = "Nothing was changed."
    elif changes:
        if not yes and not wants_json() and sys.stdin.isatty():
            click.confirm("Make these changes?", default=True, abort=True)
        apply(changes)
    files = [{"path": str(change.path), "changes": change.summary} for change in changes]
    emit({"files": files, "dry_run": dry_run}, closing)


def _root() -> Path:
    if root := open_kernel().root:
        return root
    raise LoopXError("Run this in the project's own checkout.")


def _program() -> Path:
    """The `loopx` that has this plugin. The agent may have another PATH than this shell."""
    folders = (sysconfig.get_path("scripts"), Path(sys.argv[0]).absolute().parent)
    if found := shutil.which("loopx", path=":".join(map(str, folders))):
        return Path(found)
    raise LoopXError("Cannot find the `loopx` command. Run this through it, not with python -m.")
