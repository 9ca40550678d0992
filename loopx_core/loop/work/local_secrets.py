"""The secrets that a job's programs can come across, besides those of the environment."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from loopx_core.state.secrets import is_dotenv, opaque_values, secrets_in_text
from loopx_core.state.settings import Settings

_LARGEST, _MOST_FILES = 256 * 1024, 200


class LocalSecrets(NamedTuple):
    """`sure` ones look like credentials. `likely` ones just stand in a `.env`."""

    sure: set[str]
    likely: set[str]


def local_secrets(root: Path, copied: Iterable[Path], settings: Settings) -> LocalSecrets:
    """Those in the owner's commands, in the files that a workdir gets, and in any `.env` on top."""
    commands = [settings.command, settings.check, settings.setup]
    commands += [str(value) for table in settings.tables.values() for value in table.values()]
    found = LocalSecrets(secrets_in_text("\n".join(commands)), set())
    on_top = [path for path in root.glob("*env*") if is_dotenv(path.name)]
    for path in list(dict.fromkeys([*on_top, *(root / name for name in copied)]))[:_MOST_FILES]:
        with suppress(OSError):
            if path.is_file() and path.stat().st_size <= _LARGEST:
                text = path.read_text("utf-8-sig", "ignore").replace("\0", "")  # UTF-16 too.
                found.sure.update(secrets_in_text(text))
                if is_dotenv(path.name):
                    found.likely.update(opaque_values(text))
                elif len(text.split()) == 1:  # Such a file is a token, or a password.
                    found.likely.update(opaque_values(f"value={text.strip()}"))
    return found
