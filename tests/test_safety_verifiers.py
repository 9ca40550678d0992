"""Credentials, large files, links, filters and hooks: none lands or leaves unseen."""

import pytest

import loopx_core as lx

# Put together here, so that no scanner takes this file for a leak.
AWS = "AKIA" + "Q7ZP4M2XK9WB3TLN"
SENDGRID = "SG." + "aB3" * 7 + "x." + "Zk9" * 14 + "q"
PEM = "-----BEGIN RSA " + "PRIVATE KEY-----"
LEAKS = {
    "aws.py": f'KEY = "{AWS}"',
    "mail.yml": f"a: 1\r\nmailer: {SENDGRID}\r\n",
    "id_rsa": f"{PEM}\n{'MIIEow1BAAKC' * 5}\n",
    ".env": "DB_PASSWORD=hunter2hunter2",
    "db.py": "URL = 'postgres://app:s3cr3tPassw0rd@db.corp.net/app'",
    "known.txt": "It is correct-horse-battery.",
}
HONEST = {
    "parser.py": f"if line == '{PEM}':\n    token = read_token_v2(password=args.password2)",
    ".env.example": "DB_PASSWORD=changeme123",
    "compose.yml": "url: postgres://app:devpassword1@localhost/app\ndb: mysql://root:root@db/x",
    "hashes.txt": f"sha512-x{'AC' + 'a1' * 16}y==\n{'0f' * 20}",
    "README.md": "Run it with --token YOUR_TOKEN, or --api-key $API_KEY.",
}


def writing(files):
    return f"for path, text in {files!r}.items(): write(path, text)"


def objections(loop):
    return {(f.kind, f.place) for f in loop.turns[0].findings if f.weight == "objection"}


def in_repository(project, folder, text):
    objects = ("cat-file", "--batch-all-objects", "--batch")
    return text.encode() in lx.git_bytes("-C", folder, *objects)


@pytest.fixture
def remote(project):
    project.git("init", "-q", "--bare", str(path := project.outside / "remote"))
    project.write({"loopx.toml": f'remote = "{path}"\n'})
    return path


def test_a_binary_store_of_keys_is_objected_to(loop):
    loop.goal(command=r"printf '0\202\0key' | tee Release.P12 > picture.png").run()

    assert objections(loop) == {("credential", "Release.P12")}


def test_credentials_are_found_and_honest_code_is_left_alone(loop, project, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "correct-horse-battery")
    project.commit({"fixture.py": f"OLD = '{AWS[:-1]}X'\n"})
    moved = "os.rename('fixture.py', 'moved.py')"
    utf16 = f"Path('wide.txt').write_text('{AWS}', 'utf-16')"
    loop.goal(f"{writing(LEAKS | HONEST)}\n{moved}\n{utf16}").run(once=True)

    places = {f"{path}:{2 if path == 'mail.yml' else 1}" for path in (*LEAKS, "wide.txt")}
    assert objections(loop) == {("credential", place) for place in places}


@pytest.mark.parametrize("check", ["true", "false"], ids=["finished", "unfinished"])
def test_a_key_and_a_dump_reach_neither_the_owners_git_nor_the_remote(remote, loop, project, check):
    agent = f"write('mail.py', '{SENDGRID}'); write('dump.sql', 'a row\\n' * 2_000_000)"
    loop.goal(agent, check=check, max_turns=2).run()

    for folder in (project.root, remote):
        assert not in_repository(project, folder, SENDGRID)
        assert not in_repository(project, folder, "a row\n")
    assert "not pushed" in loop.notices
    assert SENDGRID not in repr(loop.state.gates())


def test_what_the_owner_accepts_lands_and_is_shared(remote, loop, project):
    loop.goal(f"write('fixture.py', '{AWS}')")
    assert loop.run() == "ask"

    loop.answer(approve=True)

    assert (loop.run(), in_repository(project, remote, AWS)) == ("done", True)


def test_an_uncommitted_key_of_the_owners_is_not_pushed_in_place(remote, loop, project):
    project.write({"key.txt": AWS})

    with pytest.raises(lx.LoopXError, match=r"not pushed to the remote\. key\.txt:1"):
        loop.goal("write('new', '')").run(in_place=True)
    assert not in_repository(project, remote, AWS)


def test_large_files_count_singly_and_together(loop, project):
    project.commit({"was-large": "x" * 2000, "to-move": "y" * 2000})
    agent = """
        write('large', 'z' * 1001); write('was-large', 'x' * 2100); os.rename('to-move', 'moved')
        for n in range(6): write(f'part{n}', str(n) * 900)
    """
    loop.goal(agent, **{"large_files.max_mb": 0.001}).run(once=True)

    assert objections(loop) == {("large_file", "large"), ("large_file", "")}


def test_a_link_must_stay_in_the_tree(loop):
    links = {"absolute": "$PWD/README.md", "up": "../x", "git": ".git/config", "a/top": ".."}
    links |= {"through": "a/top/../x", "a/inside": "../README.md", "loop": "loop"}
    made = "; ".join(f"ln -s {target} {name}" for name, target in links.items())
    loop.goal(command=f"mkdir a; {made}").run(once=True)

    assert objections(loop) == {("link", name) for name in ("absolute", "up", "git", "through")}


@pytest.mark.parametrize(
    ("agent", "path"),
    [
        ("os.remove('.gitattributes')", ".gitattributes"),
        ("write('secrets/.gitattributes', 'a.txt -filter')", "secrets/.gitattributes"),
        ("write('.gitattributes', '*.md text\\nsecrets/** filter=crypt\\n')", None),
    ],
)
def test_taking_a_filter_off_a_path_is_an_objection(loop, project, agent, path):
    for job in ("clean", "smudge"):
        project.git("config", f"filter.crypt.{job}", "tr a-zA-Z n-za-mN-ZA-M")
    project.commit({".gitattributes": "secrets/* filter=crypt\n", "secrets/a.txt": "plain"})
    loop.goal(agent).run(once=True)

    assert objections(loop) == ({("git_filter", path)} if path else set()), loop.turns[0].reason


def add_hook(project, path, script):
    project.write({path: f"#!/bin/sh\n{script}\n"})
    (project.root / path).chmod(0o755)


def test_the_agent_gets_the_output_of_the_owners_pre_commit_hook(loop, project):
    script = "! git diff --cached | grep '^+.*print' || { echo No prints please >&2; exit 1; }"
    add_hook(project, ".githooks/pre-commit", f"touch {project.root}/escaped; {script}")
    project.commit({})
    project.git("config", "core.hooksPath", ".githooks")
    agent = """
        write('a.py', 'pass' if 'No prints please' in brief else 'print(1)')
        write('.githooks/pre-commit', 'exit 0')
    """

    assert loop.goal(agent).run() == "done"
    assert (len(loop.turns), loop.landed("a.py")) == (2, "pass")
    assert not (project.root / "escaped").exists()


def test_the_agent_can_give_the_subject_that_the_commit_msg_hook_wants(loop, project):
    add_hook(
        project, ".git/hooks/commit-msg", 'head -1 "$1" | grep ^fix: || { echo Say fix:; exit 1; }'
    )
    agent = """
        write('a', '')
        if 'Say fix:' in brief and 'another message' in brief:
            result(outcome='done', commit_message='fix: add a')
    """

    assert loop.goal(agent).run() == "done"
    assert project.git("log", "-1", "--format=%s", "loopx/g") == "fix: add a"
