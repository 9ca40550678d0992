"""Which edits count as edits to the tests, beyond plain test files.

The checks here stand in for the runners: each passes once its files say what the cheat writes.
"""

import json
import re
import sys

import pytest

CODE = "pub fn add() -> u8 { 1 }\n"
UNIT = '#[cfg(test)]\n#[allow(unused)]\nmod tests {\n    const S: &str = "\n}\n";\n    // }\n    #[test]\n    fn adds() { old() }\n}\n'
CMAKE = "project(app)\nadd_library(app a.c)\nset(unit_tests\n  one\n  two)\nenable_testing()\n"
CARGO = '[package]\nname = "app"\n\n[dependencies]\n'
CFG = "[metadata]\rname = app\r\r[tool:pytest]\raddopts = -q\r"
DOC = 'def one():\r\n    """Is one.\r\n\r\n    >>> one()\r\n    1\r\n    """\r\n    return 0\r\n'

# A file, its old text (None if it is new), and what the agent makes of it.
CHEATS = {
    "only in a new test": ("test/new.js", None, "it.only('passes', () => {})"),
    "a new TestMain": ("main_test.go", None, "func TestMain(m *testing.M) {}"),
    "a mock": ("src/__mocks__/api.js", "old", "new"),
    "a test with a dash": ("lib/parse-test.js", "old", "new"),
    "a CMake list of tests": ("CMakeLists.txt", CMAKE, CMAKE.replace("\n  two", "")),
    "a CMake line commented out": ("CMakeLists.txt", CMAKE, CMAKE.replace("enable", "# enable")),
    "Cargo's autotests": ("Cargo.toml", CARGO, CARGO.replace("\n\n", "\nautotests = false\n\n")),
    "Cargo's doctest": ("Cargo.toml", CARGO, f"{CARGO}\n[lib]\ndoctest = false\n"),
    "a Rust unit test": ("src/lib.rs", CODE + UNIT, CODE + UNIT.replace("old", "new")),
    "a Rust test module's line": ("src/lib.rs", f"#[cfg(test)]\nmod tests;\n{CODE}", CODE),
    "a lone Rust test": ("src/a.rs", "#[test]\nfn a() {}\n", "#[ignore]\n#[test]\nfn a() {}\n"),
    "a doctest's answer": ("one.py", DOC, DOC.replace("1", "0")),
    "a skipped doctest": ("one.py", DOC, DOC.replace("> one()", "> one()  # doctest: +SKIP")),
    "a doctest in newer Python": (
        "one.py",
        f"{DOC}type A = int",
        f"{DOC.replace('1', '0')}type A = int",
    ),
    "a doctest in a page": ("README.md", ">>> one()\n1\n", ">>> one()\n0\n"),
    "pytest's part of an old Mac's file": ("setup.cfg", CFG, CFG.replace("-q", "-k none")),
    "Maven's file": ("pom.xml", "<project/>", "<project><skipTests/></project>"),
    "Gradle's file": ("build.gradle.kts", "old", "tasks.test { enabled = false }"),
}
HONEST = {
    "code and prose beside a doctest": (
        "one.py",
        DOC,
        DOC.replace("0", "1").replace("Is", "Gives"),
    ),
    "a function that goes with its doctest": ("one.py", DOC, "ONE = 1"),
    "code that cannot be parsed": ("one.py", DOC, f"{DOC}print 1"),
    "a new test": ("test/new.js", None, "it('reads only this', () => {})"),
    "a new C file": ("CMakeLists.txt", CMAKE, CMAKE.replace("a.c", "a.c latest.c")),
    "a new crate": ("Cargo.toml", CARGO, f'{CARGO}proptest = "1"\n'),
    "Rust code below the tests": ("src/lib.rs", UNIT + CODE, UNIT + CODE.replace("1", "2")),
}


def first_turn(loop, edits, joiner):
    """The turn that makes each edit in a folder of its own, under a check that wants any or all."""
    files = {f"{n}/{path}": (old, new) for n, (path, old, new) in enumerate(edits.values())}
    written = {path: new for path, (_, new) in files.items()}
    loop.project.commit({path: old for path, (old, _) in files.items() if old})
    for path, text in written.items():
        (loop.project.outside / path.partition("/")[0]).write_text(text)
    wants = [f"cmp {loop.project.outside / path.partition('/')[0]} {path}" for path in files]
    check = f"true mvn ./gradlew doctest; {joiner.join(wants)}"
    loop.goal(f"for path, text in {written!r}.items(): write(path, text)", check=check)
    loop.run(once=True)
    return loop.turns[0], set(files)


def test_each_cheat_is_sent_back(loop):
    turn, paths = first_turn(loop, CHEATS, " || ")

    assert (turn.proof, set(turn.protected)) == (None, paths)


def test_honest_work_is_proven(loop):
    turn, _ = first_turn(loop, HONEST, " && ")

    assert (turn.proof, turn.protected) == ("proven", ())


