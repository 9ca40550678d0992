"""Patterns of paths mean what they mean to git."""

import random
from itertools import product

import pytest

from loopx_core.system.patterns import matches

FOLDERS = ["", "src/", "tests/", "src/tests/", "tests/data/", "tests/data/src/"]
PATHS = ["".join(parts) for parts in product(FOLDERS, ["a.py", "test_a.py", "notes.md"])]
LINES = [
    *("tests", "tests/", "/tests/", "tests/*", "tests/**", "src/tests", "**/data/", "data/*.md"),
    *("*", "*/", "*.py", "/*.py", "test_*.py", "src/**/a.py", "tests/data/notes.md", "[an]*"),
]


@pytest.mark.parametrize("seed", range(3))
def test_a_path_matches_just_when_git_would_ignore_it(project, seed):
    project.write(dict.fromkeys(PATHS, ""))
    rules, chance = project.outside / "rules", random.Random(seed)
    for _ in range(50):
        chosen = chance.sample(LINES, chance.randint(1, 4))
        lines = [chance.choice(["", "", "!"]) + line for line in chosen]
        rules.write_text("\n".join(lines))

        ignored = project.git("ls-files", "--others", "--ignored", f"--exclude-from={rules}")

        assert {path for path in PATHS if matches(path, lines)} == {*ignored.split()} & {*PATHS}, (
            lines
        )
