"""A change to one settings file, worked out in full before anything is written."""

from collections.abc import Sequence
from pathlib import Path

import attrs

from loopx_core import LoopXError, read_text, write_atomically

SERVER = "loopx"


@attrs.frozen
class Change:
    path: Path
    before: str | None
    """The file's text, or None if it is absent."""
    after: str | None
    summary: tuple[str, ...]
    """What is added (+) or removed (-). Never the user's own lines: they may hold credentials."""


def current(path: Path) -> str | None:
    return read_text(path) if path.exists() else None


def apply(changes: Sequence[Change]) -> None:
    """Write the changes, unless one of the files was edited since it was read."""
    for change in changes:
        if current(change.path) != change.before:
            raise LoopXError(f"{change.path} was edited meanwhile. Run the command again.")
    for change in changes:
        target = change.path.resolve()  # A link into a dotfiles repository stays a link.
        if change.after is None and not change.path.is_symlink():
            target.unlink()
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            # JSON can hold half a surrogate pair, which only its escape can carry.
            write_atomically(target, (change.after or "").encode(errors="backslashreplace"))


def server_arguments(agent: str) -> list[str]:
    return ["mcp", "--as", agent]


def is_our_server(entry: object, agent: str) -> bool:
    arguments = entry.get("args") if isinstance(entry, dict) else None
    return isinstance(arguments, list) and arguments[:3] == server_arguments(agent)


def name_taken(path: Path) -> LoopXError:
    return LoopXError(
        f"{path} has an MCP server named {SERVER} that this command did not add. "
        "Rename or remove it, then run the command again."
    )