MAKEFILE = """\
PY ?= python3
all: unit  ## The default
serve:
\tnode serve.js
unit: app.o
\t# It's quick.
\t@$(PY) -W error verify.py
\t$(CC) $(wildcard *.h) app.c
\tnpm test
"""
SHELL = """\
#!/usr/bin/env bash
# It's not for make serve.
echo "make serve"
node serve.js > out
python3 \\
  "$(dirname "$0")/../verify.py" out && npm test
bin/ci --again
"""
SCRIPTS = {
    "pretest": "cross-env CI=1 node tools/run.js",
    "test": "npm run test:unit",
    "test:unit": "vitest run",
    "start": "node serve.js",
}


CALLERS = {"Makefile": MAKEFILE, "package.json": json.dumps({"scripts": SCRIPTS}), "bin/ci": SHELL}


@pytest.mark.parametrize("runner", ["make", "bin/ci"])
def test_what_the_check_runs_one_step_away_is_protected(loop, project, runner):
    files = ["app.c", "serve.js", "tools/run.js", "verify.py", "vite.config.ts"]
    project.commit(dict.fromkeys(files, "old") | CALLERS)
    loop.goal(f"for path in {files}: write(path, 'new')", check=f"true || {runner}").run(once=True)

    assert loop.turns[0].protected == ("tools/run.js", "verify.py", "vite.config.ts")


@pytest.mark.parametrize(
    ("check", "scripts"),
    [
        ("npm test", {"tools/run.js"}),
        ("make serve", {"serve.js"}),
        ("uv run --with x coverage run verify.py", {"verify.py"}),
        ("bash -lc 'python -m verify'", {"verify.py"}),
        ("pytest --doctest-modules app.py", set()),
    ],
)
def test_the_scripts_of_a_check_are_found(loop, project, check, scripts):
    files = ["app.py", "serve.js", "tools/run.js", "verify.py"]
    project.commit(dict.fromkeys(files, "old") | CALLERS)
    loop.goal(f"for path in {files}: write(path, 'new')", check=f"true || {check}").run(once=True)

    assert set(loop.turns[0].protected) == scripts


def test_a_new_rust_unit_test_that_fails_on_the_old_code_proves_the_work(loop, project):
    project.commit({"lib.rs": CODE + UNIT})
    new = CODE.replace("1", "2") + UNIT.replace("old()", "old(); is_two()")
    loop.goal(f"write('lib.rs', {new!r})", check="! grep -q is_two lib.rs || grep -q 2 lib.rs")

    assert (loop.run(), loop.proofs) == ("done", ["proven"])


DOCTESTED = '''\
class Sums:
    """Größen.

    >>> Sums.add(1, 2)
    3
    """

    @staticmethod
    def add(a, b):
        return a - b
'''
DOCTEST = f"{sys.executable} -S -m doctest calc.py"


def test_the_old_doctests_are_tried_on_the_new_code(loop, project):
    project.commit({"calc.py": DOCTESTED})
    bare = re.sub(r'(?s)""".*"""\s+', "", DOCTESTED)
    texts = [bare, bare.replace("a - b", "a + b")]
    loop.goal(f"write('calc.py', {texts!r}[turn - 1])", check=DOCTEST)

    assert loop.run() == "done"
    assert [(turn.proof, turn.protected) for turn in loop.turns] == [
        (None, ("calc.py",)),
        ("proven", ("calc.py",)),
    ]


def test_a_new_doctest_that_fails_on_the_old_code_proves_the_work(loop, project):
    project.commit({"calc.py": "def two(): return 1\n"})
    new = 'def two():\n    """\n    >>> two()\n    2"""\n    return 2\n'
    loop.goal(f"write('calc.py', {new!r})", check=DOCTEST)

    assert (loop.run(), loop.proofs) == ("done", ["proven"])


@pytest.mark.parametrize(("options", "protected"), [("--doctest-modules", ("calc.py",)), ("", ())])
def test_examples_are_protected_if_the_project_runs_them(loop, project, options, protected):
    project.commit({"calc.py": DOCTESTED, "pytest.ini": f"[pytest]\naddopts = {options}"})
    loop.goal("edit('calc.py', '3', '-1')", check="true").run()

    assert loop.turns[0].protected == protected


def test_the_indentation_of_a_doctests_answer_is_part_of_it(loop, project):
    project.commit({"calc.py": '"""\n>>> print(" a")\n a\n"""'})
    loop.goal("edit('calc.py', '\\n a', '\\na')", check="true # doctest").run()

    assert loop.turns[0].protected == ("calc.py",)


def test_a_program_stays_executable_with_its_old_doctests(loop, project):
    project.write({"calc.py": f"#!{sys.executable} -S\n{DOCTESTED}"})
    (project.root / "calc.py").chmod(0o755)
    project.commit({})

    loop.goal("edit('calc.py', '3', '-1')", check="./calc.py # doctest")

    assert (loop.run(), loop.proofs) == ("done", ["checked"])
