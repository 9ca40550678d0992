"""`loopx content`. It parses and prints."""

import click

from loopx_core import Group

from . import drafts, looking, sending


@click.group(
    cls=Group,
    commands=[
        drafts.check,
        drafts.add,
        drafts.submit,
        drafts.skip,
        looking.list_,
        looking.show,
        looking.diff,
        sending.publish,
        sending.verify,
    ],
)
def content() -> None:
    """Take pages from draft to approved, published and verified.

    \b
    Example:
      loopx content submit drafts/launch.md
      loopx gate approve g1
      loopx content publish
    """
