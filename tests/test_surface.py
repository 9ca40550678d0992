"""What has been released keeps working."""

import ast
import re
from pathlib import Path

import click

import loopx_core
from tests import replies, surface


def test_what_the_docs_have_shown_keeps_working_and_what_they_show_is_pinned():
    pinned = set(surface.LISTING.read_text().splitlines())

    assert surface.breaks(pinned, surface.everything()) == [], "See Two promises in CONTRIBUTING.md"
    assert sorted(surface.surface() - pinned) == [], "Pin these: python -m tests.surface"


def test_only_what_the_docs_show_is_pinned():
    lines = {"pkg.f", "pkg.f(a at 0)", "pkg.f(b?)", "pkg.g", "loopx run --once", "loopx run --odd"}

    shown = surface.shown(lines, "`pkg.f(a=1)` `loopx run --once`")

    assert shown == {"pkg.f", "pkg.f(a at 0)", "loopx run --once"}


def test_nothing_is_exported_that_the_docs_do_not_show():
    words = set(re.findall(r"\w+", surface.code_in_docs()))

    assert [name for name in surface.exported() if name.rpartition(".")[2] not in words] == []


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
