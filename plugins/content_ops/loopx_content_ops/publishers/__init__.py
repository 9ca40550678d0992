"""The places that pages go to."""

from pathlib import Path

from loopx_core import Kernel, LoopXError, State

from ..settings import settings_for
from .base import Publisher


def publisher_for(state: State, goal: str | None, kernel: Kernel | None = None) -> Publisher | None:
    """None if no target is set, or if it needs a checkout and this machine has none."""
    settings, own = settings_for(state, goal), state.data_dir / state.project.id
    if settings.webhook:
        from .webhook import WebhookPublisher

        return WebhookPublisher(settings)
    if state.root is None:
        return None
    if settings.command:
        from .command import CommandPublisher

        return CommandPublisher(settings, state.root, own / "command.log")
    if settings.pull_request:
        try:
            from .pull_request import PullRequestPublisher
        except ImportError:
            raise LoopXError(
                "content_ops.pull_request needs the plugin github. Install it."
            ) from None
        return PullRequestPublisher(state.root, settings, kernel, goal)
    if settings.branch:
        from .branch import BranchPublisher

        repository = state.root / Path(settings.repository).expanduser()
        return BranchPublisher(repository, settings.branch, settings.remote, settings)
    if settings.folder:
        from .folder import FolderPublisher

        return FolderPublisher(state.root, settings, own / "journal")
    return None
