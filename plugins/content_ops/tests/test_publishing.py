import json
import threading
import time
from base64 import b64decode, b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest
from standardwebhooks import Webhook

from loopx_core import git, health, run_background
from loopx_core.testing import wait_until

from .pages import PAGE, PNG

POST = 'echo sent >> log && mkdir -p site && cp -R "$LOOPX_CONTENT_DIR"/. site'
READ = 'cat "site/$LOOPX_CONTENT_PATH" 2>/dev/null || true'


def packet(owner):
    return next(p for p in health(owner.kernel) if p.name == "content_ops")


def sends(owner):
    log = owner.root / "log"
    return log.read_text().count("sent") if log.exists() else 0


def crash(owner, point):
    owner.project.loopx("content", "publish", env={"LOOPX_FAULT": point}, code=-9)


@pytest.fixture
def cms():
    """A site that takes pages by webhook, and does not drop repeats."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            server.posts.append((self.headers, body))
            if server.status < 400 or server.keeps_anyway:
                data = json.loads(body)["data"]
                server.files |= {path: b64decode(text) for path, text in data["files"].items()}
                server.files[data["path"]] = data["markdown"].encode()
            self.reply(server.status, b"")

        def do_GET(self):
            data = server.files.get(unquote(self.path[1:]))
            self.reply(404 if data is None else 200, data or b"")

        def reply(self, status, body):
            self.send_response(status)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.files, server.status, server.keeps_anyway = [], {}, 201, False
        server.url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_page_goes_to_a_folder_with_its_images_and_a_revision_replaces_it(owner):
    owner.set(folder="site")
    owner.approve()
    assert "would send img/a.png, launch.md" in owner("publish", "--dry-run").stdout
    assert not (owner.root / "site").exists()
    [row] = owner("publish", "--json").json
    assert (row["state"], row["location"]) == ("verified", "site/launch.md")
    assert (owner.root / "site/img/a.png").read_bytes() == PNG
    assert "already verified" in owner("skip", "launch", code=1).stderr
    owner.approve(PAGE + "More.\n")
    assert "revision 1 is out" in owner("verify").stdout
    owner("publish")
    assert (owner.root / "site/launch.md").read_text() == PAGE + "More.\n"


def test_a_drift_shows_in_health_and_can_be_mended(owner):
    owner.set(folder="site")
    owner.approve()
    owner("publish")
    assert (packet(owner).status, packet(owner).summary) == ("ok", "1 verified.")
    owner.write({"site/launch.md": "Edited by hand."})
    assert packet(owner).status == "failing"
    assert "launch.md differs from what was approved" in packet(owner).summary
    owner("verify", code=1)
    assert owner.item()["state"] == "published"
    assert "--overwrite" in owner("publish", "launch", "--again", code=1).stderr
    assert (owner.root / "site/launch.md").read_text() == "Edited by hand."
    owner("publish", "launch", "--again", "--overwrite")
    assert (owner.item()["state"], packet(owner).status) == ("verified", "ok")


def test_a_link_in_the_site_cannot_lead_a_file_outside(owner):
    owner.set(folder="site")
    owner.approve()
    (owner.root / "site").mkdir()
    (owner.root / "site/img").symlink_to(owner.project.outside)
    assert "leads outside" in owner("publish", code=1).stderr
    assert list(owner.project.outside.iterdir()) == []
    assert not (owner.root / "site/launch.md").exists()


def test_of_two_approved_copies_only_one_goes_out(owner):
    owner.set(folder="site")
    owner.approve(name="a")
    owner.approve(name="b")
    assert "already published as drafts/a.md" in owner("publish", code=1).stderr
    assert [file.name for file in (owner.root / "site").glob("*.md")] == ["a.md"]
    assert "b.md:1: the same text is already published" in owner("check", code=1).stdout


@pytest.mark.parametrize("remote", ["", "origin"])
def test_a_branch_gets_one_commit_even_across_a_crash(owner, remote):
    site = owner.project.outside / "site.git" if remote else owner.root
    if remote:
        git("clone", "-q", "--bare", owner.root, site)
        owner.project.git("remote", "add", "origin", str(site))
    git("branch", "pages", "main", cwd=site)
    owner.set(branch="pages", folder="content/posts", remote=remote)
    owner.approve()
    crash(owner, "content.sent")
    owner("publish")
    assert owner.item()["state"] == "verified"
    assert git("log", "--format=%s", "main..pages", cwd=site) == "Publish Launch"
    names = git("ls-tree", "-r", "--name-only", "pages", cwd=site).split()
    assert names == ["README.md", "content/posts/img/a.png", "content/posts/launch.md"]
    git("branch", "-f", "pages", "main", cwd=site)
    assert "launch.md is missing" in owner("verify", code=1).stderr
    assert packet(owner).status == "failing"


def test_a_branch_that_is_checked_out_is_left_alone(owner):
    owner.set(branch="main")
    owner.approve()
    assert "main is checked out" in owner("publish", code=1).stderr
    assert packet(owner).status == "warning"


@pytest.mark.parametrize("point", ["content.sending", "content.sent"])
def test_a_command_runs_once_across_a_crash(owner, point):
    owner.set(command=POST, read_command=READ)
    owner.approve()
    crash(owner, point)
    owner("publish")
    owner("publish", "launch")
    assert (sends(owner), owner.item()["state"]) == (1, "verified")


@pytest.mark.parametrize(("word", "total"), [("--arrived", 1), ("--again", 2)])
def test_with_no_way_to_look_only_the_owner_can_say_whether_it_went_out(owner, word, total):
    owner.set(command=POST, auto_publish=True)
    owner.approve()
    crash(owner, "content.sent")
    run_background(owner.kernel)
    assert "may have gone out" in owner("publish", code=1).stderr
    assert (sends(owner), packet(owner).status) == (1, "warning")
    owner("publish", "launch", word)
    assert (sends(owner), owner.item()["state"]) == (total, "published")
    assert "read_command" in owner("verify", code=1).stderr


def test_a_command_that_outlives_a_killed_loopx_is_not_run_beside(owner):
    wait = "touch began; for i in $(seq 1200); do test -e go && break; sleep 0.05; done"
    # When LoopX dies its commands are asked to end. One that declines has a few seconds more.
    owner.set(command=f"trap '' TERM; {wait}; {POST}", read_command=READ)
    owner.approve()
    process = owner.project.start("content", "publish")
    wait_until((owner.root / "began").exists)
    process.kill()
    process.wait()
    try:
        assert "still running" in owner("publish", code=1).stderr
    finally:
        owner.write({"go": ""})
    wait_until(lambda: owner("publish", code=None).code == 0)
    assert (sends(owner), owner.item()["state"]) == (1, "verified")


def test_two_publishers_at_once_send_one_copy(owner):
    owner.set(command=POST, read_command=READ)
    owner.approve()
    processes = [owner.project.start("content", "publish") for _ in range(2)]
    assert [process.wait(120) for process in processes] == [0, 0]
    assert sends(owner) == 1


def test_a_title_stays_text_in_a_command(owner):
    owner.set(command='echo "$LOOPX_CONTENT_TITLE" > title; cat > page; echo https://x.test/1')
    owner.approve("# $(touch ran); 'a'\n")
    assert owner("publish", "--json").json[0]["location"] == "https://x.test/1"
    assert (owner.root / "title").read_text() == "$(touch ran); 'a'\n"
    assert (owner.root / "page").read_text() == "# $(touch ran); 'a'\n"
    assert not (owner.root / "ran").exists()


@pytest.mark.parametrize(
    ("command", "cause", "unsure"),
    [
        ("no-such-program", "exited with 127", False),
        ("echo Quota >&2; exit 3", "exited with 3: Quota", True),
        ("sleep 60", "took more than", True),
    ],
)
def test_a_failed_command_says_why_and_whether_it_may_have_sent(owner, command, cause, unsure):
    owner.set(command=command, timeout=0.2 if "sleep" in command else 60)
    owner.approve()
    error = owner("publish", code=1).stderr
    assert cause in error
    assert ("may have gone out" in error) is unsure


def test_a_webhook_is_signed_and_read_back(owner, cms, monkeypatch):
    secret = "whsec_" + b64encode(b"a secret of 25 characters").decode()
    monkeypatch.setenv("LOOPX_CONTENT_SECRET", secret)
    owner.set(webhook=cms.url, read_url=cms.url + "{path}")
    owner.approve(name="café 1")
    crash(owner, "content.sent")
    assert owner("publish", "--json").json[0]["state"] == "verified"
    [(headers, body)] = cms.posts
    assert Webhook(secret).verify(body, dict(headers))["data"]["markdown"] == PAGE
    cms.files["img/a.png"] = b"other"
    run_background(owner.kernel)
    assert "img/a.png differs" in packet(owner).summary


@pytest.mark.parametrize(
    ("status", "kept", "settings", "posts"),
    [
        (401, False, {}, 2),
        (502, True, {"read_url": "{path}"}, 1),
        (502, False, {"read_url": "{slug}.md"}, 2),
        (502, True, {"idempotent": True}, 2),
    ],
)
def test_a_webhook_is_tried_again_only_where_that_is_safe(
    owner, cms, status, kept, settings, posts
):
    settings = {k: cms.url + v if k == "read_url" else v for k, v in settings.items()}
    owner.set(webhook=cms.url, **settings)
    owner.approve()
    cms.status, cms.keeps_anyway = status, kept
    assert f"answered {status}" in owner("publish", code=1).stderr
    cms.status = 201
    owner("publish")
    assert len(cms.posts) == posts
    assert len({headers["webhook-id"] for headers, _ in cms.posts}) == 1


def test_a_webhook_that_is_down_has_certainly_got_nothing(owner, cms):
    owner.set(webhook=cms.url)
    owner.approve()
    cms.shutdown()
    cms.socket.close()
    assert "No answer" in owner("publish", code=1).stderr
    assert owner.item()["detail"].startswith("was not published")


def test_a_site_that_cannot_be_reached_has_not_drifted(owner):
    owner.set(command=POST, read_command=f"test -e down && exit 7; {READ}")
    owner.approve()
    owner("publish")
    owner.write({"down": ""})
    assert "cannot be read back" in owner("verify", code=1).stderr
    assert (owner.item()["state"], packet(owner).status) == ("verified", "warning")
    (owner.root / "down").unlink()
    owner("verify")
    assert packet(owner).status == "ok"


def test_a_site_that_changes_the_page_is_not_verified(owner):
    owner.set(command=f"{POST} && echo Footer >> site/launch.md", read_command=READ)
    owner.approve()
    assert "published, but not verified" in owner("publish", code=1).stderr
    assert owner.item()["state"] == "published"


def test_a_scheduled_page_waits_for_its_time_even_through_an_edit(owner):
    owner.set(folder="site")
    owner.approve()
    owner("publish", "--at", "2099-03-01 09:00")
    owner.approve(PAGE + "More.")
    run_background(owner.kernel)
    assert "due 2099-03-01 09:00" in owner("publish").stdout
    assert not (owner.root / "site").exists()
    due = owner("publish", "--at", "0.1s", "--json").json[0]["publish_at"]
    wait_until(lambda: time.time() > due)
    run_background(owner.kernel)
    assert owner.item()["state"] == "verified"


def test_front_matter_can_schedule_a_page(owner):
    owner.set(folder="site", auto_publish=True)
    owner.approve("---\npublish_at: 2099-01-01T00:00:00Z\n---\n" + PAGE)
    run_background(owner.kernel)
    assert (owner.item()["state"], owner.item()["publish_at"]) == ("approved", 4070908800)
    owner("publish", "--at", "now")
    assert owner.item()["state"] == "verified"


def test_the_gate_of_a_page_with_no_goal_promises_no_plain_run(owner):
    owner.set(folder=".", drafts="_drafts")
    owner.write({"_drafts/launch.md": "---\npublish_at: 2001-01-01\n---\n# Launch\n"})
    owner("submit", "_drafts")
    assert "on `loopx content publish`" in owner.kernel.state().gate("g1").on_approve
    owner.answer()
    run_background(owner.kernel)
    assert owner.item()["location"] == "launch.md"


def test_a_scheduled_send_is_not_cut_off_when_the_watch_ends(owner):
    owner.set(command="touch began; sleep 6")  # Longer than a run waits unless asked to.
    owner.approve()
    owner("publish", "--at", "1h")
    run_background(owner.kernel)  # The sink has seen the approval, so the task must send it.
    owner("publish", "--at", "0.1s")
    watch = owner.project.start("run", "--watch")
    wait_until((owner.root / "began").exists)
    watch.terminate()
    watch.wait(120)
    assert owner.item()["state"] == "published"
    sink, task = (owner.kernel.plugins.load(kind, "content_ops") for kind in ("sink", "task"))
    assert sink.grace == task.grace


def test_a_doubtful_time_is_refused(owner):
    owner.approve()
    for when in ("01/02/2099", "9", "soon", "2001-01-01"):
        owner("publish", "--at", when, code=2)
    assert owner.item()["publish_at"] is None


def test_nothing_is_published_in_the_background_unless_the_owner_asked(owner):
    owner.set(folder="site")
    owner.approve()
    run_background(owner.kernel)
    assert owner.item()["state"] == "approved"
    owner.set(auto_publish=True)
    run_background(owner.kernel)
    assert owner.item()["state"] == "verified"


def test_an_lfs_image_reaches_the_remote_and_is_read_back(owner, program):
    program("git-lfs")
    owner.project.git("lfs", "install", "--local", "--skip-repo")
    owner.project.commit({".gitattributes": "*.png filter=lfs diff=lfs merge=lfs -text\n"})
    remote = owner.project.outside / "site.git"
    git("clone", "-q", "--bare", owner.root, remote)
    owner.project.git("remote", "add", "origin", remote.as_uri())
    owner.set(branch="main", folder="site", remote="origin")
    owner.approve()
    assert owner("publish", "--json").json[0]["state"] == "verified"
    assert [f.read_bytes() for f in (remote / "lfs/objects").rglob("*") if f.is_file()] == [PNG]
