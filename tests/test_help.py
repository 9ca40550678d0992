"""The help of every command, the plugins' too, as a terminal of 80 columns shows it."""

import click
import pytest

from tests import surface


@pytest.fixture(scope="module")
def pages():
    # click leaves two columns free.
    return {
        path: command.get_help(click.Context(command, info_name=path, terminal_width=78))
        for path, command in surface.commands()
    }


def lines_where(pages, is_wrong):
    lines = ((path, line) for path, page in pages.items() for line in page.splitlines())
    return [(path, line) for path, line in lines if is_wrong(line)]


def test_every_help_fits_a_screen(pages):
    assert [path for path, page in pages.items() if len(page.splitlines()) > 40] == []
    assert lines_where(pages, lambda line: len(line) > 80) == []


def test_no_list_of_commands_cuts_a_summary_short(pages):
    assert lines_where(pages, lambda line: line.endswith("...") and "Usage:" not in line) == []


def options():
    for path, command in surface.commands():
        yield from ((path, each) for each in command.params if isinstance(each, click.Option))


def test_every_flag_is_explained():
    assert [(path, option.opts) for path, option in options() if not option.help] == []


def test_a_short_flag_goes_with_the_same_long_one_everywhere():
    pairs = {"-y": "--yes", "-m": "--message", "-o": "--output"}

    assert [
        (path, option.opts)
        for path, option in options()
        for short, long in pairs.items()
        if (short in option.opts) != (long in option.opts)
    ] == []


def test_a_plugins_command_lists_the_everyday_settings_and_goal_set_lists_all(pages):
    shown = [
        (flag in pages["loopx improve"], flag in pages["loopx goal set"])
        for flag in ("--check ", "--hours ")
    ]

    assert shown == [(True, True), (False, True)]
