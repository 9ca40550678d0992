"""`loopx serve` and `loopx token`."""

import click

from loopx_core import Duration, Group, emit, json_option, local_time, open_kernel, structure, table
from loopx_workspace.tokens import Access, Token, Tokens


@click.command()
@click.option("--run", is_flag=True, help="Start `loopx run --watch` beside the server.")
@click.option(
    "--host", default="127.0.0.1", metavar="ADDRESS", help="Where to listen. By default, 127.0.0.1."
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help="0 is any free port. By default, 8642 if it is free.",
)
@click.option(
    "--allow-host",
    multiple=True,
    metavar="NAME",
    help="Another name that browsers reach it by. Repeatable.",
)
@click.option("--open/--no-open", "open_browser", default=True, help="Open it in a browser.")
@json_option
def serve(
    run: bool, host: str, port: int | None, allow_host: tuple[str, ...], open_browser: bool
) -> None:
    """Open the workspace: a web page for all your projects.

    It prints a link that signs you in as the owner.

    \b
    Example:
      loopx serve --run
    """
    from loopx_workspace import launch

    launch.serve(
        open_kernel(),
        host=host,
        port=port,
        allow_hosts=allow_host,
        run=run,
        open_browser=open_browser,
    )


@click.group(cls=Group)
def token() -> None:
    """Let people and programs into the workspace.

    \b
    Example:
      loopx token add dashboard --role viewer
    """


@token.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice([role.value for role in Access], case_sensitive=False),
    default=Access.VIEWER.value,
    help="A viewer reads what is public, an agent also adds todos and gates, and an owner does "
    "everything. By default, viewer.",
)
@click.option(
    "--expires", metavar="30d", help="How long it lasts. By default, until it is revoked."
)
@json_option
def add(name: str, role: str, expires: str | None) -> None:
    """Make a token, and print it. It cannot be shown again.

    \b
    Example:
      loopx token add dashboard --role viewer --expires 30d
    """
    seconds = None if expires is None else structure(expires, Duration, origin="--expires")
    made, secret = Tokens(open_kernel()).issue(name, Access(role), seconds)
    emit(_shown(made) | {"token": secret}, secret)


@token.command("list")
@json_option
def list_tokens() -> None:
    """List the tokens that work.

    \b
    Example:
      loopx token list
    """
    tokens = Tokens(open_kernel()).live()
    rows = [(t.id, t.name, t.role, _date(t.created_at), _date(t.expires_at)) for t in tokens]
    text = table([("ID", "NAME", "ROLE", "MADE", "EXPIRES"), *rows])
    emit(list(map(_shown, tokens)), text if tokens else "No tokens. Make one: loopx token add NAME")


@token.command()
@click.argument("which", metavar="ID_OR_NAME")
@json_option
def revoke(which: str) -> None:
    """Revoke one token, or all that have a name.

    It holds at once, on every server.

    \b
    Example:
      loopx token revoke browser
    """
    gone = Tokens(open_kernel()).revoke(which)
    lines = (f"Revoked {token.name} ({token.role}, {token.id})." for token in gone)
    emit(list(map(_shown, gone)), "\n".join(lines))


def _shown(token: Token) -> dict[str, object]:
    names = ("id", "name", "role", "created_at", "expires_at")
    return {name: getattr(token, name) for name in names}


def _date(moment: float | None) -> str:
    return "never" if moment is None else local_time(moment)
