"""`loopx memory`. Parses and prints."""

import click

from loopx_core import Group

from .curating import edit, export, import_, narrow, restore, retire, widen
from .looking import list_, recall, rules, show, why
from .storing import add, forget, ingest, reward

_COMMANDS = [
    *(add, ingest, import_, export),
    *(list_, rules, recall, show, why),
    *(edit, narrow, widen, retire, restore, reward, forget),
]


@click.group(cls=Group, commands=_COMMANDS)
def memory() -> None:
    """Rules, corrections, lessons and documents that reach later briefs.

    \b
    Example:
      loopx memory add "Never edit generated files" --kind policy
    """
