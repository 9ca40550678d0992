"""What `loopx serve` does: serve, hand over the login link, and keep a run going beside it."""

import signal
import subprocess
import sys
import threading
import webbrowser
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress

import click

from loopx_core import Kernel, LoopXError, NotFound, emit, warn
from loopx_workspace.hosts import LOOPBACK
from loopx_workspace.paths import login_link, plugin_path
from loopx_workspace.server import Server
from loopx_workspace.tokens import BROWSER, BROWSER_SECONDS, Access

_SECONDS_TO_OPEN = 120
_SECONDS_TO_SETTLE = 60


def serve(
    kernel: Kernel,
    *,
    plugin: str = "",
    path: str = "/",
    host: str = "127.0.0.1",
    port: int | None = None,
    allow_hosts: Collection[str] = (),
    run: bool = False,
    open_browser: bool = True,
) -> None:
    """Serve until Ctrl-C or SIGTERM. Call it from a command, in the main thread.

    The login link leads to `path` of `plugin`'s pages, or else to the home page. A browser opens
    only from a terminal. With `run`, `loopx run --watch` runs beside the server.
    """
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is signal.SIG_DFL:  # Under nohup, SIGHUP stays ignored.
                signal.signal(number, signal.default_int_handler)
                stack.callback(signal.signal, number, signal.SIG_DFL)
        server = stack.enter_context(Server(kernel, host, port, allow_hosts))
        for fault in server.site.faults:
            warn(f"{fault.name}: {fault.summary}")
        if plugin and plugin not in server.site.plugins:
            raise NotFound(f"No plugin named {plugin!r} has pages.")
        if host not in LOOPBACK:
            warn("Beyond loopback, plain HTTP shows tokens to the network. Put TLS in front.")
        runner = stack.enter_context(_running(kernel)) if run else None
        page = plugin_path(kernel.project_id, plugin, path) if plugin else path
        _hand_over(server, page, open_browser and sys.stdout.isatty())
        if runner:
            warn(f"`loopx run --watch` ended with code {runner.wait()}. The pages stay up.")
        threading.Event().wait()


def _hand_over(server: Server, page: str, open_browser: bool) -> None:
    tokens = server.site.tokens
    secret = tokens.issue(BROWSER, Access.OWNER, BROWSER_SECONDS)[1]
    link = login_link(server.url, secret, page)
    text = f"The workspace is open. This link signs you in as the owner:\n\n  {link}\n"
    text += "\nKeep it to yourself. Press Ctrl-C to stop."
    if click.get_current_context(silent=True):
        emit({"url": server.url, "login": link, "token": secret}, text)
    else:
        click.echo(text)
    if open_browser:
        # Other users of the machine can read a browser's arguments, so this link works only once.
        secret = tokens.issue(BROWSER, Access.OWNER, _SECONDS_TO_OPEN, once=True)[1]
        once = login_link(server.url, secret, page)
        threading.Thread(target=webbrowser.open, args=[once], daemon=True).start()


@contextmanager
def _running(kernel: Kernel) -> Iterator["subprocess.Popen[bytes]"]:
    if kernel.root is None:
        raise LoopXError("This machine has no checkout of the project, so nothing can run here.")
    # In a session of its own, it hears of Ctrl-C once, from us, and can settle its turn.
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "loopx_core", "run", "--watch"],
        cwd=kernel.root,
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(_SECONDS_TO_SETTLE)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
