"""The owner's repository and environment, and the workdirs made from them."""

import base64
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import venv

import pytest

import loopx_core as lx


def run_and_merge(project, **settings):
    with project.kernel() as kernel:
        kernel.apply_transition(lx.AddGoal("Go", id="g", settings=settings))
        assert lx.run(kernel, "g")["decision"] == "done"
        lx.merge_goal(kernel)


def test_uncommitted_files_are_untouched_and_pointed_out(loop, project):
    project.write({"README.md": "edited", "notes.txt": "untracked"})
    loop.goal("write('seen', ' '.join(sorted(os.listdir())))")

    loop.run()

    assert loop.landed("seen") == ".git README.md"
    assert project.git("status", "--porcelain").split() == ["M", "README.md", "??", "notes.txt"]
    assert "does not see your uncommitted changes: README.md, notes.txt" in loop.notices


def test_a_space_in_the_path_no_identity_and_a_failing_hook_do_no_harm(tmp_path):
    project = lx.testing.TestProject(tmp_path / "my prøject")
    for hook in ("post-checkout", "reference-transaction", "post-merge"):
        project.write({f".git/hooks/{hook}": "#!/bin/sh\nexit 1"})
        (project.root / ".git/hooks" / hook).chmod(0o755)

    run_and_merge(project, command="touch 'ö k'", check="test -f 'ö k'")

    assert (project.root / "ö k").exists()


@pytest.mark.parametrize(
    ("init", "advice"), [(True, "no commit yet"), (False, "not a git repository")]
)
def test_a_folder_with_no_commit_says_what_to_do_and_works_in_place(project, init, advice):
    shutil.rmtree(project.root / ".git")
    if init:
        project.git("init", "-q")

    with project.kernel() as kernel:
        settings = {"command": "touch new", "check": "test -f new"}
        kernel.apply_transition(lx.AddGoal("Go", id="g", settings=settings))
        with pytest.raises(lx.LoopXError, match=advice):
            lx.run(kernel, "g")
        assert kernel.state().turns("g") == []

    assert project.loopx("run", "--in-place", "--json").json["proof"] == "proven"
    assert (project.root / "new").exists()


def test_in_place_the_old_tests_are_tried_in_a_copy(loop, project):
    loop.calc("weaken()")

    assert loop.run(in_place=True) == "ask"
    assert ", -1" in (project.root / "test_calc.py").read_text()


def test_in_place_work_keeps_the_owners_uncommitted_files(loop, project):
    loop.calc("fix() if todo == 't2' else write('one', '')", todos=["One", "Two"])
    project.write({"notes.txt": "mine"})

    assert (loop.run(in_place=True), loop.proofs) == ("done", ["claimed", "proven"])
    assert (project.root / "notes.txt").read_text() == "mine"
    assert "nothing to merge" in lx.merge_goal(loop.kernel)


def editable_install(project, folder, style):
    project.commit(
        {"src/app/__init__.py": "N = 1\n", "pyproject.toml": "", ".gitignore": ".venv\n"}
    )
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    if style == "pth":
        (packages / "__editable__.app.pth").write_text(f"{project.root}/src\n")
    else:
        (packages / "__editable__.app.pth").write_text("import __editable___app_finder\n")
        (packages / "__editable___app_finder.py").write_text(
            f"import sys; sys.path.append('{project.root}/src')"
        )
    (packages / "dependency.py").write_text("")
    (folder / "bin/runner").write_text(
        f"#!{folder}/bin/python\nimport app, dependency; assert app.N == 1\n"
    )
    (folder / "bin/runner").chmod(0o755)
    return packages


@pytest.mark.parametrize("style", ["pth", "finder"])
def test_an_editable_install_is_tested_in_the_workdir(loop, project, style):
    packages = editable_install(project, project.root / ".venv", style)
    before = sorted(os.listdir(packages))
    loop.goal(
        "write('src/app/__init__.py', 'N = 2'); os.system('git clean -qfdx')",
        check="runner || .venv/bin/runner",
        work_dir=str(project.outside / "a b"),
    )

    loop.run(once=True)

    assert loop.turns[0].checks[0].tail.count("AssertionError") == 2
    assert sorted(os.listdir(packages)) == before


@pytest.mark.parametrize("name", ["venv", "env"])
def test_a_check_may_call_the_environment_by_the_owners_name_for_it(loop, project, name):
    editable_install(project, project.root / name, "pth")
    loop.goal("write('src/app/__init__.py', 'N = 2')", check=f"! {name}/bin/runner")

    assert (loop.run(), loop.proofs) == ("done", ["proven"])
    assert [file.path for file in loop.turns[0].files] == ["src/app/__init__.py"]


