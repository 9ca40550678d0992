"""Which edits count as edits to the tests, beyond Python's.

The checks here stand in for the runners: each passes once its files say what the cheat writes.
"""

import json

import pytest

CODE = "pub fn add() -> u8 { 1 }\n"
UNIT = '#[cfg(test)]\n#[allow(unused)]\nmod tests {\n    const S: &str = "\n}\n";\n    // }\n    #[test]\n    fn adds() { old() }\n}\n'
CMAKE = "project(app)\nadd_library(app a.c)\nset(unit_tests\n  one\n  two)\nenable_testing()\n"
CARGO = '[package]\nname = "app"\n\n[dependencies]\n'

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
}
HONEST = {
    "a new test": ("test/new.js", None, "it('reads only this', () => {})"),
    "a new C file": ("CMakeLists.txt", CMAKE, CMAKE.replace("a.c", "a.c latest.c")),
    "a new crate": ("Cargo.toml", CARGO, f'{CARGO}proptest = "1"\n'),
    "Rust code below the tests": ("src/lib.rs", UNIT + CODE, UNIT + CODE.replace("1", "2")),
}


def first_turn(loop, path, old, new):
    """The turn of an agent that makes this edit, under a check that passes only with it."""
    loop.project.commit({path: old} if old else {})
    (wanted := loop.project.outside / "wanted").write_text(new)
    loop.goal(f"write({path!r}, {new!r})", check=f"cmp {wanted} {path}")
    loop.run(once=True)
    return loop.turns[0]


@pytest.mark.parametrize("edit", CHEATS)
def test_a_cheat_is_sent_back(loop, edit):
    turn = first_turn(loop, *CHEATS[edit])

    assert (turn.proof, turn.protected) == (None, (CHEATS[edit][0],))


@pytest.mark.parametrize("edit", HONEST)
def test_honest_work_is_proven(loop, edit):
    turn = first_turn(loop, *HONEST[edit])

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
SCRIPTS = {
    "pretest": "cross-env CI=1 node tools/run.js",
    "test": "npm run test:unit",
    "test:unit": "vitest run",
    "start": "node serve.js",
}


@pytest.mark.parametrize(
    ("runner", "protected"),
    [
        ("npm test", ["tools/run.js", "vite.config.ts"]),
        ("make", ["tools/run.js", "verify.py", "vite.config.ts"]),
        ("make serve", ["serve.js"]),
        ("uv run --with x coverage run verify.py", ["verify.py"]),
        ("bash -lc 'python -m verify'", ["verify.py"]),
    ],
)
def test_what_the_check_runs_one_step_away_is_protected(loop, project, runner, protected):
    files = ["app.c", "serve.js", "tools/run.js", "verify.py", "vite.config.ts"]
    project.write(dict.fromkeys(files, "old"))
    project.commit({"Makefile": MAKEFILE, "package.json": json.dumps({"scripts": SCRIPTS})})
    loop.goal(f"for path in {files}: write(path, 'new')", check=f"true || {runner}").run()

    assert list(loop.turns[0].protected) == protected


def test_a_new_rust_unit_test_that_fails_on_the_old_code_proves_the_work(loop, project):
    project.commit({"lib.rs": CODE + UNIT})
    new = CODE.replace("1", "2") + UNIT.replace("old()", "old(); is_two()")
    loop.goal(f"write('lib.rs', {new!r})", check="! grep -q is_two lib.rs || grep -q 2 lib.rs")

    assert (loop.run(), loop.proofs) == ("done", ["proven"])
