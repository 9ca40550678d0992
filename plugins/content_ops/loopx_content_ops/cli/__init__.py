"""`loopx content`. It parses and prints."""

import click

from loopx_core import Group

from . import drafts, looking, moving, overruling, sending


@click.group(
    cls=Group,
    commands=[
        drafts.check,
        drafts.add,
        drafts.submit,
        overruling.overrule,
        drafts.skip,
        looking.list_,
        looking.show,
        looking.diff,
        looking.preview,
        sending.publish,
        sending.verify,
        moving.rename,
        moving.rollback,
        moving.unpublish,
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
