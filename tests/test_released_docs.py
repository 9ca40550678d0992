"""A program that follows the release's docs still runs, or CHANGELOG.md says what to change."""

import os
import re
import shlex
import subprocess
import sys
from types import ModuleType, SimpleNamespace

import pytest
from loopx_agent_os.testing import Say, ScriptedModel
from loopx_workspace import Access
from loopx_workspace.testing import Workspace

import loopx_core as lx
from plugins.issue_fix.tests import shop
from tests import replies, surface
from tests.conftest import BROKEN, TEST
from tests.released import CHECKOUT, register, release, today  # noqa: F401

# ruff: noqa: F811

AGENT = "sed -i 's/a - b/a + b/' calc.py; grep -q CHANGES && echo Fixed > CHANGES.md; true"
# The release's `--help` showed these too, so they are promised even where no page has them.
_IN_HELP = ("loopx ", "setting ", "preset ", "tool ")


def examples(page, *languages):
    """The title and the text of each fenced block in one of these languages."""
    blocks = re.findall(r'(?ms)^```(\w+)(?: title="([^"]+)")?\n(.*?)^```$', page.read_text())
    return [(title, text) for language, title, text in blocks if language in languages]


def example(page, language, number=0):
    return examples(page, language)[number][1]


def commands(page):
    """The arguments of each line of a page's examples that starts with `loopx`."""
    text = "".join(text for _, text in examples(page, "sh", "console")).replace("\\\n", "")
    lines = re.findall(r"(?m)^(?:\$ )?loopx (.*)$", text)
    return [shlex.split(line, comments=True) for line in lines]


def follow(page, words=(), codes=None):
    """Run a page's commands, with `words` for those that stand for the reader's own."""
    lines = [[dict(words).get(word, word) for word in line] for line in commands(page)]
    return [
        today(*line, code=code) for line, code in zip(lines, codes or [0] * len(lines), strict=True)
    ]


def execute(source):
    module = ModuleType("example")
    exec(source, vars(module))
    return module


def unlisted(breaks, changelog):
    """Those of the breaks whose last name the changelog does not set as code."""
    listed = set(re.findall(r"[\w-]+", " ".join(re.findall(r"`(.*?)`", changelog))))
    names = {
        line: re.findall(r"[\w-]+", re.sub(r" at \d+| <.*| = .*", "", line)) for line in breaks
    }
    return [line for line in breaks if names[line][-1] not in listed]


@pytest.fixture(scope="module")
def upgrade_steps():
    return (CHECKOUT / "CHANGELOG.md").read_text().partition("### Upgrading")[2].split("\n## ")[0]


def test_a_break_counts_as_listed_only_if_it_is_named_as_code():
    breaks = ["loopx run --once", "pkg.f(a? at 0)", "pkg.g"]

    assert unlisted(breaks, "Give `f(a=1)`. Say g and `--once-more`.") == [breaks[0], breaks[2]]


def test_the_released_names_and_flags_are_there(release, upgrade_steps):
    pinned = set((release / "tests/surface.txt").read_text().splitlines())
    promised = surface.shown(pinned, surface.code_in_docs(release))
    promised |= {line for line in pinned if line.startswith(_IN_HELP)}
    found = surface.everything()
    # Programs get these from LoopX and never make one, so their arguments are not listed.
    given = tuple(f".{name}(" for name in surface._NEVER_CONSTRUCTED)

    broken = [
        line
        for line in surface.breaks(pinned, found)
        if (line in promised or line in found) and not any(call in line for call in given)
    ]

    assert unlisted(broken, upgrade_steps) == []


def test_the_released_json_fields_are_there(release, upgrade_steps):
    """Today's fields are held to every reply that any test gets."""
    lost = []
    for line in (release / "tests/replies.txt").read_text().splitlines():
        command, _, fields = line.partition(":")
        lost += [f"{command} {field}" for field in set(fields.split()) - replies.pinned()[command]]

    assert unlisted(lost, upgrade_steps) == []


@pytest.fixture
def reader(project, monkeypatch):
    """A project with a failing test, and `my-agent`. Its `pytest` is a quicker program."""
    project.commit({"calc.py": BROKEN, "test_calc.py": TEST})
    for name in ("user.name", "user.email"):
        project.git("config", name, "owner@example.invalid")
    (folder := project.outside / "bin").mkdir()
    for name, text in {"my-agent": AGENT, "pytest": "exec python -S -m unittest -q"}.items():
        (folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    return project


@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/agents.md", "docs/goals.md", "docs/storage.md", "docs/unattended.md"],
)
def test_the_shell_examples_run(release, reader, page):
    for _, script in examples(release / page, "sh"):
        if not script.startswith(("make", "pipx")):  # Those are run in a clone of the release.
            subprocess.run(["sh", "-ec", script], check=True)


@pytest.mark.parametrize(
    ("page", "name"), [("write-a-capability.md", "migrations"), ("write-a-provider.md", "acme")]
)
def test_a_tutorials_plugin_passes_its_own_tests(release, project, monkeypatch, page, name):
    new, *uses = commands(release / "docs" / page)
    today(*new)
    project.write(
        {title: text for title, text in examples(release / "docs" / page, "python") if title}
    )
    register(project.root / name, project.root / name / "pyproject.toml")
    monkeypatch.setenv("PYTHONPATH", str(project.root / name))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    subprocess.run([sys.executable, "-m", "pytest", "-q", name], check=True)

    for line in uses:
        project.loopx(*line)


