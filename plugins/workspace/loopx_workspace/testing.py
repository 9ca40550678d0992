"""A test kit for pages. It needs the `test` extra, Chromium, and the npm package axe-core.

Take the fixtures with `from loopx_workspace.testing import *` in a `conftest.py`, beside those
of `loopx_core.testing.fixtures`.
"""

import os
import shutil
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from types import CodeType
from typing import Self

import httpx
import pytest
from jinja2 import BytecodeCache
from jinja2.bccache import Bucket
from playwright.sync_api import Browser, ConsoleMessage, Page, expect, sync_playwright

from loopx_core import Kernel
from loopx_workspace.pages import Pages
from loopx_workspace.paths import login_link, plugin_path
from loopx_workspace.server import Server
from loopx_workspace.tokens import Access

__all__ = ["Workspace", "axe", "chromium", "page", "workspace"]

_PATIENCE = 60
_BROWSERS = ("chromium-headless-shell", "chromium")  # The first does the same for half the CPU.
_AXE = "node_modules/axe-core/axe.min.js"
# The rule `region` is slow, and what it finds is never serious.
_AXE_OPTIONS = {"resultTypes": ["violations"], "rules": {"region": {"enabled": False}}}


class _Compiled(BytecodeCache):
    """Compiling the templates costs more than most tests do, so all servers share the result."""

    def __init__(self) -> None:
        self._code: dict[tuple[str, str], CodeType | None] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.code = self._code.get((bucket.key, bucket.checksum))

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._code[bucket.key, bucket.checksum] = bucket.code


_COMPILED = _Compiled()


class Workspace:
    """A server on a free loopback port, within `with`. It has `pages`, and all installed ones."""

    def __init__(self, kernel: Kernel, pages: Mapping[str, Pages] = {}) -> None:
        self._kernel, self._stack = kernel, ExitStack()
        # One address serves for the browser and for httpx, which cannot look a secret name up.
        self._server = Server(kernel, "127.0.0.1", 0, pages=pages, secret_names=False)
        self._server.site.templates.bytecode_cache = _COMPILED

    def url(self, path: str = "/", *, plugin: str = "") -> str:
        """The full address of a path of the server's, or of one of `plugin`'s routes."""
        local = plugin_path(self._kernel.project_id, plugin, path) if plugin else path
        return self._server.url + local

    def token(self, access: Access = Access.OWNER) -> str:
        return self._server.site.tokens.issue("test", Access(access))[1]

    def login_link(self, access: Access = Access.OWNER) -> str:
        return login_link(self._server.url, self.token(access))

    def client(self, access: Access = Access.OWNER) -> httpx.Client:
        """An HTTP client that has a token of that role, and follows no redirect."""
        headers = {"Authorization": f"Bearer {self.token(access)}"}
        client = httpx.Client(
            base_url=self._server.url,
            headers=headers,
            timeout=_PATIENCE,
            trust_env=False,
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),  # Spares loading certificates.
        )
        return self._stack.enter_context(client)

    def __enter__(self) -> Self:
        self._stack.enter_context(self._server)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()


@pytest.fixture
def workspace(kernel: Kernel) -> Iterator[Workspace]:
    """A running server for the `project` fixture."""
    with Workspace(kernel) as running:
        yield running


# Not for the session: while Playwright runs, no other test in its thread can use asyncio.
@pytest.fixture(scope="module")
def chromium(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Browser]:
    """The system's Chromium, with a home folder of its own."""
    found = filter(None, map(shutil.which, _BROWSERS))
    program = next(found, None) or pytest.skip("needs chromium")
    home = str(tmp_path_factory.mktemp("chromium"))
    expect.set_options(timeout=_PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program,
            env={"HOME": home, "PATH": os.environ["PATH"], "LANG": "C.UTF-8"},
        )


@pytest.fixture
def page(chromium: Browser, workspace: Workspace) -> Iterator[Page]:
    """The home page, as the owner. A script's error, or anything blocked, fails the test."""
    faults: list[str] = []

    def note_if_blocked(message: ConsoleMessage) -> None:
        if "Content Security" in message.text:
            faults.append(message.text)

    with chromium.new_context(reduced_motion="reduce") as context:
        context.set_default_timeout(_PATIENCE * 1000)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.on("console", note_if_blocked)
        opened = context.new_page()
        opened.goto(workspace.login_link())
        yield opened
    assert not faults, "\n".join(faults)


@pytest.fixture(scope="session")
def axe(pytestconfig: pytest.Config) -> Callable[[Page], None]:
    """`axe(page)` fails if axe-core finds anything serious or critical on the page."""
    folders = (pytestconfig.rootpath, *pytestconfig.rootpath.parents)
    places = (folder / tools / _AXE for folder in folders for tools in (".tools", ""))
    script = next(filter(os.path.exists, places), None)
    if script is None:
        pytest.skip("needs axe-core: npm install --prefix .tools axe-core")
    source = script.read_text("utf-8")

    def check(page: Page) -> None:
        page.wait_for_selector("form[aria-busy]", state="detached")  # Its buttons are dimmed.
        page.evaluate(f"() => {{ if (!window.axe) {{ {source} }} }}")
        found = page.evaluate("options => axe.run(options).then(r => r.violations)", _AXE_OPTIONS)
        serious = [
            f"{violation['id']}: {node['html']:.200}\n{node['failureSummary']}"
            for violation in found
            if violation["impact"] in ("serious", "critical")
            for node in violation["nodes"][:5]
        ]
        assert not serious, f"axe-core, on {page.url}:\n" + "\n".join(serious)

    return check
