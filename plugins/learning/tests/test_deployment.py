"""The Compose file, as Compose reads it, with its commands run as plain processes."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
import tomllib
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import pytest
from loopx_agent_os.testing import Say
from loopx_learning.rooms import places
from loopx_learning.rooms.queue import queue_of
from loopx_learning.spaces import space
from playwright.sync_api import expect

from loopx_core import Kernel, verify
from loopx_core.testing import wait_until
from plugins.postgres.tests.cluster import free_port, running_cluster, server_programs

from .people import PASSPHRASE, browser
from .test_browser import send

DEPLOY = Path(__file__).parents[1] / "deploy"
ROOT = DEPLOY.parents[2]


def read_compose(program, tmp_path, **variables):
    command = [program("docker-compose"), "--env-file", DEPLOY / "env.example", "--profile", "*"]
    return subprocess.run(
        [*command, "--file", DEPLOY / "compose.yaml", "config", "--format", "json"],
        env={"HOME": str(tmp_path), **variables},
        capture_output=True,
        text=True,
    )


def test_compose_accepts_the_file_once_a_password_is_set(program, tmp_path):
    assert "POSTGRES_PASSWORD" in read_compose(program, tmp_path).stderr
    services = json.loads(read_compose(program, tmp_path, POSTGRES_PASSWORD="x").stdout)["services"]
    assert {name for name, s in services.items() if "healthcheck" not in s} == {"schema", "owner"}
    ports = {name: s["ports"] for name, s in services.items() if "ports" in s}
    assert (set(ports), ports["owner"][0]["host_ip"]) == ({"proxy", "owner"}, "127.0.0.1")
    assert [name for name, s in services.items() if "DEEPSEEK_API_KEY" in s["environment"]] == [
        "worker"
    ]
    bound = [
        v["source"] for s in services.values() for v in s.get("volumes", ()) if v["type"] == "bind"
    ]
    assert [path for path in bound if not Path(path).exists()] == []


def test_the_image_copies_every_package_of_ours_that_it_needs():
    lines = (DEPLOY / "Containerfile").read_text().splitlines()
    copied = [path for line in lines if line.startswith("COPY") for path in line.split()[1:-1]]
    assert [path for path in copied if not (ROOT / path).exists()] == []
    files = [(ROOT / p / "pyproject.toml") for p in (".", *copied) if p == "." or "plugins/" in p]
    projects = [tomllib.loads(file.read_text())["project"] for file in files]
    ours = {re.match(r"[\w-]+", d)[0] for p in projects for d in p["dependencies"] if "loopx" in d}
    assert ours <= {project["name"] for project in projects}


class Deployment:
    """Each process has a home and a folder of its own, as in a container."""

    def __init__(self, compose, folder, store, stack):
        self.services, self._configs = compose["services"], compose["configs"]
        self._folder, self._store, self._stack = folder, store, stack

    def container(self, service, number=0):
        own = self._folder / f"{service}-{number}"
        if not own.exists():
            shutil.copytree(DEPLOY / "class", own / "class")
            (own / "home").mkdir()
            settings = self._configs["address"]["content"] + "takeover = '8s'\n"
            (own / "home/settings.toml").write_text(settings)
        env = {k: v for k, v in os.environ.items() if not k.startswith(("DEEPSEEK", "PG"))}
        env |= self.services[service]["environment"] | {"LOOPX_STORE": self._store}
        env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), env["PATH"]])
        return {"cwd": own / "class", "env": env | {"LOOPX_HOME": str(own / "home")}}

    def start(self, argv, **options):
        process = self._stack.enter_context(subprocess.Popen(argv, **options))
        self._stack.callback(process.terminate)
        return process

    def run(self, service, argv, number=0):
        return subprocess.run(
            argv, capture_output=True, text=True, **self.container(service, number)
        )

    def up(self, service, *more):
        """Start its replicas, and return what each prints once it is ready."""
        argv = [*self.services[service]["command"], *more, "--json"]
        processes = [
            self.start(argv, stdout=subprocess.PIPE, text=True, **self.container(service, number))
            for number in range(self.services[service]["deploy"]["replicas"])
        ]
        return {
            process: json.loads("".join(iter(process.stdout.readline, "}\n")) + "}")
            for process in processes
        }

    def healthy(self, service, number, url=""):
        test = self.services[service]["healthcheck"]["test"][1:]
        argv = [word.replace("http://127.0.0.1:8643", url) for word in test]
        return self.run(service, argv, number).returncode == 0


@pytest.fixture
def deployed(program, tmp_path, model):
    caddy, url = program("caddy"), f"http://127.0.0.1:{free_port()}"
    program("bwrap"), program("curl")
    if not server_programs():
        pytest.skip("needs PostgreSQL's server programs: apt-get install postgresql")
    given = {"POSTGRES_PASSWORD": "unused", "LEARN_URL": url, **model.environment}
    compose = json.loads(read_compose(program, tmp_path, **given).stdout)
    with running_cluster("-c fsync=off") as cluster, ExitStack() as stack:
        store = cluster.database()
        up = Deployment(compose, tmp_path, store, stack)
        up.run("schema", up.services["schema"]["command"]).check_returncode()
        webs, workers = up.up("web", "--host", "127.0.0.1", "--port", "0"), up.up("worker")

        # There is no container network to name the web processes, and all stays on loopback.
        addresses = " ".join(web["url"].removeprefix("http://") for web in webs.values())
        text = (DEPLOY / "Caddyfile").read_text().replace("8080", str(free_port()))
        text = text.replace("dynamic a web 8643", f"to {addresses}\nlb_policy first")
        (tmp_path / "Caddyfile").write_text(
            text.replace("admin off", "admin off\ndefault_bind 127.0.0.1")
        )
        env = {"HOME": str(tmp_path), **up.services["proxy"]["environment"]}
        up.start([caddy, "run"], cwd=tmp_path, env=env, stderr=subprocess.DEVNULL)
        wait_until(lambda: answers(url))

        here = up.container("schema")
        kernel = stack.enter_context(
            Kernel.open(here["cwd"], home=here["env"]["LOOPX_HOME"], store=store)
        )
        yield SimpleNamespace(up=up, webs=webs, workers=list(workers), kernel=kernel)


def answers(url):
    try:
        with browser(url) as client:
            return client.get("/healthz").is_success
    except httpx.ConnectError:
        return False


def join(stack, chromium, deployed, name):
    invited = deployed.up.run("web", ["loopx", "learn", "invite", name, "--json"])
    page = stack.enter_context(chromium.new_context(reduced_motion="reduce")).new_page()
    page.set_default_timeout(60_000)
    page.goto(json.loads(invited.stdout)["link"])
    page.get_by_label("Choose a passphrase").fill(PASSPHRASE)
    page.get_by_role("button", name="Join").click()
    expect(page.locator("#place-title")).to_have_text("Study Room")
    return page


def writer(deployed):
    """The number of the worker that has claimed the shared room's reply."""
    kernel = deployed.kernel
    (room,) = places.shared(kernel)
    id = queue_of(space(kernel, room.id).state(), room.id).worker
    homes = (Path(psutil.Process(each.pid).environ()["LOOPX_HOME"]) for each in deployed.workers)
    return next(number for number, home in enumerate(homes) if any(home.rglob(f"*{id}.lock")))


