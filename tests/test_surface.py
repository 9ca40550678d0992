"""What has been released keeps working."""

import ast
from pathlib import Path

import click

import loopx_core
from tests import replies, surface


def test_nothing_public_is_removed_and_nothing_new_is_unlisted():
    pinned, found = set(surface.LISTING.read_text().splitlines()), surface.surface()

    assert surface.breaks(pinned, found) == [], "What is public must keep working."
    assert sorted(found - pinned) == [], "Pin these for good: python -m tests.surface"


def test_a_removal_or_a_new_demand_is_a_break_and_a_new_choice_is_not():
    pinned = {"f", "f(a at 0)", "f(b?)"}

    assert surface.breaks(pinned, {"f", "f(a? at 0)", "f(b?)", "f(c?)", "g", "g(a)"}) == []
    assert surface.breaks(pinned, {"f", "f(a at 0)", "f(b)", "f(c)"}) == ["f(b)", "f(b?)", "f(c)"]


def test_every_reply_is_pinned_and_a_lost_field_shows():
    assert sorted(replies.pinned()) == sorted(surface.replying()), "python -m tests.surface"
    assert "[].spent.turns" in replies.missing("goal list", [{"spent": {}}])


def test_type_checkers_see_the_names_that_programs_do():
    stub = ast.parse(Path(loopx_core.__file__).with_suffix(".pyi").read_text())
    homes = {
        name.asname: line.module.partition(".")[2] for line in stub.body for name in line.names
    }

    assert homes == loopx_core._HOMES


def test_every_command_has_an_example_and_takes_json():
    commands = {
        path: c for path, c in surface.commands() if not (c.hidden or isinstance(c, click.Group))
    }

    assert [path for path, c in commands.items() if "Example" not in f"{c.help} {c.epilog}"] == []
    assert [
        path for path, c in commands.items() if not any("--json" in p.opts for p in c.params)
    ] == []
