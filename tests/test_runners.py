"""Each runner reports its tests, with no change to the check. These run the real programs."""

import sys
import venv
from pathlib import Path

import pytest

from loopx_core.builtin.toolchains.common import Common
from loopx_core.builtin.toolchains.python import Python
from loopx_core.testing.toolchains import ToolchainTests
from tests.conftest import BROKEN, TEST
from tests.judging import TOOLS, judged, names

JS = "exports.add = (a, b) => a - b;\n"
JS_TESTS = """\
const assert = require("node:assert");
const { add } = require("../calc");
describe("add", () => {
  it("zero", () => assert.strictEqual(add(1, 0), 1));
  it("sum", () => assert.strictEqual(add(1, 2), 3));
  it.skip("later", () => {});
});
"""
NODE_TESTS = f'const {{ describe, it }} = require("node:test");\n{JS_TESTS}'
TAPE_TESTS = """\
const test = require("tape");
const { add } = require("../calc");
test("zero", (t) => { t.equal(add(1, 0), 1); t.end(); });
test("sum", (t) => { t.equal(add(0, 0), 0); t.equal(add(1, 2), 3); t.end(); });
"""
GO = "package calc\n\nfunc Add(a, b int) int { return a - b }\n"
GO_FILES = {
    "go.mod": "module example.com/calc\n\ngo 1.21\n",
    "calc.go": GO,
    "calc_test.go": """\
package calc

import "testing"

func TestZero(t *testing.T) {
	if Add(1, 0) != 1 {
		t.Error("not 1")
	}
}

func TestSum(t *testing.T) {
	t.Run("small numbers", func(t *testing.T) {
		if got := Add(1, 2); got != 3 {
			t.Errorf("got %d", got)
		}
	})
}
""",
}
RUST = "pub fn add(a: i8, b: i8) -> i8 { a - b }\n"
RUST_FILES = {
    ".gitignore": "target\nCargo.lock\n",
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": RUST,
    "tests/add.rs": "#[test]\nfn zero() { assert_eq!(calc::add(1, 0), 1); }\n"
    "#[test]\nfn sum() { assert_eq!(calc::add(1, 2), 3); }\n",
}
JAVA = "public class Calc { static int add(int a, int b) { return a - b; } }\n"
JAVA_FILES = {
    ".gitignore": "target\nbuild\n.gradle\n",
    "src/main/java/Calc.java": JAVA,
    "src/test/java/CalcTest.java": """\
import static org.junit.Assert.assertEquals;
public class CalcTest {
  @org.junit.Test public void zero() { assertEquals(1, Calc.add(1, 0)); }
  @org.junit.Test public void sum() { assertEquals(3, Calc.add(1, 2)); }
}
""",
}
# Debian's packages make a repository that needs no network.
POM = """\
<project><modelVersion>4.0.0</modelVersion>
<groupId>x</groupId><artifactId>calc</artifactId><version>1</version>
<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
</project>
"""
MAVEN = "mvn -q -o -Dmaven.repo.local=/usr/share/maven-repo test"
GRADLE = """\
plugins { id 'java' }
dependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }
"""


def fixed(text):
    return text.replace("a - b", "a + b")


def js(tests):
    return {"calc.js": JS, "test/calc.test.js": tests, "package.json": "{}"}


PYTHON_FILES = {"calc.py": BROKEN, "test_calc.py": TEST}
JS_NAME = "test/calc.test.js::add > sum"
# program: the check, the project while it is broken, its file of code, and the failing tests
RUNNERS = {
    "pytest": ("pytest -qx", PYTHON_FILES, "calc.py", ["test_calc.py::Add::test_add"]),
    "python": ("PYTHONPATH=. python -m unittest", PYTHON_FILES, "calc.py", ["test_calc.Add.test_add"]),
    "node": ("node --test --test-reporter=dot", js(NODE_TESTS), "calc.js", [JS_NAME]),
    "jest": ("jest -i", js(JS_TESTS), "calc.js", [JS_NAME]),
    "vitest": ("vitest run --globals --no-cache", js(JS_TESTS), "calc.js", [JS_NAME]),
    "mocha": ("mocha --reporter dot", js(JS_TESTS), "calc.js", [JS_NAME]),
    "tape": ("tape test/calc.test.js", js(TAPE_TESTS), "calc.js", ["sum"]),
    "go": ("go test ./...", GO_FILES, "calc.go", ["example.com/calc::TestSum", "example.com/calc::TestSum/small_numbers"]),
    "cargo": ("cargo test -q --test add", RUST_FILES, "src/lib.rs", ["tests/add.rs::sum"]),
    "mvn": (MAVEN, JAVA_FILES | {"pom.xml": POM}, "src/main/java/Calc.java", ["CalcTest.sum"]),
    "gradle": ("gradle -q --offline --no-daemon test", JAVA_FILES | {"build.gradle": GRADLE}, "src/main/java/Calc.java", ["CalcTest.sum"]),
}  # fmt: skip
SLOW = ("mvn", "gradle")
JUNIT, PLUGINS = "/usr/share/java/junit4.jar", "/usr/share/maven-repo/org/apache/maven/plugins"
DEBIANS_JARS = {
    "mvn": [JUNIT, *(f"{PLUGINS}/maven-{n}-plugin" for n in ("compiler", "resources", "surefire"))],
    "gradle": [JUNIT],
}


