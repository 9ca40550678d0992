import re

import attrs
from loopx_issue_fix.cli import fix
from loopx_issue_fix.settings import FixSettings

from .shop import README


def test_every_command_and_setting_is_documented():
    for name in fix.commands:
        assert re.search(rf"^\| `{name}\b", README, re.MULTILINE), name
    for name in attrs.fields_dict(FixSettings):
        assert f"`{name}`" in README.partition("## Settings")[2]
