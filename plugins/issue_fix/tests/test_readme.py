import re
import shlex
from pathlib import Path

import attrs
from loopx_issue_fix.cli import fix
from loopx_issue_fix.settings import FixSettings

from .shop import BODY, TITLE, agent

README = (Path(__file__).parents[1] / "README.md").read_text()


def test_the_first_use_opens_a_pull_request(shop, github):
    github.add_issue(TITLE, BODY)
    _, check, _, command = agent(shop)
    ours = {"pytest -q": check, "my-agent": command}
    codes = [
        shop.loopx(*(ours.get(word, word) for word in shlex.split(line)), code=None).code
        for line in re.findall(r"^\$ loopx (.*)$", README, re.MULTILINE)
    ]
    assert (codes, len(github.pulls)) == ([3, 0, 0, 0], 1)


def test_every_command_and_setting_is_documented():
    for name in (*fix.commands, *attrs.fields_dict(FixSettings)):
        assert re.search(rf"^\| `{name}\b", README, re.MULTILINE), name
