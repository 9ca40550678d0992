import re

import attrs
from loopx_issue_fix.cli import fix
from loopx_issue_fix.settings import FixSettings

from .shop import README


def test_every_command_and_setting_is_documented():
    for name in (*fix.commands, *attrs.fields_dict(FixSettings)):
        assert re.search(rf"^\| `{name}\b", README, re.MULTILINE), name
