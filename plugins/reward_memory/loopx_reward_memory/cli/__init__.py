"""`loopx memory`. Parses and prints."""

import click

from loopx_core import Group

from .curating import edit, narrow, restore, retire, widen
from .looking import list_, policies, recall, show, why
from .sharing import export, import_
from .storing import add, forget, ingest, reward

_COMMANDS = [
    *(add, ingest, import_, export),
    *(list_, policies, recall, show, why),
    *(edit, narrow, widen, retire, restore, reward, forget),
]


@click.group(cls=Group, commands=_COMMANDS)
def memory() -> None:
    """Put your corrections and past lessons in later briefs.

    \b
    Example:
      loopx memory add "Never edit generated files" --kind policy
    """