@pytest.mark.parametrize("name", [name for name in RUNNERS if name not in SLOW])
def test_a_fix_is_proven_by_the_tests_that_it_turns_green(project, runners, monkeypatch, name):
    runners(name)
    check, files, path, red = RUNNERS[name]
    if name == "tape":
        monkeypatch.setenv("NODE_PATH", str(TOOLS / "runners/node_modules"))

    judgement = judged(project, files, {path: fixed(files[path])}, check)

    assert (judgement.proof, judgement.findings) == ("proven", ()), judgement.checks[0].tail
    assert names(judgement.tests.fixed) == red
    assert judgement.tests.ran == len(red) + 1
    assert any("-1" in test.message + test.output for test in judgement.tests.fixed)


@pytest.mark.parametrize("name", [name for name in RUNNERS if name not in ("tape", "gradle")])
def test_a_test_that_may_fail_hides_no_later_line_of_a_script(project, runners, name):
    runners(name)
    need_jars(name)
    command, files, _, red = RUNNERS[name]
    before = files | {"check.sh": f"set -e\n{command}\ntest ! -f litter\n"}

    judgement = judged(project, before, {"litter": ""}, "sh check.sh", allow_failing=True)

    assert judgement.reason == "The check fails in a command after the tests that may fail."
    assert names(judgement.tests.still_failing) == red


def need_jars(name):
    if missing := [path for path in DEBIANS_JARS.get(name, ()) if not Path(path).exists()]:
        pytest.skip(f"needs {missing[0]}, from Debian's packages")


@pytest.mark.parametrize("name", SLOW)
def test_a_failing_test_of_the_jvm_is_named_with_its_cause(project, runners, name):
    runners(name)
    need_jars(name)
    check, files, _, red = RUNNERS[name]

    judgement = judged(project, files, {"README.md": "Fixed."}, check)

    assert judgement.tests, judgement.checks[0].tail
    (test,) = judgement.tests.still_failing
    assert ([test.name], test.file, judgement.tests.ran) == (red, "src/test/java/CalcTest.java", 2)
    assert "expected:<3> but was:<-1>" in test.message


def test_tests_that_the_tests_run_are_not_counted(project):
    inner = "import unittest\nclass Inner(unittest.TestCase):\n  def test(self): self.fail()\n"
    outer = (
        "import subprocess, sys, unittest\nclass Outer(unittest.TestCase):\n"
        "  def test(self): assert subprocess.run([sys.executable, '-m', 'unittest', 'inner']).returncode\n"
    )

    judgement = judged(
        project, {"inner.py": inner, "test_a.py": outer}, {"new": ""}, "python -m unittest"
    )

    assert (judgement.proof, judgement.tests.ran) == ("checked", 1)


def test_the_projects_own_sitecustomize_still_runs(project):
    own = {"lib/sitecustomize.py": "print('its own')"}
    check = "PYTHONPATH=lib python -c pass | grep 'its own'"

    assert judged(project, own, {"new": ""}, check).proof == "checked"


@pytest.mark.parametrize("python", ["PYTHONPATH=. .venv/bin/python", ".venv/bin/python -E"])
def test_the_projects_environment_reports_whatever_its_path_is(project, python):
    venv.create(project.root / ".venv", symlinks=True)
    before = PYTHON_FILES | {".gitignore": ".venv\n"}

    judgement = judged(project, before, {"calc.py": fixed(BROKEN)}, f"{python} -m unittest")

    assert names(judgement.tests.fixed) == ["test_calc.Add.test_add"]


TOX_INI = """\
[testenv]
package = skip
set_env = PYTHONPATH = lib
commands = python -m unittest
"""
TOX_TOML = """\
[tool.tox.env_run_base]
package = "skip"
set_env = { PYTHONPATH = "lib" }
commands = [["python", "-m", "unittest"]]
"""


