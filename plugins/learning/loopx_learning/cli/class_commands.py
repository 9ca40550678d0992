"""The owner's commands for a class."""

import click

from loopx_core import Duration, emit, json_option, local_time, structure, table

from .common import owners_kernel, switched_on


@click.command("class")
@json_option
def show_class() -> None:
    """List the learners, and how each is doing.

    \b
    Example:
      loopx learn class
    """
    from ..people import progress

    found = progress.of_class(owners_kernel())
    rows = [
        (
            each.name,
            each.state,
            f"{each.exercises_solved} of {each.exercises_tried}",
            str(each.cards_due),
            str(each.spent),
            ", ".join(f"{name} {level:.0%}" for name, level in list(each.mastery.items())[:3]),
        )
        for each in found
    ]
    emit(found, table([("NAME", "STATE", "SOLVED", "DUE", "SPENT", "LATEST TOPICS"), *rows]))


@click.command()
@click.argument("name")
@click.option(
    "--again", is_flag=True, help="For somebody who lost their passphrase, or was removed."
)
@click.option(
    "--expires", metavar="7d", default="7d", help="How long the link works. By default, 7d."
)
@json_option
def invite(name: str, again: bool, expires: str) -> None:
    """Invite a learner, and print a link that works once.

    \b
    Example:
      loopx learn invite "Ada Lovelace"
    """
    from ..people import learners, signin

    kernel, seconds = switched_on(), structure(expires, Duration, origin="--expires")
    learner = learners.named(kernel, name) if again else learners.add(kernel, name)
    link = signin.link(kernel, signin.invite(kernel, learner.id, seconds))
    until = kernel.state().now + seconds
    emit(
        {"id": learner.id, "name": learner.name, "link": link, "expires_at": until},
        f"Give this link to {learner.name} alone. It works once, until {local_time(until)}, "
        f"while `loopx learn web` runs:\n\n  {link}",
    )


@click.command()
@click.argument("name")
@click.option("--erase", is_flag=True, help="Also erase their data, for good.")
@json_option
def remove(name: str, erase: bool) -> None:
    """Take a learner out of the class. It holds at once, on every web process.

    \b
    Example:
      loopx learn remove "Ada Lovelace"
    """
    from ..people import erasure, learners

    kernel = owners_kernel()
    learner = learners.named(kernel, name)
    erasure.remove_learner(kernel, learner, erase_data=erase)
    fate = "Their data is erased." if erase else "Their data is kept, for `invite --again`."
    emit({"id": learner.id, "erased": erase}, f"Removed {learner.name}. {fate}")


@click.command()
@click.argument("name")
@click.option("--max-turns", metavar="50/day", help="Replies.")
@click.option("--max-tokens", metavar="2M/week", help="Tokens.")
@click.option("--max-cost", metavar="5/week", help="US dollars.")
@json_option
def budget(name: str, **budgets: str | None) -> None:
    """Show or change one learner's budgets. An empty value goes back to the class's setting.

    \b
    Example:
      loopx learn budget "Ada Lovelace" --max-turns 50/day
    """
    from ..people import learners
    from ..rooms import quota
    from ..spaces import space

    kernel = owners_kernel()
    learner = learners.named(kernel, name)
    if given := {setting: text for setting, text in budgets.items() if text is not None}:
        learners.set_budgets(kernel, learner, given)
    own = quota.budgets(space(kernel, learner.id))
    now = {setting: str(getattr(own, setting)) for setting in learners.BUDGETS}
    emit(now, table(now.items()))


COMMANDS = (show_class, invite, remove, budget)
