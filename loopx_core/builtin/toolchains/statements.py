"""Build files whose order matters, and in which some statements are about the tests."""

import re
from difflib import SequenceMatcher

_ABOUT_TESTS = re.compile(r"(?i)(?<![a-z])((c|auto|doc)?test(s|ing)?|harness)(?![a-z])")


def undo_test_edits(old: str, new: str, boundary: str) -> str:
    """Undo each run of changed statements that speaks of tests. `boundary` splits statements."""
    if not old:
        return new
    before, after = re.split(boundary, old), re.split(boundary, new)
    restored = ""
    for _, a, b, c, d in SequenceMatcher(None, before, after).get_opcodes():
        was, now = "".join(before[a:b]), "".join(after[c:d])
        restored += was if _ABOUT_TESTS.search(re.sub(r"#.*", "", f"{was}\n{now}")) else now
    return restored
