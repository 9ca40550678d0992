"""`loopx inbox` and `loopx ask`."""

from itertools import groupby

import click
from attrs import evolve

from loopx_core import ROWS, ExitCode, LoopXError, emit, json_option, local_time, open_kernel, table
from loopx_team.inbox import inbox
from loopx_team.messages import Message, Reply, conversation, post
from loopx_team.settings import EVIDENCE


@click.command("inbox")
@click.option("--all", "everything", is_flag=True, help="Show every item.")
@json_option
def inbox_(everything: bool) -> None:
    """List what waits for you in all your projects.

    That is gates, spent budgets, stuck goals and work to merge.

    \b
    Example:
      loopx inbox
    """
    found = inbox(open_kernel(), limit=None if everything else ROWS)
    paragraphs = []
    for (_, name, root), items in groupby(
        found.items, lambda i: (i.project, i.project_name, i.root)
    ):
        lines = (f"\n  {item.kind:<7}{item.text}\n{'':9}{item.command}" for item in items)
        paragraphs.append(f"{name} ({root or 'not on this machine'}){''.join(lines)}")
    emit(found.items, "\n\n".join(paragraphs) or "Nothing waits for you.", more=found.more)


@click.command()
@click.argument("text", required=False)
@click.option("--history", is_flag=True, help="Show the conversation so far.")
@click.option("--all", "everything", is_flag=True, help="With --history, show all of it.")
@click.option("--key", default="", help="Asking again with the same key gives the same reply.")
@json_option
def ask(text: str | None, history: bool, everything: bool, key: str) -> None:
    """Talk to the manager about this project.

    Status, what finished, spend and why something is stuck are answered from evidence, with no
    model. Anything else goes to the manager's provider.

    \b
    Example:
      loopx ask "What finished since yesterday?"
    """
    if history == (text is not None):
        raise click.UsageError("Give either a question in quotes, or --history.")
    kernel = open_kernel()
    if not kernel.state().head()[0]:
        raise LoopXError("This folder has no goal or team. For all projects, see: loopx inbox")
    if text is None:
        messages = conversation(kernel, limit=None if everything else ROWS)
        emit(messages, "\n\n".join(map(_exchange, messages)) or "You have asked nothing yet.")
        return
    from loopx_team.manager import answer

    message = post(kernel, text, key=key)
    reply = answer(kernel, message.id)
    emit(evolve(message, reply=reply), _with_sources(reply))
    if reply.failed:
        click.get_current_context().exit(ExitCode.ERROR)


def _with_sources(reply: Reply) -> str:
    """Under a model's answer goes what its evidence really says."""
    if reply.source == EVIDENCE or not reply.citations:
        return reply.text
    rows = [(cited.id, cited.summary or "DOES NOT EXIST") for cited in reply.citations]
    return f"{reply.text}\n\n{table(rows)}"


def _exchange(message: Message) -> str:
    reply = message.reply.text if message.reply else "(No reply yet.)"
    return f"{message.id}  {local_time(message.created_at)}\n> {message.text}\n{reply}"