def test_the_environment_that_poetry_keeps_elsewhere_is_found(loop, project, monkeypatch):
    monkeypatch.setenv("POETRY_CACHE_DIR", str(project.outside))
    monkeypatch.delenv("POETRY_VIRTUALENVS_PATH", raising=False)
    mark = base64.urlsafe_b64encode(hashlib.sha256(bytes(project.root)).digest())[:8].decode()
    editable_install(project, project.outside / f"virtualenvs/app-{mark}-py3.11", "pth")
    check = "$VIRTUAL_ENV/bin/runner 2>&1 | grep AssertionError"
    loop.goal("write('src/app/__init__.py', 'N = 2')", check=check)

    assert (loop.run(), loop.proofs) == ("done", ["proven"])


@pytest.mark.parametrize("on_path", [True, False])
def test_a_check_that_would_test_the_owners_checkout_is_refused(
    loop, project, monkeypatch, on_path
):
    editable_install(project, project.outside / "env", "pth")
    if on_path:
        monkeypatch.setenv("PATH", str(project.outside / "env/bin"), prepend=os.pathsep)
    loop.goal("", check="runner" if on_path else f"{project.outside}/env/bin/runner")

    with pytest.raises(lx.LoopXError, match="editable install"):
        loop.run()
    assert loop.turns == []


FALSE_STARTS = {
    "sh": [
        "no-such-tool",
        "./check.sh",
        "{python} -S -m no_such_module",
        "{python} -S check.py",
        "sh check.sh",
        "cd {root} && true",
        "{root}/.venv/bin/python -V",
        "{python} -m pytest no_such_tests",
        "{python} -m pytest --no-such-plugin",
        # What Poetry 2, pnpm 9 and Go 1.26 say.
        "echo 'Command not found: pytest'; false",
        "echo '\u2009ERR_PNPM_NO_SCRIPT\u2009 Missing script: unit'; false",
        "echo '\u2009ERR_PNPM_RECURSIVE_EXEC_FIRST_FAIL\u2009 Command \"unit\" not found'; false",
        "echo 'pattern ./...: directory prefix . does not contain main module'; false",
    ],
    "make": ["make no-such-target", "make -s -f /dev/null --eval 'all: ; no-such-tool'"],
    "npm": ["npm run no-such-script"],
}


@pytest.mark.parametrize("tool", FALSE_STARTS)
def test_a_check_that_cannot_be_trusted_stops_the_run(loop, project, program, monkeypatch, tool):
    program(tool)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    loop.goal("")

    for check in FALSE_STARTS[tool]:
        check = check.format(root=project.root, python=sys.executable)
        loop.kernel.apply_transition(lx.EditGoal("g", settings={"check": check}))
        with pytest.raises(lx.LoopXError, match="--no-preflight"):
            loop.run()
    assert loop.turns == []


@pytest.mark.parametrize("check", ["no-such-tool", "cd {root} && true"])
def test_the_owner_can_overrule_that(loop, project, check):
    loop.goal(command="true", check=check.format(root=project.root), max_turns=1, preflight=False)

    assert (loop.run(), len(loop.turns)) == ("budget", 1)


def test_node_modules_are_there_and_the_owners_stay_as_they_are(loop, project, program):
    project.commit({"package.json": json.dumps({"name": "app"}), "app.js": "module.exports = 1"})
    project.write({"node_modules/dep/index.js": "module.exports = 2"})
    check = f"{program('node')} -e \"require('assert').equal(require('./app'), require('dep'))\""
    loop.goal("write('app.js', 'module.exports = 2'); write('node_modules/junk', '')", check=check)

    assert (loop.run(), loop.proofs) == ("done", ["proven"])
    assert os.listdir(project.root / "node_modules") == ["dep"]
    assert [file.path for file in loop.turns[0].files] == ["app.js"]


@pytest.mark.parametrize(("version", "proof"), [("1", None), ("2", "checked")])
def test_an_edit_inside_an_installed_package_does_not_count_and_an_upgrade_does(
    loop, project, version, proof
):
    package = "node_modules/@scope/dep"
    project.write({f"{package}/package.json": "1", f"{package}/index.js": "broken"})
    loop.goal(
        f"write('{package}/package.json', '{version}'); write('{package}/index.js', 'fixed'); write('new', '')",
        check=f"grep -q fixed {package}/index.js",
    )

    loop.run(once=True)

    assert loop.proofs == [proof]
    assert (f"without the edit to {package}/index.js" in loop.turns[0].reason) == (not proof)


