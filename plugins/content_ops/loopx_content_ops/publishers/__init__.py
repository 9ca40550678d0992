"""The places that pages go to."""

from pathlib import Path

from loopx_core import State

from ..settings import ContentSettings, plain_folder
from .base import Publisher


def publisher_for(state: State, settings: ContentSettings) -> Publisher | None:
    """None if no target is set, or if it needs a checkout and this machine has none."""
    if settings.webhook:
        from .webhook import WebhookPublisher

        return WebhookPublisher(settings)
    if state.root is None:
        return None
    if settings.command:
        from .command import CommandPublisher

        log = state.data_dir / state.project.id / "command.log"
        return CommandPublisher(settings, state.root, log)
    if settings.branch:
        from .branch import BranchPublisher

        repository = state.root / Path(settings.repository).expanduser()
        folder = plain_folder(settings.folder)
        return BranchPublisher(
            repository, settings.branch, folder, settings.remote, settings.timeout
        )
    if settings.folder:
        from .folder import FolderPublisher

        return FolderPublisher(state.root, settings.folder)
    return None