def test_two_learners_share_a_room_while_a_web_process_and_a_worker_are_killed(
    deployed, model, chromium
):
    up, urls = deployed.up, [web["url"] for web in deployed.webs.values()]
    assert [up.healthy("web", n, urls[n]) and up.healthy("worker", n) for n in (0, 1)] == [True] * 2

    def answer(request):
        """However often it is asked, as a slow machine may lose a worker by itself."""
        model.steps.append(answer)
        if "And in glass?" in request["messages"][-1]["content"]:
            return Say("More so in glass.")
        return Say("Light slows down in water.") if killed else Say("Light slows", hold=never)

    killed, never = False, threading.Event()
    model.steps.append(answer)
    with ExitStack() as stack:
        ada, bo = pages = [join(stack, chromium, deployed, name) for name in ("Ada", "Bo")]
        ada.get_by_role("link", name="New room").click()
        ada.get_by_label("Name", exact=True).fill("Optics")
        ada.get_by_label("A shared study room").check()
        ada.get_by_label("Bo").check()
        ada.get_by_role("button", name="Open it").click()
        bo.get_by_role("link", name="Optics").click()
        expect(ada.locator("#place")).to_contain_text("Shared with Bo")
        expect(bo.locator("#place")).to_contain_text("Shared with Ada")

        send(ada, "@sage why does light bend?")
        expect(bo.locator("#m1 .byline strong")).to_have_text("Ada")
        for page in pages:
            expect(page.locator(".owed")).to_contain_text("Light slows")
        lost, killed = writer(deployed), True
        deployed.workers[lost].kill()
        next(iter(deployed.webs)).kill()  # The proxy has sent both browsers to this one.
        for page in pages:
            expect(page.locator("#m2 .prose")).to_have_text("Light slows down in water.")

        send(bo, "@sage And in glass?")
        expect(ada.locator(".message .byline strong")).to_have_text(["You", "Sage", "Bo", "Sage"])
        expect(ada.locator("#m4")).to_contain_text("More so in glass.")

        for page in pages:
            page.get_by_role("link", name="Room's canvas").click()
            expect(page.locator("#notes")).to_contain_text("No notes yet")
        bo.get_by_role("button", name="New note").click()
        bo.get_by_label("Title").fill("Snell")
        bo.get_by_role("button", name="Save").click()
        expect(ada.locator("#note-1")).to_contain_text(re.compile("Snell.*Bo", re.S))

    assert [up.healthy("web", n, urls[n]) for n in (0, 1)] == [False, True]
    assert [up.healthy("worker", n) for n in (lost, 1 - lost)] == [False, True]
    rows = json.loads(up.run("web", ["loopx", "learn", "class", "--json"]).stdout)
    assert {row["name"]: row["spent"]["turns"] for row in rows} == {"Owner": 0, "Ada": 1, "Bo": 1}
    verify(deployed.kernel)
