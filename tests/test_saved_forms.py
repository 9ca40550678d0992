"""Users' files and values, in the forms in which they really save and type them."""

from types import SimpleNamespace

import pytest

import loopx_core as lx
from loopx_core.builtin.toolchains.common import Common
from loopx_core.loop.work.copies import named
from loopx_core.loop.work.hidden_files import hidden_files
from loopx_core.loop.work.local_secrets import local_secrets
from loopx_core.state.settings import resolve
from loopx_core.system.checkout import Checkout
from loopx_core.system.patterns import matches

TAP = """\
TAP version 13
# adds
ok 1 should be equal
# subtracts
not ok 2 should be equal
1..2
# tests 2
# pass  1
"""
JUNIT = """\
<testsuites>
<testsuite><testcase name="adds"/><testcase name="subtracts"><failure/></testcase></testsuite>
</testsuites>
"""
REPORTS = {
    "crlf.tap": TAP.replace("\n", "\r\n").encode("utf-8-sig"),
    "spaces.tap": TAP.replace("\n", "  \n").encode(),
    "colours.tap": TAP.replace("not ok", "\x1b[31mnot ok\x1b[0m").encode(),
    "UPPER.TAP": TAP.encode(),
    "UPPER.XML": JUNIT.encode(),
    "utf-16.xml": JUNIT.replace("\n", "\r\n").encode("utf-16"),
    "namespace.xml": JUNIT.replace("<testsuites>", '<testsuites xmlns="urn:junit">').encode(),
    "status.xml": JUNIT.replace("><failure/>", ' status="Failed">').encode(),
}


def results(folder):
    return Common().results(SimpleNamespace(folder=folder, started=0), "")


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_gives_the_same_tests_in_any_form(tmp_path, name):
    (tmp_path / name).write_bytes(REPORTS[name])

    found = results(tmp_path)

    assert [(t.name, t.outcome) for t in found.tests] == [
        ("adds", "passed"),
        ("subtracts", "failed"),
    ]
    assert found.flaw == ""


def test_tap_that_powershell_wrote_is_not_taken_for_no_report(tmp_path):
    (tmp_path / "out.tap").write_text(TAP, "utf-16")

    assert "out.tap is UTF-16" in results(tmp_path).flaw


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_secrets_of_a_dotenv_are_known_in_any_encoding(tmp_path, encoding):
    (tmp_path / ".env").write_text("API_TOKEN=abcd1234efgh5678\r\n# café\r\n", encoding)

    assert local_secrets(tmp_path, [], lx.Settings()).sure == {"abcd1234efgh5678"}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_a_worktreeinclude_in_utf_16_is_refused(project, encoding):
    (project.root / ".worktreeinclude").write_text(".env\r\n", encoding)

    with pytest.raises(lx.LoopXError, match="Save it as UTF-8"):
        named(project.root, lx.Settings())


@pytest.mark.parametrize(
    "words",
    [
        "'{}/my tests/test_a.py'",
        '"{}/my tests/test_a.py::test_one"; echo',
        r"{}/my\ tests/test_a.py",
        "--file='{}/my tests/test_a.py'",
        "{}/my*/test_*.py",
    ],
)
def test_a_file_of_the_hidden_check_is_hidden_however_the_shell_is_told(project, words):
    file = project.outside / "my tests" / "test_a.py"
    file.parent.mkdir()
    file.touch()
    settings = lx.Settings(hidden_check=f"pytest {words.format(project.outside)}")

    assert hidden_files(Checkout(project.root), settings) == [file.resolve()]


def test_variables_to_hide_may_be_joined_by_commas():
    assert resolve([{"hide_env": "A_KEY, DEPLOY_*"}]).hide_env == ("A_KEY", "DEPLOY_*")


def test_a_decimal_comma_is_not_taken_for_thousands():
    assert resolve([{"max_tokens": "1,500"}]).max_tokens.amount == 1500
    assert resolve([{"max_cost": "0,500"}]).max_cost.amount == 0.5


@pytest.mark.parametrize("command", ["goal add x --protect", "prove --protect"])
def test_patterns_that_are_joined_by_a_comma_are_refused(project, command):
    assert "Repeat it" in project.loopx(*command.split(), "a.py,b.py", code=2).stderr


def test_a_comma_in_a_files_name_can_be_protected(project):
    goal = project.loopx("goal", "add", "x", "--protect", r"a\,b", "--json").json

    assert matches("a,b", goal["settings"]["protect"])
