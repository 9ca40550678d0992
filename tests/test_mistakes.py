"""No mistake on the command line gives a traceback. `python -m tests.mistakes` tries them all."""

import os
import subprocess
import sys
import tty
from pathlib import Path

import pytest

from loopx_core import write_atomically

LOOPX = f"'{sys.executable}' -P -m loopx_core"


def shell(script):
    ran = subprocess.run(script, shell=True, capture_output=True, text=True)
    return ran.returncode, ran.stderr


def test_a_sample_of_mistakes_with_every_command_gives_no_traceback(tmp_path):
    argv = [sys.executable, "-m", "tests.mistakes", tmp_path, "3"]

    ran = subprocess.run(argv, cwd=Path(__file__).parents[1], capture_output=True, text=True)

    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert int(ran.stdout.split()[-4]) > 300


@pytest.mark.parametrize("closing", [">&-", "<&- >&- 2>&-", "| true"])
def test_a_closed_stream_is_no_fault(loop, closing):
    loop.goal(todos=["One"])

    assert shell(f"{LOOPX} export {closing}") == (0, "")


def test_a_deleted_folder_is_named(project):
    code, said = shell(f"mkdir gone && cd gone && rmdir ../gone && {LOOPX} status")

    assert (code, said) == (
        1,
        "Error: The current folder has been deleted. Go to one that exists.\n",
    )


def test_a_tilde_with_no_slash_after_it_is_named(project):
    ran = project.loopx("status", env={"LOOPX_HOME": "~no-such-user"}, code=1)

    assert "Your own home is ~/" in ran.stderr


def test_a_device_that_is_given_as_the_output_is_written_to_and_not_replaced(project):
    screen, terminal = os.openpty()
    tty.setraw(terminal)
    try:
        project.loopx("report", "-o", os.ttyname(terminal))

        assert os.read(screen, 100) == b"There is no goal to report on.\n"
    finally:
        os.close(screen)
        os.close(terminal)


def test_a_file_that_cannot_be_written_is_called_by_its_own_name(tmp_path):
    with pytest.raises(IsADirectoryError) as raised:
        write_atomically(tmp_path, "text")

    assert raised.value.filename == str(tmp_path)
