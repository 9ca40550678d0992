"""GitHub on loopback, for tests: the REST API as its documentation has it, over bare repositories.

with GitHubStandIn(project) as github:
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
"""

import hashlib
import json
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import parse_qsl, urlencode, urlsplit

from loopx_core import Configure, commit_at
from loopx_core.testing import TestProject

__all__ = ["TOKEN", "GitHubStandIn", "Reply"]

TOKEN = "stand-in-token-1"

_Object = dict[str, Any]
_HOME = "acme/shop"
_LISTS = ("check_runs", "statuses", "workflow_runs", "jobs")


class Reply(NamedTuple):
    """What the stand-in answers. A `body` of bytes is sent as it is."""

    status: int
    body: Any
    headers: Mapping[str, object] = {}


_NOT_FOUND = Reply(404, {"message": "Not Found"})


class GitHubStandIn:
    """The repository `acme/shop`, cloned from `project`, whose `origin` and settings point at it.

    A test reads and edits `issues`, `pulls`, `comments`, `reviews` and `line_comments` by number,
    and `check_runs` and `statuses` by commit. It may set:

    - `permissions`: a login's access, such as `write`;
    - `forbidden`: patterns of the paths that the token may not read;
    - `versions`: the versions of the API that are known;
    - `renamed`: the repository's new name;
    - `after_opening`: a function that may give another `Reply` to a new pull request.

    `requests` lists the method, path and status of each request.
    """

    def __init__(self, project: TestProject) -> None:
        self.issues: dict[int, _Object] = {}
        self.pulls: dict[int, _Object] = {}
        self.comments: defaultdict[int, list[_Object]] = defaultdict(list)
        self.reviews: defaultdict[int, list[_Object]] = defaultdict(list)
        self.line_comments: defaultdict[int, list[_Object]] = defaultdict(list)
        self.check_runs: defaultdict[str, list[_Object]] = defaultdict(list)
        self.statuses: defaultdict[str, list[_Object]] = defaultdict(list)
        self.permissions = {"owner": "admin", "member": "write", "collaborator": "write"}
        self.forbidden: list[str] = []
        self.versions = ["2022-11-28", "2026-03-10"]
        self.renamed = ""
        self.after_opening: Callable[[], Reply | None] = lambda: None
        self.requests: list[tuple[str, str, int]] = []
        self._project, self._ids = project, count(1000)
        self._faults: list[tuple[str, str, Reply]] = []
        self._logs: dict[str, bytes] = {}
        self._bare: dict[str, Path] = {}
        self._api, self._storage = _Server(self._answer), _Server(self._stored)
        self.url = self._api.url
        project.git("remote", "add", "origin", self._clone(_HOME, project.root))
        with project.kernel() as kernel:
            kernel.apply_transition(Configure({"github.api_url": self.url}))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for server in (self._api, self._storage):
            server.shutdown()
            server.server_close()

    def fork(self, name: str = "me/shop") -> None:
        """Make a fork, as the project's `origin`. Its owner cannot ask who has write access."""
        self._project.git("remote", "set-url", "origin", self._clone(name, self._bare[_HOME]))
        self.forbidden.append("/collaborators/")

    def tip(self, branch: str, repository: str = _HOME) -> str:
        """The commit that a branch has here, or "" if there is no such branch."""
        return commit_at(self._bare[repository], f"refs/heads/{branch}")

    def folder(self, repository: str = _HOME) -> Path:
        """The bare repository."""
        return self._bare[repository]

    def add_issue(
        self, title: str, body: str | None, labels: Iterable[str] = (), **more: Any
    ) -> int:
        """Open an issue, and return its number."""
        number = more.pop("number", max(self.issues, default=0) + 1)
        self.issues[number] = {
            **self.said(body, "NONE"),
            "number": number,
            "title": title,
            "state": "open",
            "labels": [{"name": label} for label in labels],
            "html_url": f"{self.url}/{_HOME}/issues/{number}",
            **more,
        }
        return int(number)

    def said(self, body: str | None, association: str = "COLLABORATOR", **more: Any) -> _Object:
        """A comment or a review, to append. Its author is named after `association`."""
        user = {"login": more.pop("login", association.lower()), "type": "User"}
        fields = {"body": body, "user": user, "author_association": association}
        return {"id": next(self._ids), **fields, **more}

    def add_check(
        self, sha: str, name: str, conclusion: str | None, summary: str | None = None, log: str = ""
    ) -> None:
        """Add a check run. One with a `log` is a job of GitHub Actions."""
        id = next(self._ids)
        self._logs[f"/{id}"] = log.encode()
        self.check_runs[sha].append(
            {
                "id": id,
                "name": name,
                "status": "completed" if conclusion else "in_progress",
                "conclusion": conclusion,
                "output": {"title": None, "summary": summary},
                "app": {"slug": "github-actions" if log else "other"},
            }
        )

    def fail_once(self, method: str, pattern: str, reply: Reply) -> None:
        """Give `reply` to the next request whose path has `pattern` in it."""
        self._faults.append((method, pattern, reply))

    def _clone(self, name: str, source: Path) -> str:
        """Return an address like GitHub's, which the project's git turns into a local folder."""
        bare = self._bare[name] = self._project.outside / f"{name.replace('/', '-')}.git"
        self._project.git("clone", "-q", "--bare", str(source), str(bare))
        address = f"{self.url}/{name}.git"
        self._project.git("config", f"url.{bare.as_uri()}.insteadOf", address)
        return address

    def _stored(self, request: "_Handler") -> Reply:
        if request.headers["Authorization"]:
            return Reply(403, b"The storage host takes no token.")
        return Reply(200, self._logs[request.path])

    def _answer(self, request: "_Handler") -> Reply:
        reply = self._refusal(request) or self._route(request)
        if reply.status == 200 and request.command == "GET":
            etag = f'"{hashlib.sha256(json.dumps(reply.body).encode()).hexdigest()}"'
            unchanged = request.headers["If-None-Match"] == etag
            status, body = (304, b"") if unchanged else (200, reply.body)
            reply = Reply(status, body, {**reply.headers, "ETag": etag})
        self.requests.append((request.command, request.path, reply.status))
        return reply

    def _refusal(self, request: "_Handler") -> Reply | None:
        path, headers = urlsplit(request.path).path, request.headers
        for fault in self._faults:
            if fault[0] == request.command and re.search(fault[1], path):
                self._faults.remove(fault)
                return fault[2]
        if (version := headers["X-GitHub-Api-Version"]) not in (None, *self.versions):
            errors = f"The version {version} is not a supported version."
            return Reply(400, {"message": "Bad Request", "errors": errors})
        anonymous = request.command == "GET" and not headers["Authorization"]
        if not anonymous and headers["Authorization"] != f"Bearer {TOKEN}":
            return Reply(401, {"message": "Bad credentials"})
        if not headers["User-Agent"] or any(re.search(each, path) for each in self.forbidden):
            return Reply(403, {"message": "Resource not accessible by personal access token"})
        return None

    def _route(self, request: "_Handler") -> Reply:
        url = urlsplit(request.path)
        if not (found := re.fullmatch(r"/(?:repos/([^/]+/[^/]+)|repositories/1)(.*)", url.path)):
            return _NOT_FOUND
        name, path = (found[1] or "").lower(), found[2]
        if self.renamed and name == _HOME:
            moved = {"Location": f"{self.url}/repositories/1{path}?{url.query}".rstrip("?")}
            return Reply(301 if request.command == "GET" else 307, {"message": "Moved"}, moved)
        if name not in ("", self.renamed or _HOME):
            return (
                Reply(200, self._repository(name))
                if name in self._bare and not path
                else _NOT_FOUND
            )
        parts = [int(p) if p.isdigit() and len(p) < 20 else p for p in path.split("/")[1:]]
        match request.command, parts:
            case "POST", ["pulls"]:
                return self._open_pull(json.loads(request.body))
            case "POST", ["issues", int(number), "comments"] if number in self.issues:
                said = self.said(json.loads(request.body)["body"], "OWNER")
                said["html_url"] = f"{self.issues[number]['html_url']}#issuecomment-{said['id']}"
                self.comments[number].append(said)
                return Reply(201, said)
            case "PATCH", ["pulls", int(number)] if number in self.pulls:
                self.pulls[number] |= json.loads(request.body)
                return Reply(200, self._pull(number))
            case "GET", ["actions", "jobs", id, "logs"]:
                return Reply(302, b"", {"Location": f"{self._storage.url}/{id}"})
        query = dict(parse_qsl(url.query))
        body = self._read(parts, query) if request.command == "GET" else None
        return _NOT_FOUND if body is None else self._page(path, query, body)

    def _read(self, parts: list[Any], query: dict[str, str]) -> Any:
        match parts:
            case []:
                return self._repository(_HOME)
            case ["issues"]:
                return [each for each in reversed(self.issues.values()) if _selects(query, each)]
            case ["issues", number]:
                return self.issues.get(number)
            case ["issues", number, "comments"] if number in self.issues:
                return self.comments[number]
            case ["pulls"]:
                return self._find_pulls(query)
            case ["pulls", number] if number in self.pulls:
                return self._pull(number)
            case ["pulls", number, "reviews"]:
                return self.reviews[number]
            case ["pulls", number, "comments"]:
                return self.line_comments[number]
            case ["collaborators", login, "permission"]:
                return {"permission": self.permissions.get(login, "read")}
            case ["commits", sha, "check-runs"]:
                return {"check_runs": self.check_runs[sha]}
            case ["commits", sha, "status"]:
                return {"statuses": self.statuses[sha]}
            case ["actions", "runs"]:  # One run for each commit, numbered by its place.
                runs = enumerate(self.check_runs)
                return {"workflow_runs": [{"id": n} for n, sha in runs if sha == query["head_sha"]]}
            case ["actions", "runs", number, "jobs"]:
                jobs = list(self.check_runs.values())[number]
                return {"jobs": [job for job in jobs if job["app"]["slug"] == "github-actions"]}
        return None

    def _repository(self, name: str) -> _Object:
        fields = {"default_branch": "main", "clone_url": f"{self.url}/{name}.git"}
        if name == _HOME:
            return {**fields, "full_name": self.renamed or name, "has_issues": True}
        return {**fields, "full_name": name, "has_issues": False, "parent": self._repository(_HOME)}

    def _page(self, path: str, query: dict[str, str], body: Any) -> Reply:
        key = next((key for key in _LISTS if key in body), None)
        if not isinstance(items := body[key] if key else body, list):
            return Reply(200, body)
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        shown = items[(page - 1) * size : page * size]
        following = f"{self.url}/repositories/1{path}?{urlencode({**query, 'page': page + 1})}"
        headers = {"Link": f'<{following}>; rel="next"'} if page * size < len(items) else {}
        return Reply(200, {key: shown} if key else shown, headers)

    def _source(self, head: str) -> tuple[str, str]:
        """The repository and the branch that `OWNER:BRANCH`, or a bare branch, names."""
        owner, _, branch = head.rpartition(":")
        names = {self._repository(name)["full_name"].partition("/")[0]: name for name in self._bare}
        return (names.get(owner, "") if owner else _HOME), branch

    def _open_pull(self, request: _Object) -> Reply:
        source, branch = self._source(request["head"])
        if not (source and self.tip(branch, source)):
            return _invalid({"field": "head", "code": "invalid"})
        if not self.tip(request["base"]):
            return _invalid({"field": "base", "code": "invalid"})
        if any(p["state"] == "open" and p["head"] == request["head"] for p in self.pulls.values()):
            return _invalid({"message": f"A pull request already exists for {request['head']}."})
        number = self.add_issue(request["title"], request["body"], pull_request={})
        self.pulls[number] = {**request, "state": "open", "merged": False}
        return self.after_opening() or Reply(201, self._pull(number))

    def _pull(self, number: int) -> _Object:
        pull = self.pulls[number]
        source, branch = self._source(pull["head"])
        return {
            **pull,
            "number": number,
            "html_url": f"{self.url}/{self.renamed or _HOME}/pull/{number}",
            "head": {"ref": branch, "sha": self.tip(branch, source)},
            "base": {"ref": pull["base"]},
        }

    def _find_pulls(self, query: dict[str, str]) -> list[_Object]:
        head = query.get("head", "")  # It is ignored without its owner.
        return [
            {key: value for key, value in self._pull(number).items() if key != "merged"}
            for number, pull in reversed(self.pulls.items())
            if query.get("state", "open") in ("all", pull["state"])
            and query.get("base") in (None, pull["base"])
            and (":" not in head or self._source(head) == self._source(pull["head"]))
        ]


def _selects(query: dict[str, str], issue: _Object) -> bool:
    labels = {label["name"] for label in issue["labels"]}
    wanted = set(filter(None, query.get("labels", "").split(",")))
    return wanted <= labels and query.get("state", "open") in ("all", issue["state"])


def _invalid(error: _Object) -> Reply:
    return Reply(422, {"message": "Validation Failed", "errors": [error]})


class _Server(ThreadingHTTPServer):
    def __init__(self, answer: Callable[["_Handler"], Reply]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.url = answer, f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def handle(self) -> None:
        with suppress(ConnectionError):  # A test may kill the client at any moment.
            super().handle()

    def do_GET(self) -> None:
        length = int(self.headers["Content-Length"] or 0)
        self.body = self.rfile.read(length)
        if len(self.body) < length:
            raise ConnectionError("The request was cut off.")
        status, body, headers = self.server.answer(self)
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_PATCH = do_GET

    def log_message(self, *_: object) -> None:
        pass
