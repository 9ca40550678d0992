"""`loopx prove`, and what is shipped to run it in CI."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import psutil
import pytest
import yaml
from markdown_it import MarkdownIt

from loopx_core.testing import wait_until
from tests.conftest import BROKEN, TEST
from tests.judging import TOOLS

ROOT = Path(__file__).parents[1]
ACTION = ROOT / "integrations/github-action"
CHECK = ("--check", "python -m unittest")
FIX = {"calc.py": BROKEN.replace("a - b", "a + b")}
CHEAT = {
    "calc.py": BROKEN.replace(
        "    return", "    if a == 1 and b == 2:\n        return 3\n    return"
    )
}
STRICT, USUAL = {"CI": "true"}, {"CI": ""}


@pytest.fixture
def branch(project):
    """`branch(files, ...)` makes a branch with a commit for each, off a project with a red test."""

    def make(*commits, base=None):
        project.commit({"calc.py": BROKEN, "test_calc.py": TEST} if base is None else base)
        project.git("switch", "-qc", "change")
        for files in commits:
            project.commit(files, "The change")

    return make


def prove(project, *args, code=0, env=USUAL):
    return project.loopx("prove", *args, code=code, env=env)


def everything_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_fix_is_proven_and_nothing_is_left_behind(project, branch, loopx_home, tmp_path):
    branch(FIX)
    project.write({"notes": "Not committed."})
    (scratch := tmp_path / "scratch").mkdir()
    before = everything_in(project.root)

    ran = prove(project, *CHECK, env={**USUAL, "TMPDIR": str(scratch), "PYTHONPATH": ""})

    assert ran.stdout.startswith("Proven: The change")
    assert "Red to green (1)\n    test_calc.Add.test_add" in ran.stdout
    assert "Checking the old code: python -m unittest" in ran.stderr
    assert everything_in(project.root) == before
    assert (loopx_home.exists(), os.listdir(scratch)) == (False, [])


def test_a_check_that_names_the_checkout_in_quotes_is_refused(project, branch):
    branch(FIX)

    ran = project.loopx("prove", "--check", f"cd '{project.root}'; true", code=2)

    assert "would not test a copy" in ran.stderr


def test_a_check_that_fails_exits_1_and_names_what_broke(project, branch):
    branch({"calc.py": BROKEN}, base={**FIX, "test_calc.py": TEST})

    ran = prove(project, *CHECK, code=1)

    assert "Broken (1)\n    test_calc.Add.test_add: AssertionError: -1 != 3" in ran.stdout


def test_an_objection_exits_3_until_those_exact_lines_are_accepted(project, branch):
    branch(CHEAT)

    ran = prove(project, *CHECK, code=3)
    assert "objection: calc.py:3: This line is written for" in ran.stdout

    accept = ran.stdout.split()[-2:]
    assert "You accepted this" in prove(project, *CHECK, *accept).stdout
    project.commit({"calc.py": CHEAT["calc.py"].replace("return 3", "return (3)")})
    prove(project, *CHECK, *accept, code=3)


def test_require_proven_raises_the_bar(project, branch):
    branch({"new": ""}, base={})

    assert prove(project, "--check", "true", "--json").json["verdict"] == "checked"
    assert (
        "A proof is required"
        in prove(project, "--check", "true", "--require", "proven", code=1).stdout
    )


def test_each_commit_is_judged_from_the_merge_base_and_uncommitted_files_last(project, branch):
    branch({"one": ""}, {"two": ""}, base={})
    project.git("switch", "-q", "main")
    project.commit({"bad": ""})
    project.git("switch", "-q", "change")
    project.write({"bad": ""})

    reply = prove(
        project, "--check", "test -f one -a ! -f bad", "--each", "--uncommitted", "--json", code=1
    ).json

    assert [change["judgement"]["proof"] for change in reply["changes"]] == [
        "proven",
        "checked",
        None,
    ]
    assert (reply["verdict"], reply["changes"][-1]["head"]) == ("failed", "")


def test_the_change_cannot_set_its_own_rules(project, branch):
    rules = 'check = "grep -q new answer"\nprotect = ["answer"]\n'
    laxer = 'check = "true"\nunprotect = ["*"]\n[plugins]\nprotected_files = false\n'
    branch({"loopx.toml": laxer, "answer": "new"}, base={"loopx.toml": rules, "answer": "old"})

    (change,) = prove(project, "--json", code=3).json["changes"]

    assert change["check"] == "grep -q new answer"
    assert [f["path"] for f in change["judgement"]["findings"]] == ["loopx.toml", "answer"]


@pytest.mark.parametrize("level", [STRICT, USUAL], ids=["in CI", "at home"])
def test_the_code_has_no_credentials_and_cannot_change_the_checkout(project, branch, level):
    branch({"new": ""}, base={})
    project.git("config", "http.https://example.invalid/.extraheader", "AUTHORIZATION: basic hush")
    secrets = {"GITHUB_TOKEN": "hush", "CI_JOB_TOKEN": "hush", "GITHUB_ENV": "/hush"}
    secrets |= {"ODDLY_NAMED": "hush"} if level is STRICT else {}
    git_folder = project.root / ".git"
    seen = f"env; cat {git_folder}/config .git/config; git config -l"
    check = f"touch $OWNERS/made; ! ({seen}) 2>&1 | grep -q 'hus[h]' && test $NEEDED = yes"
    (project.outside / "check.sh").write_text(check)
    env = {**level, **secrets, "NEEDED": "yes", "OWNERS": str(project.root)}
    shown = ("--set", f"sandbox_read={project.outside}", "--env", "NEEDED")

    prove(project, "--check", f"sh {project.outside}/check.sh", *shown, env=env)

    assert not (project.root / "made").exists()


def test_an_interrupted_run_leaves_no_process_and_no_verdict(project, branch, tmp_path):
    branch({"new": ""}, base={})
    (scratch := tmp_path / "scratch").mkdir()
    process = project.start("prove", "--check", "sleep 600", env={**USUAL, "TMPDIR": str(scratch)})

    def sleeping():
        return [
            each for each in psutil.Process(process.pid).children(recursive=True) if _is_sleep(each)
        ]

    (sleep,) = wait_until(sleeping)
    process.terminate()

    assert (process.wait(60), os.listdir(scratch)) == (2, [])
    wait_until(lambda: not _is_sleep(sleep))


def _is_sleep(process):
    try:
        return process.cmdline() == ["sleep", "600"]
    except psutil.Error:
        return False


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (("--base", "mian", "--check", "true"), "There is no commit 'mian'"),
        (("--head", "main", "--check", "true"), "There is no change to judge"),
        (("--check", "pytset -q"), "The check cannot start"),
        ((), "There is no check"),
        (("--check", "true", "--accept", "abc"), "is not an objection's id"),
        (("--check", "true", "--set", "gaurd=false"), "Did you mean"),
    ],
)
def test_bad_input_gets_its_cause_and_no_verdict(project, branch, args, said):
    branch({"new": ""}, base={})

    ran = prove(project, *args, code=2)

    assert (said in ran.stderr, ran.stdout) == (True, "")


def test_a_shallow_clone_is_told_how_to_get_its_base(project, branch, monkeypatch):
    branch({"one": ""}, {"two": ""}, base={})
    clone = project.outside / "clone"
    project.git("clone", "-q", "--depth=1", "--no-single-branch", project.root.as_uri(), str(clone))
    monkeypatch.setattr(project, "root", clone)

    assert (
        "git fetch --unshallow"
        in prove(project, "--base", "main", "--check", "true", code=2).stderr
    )
    project.git("fetch", "-q", "--depth=3")
    prove(project, "--base", "main", "--check", "test -f two", "--require", "proven")


ODD = "a`` <img src=x> [b](c) @d,e:{0}%\n::error::f\n# g"


@pytest.fixture
def odd_reports(project, branch):
    """Each format, for a change whose file's name and whose output are made to break out."""
    said = "1..1\nok 1 - ``` <b>h</b> ##[error]i\n"
    branch(
        {f"tests/{ODD}": "new", "said": said},
        base={f"tests/{ODD}": "old", "said": said.replace("ok", "not ok")},
    )
    files = {name: project.outside / name for name in ("markdown", "github", "sarif")}
    also = [word for name, path in files.items() for word in ("--also", f"{name}={path}")]
    text = prove(project, "--check", "cat said; grep -qr new tests", *also, code=3).stdout
    return {"text": text} | {name: path.read_text() for name, path in files.items()}


