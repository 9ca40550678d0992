import codecs
import csv
import quopri
import textwrap
from pathlib import Path

import pytest
from loopx_issue_fix.envelope import MalformedError, readings
from loopx_issue_fix.patch import Change, check_patch, list_changes, write_tree

from .repos import TEN_LINES, Repo

EDITED = TEN_LINES.replace("line 5", "five")
CRLF = TEN_LINES.replace("line", "row").replace("\n", "\r\n")


@pytest.fixture
def repo(tmp_path):
    files = {"src/a.txt": TEN_LINES, "dos.txt": CRLF, "open.txt": "no newline", "doc.md": "x\n"}
    return Repo(tmp_path / "a repo", files)


def tree_after(repo, data):
    preflight = check_patch(repo.path, "HEAD", data)
    assert preflight.errors == ()
    return write_tree(repo.path, preflight.normalized_patch)


def refusal(repo, data):
    before = repo.contents()
    preflight = check_patch(repo.path, repo.head, data)
    assert not preflight.passed
    assert repo.contents() == before
    return "\n".join(map(str, preflight.errors))


def new_file(path):
    return f"diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n" + (
        "@@ -0,0 +1 @@\n+x\n"
    )


# Where a patch ends, and whether its files have CRLF, is what a spelling can spoil.
EDITS = {
    "many kinds": {
        "a folder/café.txt": "x\n",
        "doc.md": "x\n```diff\n--- a/y\n+++ b/y\n@@ -1 +1 @@\n-a\n+b\n```\n",
        "latin-1.txt": b"caf\xe9\n",
        "link": Path("src/a.txt"),
        "open.txt": None,
        "src/a.txt": None,
        "src/b.txt": EDITED,
    },
    "binary": {"logo.png": bytes(range(256))},
    "mode": {"src/a.txt": 0o755},
    "empty file": {"pkg/__init__.py": ""},
    "crlf file": {"dos.txt": CRLF.replace("row 5", "five")},
    "no last newline": {"open.txt": "still none"},
}


def in_fence(patch, indent=b""):
    block = b"````diff\n" + patch + b"````\n"
    rows = b"".join(indent + row + b"\n" for row in block.split(b"\n")[:-1])
    return b"Try this:\n\n" + rows + b"\n- it works\n"


SPELLINGS = {
    "plain": lambda patch: patch,
    "byte-order mark": lambda patch: codecs.BOM_UTF8 + patch,
    "saved with CRLF": lambda patch: patch.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"),
    "CR doubled": lambda patch: patch.replace(b"\n", b"\r\n"),
    "end trimmed": lambda patch: patch.rstrip(b"\n"),
    "fence": in_fence,
    "fence in a list": lambda patch: in_fence(patch, b"   "),
    "fence in a quotation": lambda patch: in_fence(patch, b"> "),
}


@pytest.mark.parametrize("edit", EDITS)
def test_every_spelling_of_a_patch_gives_the_same_tree(repo, edit):
    patch = repo.diff(EDITS[edit])
    trees = {name: tree_after(repo, spell(patch)) for name, spell in SPELLINGS.items()}
    assert trees == dict.fromkeys(SPELLINGS, repo.tree)


@pytest.mark.parametrize("option", ["--no-prefix", "-U0", "--src-prefix=old/"])
def test_git_diff_options_do_not_move_the_change(repo, option):
    inserted = TEN_LINES.replace("line 5\n", "line 5\nnew\n")
    patch = repo.diff({"src/a.txt": inserted, "src/new.txt": "x\n"}, option)
    assert tree_after(repo, patch.decode()) == repo.tree


def test_a_plain_diff_without_prefixes_keeps_its_first_folder(repo):
    repo.diff({"src/new.txt": "x\n"})
    assert tree_after(repo, "--- /dev/null\n+++ src/new.txt\n@@ -0,0 +1 @@\n+x\n") == repo.tree


def test_a_series_of_mails_applies_in_order_and_keeps_its_author(repo):
    repo.commit({"src/a.txt": EDITED, "dos.txt": CRLF + "more\r\n"}, "Spell café\n\n- a point")
    repo.commit({"src/a.txt": EDITED.replace("five", "V")}, "Second")
    tree = repo.git("rev-parse", "HEAD^{tree}")
    mails = repo.raw("format-patch", "--stdout", "--cover-letter", "-2")
    repo.git("reset", "-q", "--hard", "HEAD~2")
    diff = check_patch(repo.path, repo.head, mails).normalized_patch.diff
    assert (diff.subject, diff.author) == ("Spell café", "Owner <owner@example.com>")
    assert tree_after(repo, mails) == tree


def test_a_quoted_printable_mail_is_decoded(repo):
    patch = repo.diff({"new.py": "x = 'é'\n"})
    head = b"From: A <a@example.com>\nSubject: x\nContent-Transfer-Encoding: quoted-printable\n\n"
    assert tree_after(repo, head + quopri.encodestring(b"Why.\n---\n" + patch)) == repo.tree