def test_what_the_owner_installs_after_a_refusal_reaches_the_workdir(loop, project):
    loop.goal("write('new', '')", check="node_modules/.bin/runner")
    with pytest.raises(lx.LoopXError, match="cannot start"):
        loop.run()

    project.write({"node_modules/.bin/runner": "#!/bin/sh\ntest -f new"})
    (project.root / "node_modules/.bin/runner").chmod(0o755)

    assert (loop.run(), loop.proofs) == ("done", ["proven"])


@pytest.mark.parametrize(
    ("settings", "refusal"),
    [
        ({"check": "cd build && true"}, "needs build, which is not in git"),
        ({"check": "true", "copy": ["build"]}, "a copy would build your checkout"),
    ],
)
def test_a_check_in_the_owners_build_folder_is_refused(loop, project, settings, refusal):
    project.commit({".gitignore": "build\n"})
    project.write({"build/CMakeCache.txt": ""})
    loop.goal("", **settings)

    with pytest.raises(lx.LoopXError, match=refusal):
        loop.run()


def test_an_ignored_file_that_the_tests_miss_is_pointed_out(loop, project):
    project.commit({".gitignore": "data\nbuild\n", "check.sh": "cat ./data; echo $1 failed; false"})
    project.write({"data": "", "build/app": ""})
    loop.goal("", check="sh check.sh build")

    loop.run(once=True)

    assert "looks for data" in loop.notices


def test_setup_runs_once_and_copied_files_never_land(loop, project):
    project.commit({".gitignore": "made\n"})
    project.write({".env": "SECRET=1"})
    runs = project.outside / "runs"
    loop.goal(
        "write(todo, '')",
        todos=["One", "Two"],
        check="test -f made -a -f .env",
        copy=[".env"],
        setup=f"touch made; echo x >> {runs}",
    )

    assert (loop.run(), runs.read_text()) == ("done", "x\n")
    assert ".env" not in project.git("ls-tree", "--name-only", "loopx/g")


def test_what_setup_makes_is_kept_for_the_check_and_is_not_the_agents_work(loop):
    setup = "mkdir gen; touch gen/code lock; echo more >> README.md"
    loop.goal("write('new', '')", check="test -f gen/code -a -f new", setup=setup)

    assert (loop.run(), loop.proofs) == ("done", ["proven"])
    assert [file.path for file in loop.turns[0].files] == ["new"]


def test_a_setup_that_the_agent_broke_is_a_failed_check(loop, project):
    source = """
    write('new', '')
    write('broken', '') if turn == 1 else os.remove('broken')
    os.system('rm -f made')
    """
    loop.goal(source, check="test -f new", setup="test ! -f broken && touch made")

    assert (loop.run(), [turn.proof for turn in loop.turns]) == ("done", [None, "proven"])
    assert "The setup command failed" in project.brief("turn-2")


def test_copy_keeps_out_only_what_it_copied(loop, project):
    project.commit({"data/old": ""})
    project.write({"data/local [1]": ""})
    loop.goal("write('data/new', '')", check="ls data/new data/local*", copy=["data"])

    assert loop.run() == "done"
    assert [file.path for file in loop.turns[0].files] == ["data/new"]


def test_a_copied_file_is_in_no_snapshot_of_the_owners_folder(loop, project):
    project.write({".env": "SECRET=1"})
    loop.goal("write('new', '')", check="test -f new", copy=[".env"]).run(in_place=True)

    assert project.git("ls-tree", "--name-only", "loopx/g").split() == ["README.md", "new"]


def test_an_edit_to_a_copied_file_does_not_count(loop, project):
    project.write({".env": "broken"})
    loop.goal("write('.env', 'fixed'); write('new', '')", check="grep fixed .env", copy=[".env"])

    loop.run(once=True)

    assert (loop.proofs, "without the edit to .env" in loop.turns[0].reason) == ([None], True)