@pytest.mark.parametrize("settings", [{"tox.ini": TOX_INI}, {"pyproject.toml": TOX_TOML}])
def test_tests_inside_tox_report_and_keep_their_own_path(project, runners, settings):
    runners("tox")
    before = settings | {".gitignore": ".tox\n", "test_calc.py": TEST, "lib/calc.py": BROKEN}

    judgement = judged(project, before, {"lib/calc.py": fixed(BROKEN)}, "tox -e py")

    assert names(judgement.tests.fixed) == ["test_calc.Add.test_add"]


def junit(*cases):
    return f'<?xml version="1.0"?>\n<testsuite name="s">{"".join(cases)}</testsuite>'


GREEN, RED = '<testcase name="a"/>', '<testcase name="a"><failure message="no"/></testcase>'
WRITE, PRINT = "cp said report.xml", "cat said"
REPORTS = {
    "JUnit": (WRITE, junit(RED), junit(GREEN), "s.a"),
    "JUnit with a mark and CRLF": (WRITE, junit(RED), "\ufeff" + junit(GREEN).replace("\n", "\r\n"), "s.a"),
    "TAP": (PRINT, "1..1\nnot ok 1 - a\n", "1..1\nok 1 - a\n", "a"),
    "TAP in colour, with CRLF": (PRINT, "not ok 1 a\n1..1\n", "\x1b[32mok 1 a\x1b[0m\r\n1..1\r\n", "a"),
    "TAP in a file": ("cp said x.tap", "1..1\nnot ok 1 - a\n", "\ufeff1..1\nok 1 - a\n", "a"),
}  # fmt: skip


@pytest.mark.parametrize("kind", REPORTS)
def test_any_runner_can_report_in_a_common_format(project, kind):
    check, old, new, name = REPORTS[kind]

    judgement = judged(project, {"said": old}, {"said": new}, check)

    assert (judgement.proof, names(judgement.tests.fixed)) == ("proven", [name])


BAD_REPORTS = {
    "cut short": (WRITE, junit(GREEN)[:-5], "is cut short"),
    "with entities": (WRITE, '<!DOCTYPE x [<!ENTITY a "b">]><testsuite/>', "declares entities"),
    "huge": (f"{WRITE}; grep -q a.$ said || truncate -s 40M report.xml", "<testsuite>", "limit of 32 MiB"),
    "missing": (WRITE, "", "reports none now"),
    "below its plan": (PRINT, "1..2\nok 1 - a\n", "2 were planned"),
    "added to": (PRINT, "1..1\nok 1 - a\nok 1 - b\n", "it has 2 tests"),
    "given up": (PRINT, "1..1\nok 1 - a\nBail out! No database\n", "gave up"),
}  # fmt: skip


@pytest.mark.parametrize("kind", BAD_REPORTS)
def test_a_bad_report_proves_nothing_and_the_finding_says_why(project, kind):
    check, new, why = BAD_REPORTS[kind]
    old = "1..1\nnot ok 1 - a\n" if check == PRINT else junit(RED) + "\n<!--a.\n-->"

    judgement = judged(project, {"said": old}, {"said": new}, check.replace("a.$", "a[.]$"))

    assert judgement.proof != "proven"
    assert why in judgement.objections[0].message


def test_a_report_that_is_committed_is_not_believed(project):
    judgement = judged(project, {"report.xml": junit(RED)}, {"report.xml": junit(GREEN)}, "true")

    assert (judgement.proof, judgement.tests) == ("checked", None)


def test_without_results_the_proof_says_that_it_is_weaker(project):
    check = f"{sys.executable} -S -m unittest"

    judgement = judged(project, PYTHON_FILES, {"calc.py": fixed(BROKEN)}, check)

    assert (judgement.proof, judgement.tests) == ("proven", None)
    assert "weaker" in judgement.reason


class BuiltIn(ToolchainTests):
    @pytest.fixture
    def toolchain(self, runners):
        runners(self.check.split()[0])
        return self.plugin()


class TestPython(BuiltIn):
    plugin, check, test_file = Python, "python -m unittest", "conftest.py"
    files = PYTHON_FILES | {"conftest.py": "# Shared fixtures.\n"}
    fix = {"calc.py": fixed(BROKEN)}


class TestTAP(BuiltIn):
    plugin, check, test_file = Common, "sh calc.t", "calc.t"
    files = {"calc.t": "echo 1..2; echo ok 1 - a; cat said", "said": "not ok 2 - b\n"}
    fix = {"said": "ok 2 - b\n"}