def test_moves_and_modes_are_told_apart(repo):
    repo.write({"moved => here.txt": TEN_LINES})
    edits = {"src/a.txt": None, "moved => here.txt": 0o755, "doc.md": None, "z.txt": CRLF}
    patch = repo.diff({**edits, "dos.txt": None, "open.txt": 0o755})
    changes = check_patch(repo.path, repo.head, patch).normalized_patch.changes
    assert [(c.path, c.change, c.old_path, c.mode) for c in changes] == [
        ("doc.md", Change.DELETED, None, None),
        ("moved => here.txt", Change.RENAMED, "src/a.txt", "100755"),
        ("open.txt", Change.MODIFIED, None, "100755"),
        ("z.txt", Change.RENAMED, "dos.txt", None),
    ]


def test_checking_a_good_patch_writes_nothing_and_ignores_the_working_tree(repo):
    patch = repo.diff({"src/a.txt": EDITED})
    repo.write({"src/a.txt": "the owner's own edit\n"})
    before = repo.contents()
    assert check_patch(repo.path, repo.head, patch).passed
    assert repo.contents() == before


def test_the_owners_apply_settings_do_not_alter_a_patch(repo):
    patch = repo.diff({"src/a.txt": TEN_LINES + "trailing  \n"})
    repo.git("config", "apply.whitespace", "fix")
    assert tree_after(repo, patch) == repo.tree


def test_a_stale_patch_names_every_file_and_its_cause(repo):
    patch = repo.diff({"src/a.txt": EDITED, "doc.md": "y\n", "new.txt": "x\n"})
    repo.commit({"src/a.txt": "rewritten\n", "doc.md": None, "new.txt": "y\n"})
    base = repo.head[:10]
    assert refusal(repo, patch).splitlines() == [
        f"doc.md: does not exist in commit {base}",
        f"new.txt: already exists in commit {base}",
        f"src/a.txt: stale: the hunk at line 2 does not match commit {base}",
    ]


def test_a_patch_that_lost_its_carriage_returns_says_so(repo):
    patch = repo.diff(EDITS["crlf file"]).replace(b"\r", b"")
    assert "only white space or line ends differ" in refusal(repo, patch)


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        (new_file("../out.txt"), "../out.txt: the path is outside the repository"),
        (new_file("src/../../out"), "src/../../out: the path is outside the repository"),
        ("--- /dev/null\n+++ /abs/x\n@@ -0,0 +1 @@\n+x\n", "/abs/x: the path is outside"),
        (new_file(".git/hooks/pre-push"), ".git/hooks/pre-push: the path is inside .git"),
        (new_file("src/.GIT/config"), "src/.GIT/config: the path is inside .git"),
        (
            "diff --git a/.git/config b/c\ncopy from .git/config\ncopy to c\n",
            ".git/config: the path is inside .git",
        ),
        (new_file("src"), "src: it would be both a file and a folder"),
        (new_file("doc.md/x"), "doc.md: it would be both a file and a folder"),
        ('--- /dev/null\n+++ "b/a\\nb"\n@@ -0,0 +1 @@\n+x\n', "holds a control character"),
        (new_file("x") + "+dropped\n", "x: malformed patch at line 5: the hunk's lines"),
        (new_file("x").replace("+1 @@", "+1,3 @@"), "x: malformed patch at line 5"),
        ("@@ -1 +1 @@\n-a\n+b\n", "malformed patch at line 1: patch fragment without header"),
        ("", "no unified diff found"),
        (textwrap.indent(new_file("x"), "    "), "no unified diff found"),
        (new_file("x").encode("utf-16"), "it is UTF-16"),
        (new_file("x").replace("+x", "\x1b[32m+x\x1b[m"), "it has colour codes"),
    ],
    ids=range(16),
)
def test_a_bad_patch_is_refused_with_file_and_cause(repo, patch, message):
    assert message in refusal(repo, patch)


def test_a_path_through_a_link_is_refused(repo, tmp_path):
    repo.commit({"out": tmp_path / "elsewhere"})
    assert refusal(repo, new_file("out/x")) == "out/x: the path leads through a symbolic link"


def test_a_binary_change_without_its_content_says_how_to_make_one(repo):
    patch = (
        "diff --git a/x.png b/x.png\nnew file mode 100644\nindex 0000000..1234567\n"
        "Binary files /dev/null and b/x.png differ\n"
    )
    assert refusal(repo, patch) == "x.png: its content is missing; make the patch with --binary"


def test_an_oversized_patch_names_the_limit(repo):
    assert "32 MiB" in refusal(repo, bytes(32 * 2**20 + 1))


def test_public_samples_give_gits_own_counts(repo, shared):
    samples = shared("data/patches")
    with (samples / "expected.tsv").open() as table:
        rows = {row.pop("file"): row for row in csv.DictReader(table, delimiter="\t")}
    assert len(rows) > 20
    del rows["git_no_prefix.diff"]  # Git needs -p0 for it, which is worked out here.
    for name, row in rows.items():
        data = (samples / name).read_bytes()
        if row["verdict"] == "malformed":
            with pytest.raises(MalformedError):
                next(readings(data))
            assert "malformed patch at line" in refusal(repo, data), name
        else:
            changes = list_changes(repo.path, next(readings(data)))
            counts = [len(changes), sum(c.added for c in changes), sum(c.removed for c in changes)]
            assert counts == [int(row[key]) for key in ("files", "added", "removed")], name
    absolute = (samples / "git_filenames_with_spaces_prefix.diff").read_bytes()
    assert "outside the repository" in refusal(repo, absolute)
