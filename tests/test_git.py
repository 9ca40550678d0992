"""git as people have it: filters, sparse and partial clones, worktrees, signing and lock files."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import venv
import zipfile

import pytest

import loopx_core as lx


def stored(project, revision):
    """A file as git stores it, before any filter."""
    return lx.git_bytes("cat-file", "blob", revision, cwd=project.root)


def names(project, revision="HEAD"):
    return project.git("ls-tree", "-r", "--name-only", revision).split()


def bare_remote(project):
    remote = project.outside / "remote.git"
    lx.git("init", "-q", "--bare", remote)
    project.git("remote", "add", "origin", remote.as_uri())
    return remote


def run_and_merge(project, **settings):
    with project.kernel() as kernel:
        kernel.apply_transition(lx.AddGoal("Go", id="g", settings=settings))
        assert lx.run(kernel, "g")["decision"] == "done"
        lx.merge_goal(kernel)
        return kernel.state().goal("g")


@pytest.fixture
def encrypted(project, program):
    subprocess.run([program("git-crypt"), "init"], check=True, capture_output=True)
    project.commit({".gitattributes": "secrets/* filter=git-crypt diff=git-crypt\n"})
    project.commit({"secrets/old": "old words"})


def test_git_crypt_files_are_plain_for_the_agent_and_encrypted_everywhere_else(project, encrypted):
    remote = bare_remote(project)
    project.commit({"loopx.toml": 'remote = "origin"'})
    agent = "cp secrets/old secrets/new && git add secrets/new && git show :secrets/new | grep -aq GITCRYPT"

    goal = run_and_merge(project, command=agent, check="grep -q words secrets/new")

    assert (project.root / "secrets/new").read_text() == "old words"
    assert stored(project, "HEAD:secrets/new").startswith(b"\0GITCRYPT")
    shared = lx.git_bytes("cat-file", "blob", f"{goal.head}:secrets/new", cwd=remote)
    assert shared.startswith(b"\0GITCRYPT")


def test_git_crypt_holds_for_todo_done_and_the_owner_reads_the_diff(loop, project, encrypted):
    loop.goal(todos=["One"])
    project.write({"secrets/new": "new words, more than git-crypt's header holds"})

    lx.submit(loop.kernel, "t1")

    assert stored(project, "loopx/g:secrets/new").startswith(b"\0GITCRYPT")
    assert "+new words" in project.loopx("goal", "diff").stdout


def test_a_locked_repository_is_refused_before_any_turn(loop, project, encrypted):
    subprocess.run(["git-crypt", "lock"], check=True, capture_output=True)
    loop.goal("write('secrets/new', 'plain')")

    assert "git-crypt unlock" in project.loopx("run", code=1).stderr
    assert loop.turns == []


def test_a_filter_whose_program_is_missing_is_named(loop, project):
    project.commit({".gitattributes": "*.bin filter=odd\n"})
    project.git("config", "filter.odd.clean", "no-such-program %f")
    loop.goal("write('new.bin', '')")

    assert "runs no-such-program, which is not installed" in project.loopx("run", code=1).stderr


@pytest.fixture
def large(project, program):
    program("git-lfs")
    project.git("lfs", "install", "--local", "--skip-repo")
    project.commit({".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"})
    project.commit({"data.bin": "old data", "text": "old"})


def lfs_contents(git_dir):
    return sorted(path.read_text() for path in git_dir.glob("lfs/objects/*/*/*"))


def test_an_lfs_file_is_edited_merged_and_shared(project, large):
    remote = bare_remote(project)
    project.commit({"loopx.toml": 'remote = "origin"'})

    run_and_merge(
        project,
        command="grep -q 'old data' data.bin && printf 'new data' | tee data.bin > text",
        check="grep -q 'new data' data.bin",
    )

    assert (project.root / "data.bin").read_text() == "new data"
    assert stored(project, "HEAD:data.bin").startswith(b"version https://git-lfs")
    assert project.git("status", "--porcelain") == ""
    assert "new data" in lfs_contents(remote)


def test_another_machine_gets_the_lfs_files_from_the_shared_remote(project, large, tmp_path):
    remote = bare_remote(project)
    project.commit({"loopx.toml": 'remote = "origin"'})
    lx.push_commit(project.root, "origin", project.git("rev-parse", "HEAD"), "main")
    project.git("lfs", "install", "--skip-repo")
    lx.git("clone", "-q", "-b", "main", remote.as_uri(), tmp_path / "second")
    store = f"sqlite://{project.outside}/shared.db"
    with lx.Kernel.open(project.root, store=store) as first:
        goal = lx.AddGoal("Go", id="g", settings={"command": "printf ' more' >> data.bin"})
        first.apply_transition([goal, lx.AddTodo("g", "One"), lx.AddTodo("g", "Two")])
        lx.run(first, "g", once=True)
    project.root.rename(tmp_path / "gone")

    with lx.Kernel.open(tmp_path / "second", store=store, home=tmp_path / "home") as second:
        lx.run(second, "g")
        lx.merge_goal(second)

    assert (tmp_path / "second/data.bin").read_text() == "old data more more"


def test_a_push_brings_the_lfs_file_with_its_pointer(project, large):
    remote, head = bare_remote(project), project.git("rev-parse", "HEAD")
    tree = lx.make_tree(project.root, head, {"new.bin": b"new data", "text": None})
    commit = lx.make_commit(project.root, head, tree, "Add data")

    lx.push_commit(project.root, "origin", commit, "fix")

    assert names(project, commit) == [".gitattributes", "README.md", "data.bin", "new.bin"]
    assert lfs_contents(remote) == ["new data", "old data"]
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize("how", ["todo done", "in place", "workdir"])
def test_files_outside_a_sparse_checkout_stay(loop, project, how):
    project.commit({"in/file": "", "out/file": ""})
    project.git("sparse-checkout", "set", "in")
    agent = "write('in/new', ''); write('far/new', '')"
    loop.goal(agent, todos=["One"], check="test -f in/new -a -f far/new -a ! -e out")

    if how == "todo done":
        project.write({"in/new": "", "far/new": ""})
        lx.submit(loop.kernel, "t1")
    else:
        loop.run(in_place=how == "in place")

    assert loop.proofs == ["proven"]
    assert [file.path for file in loop.turns[0].files] == ["far/new", "in/new"]


@pytest.mark.parametrize("options", [[], ["--sparse"]])
def test_a_partial_clone_works(project, tmp_path, options):
    project.commit({"old": "first", "deep/file": "deep"})
    project.commit({"old": "second"})
    project.git("config", "uploadpack.allowFilter", "true")
    lx.git("clone", "-q", "--filter=blob:none", *options, project.root.as_uri(), tmp_path / "part")
    project.root = tmp_path / "part"
    project.commit({"unpushed": "mine"})

    with project.kernel() as kernel:
        settings = {"command": "git log -p > log", "check": "grep -q first log"}
        kernel.apply_transition(lx.AddGoal("Go", id="g", settings=settings))
        lx.run(kernel, "g")
        project.commit({"later": "mine"})
        lx.merge_goal(kernel)

    assert names(project) == ["README.md", "deep/file", "later", "log", "old", "unpushed"]


@pytest.mark.parametrize("source", ["info/exclude", "core.excludesFile", "~/.config/git/ignore"])
def test_every_source_of_ignore_rules_holds_in_a_linked_worktree(project, source):
    rules = {
        "info/exclude": project.root / ".git/info/exclude",
        "core.excludesFile": project.outside / "rules",
    }.get(source) or project.outside / os.path.expanduser(source)  # noqa: PTH111
    rules.parent.mkdir(parents=True, exist_ok=True)
    rules.write_text(".env.local\n")
    if source == "core.excludesFile":
        project.git("config", source, str(rules))
    project.git("worktree", "add", "-q", "-b", "linked", str(project.outside / "linked"))
    project.root = project.outside / "linked"

    run_and_merge(project, command="touch .env.local new")

    assert names(project) == ["README.md", "new"]


def test_line_endings_and_merge_drivers_are_the_owners(loop, project):
    project.git("config", "core.autocrlf", "true")
    project.commit({".gitattributes": "NEWS merge=union\n", "NEWS": "old\r\n"})
    loop.goal(command=r"printf 'agent\r\n' >> NEWS").run()
    project.commit({"NEWS": "old\r\nmine\r\n"})

    lx.merge_goal(loop.kernel)

    assert stored(project, "HEAD:NEWS") == b"old\nmine\nagent\n"


@pytest.fixture
def signing(project, program):
    key = project.outside / "key"
    subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    (project.outside / "signers").write_text(f"* {key.with_suffix('.pub').read_text()}")
    project.git("config", "gpg.format", "ssh")
    project.git("config", "gpg.ssh.allowedSignersFile", str(project.outside / "signers"))
    project.git("config", "user.signingKey", str(key))
    project.git("config", "commit.gpgSign", "true")
    return key


@pytest.mark.parametrize("squash", [False, True])
def test_what_reaches_the_owners_branch_is_signed(loop, project, signing, squash):
    loop.goal("write(todo, '')", todos=["One", "Two"]).run()
    before = project.commit({"mine": ""})

    lx.merge_goal(loop.kernel, squash=squash)

    signatures = project.git("log", "--format=%G?", f"{before}..").split()
    assert signatures == (["G"] if squash else ["G", "G"])
    assert not lx.goal_status(loop.state, "g").unmerged


def test_a_signature_that_fails_changes_nothing(loop, project, signing):
    loop.goal("write('new', '')").run()
    refs = project.git("for-each-ref")
    signing.unlink()

    assert "signs commits, and could not" in project.loopx("goal", "merge", code=1).stderr
    assert (project.git("for-each-ref"), (project.root / "new").exists()) == (refs, False)


def test_the_workdir_knows_the_owners_refs(loop, project):
    project.git("update-ref", "refs/remotes/origin/main", "HEAD")
    project.git("tag", "v1")
    check = "git diff --check origin/main && git describe --tags && git log main && test -f new"

    assert (loop.goal("write('new', '')", check=check).run(), loop.proofs) == ("done", ["proven"])


SAVES = {
    "stash": ("git add -A; git stash -q", "git stash pop -q"),
    "branch": ("git switch -qc try; git add -A; git commit -qm Try; git gc -q; git switch -q work", "git checkout try -- ."),
    "commit": ("git add -A; git commit -qm Try; git checkout -q HEAD~", "git checkout turn-1-work -- ."),
}  # fmt: skip


@pytest.mark.parametrize("way", SAVES)
def test_what_the_agent_saved_in_git_is_there_in_its_next_turn(loop, project, loopx_home, way):
    save, restore = SAVES[way]
    first = f"echo precious > new; {save}; exit 1"
    loop.goal(command=f"if [ $LOOPX_TURN = turn-1 ]; then {first}; else {restore}; fi")
    loop.run(once=True)
    shutil.rmtree(loopx_home / "work")

    assert (loop.run(), loop.landed("new")) == ("done", "precious")
    assert "Saved in git by earlier turns" in project.brief("turn-2")


@pytest.mark.parametrize("made_by", [{}, {"copy": ["vendor"]}, {"setup": "mkdir -p vendor; touch vendor/lib"}])  # fmt: skip
def test_a_fix_in_an_ignored_vendor_folder_proves_nothing_and_is_kept(loop, project, made_by):
    project.commit({".gitignore": "vendor/\n"})
    project.write({"vendor/lib": "broken"})
    agent = "write('vendor/lib', 'fixed'); write('notes', '')"
    loop.goal(agent, check="grep -qs fixed vendor/lib", max_turns=1, preflight=False, **made_by)

    loop.run()

    assert loop.proofs != ["proven"]
    (note,) = [finding for finding in loop.turns[0].findings if finding.kind == "ignored"]
    kept = loop.kernel.project_folder / "kept/t1/files"
    assert (note.path, str(kept) in note.message) == ("vendor/lib", True)
    assert (kept / "vendor/lib").read_text() == "fixed"


def test_todo_done_takes_only_what_changed_since_the_claim(loop, project):
    project.commit({"text": "\n".join("abcdefgh")})
    loop.goal("write('first', '')", todos=["One", "Two"]).run(once=True)
    project.commit({"committed-before": ""})
    project.write({"scratch.env": "mine", "text": "\n".join("Abcdefgh")})
    token = lx.claim_todo(loop.kernel, "me", todo="t2").claim.token
    project.write({"new": "", "text": "\n".join("AbcdefgH")})

    lx.submit(loop.kernel, "t2", token=token)

    assert names(project, "loopx/g") == ["README.md", "first", "new", "text"]
    assert loop.landed("text").split() == list("abcdefgH")
    assert "scratch.env" not in project.git("log", "--name-only", "loopx/g")
    with pytest.raises(lx.Refused, match="your uncommitted text"):
        lx.merge_goal(loop.kernel)


def test_a_folder_that_the_agent_locked_does_not_stop_the_goal(project, program):
    project.commit({"old/file": ""})
    agent = "mkdir -p $LOOPX_TODO; touch $LOOPX_TODO/file; chmod 000 $LOOPX_TODO old"
    project.loopx("goal", "add", "Go", "--id", "g", "--command", agent, "--check", "ls old")
    for title in ("One", "Two"):
        project.loopx("todo", "add", title)
    # Rights mean nothing to root, unless it gives up the power to override them.
    powerless = [program("setpriv"), "--bounding-set=-dac_override,-dac_read_search"]

    run = [*(powerless if os.geteuid() == 0 else []), sys.executable, "-m", "loopx_core", "run"]
    subprocess.run(run, check=True, capture_output=True)

    assert names(project, "loopx/g") == ["README.md", "old/file", "t1/file", "t2/file"]


def test_after_a_full_disk_the_next_turn_starts_from_the_work(loop, project):
    full = project.outside / "full"
    clean = f"if test -f {full}; then echo 'No space left on device' >&2; false; else cat; fi"
    project.git("config", "filter.disk.clean", clean)
    project.git("config", "filter.disk.smudge", "cat")
    project.git("config", "filter.disk.required", "true")
    project.commit({".gitattributes": "half filter=disk\n"})
    agent = f"(write('half', '1'), write('{full}', '')) if turn == 1 else write('half', open('half').read() + '2')"
    loop.goal(agent)

    assert "The disk is full, so the work on t1 is still in" in project.loopx("run", code=1).stderr
    full.unlink()

    assert (loop.run(), loop.landed("half")) == ("done", "12")


PATHS = [
    "src/a.py",
    "src/deep/a.py",
    "a/b/c",
    "a/x/b/y/c",
    "x",
    "y",
    "build/out",
    "lib/build",
    "k/x",
]


@pytest.mark.parametrize(
    "patterns",
    [
        ["src/*.py"],
        ["a/**/b/**/c"],
        ["[xy]", "!x"],
        ["build/"],
        ["/x"],
        ["src/", "!src/a.py"],
        ["x", "!*/"],
    ],
)
def test_protected_patterns_match_as_git_does(loop, project, patterns):
    project.commit(dict.fromkeys(PATHS, "old"))
    options = [f"--exclude={pattern}" for pattern in patterns]
    by_git = project.git("ls-files", "-ci", *options).split()

    loop.goal(f"for path in {PATHS}: write(path, 'new')", protect=patterns).run()

    assert by_git
    assert list(loop.turns[0].protected) == by_git


@pytest.mark.parametrize("installer", ["npm", "pnpm"])
def test_a_package_that_the_agent_adds_is_there_for_the_merged_check(
    loop, project, program, monkeypatch, installer
):
    monkeypatch.setenv("PATH", os.path.dirname(program(installer)), prepend=os.pathsep)  # noqa: PTH120
    source = project.outside / "package"
    source.mkdir()
    (source / "package.json").write_text(json.dumps({"name": "dep", "version": "1.0.0"}))
    (source / "index.js").write_text("module.exports = 2")
    with tarfile.open(project.outside / "dep.tgz", "w:gz") as archive:
        archive.add(source, "package")
    project.commit({"package.json": '{"name": "app"}', ".gitignore": "node_modules\n"})

    shutil.copy(project.outside / "dep.tgz", project.root)
    project.commit({"app.js": "module.exports = 1"})
    loop.goal(
        command=f"{installer} add --offline ./dep.tgz && echo 'module.exports = require(\"dep\")' > app.js",
        check="node -e \"require('assert').equal(require('./app'), 2)\"",
    )

    assert (loop.run(), loop.proofs) == ("done", ["proven"])
    assert lx.merge_goal(loop.kernel) == "Merged g into main."
    assert not (project.root / "node_modules").exists()


def test_a_requirement_that_the_agent_adds_is_there_for_the_merged_check(loop, project, program):
    program("uv")
    with zipfile.ZipFile(project.root / "dep-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("dep.py", "")
        wheel.writestr("dep-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n")
        wheel.writestr("dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        wheel.writestr("dep-1.dist-info/RECORD", "")
    project.commit({".gitignore": ".venv\n", "requirements.txt": ""})
    venv.create(project.root / ".venv", symlinks=True)
    agent = "echo ./dep-1-py3-none-any.whl > requirements.txt; touch app.py"
    loop.goal(command=agent, check="python -c 'import dep, app'", preflight=False)

    assert (loop.run(), loop.proofs) == ("done", ["proven"])
    assert lx.merge_goal(loop.kernel) == "Merged g into main."
    assert not list(project.root.glob(".venv/**/dep.py"))


def test_setup_runs_again_when_a_lock_file_changes(loop, project):
    project.commit({"go.sum": "old", ".gitignore": "installed\n"})
    loop.goal("write('go.sum', 'new')", setup="cp go.sum installed", check="grep new installed")

    assert (loop.run(), loop.proofs) == ("done", ["proven"])
