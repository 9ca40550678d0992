"""The workspace: pages on a long history, a large review, and how soon a commit shows.

All run against real `loopx serve` processes. Ten thousand real turns would take an hour, so one
is run by the loop, and its row is copied.
"""

import json
import shutil
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection, HTTPResponse
from itertools import cycle, islice
from typing import NamedTuple
from urllib.parse import urlsplit

from playwright.sync_api import Page, sync_playwright

from benchmarks.harness import figure, medians, scratch_project
from loopx_core import AddGoal, AddTodo, FinishTodo, Kernel, OpenGate, diff_files, goal_diff, run
from loopx_core.testing import TestProject

GOAL = "/goals/big"
PAGES = {
    "home": None,
    "project": "",
    "board": GOAL,
    "graph": f"{GOAL}/graph",
    "timeline": f"{GOAL}/timeline",
    "spend": f"{GOAL}/spend",
    "settings": f"{GOAL}/settings",
    "todo list": f"{GOAL}/todos",
    "todo": "/todos/t1",
    "turn": "/turns/turn-1",
    "gate": "/gates/g1",
    "evidence": "/evidence",
    "lineage": "/evidence/e100",
    "health": "/health",
}
OPEN_PAGES, COMMITS = 100, 5


class Served(NamedTuple):
    kernel: Kernel
    address: str
    token: str
    login: str

    def path(self, page: str | None) -> str:
        return "/" if page is None else f"/p/{self.kernel.project_id}{page}"

    def connect(self) -> HTTPConnection:
        return HTTPConnection(self.address, timeout=120)

    def get(self, connection: HTTPConnection, path: str, **headers: str) -> HTTPResponse:
        connection.request("GET", path, headers={"Authorization": f"Bearer {self.token}"} | headers)
        response = connection.getresponse()
        assert response.status == 200, (path, response.status)
        return response

    def read(self, path: str) -> bytes:
        with closing(self.connect()) as connection:
            return self.get(connection, path).read()