@pytest.mark.parametrize(
    "page",
    [
        "docs/plugins.md",
        "docs/write-a-capability.md",
        *(
            f"plugins/{name}/README.md"
            for name in ("agent_os", "content_ops", "reward_memory", "team")
        ),
    ],
)
def test_the_python_example_runs(release, project, page):
    """Each has assertions of its own, or raises what goes wrong."""
    (source,) = [text for title, text in examples(release / page, "python") if not title]

    execute(source)

    lx.verify(project.kernel())


def test_the_settings_files_are_taken(release, project):
    pages = [release / "docs/settings.md", *release.glob("plugins/*/README.md")]
    texts = [text for page in pages for _, text in examples(page, "toml")]
    others = ("# suite.toml", "role =", "[project.")
    project.write({"loopx.toml": "".join(text for text in texts if not text.startswith(others))})

    with project.kernel() as kernel:
        for layer in kernel.state().layers():
            kernel.plugins.check_settings(layer)
        assert kernel.state().settings().max_turns.amount == 40


def test_the_acceptance_loop_commits_an_approved_patch(release, project):
    project.commit(shop.FILES)
    project.write({"cart.py": shop.FIXED})
    patch = project.git("diff") + "\n"
    project.git("checkout", "cart.py")
    accept = execute(example(release / "plugins/issue_fix/README.md", "python")).accept

    assert accept(patch) is None
    today("gate", "approve", "g1")
    assert accept(patch)
    assert project.git("branch", "--list", "fix/*")


def test_the_pages_example_is_served(release, project, monkeypatch):
    page = release / "plugins/workspace/PAGES.md"
    files = {"__init__.py": "", "templates/notes.html": example(page, "jinja")}
    project.write({f"loopx_notes/{name}": text for name, text in files.items()})
    monkeypatch.syspath_prepend(project.root)
    monkeypatch.setitem(sys.modules, "loopx_notes", None)  # So that it is forgotten afterwards.
    del sys.modules["loopx_notes"]
    pages = execute(example(page, "python")).pages

    with Workspace(project.kernel(), pages={"notes": pages}) as workspace:
        note, add = {"name": "first", "text": "**Hello**"}, workspace.url("/add", plugin="notes")
        workspace.client().post(add, data=note)
        shown = workspace.client().get(workspace.url("/", plugin="notes")).text
        assert "<strong>Hello</strong>" in shown
        assert workspace.client(Access.VIEWER).post(add).status_code == 403


def test_the_eval_subject_gives_a_trace(release):
    module = execute(example(release / "plugins/evals/README.md", "python"))
    case = SimpleNamespace(read_input=lambda cls: cls("lab"))

    assert module.Rooms().run(case, None, {}).handoffs == (("nova", "sage"),)


def test_the_commands_of_evals_run(release, project):
    page = release / "plugins/evals/README.md"
    project.write({"suite.toml": example(page, "toml")})
    agent = "test ! -f greeting.txt || echo hello > greeting.txt; echo 42"

    follow(page, {"--provider": "--command", "agent-os": agent})

    assert [run["overall"] for run in today("eval", "list", "--json")] == [1, 1]


def test_the_commands_of_plans_print_what_they_did(release, project):
    page = release / "plugins/plans/README.md"
    project.write({"plan.md": example(page, "markdown")})

    assert follow(page) == [example(page, "console").partition("\n")[2]]


def test_the_commands_of_reward_memory_run(release, project):
    assert "generated/" in follow(release / "plugins/reward_memory/README.md")[3]


def test_the_commands_of_agent_sessions_run(release, reader):
    page = release / "plugins/agent_sessions/README.md"

    assert "has ended" in follow(page)[-1]


def test_the_commands_of_team_run(release, project):
    approves = """echo '{"data": {"team": {"verdict": "approve"}}}' > $LOOPX_RESULT"""
    agents = {"$CODER": "touch hello.txt", "$REVIEWER": approves}

    assert "approved by rita" in follow(release / "plugins/team/README.md", agents)[4]


def test_the_commands_of_content_ops_publish_a_revised_page(release, project):
    page = release / "plugins/content_ops/README.md"
    project.commit({"loopx.toml": example(page, "toml"), "docs/index.md": "# Welcome\n"})
    agent = project.agent("""
        more = "Run the installer." * ("Say how to upgrade." in brief)
        write("drafts/version-2.md", f"---\\nauthor: bot\\n---\\n# Version 2\\n\\nIt is out. {more}")
    """)

    follow(page, {"my-agent": agent}, codes=[3, 0, 3, 0, 0, 0, 0])

    assert "Run the installer." in (project.root / "docs/version-2.md").read_text()


def test_the_commands_of_learning_run(release, project, monkeypatch):
    page = release / "plugins/learning/README.md"
    project.write({"optics.md": "# Optics\n\nLight bends because it slows.\n"})
    project.write({"learning-agents/echo.toml": example(page, "toml")})

    with ScriptedModel(Say("It slows down.")) as model:
        for name, value in model.environment.items():
            monkeypatch.setenv(name, value)
        # Plain `loopx learn` serves until it is interrupted.
        shown = [today(*line) for line in commands(page) if line != ["learn"]]

    assert "It slows down." in shown[2]
