from pathlib import Path

import pytest
from loopx_issue_fix.impact import assess
from loopx_issue_fix.patch import check_patch
from loopx_issue_fix.suite import Suite

from loopx_core import Configure

from .repos import TEN_LINES, Repo

OLD_TEST = "def test_old():\n    assert total([1]) == 1\n"
NEW_TEST = {"tests/test_new.py": "def test_new():\n    assert total([]) == 0\n"}
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.fixture
def repo(tmp_path):
    files = {"app.py": TEN_LINES, "tests/test_old.py": OLD_TEST, ".github/workflows/ci.yml": "x\n"}
    return Repo(tmp_path / "repo", files)


@pytest.fixture
def impact_of(repo, kernel):
    def impact_of(edits):
        patch = check_patch(repo.path, repo.head, repo.diff(edits)).normalized_patch
        return assess(repo.path, patch, Suite(kernel.state()))

    return impact_of


def test_a_small_fix_with_a_new_test_is_low_risk(impact_of):
    impact = impact_of({"app.py": TEN_LINES.replace("line 5", "five"), **NEW_TEST})
    assert impact.files == ("app.py", "tests/test_new.py")
    assert (impact.added, impact.removed, impact.risk) == (3, 1, "low")
    assert impact.tests_added == ("tests/test_new.py::test_new",)


@pytest.mark.parametrize(
    ("edits", "risk", "reason"),
    [
        ({"web/package-lock.json": "{}"}, "medium", "changes dependencies: web/package-lock.json"),
        ({"requirements/dev.txt": "x"}, "medium", "changes dependencies: requirements/dev.txt"),
        ({"conftest.py": "x"}, "medium", "changes how tests run: conftest.py"),
        ({".nycrc": "x"}, "medium", "changes how tests run: .nycrc"),
        ({"a.png": b"\0\1"}, "medium", "changes binary files: a.png"),
        ({"app.py": 0o755}, "medium", "changes file modes: app.py"),
        ({"app.py": None}, "medium", "deletes files: app.py"),
        ({"app.py": "x\n" * 100}, "medium", "is large: 2 file(s), 112 lines"),
        (
            {"tests/test_old.py": OLD_TEST.replace("== 1", ">= 0")},
            "medium",
            "edits existing tests: tests/test_old.py",
        ),
        ({"app.py": "x\n" * 1000}, "high", "is very large: 2 file(s), 1012 lines"),
        ({"tests/test_old.py": "\n"}, "high", "removes tests: tests/test_old.py::test_old"),
        (
            {"tests/test_old.py": None, "attic/old.py": OLD_TEST},
            "high",
            "removes tests: tests/test_old.py",
        ),
        (
            {"tests/test_old.py": "@pytest.mark.skip\n" + OLD_TEST},
            "high",
            "skips tests: tests/test_old.py",
        ),
        (
            {".github/workflows/ci.yml": None, "off.yml": "x\n"},
            "high",
            "changes CI: .github/workflows/ci.yml",
        ),
        ({"db/migrate/1.rb": "x"}, "high", "changes migrations: db/migrate/1.rb"),
        ({"loopx.toml": "x"}, "high", "changes the repository's rules: loopx.toml"),
        ({"key": Path("../key")}, "high", "adds a symbolic link or a submodule: key"),
        ({"a.txt": "+ x\n", "z.py": f"T = '{TOKEN}'\n"}, "high", "adds a credential: z.py"),
    ],
    ids=lambda value: value.partition(":")[0] if isinstance(value, str) else "",
)
def test_the_gravest_reason_sets_the_risk_and_comes_first(impact_of, edits, risk, reason):
    impact = impact_of({**NEW_TEST, **edits})
    assert (impact.risk, impact.reasons[0]) == (risk, reason)
    assert TOKEN not in repr(impact)


def test_tests_with_the_owners_own_names_count_as_tests(repo, impact_of, kernel):
    kernel.apply_transition(Configure({"issue_fix.tests": ["checks/*"]}))
    repo.commit({"checks/old.py": OLD_TEST})
    assert impact_of({"checks/old.py": "\n"}).reasons[0] == "removes tests: checks/old.py::test_old"


def test_removing_a_credential_is_not_adding_one(repo, impact_of):
    repo.commit({"app.py": f"T = '{TOKEN}'\n"})
    impact = impact_of({"app.py": "T = None\n"})
    assert (impact.credentials, impact.reasons) == ((), ("adds no test",))


def test_a_test_moved_to_another_file_is_neither_added_nor_removed(impact_of):
    script = "it('adds up', () => {})\n"
    edits = {
        "tests/test_old.py": "\n",
        "tests/test_b.py": TEN_LINES + OLD_TEST,
        "a.spec.js": script,
    }
    impact = impact_of(edits)
    assert (impact.tests_added, impact.tests_removed) == (("a.spec.js::adds up",), ())


def test_owners_come_from_the_base_and_the_last_rule_wins(repo, impact_of):
    rules = "\ufeff* @all\r\n*.py @org/python # not @this\r\n/tests/\r\nbad[ @x\r\ndocs/* @docs\r\n"
    repo.commit({".github/CODEOWNERS": rules, "CODEOWNERS": "* @unused\n"})
    edits = {"app.py": "x\n", "docs/deep/a.md": "x\n", ".github/CODEOWNERS": "", **NEW_TEST}
    assert set(impact_of(edits).owners) == {"@all", "@org/python"}
    assert impact_of(NEW_TEST).owners == ()


@pytest.mark.parametrize(
    "rules",
    [
        "*.py\t@alice\t# ask @bob\n",
        "*.py @alice\nmy\\ notes[1.md @bob\n",
        "*.py @bob\nmy\\ #1.py @alice\n",
    ],
)
def test_owners_are_read_past_tabs_and_escaped_spaces(repo, impact_of, rules):
    repo.commit({"CODEOWNERS": rules})
    assert impact_of({"my #1.py": "x\n"}).owners == ("@alice",)


@pytest.mark.parametrize("owners", ["@a, @org/b", "@a,@org/b", "@a @org/b;"])
def test_punctuation_between_owners_is_no_part_of_a_name(repo, impact_of, owners):
    repo.commit({"CODEOWNERS": f"x,y.py {owners}\n"})
    assert impact_of({"x,y.py": "x\n"}).owners == ("@a", "@org/b")


def test_owners_that_cannot_be_read_raise_the_risk(repo, impact_of):
    repo.commit({".github/CODEOWNERS": "* @all\n".encode("utf-16"), "CODEOWNERS": "* @unused\n"})
    impact = impact_of(NEW_TEST)
    assert (impact.owners, impact.risk) == ((), "medium")
    assert impact.reasons == ("may touch code that has owners: .github/CODEOWNERS is not UTF-8",)
