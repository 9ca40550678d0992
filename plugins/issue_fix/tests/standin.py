"""GitHub's REST API on loopback, for one repository whose git side is a local bare one."""

import hashlib
import json
import re
import subprocess
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN = "stand-in-token"
NOT_FOUND = (404, {"message": "Not Found"})


class GitHubStandIn:
    """`faults` holds (method, path pattern, status, headers, body), each served once."""

    def __init__(self, bare):
        self.bare = bare
        self.issues, self.pulls = {}, {}
        self.comments, self.reviews = defaultdict(list), defaultdict(list)
        self.line_comments = defaultdict(list)
        self.check_runs, self.statuses = defaultdict(list), defaultdict(list)
        self.requests, self.faults = [], []
        self.after_opening = lambda: None
        self._ids = count(1000)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.github = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def add_issue(self, title, body, labels=(), **more):
        number = len(self.issues) + 1
        self.issues[number] = {
            **self.said(body, "NONE"),
            "number": number,
            "title": title,
            "state": "open",
            "labels": [{"name": label} for label in labels],
            "html_url": f"{self.url}/acme/shop/issues/{number}",
            **more,
        }
        return number

    def said(self, body, association="COLLABORATOR", **more):
        user = {"login": association.lower(), "type": "User"}
        fields = {"body": body, "user": user, "author_association": association}
        return {"id": next(self._ids), **fields, **more}

    def add_check(self, sha, name, conclusion, summary=None):
        status = "completed" if conclusion else "in_progress"
        run = {"id": next(self._ids), "name": name, "status": status, "conclusion": conclusion}
        self.check_runs[sha].append({**run, "output": {"title": None, "summary": summary}})

    def tip(self, branch):
        command = ["git", "rev-parse", "-q", "--verify", f"refs/heads/{branch}"]
        return subprocess.run(command, cwd=self.bare, capture_output=True, text=True).stdout.strip()

    def get(self, path, query):
        match [int(part) if part.isdigit() else part for part in path.split("/")[1:]]:
            case []:
                return 200, {"full_name": "acme/shop", "default_branch": "main"}
            case ["issues"]:
                return 200, [i for i in reversed(self.issues.values()) if _selects(query, i)]
            case ["issues", number] if number in self.issues:
                return 200, self.issues[number]
            case ["issues", number, "comments"] if number in self.issues:
                return 200, self.comments[number]
            case ["pulls"]:
                return 200, self._find_pulls(query)
            case ["pulls", number] if number in self.pulls:
                return 200, self._pull(number)
            case ["pulls", number, "reviews"]:
                return 200, self.reviews[number]
            case ["pulls", number, "comments"]:
                return 200, self.line_comments[number]
            case ["commits", sha, "check-runs"]:
                runs = self.check_runs[sha]
                return 200, {"total_count": len(runs), "check_runs": runs}
            case ["commits", sha, "status"]:
                states = {status["state"] for status in self.statuses[sha]} or {"pending"}
                state = "failure" if states & {"error", "failure"} else min(states)
                return 200, {"state": state, "statuses": self.statuses[sha]}
        return NOT_FOUND

    def open_pull(self, request):
        for field in ("head", "base"):
            if not self.tip(request[field]):
                return _invalid({"field": field, "code": "invalid"})
        if self._find_pulls({"head": f"acme:{request['head']}"}):
            return _invalid({"message": f"A pull request already exists for {request['head']}."})
        number = self.add_issue(request["title"], request["body"], pull_request={})
        self.pulls[number] = {**request, "state": "open", "merged": False}
        return self.after_opening() or (201, self._pull(number))

    def _pull(self, number):
        pull = self.pulls[number]
        return {
            **pull,
            "number": number,
            "html_url": f"{self.url}/acme/shop/pull/{number}",
            "head": {"ref": pull["head"], "sha": self.tip(pull["head"])},
            "base": {"ref": pull["base"]},
        }

    def _find_pulls(self, query):
        _, colon, branch = query.get("head", "").partition(":")  # Ignored without its owner.
        return [
            {key: value for key, value in self._pull(number).items() if key != "merged"}
            for number, pull in reversed(self.pulls.items())
            if query.get("state", "open") in ("all", pull["state"])
            and (not colon or pull["head"] == branch)
        ]


def _selects(query, issue):
    labels = {label["name"] for label in issue["labels"]}
    wanted = set(filter(None, query.get("labels", "").split(",")))
    return wanted <= labels and query.get("state", "open") in ("all", issue["state"])


def _invalid(error):
    return 422, {"message": "Validation Failed", "errors": [error]}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body, headers = self._answer(self.server.github)
        data = json.dumps(body).encode()
        headers["ETag"] = f'"{hashlib.sha256(data).hexdigest()}"'
        if status == 200 and self.headers["If-None-Match"] == headers["ETag"]:
            status, data = 304, b""
        self.server.github.requests.append((self.command, self.path, status))
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass

    def _answer(self, github):
        sent = self.rfile.read(int(self.headers["Content-Length"] or 0))
        url = urlsplit(self.path)
        for fault in github.faults:
            method, pattern, status, headers, body = fault
            if method == self.command and re.search(pattern, url.path):
                github.faults.remove(fault)
                return status, body, dict(headers)
        if not self.headers["User-Agent"] or self.headers["X-GitHub-Api-Version"] != "2026-03-10":
            return 400, {"message": "Bad headers"}, {}
        anonymous = self.command == "GET" and not self.headers["Authorization"]
        if not anonymous and self.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"message": "Bad credentials"}, {}
        route = re.fullmatch(r"/(?:repos/acme/shop|repositories/1)(/.*|)", url.path, re.IGNORECASE)
        if not route:
            return *NOT_FOUND, {}
        if (self.command, route[1]) == ("POST", "/pulls"):
            return *github.open_pull(json.loads(sent)), {}
        query = dict(parse_qsl(url.query))
        status, body = github.get(route[1], query)
        return status, *self._page(github, route[1], query, body)

    def _page(self, github, path, query, body):
        key = next((key for key in ("check_runs", "statuses") if key in body), None)
        items = body[key] if key else body
        if not isinstance(items, list):
            return body, {}
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        shown = items[(page - 1) * size : page * size]
        following = f"{github.url}/repositories/1{path}?{urlencode({**query, 'page': page + 1})}"
        headers = {"Link": f'<{following}>; rel="next"'} if page * size < len(items) else {}
        return {**body, key: shown} if key else shown, headers
