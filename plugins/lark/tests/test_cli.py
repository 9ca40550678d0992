import re
import shlex
from contextlib import closing
from pathlib import Path

import pytest

from loopx_core import Configure, Refused
from plugins.lark.tests.standin import BASE, CHAT, SECRETS, Lark


def test_the_readmes_set_up_works(project):
    blocks = re.findall(
        r"```(\w+)\n(.*?)```", (Path(__file__).parents[1] / "README.md").read_text(), re.S
    )
    with closing(Lark()) as lark:
        settings = dict(blocks)["toml"].replace("https://open.larksuite.com", lark.url)
        project.write({"loopx.toml": settings + f'board = "{BASE}"\n'})
        assert lark.url in settings
        for line in dict(blocks)["sh"].splitlines():
            if line.startswith("loopx") and "--watch" not in line:
                ran = project.loopx(*shlex.split(line, comments=True)[1:], env=SECRETS)
        assert ran.stdout.startswith("Sent a message to ou_owner.\nClicks and messages arrive")
        assert [sent.text for sent in lark.messages] == ["LoopX can reach you here."]


def test_a_wrong_secret_is_named_but_not_shown(project, lark):
    ran = project.loopx("lark", "test", env={"LARK_APP_SECRET": "wrong"}, code=1)
    assert "Check lark.url, lark.app_id and LARK_APP_SECRET." in ran.stderr
    assert "wrong" not in ran.stderr
    assert project.loopx("lark", "test", "--json").json["to"] == CHAT


def test_with_no_set_up_nothing_is_called(project):
    assert "Set url and app_id under [lark]" in project.loopx("lark", "test", code=1).stderr


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("url", "open.larksuite.com", "url must be such as https://"),
        ("owners", "ou_a, ou_b", "owners must be a list of Open IDs"),
        ("owners", ["me@example.invalid"], "owners must be a list of Open IDs"),
        ("board", "https://example.invalid/wiki/abc", "a link with /base/ in it"),
        ("listen", 8787, "an address such as"),
        ("listen", "127.0.0.1:99999", "a port from 1 to 65535"),
        ("app_secret", "hush", "there is no 'app_secret'"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(kernel, name, value, expected):
    with pytest.raises(Refused, match=expected):
        kernel.apply_transition(Configure({f"lark.{name}": value}))
