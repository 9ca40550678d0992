import re
import shlex
from contextlib import closing
from pathlib import Path

import pytest

from loopx_core import Configure, LoopXError, Refused
from plugins.lark.tests.hosting import command
from plugins.lark.tests.standin import BASE, CHAT, SECRETS, Lark


def test_the_readmes_set_up_works(project):
    blocks = re.findall(
        r"```(\w+)\n(.*?)```", (Path(__file__).parents[1] / "README.md").read_text(), re.S
    )
    with closing(Lark()) as lark:
        settings = dict(blocks)["toml"].replace("https://open.larksuite.com", lark.url)
        project.write({"loopx.toml": settings + f'board = "{BASE}"\n'})
        assert lark.url in settings
        lines = dict(blocks)["sh"].splitlines()
        _export, enable, test, _run = (shlex.split(line, comments=True)[1:] for line in lines)
        project.loopx(*enable)
        sent = project.loopx(*test, "--json", env=SECRETS).json
        assert sent == {"to": "ou_owner", "message": lark.messages[0].id, "enabled": True}
        assert [sent.text for sent in lark.messages] == ["LoopX can reach you here."]


def test_a_wrong_secret_is_named_but_not_shown(lark):
    with pytest.raises(LoopXError, match=r"Check lark\.url, lark\.app_id and LARK_APP_") as refusal:
        command("test", LARK_APP_SECRET="wrong")
    assert "wrong" not in str(refusal.value)
    assert command("test").startswith(f"Sent a message to {CHAT}.")


def test_with_no_set_up_nothing_is_called(project):
    with pytest.raises(LoopXError, match=r"Set url and app_id under \[lark]"):
        command("test")


def test_a_bad_setting_is_refused_with_its_cause(kernel):
    for name, value, expected in [
        ("url", "open.larksuite.com", "url must be such as https://"),
        ("url", "http://lark.example.invalid", "url must be such as https://"),
        ("owners", "ou_a, ou_b", "owners must be a list of Open IDs"),
        ("owners", ["me@example.invalid"], "owners must be a list of Open IDs"),
        ("owners", ["", "ou_a"], "owners must be a list of Open IDs"),
        ("board", "https://example.invalid/wiki/abc", "a link with /base/ in it"),
        ("listen", 8787, "an address such as"),
        ("listen", "127.0.0.1:99999", "a port from 1 to 65535"),
        ("app_secret", "hush", "there is no 'app_secret'"),
    ]:
        with pytest.raises(Refused, match=expected):
            kernel.apply_transition(Configure({f"lark.{name}": value}))
