"""The docs say what the product does: their examples run, and their tables are whole."""

import ast
import configparser
import inspect
import json
import os
import plistlib
import re
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import attrs
import click
import pytest

import loopx_core as lx
from loopx_core import hookspecs
from tests import surface
from tests.conftest import BROKEN, TEST

ROOT = Path(__file__).parents[1]
DOCS = sorted(ROOT.glob("docs/*.md"))
PARSERS = {
    "json": json.loads,
    "toml": tomllib.loads,
    "ini": configparser.RawConfigParser().read_string,
    "xml": lambda text: plistlib.loads(text.encode()),
}

# test_installs.py and test_tutorial.py try the ways to install.
_INSTALLS = re.compile(r"(?m)^(make|pipx) ")

# The README's reader has a branch to judge.
_PROVE = 'loopx prove --base main --check "pytest -q"\n'
_ON_A_BRANCH = {
    _PROVE: f"git switch -c fix; my-agent </dev/null; git commit -am Fix; {_PROVE}git switch main"
}


def examples(page):
    return re.findall(r'(?ms)^```(\w+)(?: title="([^"]+)")?\n(.*?)^```$', page.read_text())


@pytest.fixture
def reader(project, monkeypatch):
    """A project with a failing test, `my-agent`, and an environment that examples may install into."""
    project.commit({"calc.py": BROKEN, "test_calc.py": TEST})
    for name in ("user.name", "user.email"):
        project.git("config", name, "owner@example.invalid")
    folder = project.outside / "env"
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "loopx.pth").write_text(
        f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    )
    programs = {
        "loopx": 'exec python -P -m loopx_core "$@"',
        "my-agent": "printf 'def add(a, b):\\n    return a + b\\n' > calc.py; grep -q CHANGES && echo Fixed > CHANGES.md; true",
    }
    for name, text in programs.items():
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder / "bin"), prepend=os.pathsep)
    # pip takes "0" to mean that this option is given.
    for name, value in {
        "CI": "",  # The reader is at their own machine.
        "PIP_NO_INDEX": "1",
        "PIP_NO_BUILD_ISOLATION": "0",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }.items():
        monkeypatch.setenv(name, value)
    return project


@pytest.mark.parametrize(
    "page",
    [page for page in [ROOT / "README.md", *DOCS] if examples(page) and page.stem != "tutorial"],
    ids=lambda page: page.name,
)
def test_the_examples_run(reader, page):
    for language, title, text in examples(page):
        if title:
            reader.write({title: text})
        elif language == "python":
            subprocess.run([sys.executable, "-c", text], check=True)
        elif language == "sh" and not _INSTALLS.search(text):
            subprocess.run(["sh", "-e", "-c", _ON_A_BRANCH.get(text, text)], check=True)
        elif language in PARSERS:
            PARSERS[language](text)


def test_every_setting_is_described_with_its_default():
    rows = dict(
        re.findall(
            r"(?m)^\| `([a-z_]+)` \| ?`?([^`|]*)`? \| .+ \|$",
            (ROOT / "docs/settings.md").read_text(),
        )
    )
    defaults = attrs.asdict(lx.Settings(), recurse=False)
    del defaults["tables"]

    assert rows == {
        name: "" if value in ((), None) else str(value).lower() for name, value in defaults.items()
    }


def test_every_hook_and_observation_is_described():
    text = (ROOT / "docs/plugins.md").read_text()
    hooks = [name for name, spec in vars(hookspecs).items() if hasattr(spec, "loopx_spec")]
    observations = [
        cls.__name__ for cls in lx.Observation.__subclasses__() if cls.__name__ in lx.__all__
    ]

    assert hooks == re.findall(r"(?m)^\| `(\w+)\(", text)
    assert [name for name in observations if f"| `{name}` |" not in text] == []


def test_every_public_name_is_listed_and_has_a_docstring():
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs/plugins.md").read_text()))
    values = {name: getattr(lx, name) for name in set(lx.__all__) - {"JSON"}}
    defined = [v for v in values.values() if inspect.isclass(v) or inspect.isfunction(v)]

    assert set(lx.__all__) - listed == set()
    assert [
        v for v in defined if not ast.get_docstring(ast.parse(inspect.getsource(v)).body[0])
    ] == []


def test_every_guarantee_names_tests_that_exist():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/guarantees.md").read_text()))
    files = [
        *ROOT.glob("tests/*.py"),
        *ROOT.glob("plugins/*/tests/*.py"),
        *ROOT.glob("loopx_core/testing/*.py"),
    ]

    assert named
    assert (
        named - {name for file in files for name in re.findall(r"def (test_\w+)", file.read_text())}
        == set()
    )


def test_every_command_of_the_core_is_listed():
    text = (ROOT / "docs/commands.md").read_text()
    listed = set(re.findall(r"[\w-]+", " ".join(re.findall(r"`(.+?)`", text))))
    ours = [
        path
        for path, command in surface.commands()
        if not (command.hidden or isinstance(command, click.Group))
        and inspect.unwrap(command.callback).__module__.startswith("loopx_core.")
    ]

    assert ours
    assert [path for path in ours if not listed.issuperset(path.split())] == []


def test_every_exit_code_is_described():
    rows = re.findall(r"(?m)^\| (\d+) \|", (ROOT / "docs/commands.md").read_text())

    assert list(map(int, rows)) == sorted(lx.ExitCode)


def outside_code_blocks(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.+)", re.sub(r"\]\(.*?\)", "", outside_code_blocks(page)))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not (anchor and target.exists()):
        return target.exists()
    return anchor in anchors(target / "README.md" if target.is_dir() else target)


def test_every_link_leads_somewhere():
    pages = [*DOCS, *ROOT.glob("*.md"), *ROOT.glob("plugins/*/*.md")]
    prose = {page: re.sub(r"`[^`\n]*`", "", outside_code_blocks(page)) for page in pages}
    links = [
        (page, link) for page in pages for link in re.findall(r"\]\((?!http)(.+?)\)", prose[page])
    ]

    assert [(str(page), link) for page, link in links if not leads_somewhere(page, link)] == []
