import pytest

from loopx_core import Configure, Scope, run_background
from plugins.lark.tests.hosting import Webhook
from plugins.lark.tests.standin import APP, CHAT, OWNER, SECRETS, Lark


@pytest.fixture
def lark(kernel, monkeypatch):
    """The stand-in, with every project of the user pointed at it."""
    for name, value in SECRETS.items():
        monkeypatch.setenv(name, value)
    standin = Lark()
    settings = {"url": standin.url, "app_id": APP, "owners": [OWNER], "chat": CHAT, "listen": "off"}
    layer = {"plugins.lark": True} | {f"lark.{name}": value for name, value in settings.items()}
    kernel.apply_transition(Configure(layer), scope=Scope.USER)
    run_background(kernel)
    yield standin
    standin.close()


@pytest.fixture
def webhook(kernel, lark, monkeypatch):
    monkeypatch.setattr("loopx_lark.listener._IN_TIME", 60)  # The machine may be busy.
    made = Webhook()
    kernel.apply_transition(Configure({"lark.listen": made.address}), scope=Scope.USER)
    return made
