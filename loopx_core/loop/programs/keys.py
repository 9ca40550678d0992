"""Where an owner's keys usually are. No build or test needs them, so every sandbox hides them.

What installers need for a private registry, such as `.netrc` and `.npmrc`, is not among them.
"""

from contextlib import suppress
from pathlib import Path

_STORES = (
    *(".aws", ".azure", ".config/gcloud", ".kube", ".config/gh", ".config/glab-cli"),
    *(".git-credentials", ".gnupg", ".password-store", ".pypirc", ".vault-token"),
)


def key_stores(home: Path) -> list[Path]:
    """The rest of `.ssh` stays, so that ssh still knows its hosts and can use an SSH agent."""
    return [*(home / name for name in _STORES), *filter(_is_private_key, home.glob(".ssh/**/*"))]


def _is_private_key(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return b"PRIVATE KEY" in file.readline(100)
    return False