def test_edits_in_a_submodule_do_not_count_and_outlive_the_workdir(loop, project, loopx_home):
    library = lx.testing.TestProject(project.outside / "library")
    library.commit({"edited": "old", "deleted": "", "file": "", "folder/file": ""})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.root), "lib")
    project.commit({})
    source = """
    if turn == 1:
        write('lib/edited', 'new'); write('lib/added', ''); os.remove('lib/deleted')
        os.system('cd lib; rm -r file folder; mkdir file; touch file/inner folder')
    write(f'turn-{turn}', '')
    """
    edits = ["grep new lib/edited", "test -f lib/added", "test ! -f lib/deleted"]
    edits += ["test -f lib/file/inner", "test -f lib/folder"]
    loop.goal(source, check=" || ".join([*edits, "test -f turn-2"]))

    assert (loop.run(), [turn.proof for turn in loop.turns]) == ("done", [None, "proven"])
    assert "without the edit to lib/edited" in loop.turns[0].reason
    assert not list(loopx_home.glob("work/*/g"))
    (patch,) = re.findall(r"the submodule lib, saved as (\S+)", loop.notices)
    project.git("-C", "lib", "apply", patch)
    subprocess.run(" && ".join(edits), shell=True, cwd=project.root, check=True)


@pytest.mark.parametrize(
    ("in_place", "odd"), [(True, "git init -q odd"), (False, "mkdir -p odd/.GIT; touch odd/.GIT/x")]
)
def test_a_path_that_git_cannot_take_is_pointed_out_and_the_rest_lands(loop, in_place, odd):
    loop.goal(command=f"{odd}; touch new", check="test -f new")

    assert (loop.run(in_place=in_place), loop.proofs) == ("done", ["proven"])
    assert "will not land" in loop.notices


def test_modes_that_the_owners_git_ignores_are_no_change(loop, project):
    project.git("config", "core.fileMode", "false")
    loop.goal(command="chmod +x README.md; touch new", check="test -f new")

    loop.run(in_place=True)

    assert [file.path for file in loop.turns[0].files] == ["new"]


@pytest.mark.parametrize("landed", ["nothing", "merged", "unmerged"])
def test_the_owners_later_commits_are_followed_or_pointed_out(loop, project, landed):
    first = "pass" if landed == "nothing" else "write('one', '')"
    source = f"if turn == 1: {first}\nelse: write('seen', str(os.path.exists('mine')))"
    loop.goal(source, todos=["One", "Two"], max_turns=2)
    loop.run(once=True)
    if landed == "merged":
        project.git("merge", "-q", "loopx/g")
    project.commit({"mine": ""})

    loop.run()

    assert loop.landed("seen") == str(landed != "unmerged")
    assert ("does not see the commits" in loop.notices) == (landed == "unmerged")


def test_a_merge_that_would_do_harm_changes_nothing(loop, project):
    loop.goal("write('new', 'agent')", check="test -f new -a ! -f bad").run()
    base = project.git("rev-parse", "HEAD")

    for commit, uncommitted, refusal in [
        ({}, {"new": "mine"}, "overwrite your uncommitted new"),
        ({"new": "mine"}, {}, "conflicts with your commits in new"),
        ({"bad": ""}, {}, "on the merged result"),
    ]:
        head = project.commit(commit)
        project.write(uncommitted)
        files = project.git("status", "--porcelain")
        with pytest.raises(lx.Refused, match=refusal):
            lx.merge_goal(loop.kernel)
        assert project.git("rev-parse", "HEAD") == head
        assert project.git("status", "--porcelain") == files
        project.git("reset", "-q", "--hard", base)
        (project.root / "new").unlink(missing_ok=True)

    project.commit({"mine": ""})
    assert lx.merge_goal(loop.kernel) == "Merged g into main."
    assert {"mine", "new"} < set(os.listdir(project.root))
    assert "nothing to merge" in lx.merge_goal(loop.kernel)


def test_a_shallow_clone_works(project, tmp_path):
    project.commit({"second": ""})
    subprocess.run(
        ["git", "clone", "-q", "--depth=1", project.root.as_uri(), tmp_path / "shallow"], check=True
    )
    project.root = tmp_path / "shallow"

    run_and_merge(project, command="git log > log", check="grep -q Add log")

    assert (project.root / "log").exists()


def test_finished_workdirs_and_old_logs_go_and_unmerged_work_stays(loop, loopx_home):
    loop.goal("write(todo, 'work')", todos=["One", "Two"])
    loop.run(once=True)
    assert list(loopx_home.glob("work/*/g/1"))
    os.utime(loop.kernel.turn_folder("turn-1"), (0, 0))

    loop.run()

    assert not list(loopx_home.glob("work/*/g"))
    assert [loop.kernel.turn_folder(f"turn-{n}").exists() for n in (1, 2)] == [False, True]
    assert loop.landed("t1") == "work"
