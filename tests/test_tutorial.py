"""The tutorial, followed word for word: its commands run in one shell, and print what it shows.

It installs LoopX from a copy of the checkout, and downloads its project from PyPI.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.test_installs import ROOT, copy_checkout

PAGE = ROOT / "docs" / "tutorial.md"
_NEXT_STEP = "=== The next step ==="


def steps(page):
    """Each block of commands, with the output that the page shows for it."""
    found = []
    for language, text in re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", page):
        if language == "sh":
            found.append((text, ""))
        else:
            found[-1] = (found[-1][0], text)
    return found


def follow(blocks, folder):
    """What each block printed, and each command that did not exit with 0."""
    script = "trap 'echo \"Exit $?: $BASH_COMMAND\"' ERR\n" + f"echo {_NEXT_STEP}\n".join(blocks)
    printed = subprocess.run(
        ["bash", "-c", script],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ).stdout
    return printed.split(_NEXT_STEP), re.findall(r"(?m)^Exit \d+: .*", printed)


def not_printed(shown, printed):
    """The lines that the page shows and the commands did not print, in that order."""
    lines, missing = [" ".join(line.split()) for line in printed.splitlines()], []
    for wanted in (line for line in shown.splitlines() if line != "…"):
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in wanted.split("…"))
        matches = [number for number, line in enumerate(lines) if re.search(pattern, line)]
        if matches:
            lines = lines[matches[0] + 1 :]
        else:
            missing.append(wanted)
    return missing


@pytest.fixture
def newcomer(monkeypatch, program):
    """An empty home folder, in which pipx's programs come first on the PATH."""
    program("pipx")
    monkeypatch.delenv("LOOPX_HOME")
    for name in ("CI", "TOX_ENV_DIR"):  # pytest acts on both.
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(Path.home() / ".local" / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("PIP_CACHE_DIR", str(ROOT / ".tox" / "pip-cache"))
    monkeypatch.setenv("UV_CACHE_DIR", os.getenv("UV_CACHE_DIR", str(ROOT / ".tox" / "uv-cache")))


@pytest.mark.timeout(900)  # It waits for two installs, and for some forty runs of a suite.
def test_the_tutorial_works_from_install_to_merge(newcomer, tmp_path):
    copy_checkout(tmp_path / "loopx")
    commands, shown = zip(*steps(PAGE.read_text()), strict=True)

    printed, failures = follow(commands, tmp_path / "loopx")

    print(*printed, sep="\n")
    assert failures == ["Exit 3: loopx run"]
    assert [line for pair in zip(shown, printed, strict=True) for line in not_printed(*pair)] == []


def test_output_that_is_changed_or_out_of_order_is_noticed():
    assert not_printed("one … three\n…\nfive\n", "12:00  one two three\nfour\nfive\n") == []
    assert not_printed("five\nfour\nsix\n", "four\nfive\n") == ["four", "six"]