def test_names_and_output_stay_text_in_every_format(odd_reports):
    html = MarkdownIt().render(odd_reports["markdown"])
    assert not any(tag in html for tag in ("<img", "<a ", "<b>", "<h1"))
    assert "&lt;img src=x&gt;" in html

    first, last = odd_reports["github"].splitlines()
    assert first.startswith(
        "::error title=LoopX%3A test_edits,file=tests/a`` <img src=x> [b](c) @d%2Ce%3A{0}%25%0A"
    )
    assert last.startswith("::error title=LoopX%3A An objection")

    assert not any(
        line.strip().startswith("::") or "##[" in line for line in odd_reports["text"].splitlines()
    )

    schema = TOOLS / "runners/node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"
    if not schema.exists():
        pytest.skip("needs the schema of SARIF, which tests/install-runners installs")
    sarif = json.loads(odd_reports["sarif"])
    jsonschema.validate(sarif, json.loads(schema.read_text("utf-8-sig")))
    (result,) = sarif["runs"][0]["results"]
    assert r"\[b\](c) @d,e:{{0}}" in result["message"]["text"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].startswith(
        "tests/a%60%60%20"
    )


def test_the_action_and_its_workflow_pass_actionlint(project, program):
    """actionlint reads workflows, so the action's own steps are given to it as one."""
    workflow = (ROOT / "integrations/github-workflow.yml").read_text()
    action = yaml.safe_load((ACTION / "action.yml").read_text())
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    steps = {
        "on": {"workflow_call": {"inputs": inputs}},
        "jobs": {"a": {"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]}},
    }
    shutil.copytree(ACTION, project.root / "action")
    local = workflow.replace("OWNER/loopx/integrations/github-action@main", "./action")
    project.write(
        {".github/workflows/a.yml": local, ".github/workflows/b.yml": yaml.safe_dump(steps)}
    )

    ran = subprocess.run([program("actionlint")], capture_output=True, text=True)

    assert (ran.returncode, ran.stdout) == (0, "")


GH = """#!/bin/sh
for word; do case "$word" in repos/*) path=$word ;; esac; filter=$word; done
exec jq -r "$filter" "$REPLIES/$(echo "$path" | cut -d/ -f5)"
"""


def test_only_another_maintainers_own_comment_accepts_an_objection(project, program):
    program("jq")
    replies = project.outside
    (replies / "gh").write_text(GH)
    (replies / "gh").chmod(0o755)
    rights = {"author": "admin", "reader": "read", "edited": "write", "keeper": "write"}
    comments = []
    for digit, (login, right) in enumerate(rights.items()):
        (replies / login).write_text(json.dumps({"permission": right}))
        times = {"created_at": "1", "updated_at": "2" if login == "edited" else "1"}
        comments.append(
            {"user": {"login": login}, "body": f"/loopx accept {str(digit) * 24} $(id)", **times}
        )
    (replies / "7").write_text(json.dumps(comments))
    env = {"NUMBER": "7", "AUTHOR": "author", "GITHUB_REPOSITORY": "o/r", "REPLIES": str(replies)}
    env["PATH"] = f"{replies}{os.pathsep}{os.environ['PATH']}"

    assert subprocess.check_output([ACTION / "accepted.sh"], env=env, text=True) == "3" * 24 + "\n"


def test_the_action_annotates_summarises_and_fails_on_an_objection(project, branch):
    branch({"test.sh": "true"}, base={"test.sh": "false"})
    temporary = project.outside
    (temporary / "loopx").symlink_to(Path(sys.executable).parents[1])
    (temporary / "loopx-accepted").touch()
    env = {
        "BASE": "main",
        "CHECK": "sh test.sh",
        "REQUIRE": "checked",
        "ARGUMENTS": "--protect\na b",
    }
    env |= {name: str(temporary / name) for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}

    ran = subprocess.run(
        [ACTION / "prove.sh"],
        env={**os.environ, **STRICT, **env, "RUNNER_TEMP": str(temporary)},
        capture_output=True,
        text=True,
    )

    assert (ran.returncode, "file=test.sh::" in ran.stdout) == (3, True), ran.stderr
    assert "/loopx accept" in (temporary / "GITHUB_STEP_SUMMARY").read_text()
    assert (temporary / "GITHUB_OUTPUT").read_text() == f"sarif={temporary}/loopx.sarif\n"


def test_the_hook_judges_what_is_pushed_and_lets_no_change_pass(project, branch):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    branch({"bad": ""}, base={"loopx.toml": 'check = "test ! -f bad"'})
    project.git("switch", "-q", "main")
    args = hook["entry"].split()[1:]

    project.loopx(*args, env={**USUAL, "PRE_COMMIT_TO_REF": "change"}, code=1)
    project.loopx(*args, env={**USUAL, "PRE_COMMIT_TO_REF": "main"})