@contextmanager
def serving(todos: int, turns: int) -> Iterator[Served]:
    with scratch_project() as project, project.kernel() as kernel:
        settings = {"command": "echo done > work.txt", "check": "test -f work.txt"}
        kernel.apply_transition(
            [AddGoal("Grow", id="big", settings=settings), AddTodo("big", "Go")]
        )
        run(kernel, once=True)
        _add_todos(kernel, todos)
        _copy_turn(kernel, turns, done=todos // 5)
        kernel.apply_transition(OpenGate("May it go on?", todo=f"t{todos}"))
        yield serve(project, kernel)


def serve(project: TestProject, kernel: Kernel) -> Served:
    server = project.start("serve", "--port", "0", "--json")
    assert server.stdout
    printed = json.loads("".join(iter(server.stdout.readline, "}\n")) + "}")
    return Served(kernel, urlsplit(printed["url"]).netloc, printed["token"], printed["login"])


def _add_todos(kernel: Kernel, count: int) -> None:
    """A fifth are done, and a fifth wait for the one before."""
    for start in range(2, count + 1, 5000):
        numbers = range(start, min(start + 5000, count + 1))
        kernel.apply_transition(
            AddTodo("big", f"Step {n}", id=f"t{n}", after=(f"t{n - 1}",) * (n % 5 == 4))
            for n in numbers
        )
        kernel.apply_transition(FinishTodo(f"t{n}") for n in numbers if n % 5 == 1)


def _copy_turn(kernel: Kernel, count: int, done: int) -> None:
    with kernel.store.write(kernel.project_id) as writer:
        real = writer.row(kernel.project_id, "turn", "turn-1")
        assert real
        copies = []
        for number in range(2, count + 1):
            id, todo, started = f"turn-{number}", f"t{number % done * 5 + 1}", real.rank - number
            body = json.loads(real.body) | {"id": id, "todo": todo, "started_at": started}
            links = (f"todo/{todo}",)
            copies.append(real._replace(id=id, rank=started, body=json.dumps(body), links=links))
        writer.put(kernel.project_id, copies)


def compare_pages(small: Served, large: Served) -> None:
    paths = {name: (small.path(page), large.path(page)) for name, page in PAGES.items()}
    for name, (few, many) in (paths | {"metrics": ("/metrics", "/metrics")}).items():
        short, long = medians(partial(small.read, few), partial(large.read, many), rounds=21)
        label = f"Workspace {name}: 100,000 todos, 10,000 turns against 100"
        figure(label, long / short, at_most=2, note=f"{long * 1000:.1f} ms")


def follow(served: Served, path: str, stream: HTTPResponse, title: bytes) -> float:
    """Do as a page's script does until the page shows `title`, and give the time."""
    with closing(served.connect()) as connection:
        while True:
            if (line := stream.readline()).startswith(b"data:"):
                version = {"LoopX-Version": json.loads(line[5:])["version"]}
                if title in served.get(connection, path, **version).read():
                    return time.time()


def time_commits(served: Served, page: Page, paths: list[str], name: str) -> None:
    """One page is Chromium's. The others have a stream each, as if in browsers of their own."""
    in_chromium, in_all = [], []
    with ExitStack() as stack, ThreadPoolExecutor(len(paths)) as pool:
        connections = [stack.enter_context(closing(served.connect())) for _ in paths]
        streams = [served.get(connection, "/events") for connection in connections]
        for round in range(COMMITS + 1):
            # Each page's title counts the open gates, so any page shows this commit.
            title = f"({len(served.kernel.state().gates()) + 1}) "
            marked = f"<title>{title}".encode()
            waits = [
                pool.submit(follow, served, path, stream, marked)
                for path, stream in zip(paths, streams, strict=True)
            ]
            page.evaluate(_WATCH, title)
            time.sleep(0.5)
            started = time.time()
            served.kernel.apply_transition(OpenGate("And now?"))
            seen = [page.evaluate("shown"), *(wait.result() for wait in waits)]
            if round:  # The first also pays for each stream's opening event.
                in_chromium.append(seen[0] - started)
                in_all.append(max(seen) - started)
    label = f"Workspace: a commit is in all 100 open pages, {name}"
    note = f"{statistics.median(in_chromium):.2f} s in Chromium"
    figure(label, statistics.median(in_all), at_most=1, unit=" s", note=note)


_WATCH = """title => {
    window.shown = new Promise(resolve => document.addEventListener("loopx:updated", () => {
        if (document.title.startsWith(title)) resolve(Date.now() / 1000);
    }));
}"""


@contextmanager
def browser_page() -> Iterator[Page]:
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("chromium-headless-shell")
        yield playwright.chromium.launch(executable_path=program).new_page()


def compare_reviews() -> None:
    """A review has opened once Chromium has drawn the lines of its first file."""
    # Each changed line is one removed and one added.
    edit = "sed -i '1,{}s/$/ changed/' {}"
    commands = {"small": edit.format(5, "src/0/0.txt"), "large": edit.format(25, "src/*/*.txt")}
    with scratch_project() as project, project.kernel() as kernel, browser_page() as page:
        project.commit({f"src/{n % 20}/{n}.txt": f"A line of {n}\n" * 100 for n in range(200)})
        for goal, command in commands.items():
            kernel.apply_transition(AddGoal(goal, id=goal, settings={"command": command}))
            run(kernel, goal)
        changes = diff_files(kernel, goal_diff(kernel, "large"))
        assert (len(changes), sum(each.added + each.removed for each in changes)) == (200, 10_000)
        page.goto(serve(project, kernel).login)
        home = page.url

        def open_review(goal: str) -> float:
            page.goto("about:blank")
            page.goto(f"{home}p/{kernel.project_id}/goals/{goal}/review", wait_until="commit")
            return float(page.wait_for_function(_DRAWN).json_value())

        rounds = [[open_review(goal) for goal in commands] for _ in range(9)]
    short, long = (statistics.median(column) for column in zip(*rounds, strict=True))
    label = "Workspace review: 200 files and 10,000 lines against ten lines"
    figure(label, long / short, at_most=2, note=f"{long:.0f} ms")


_DRAWN = """() => document.querySelector(".file .added") && new Promise(resolve =>
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())))
)"""


def compare_histories() -> None:
    with serving(100, 100) as small, serving(100_000, 10_000) as large:
        compare_pages(small, large)
        with browser_page() as page:
            page.goto(large.login)
            kinds = list(islice(cycle(map(large.path, PAGES.values())), OPEN_PAGES - 1))
            time_commits(large, page, kinds, f"of {len(PAGES)} kinds")
            distinct = [f"{path}?copy={number}" for number, path in enumerate(kinds)]
            time_commits(large, page, distinct, "all different")


if __name__ == "__main__":
    compare_reviews()
    compare_histories()
