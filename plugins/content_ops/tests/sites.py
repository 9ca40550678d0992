"""Small sites for the real generators, and a host that serves what they build."""

import os
import shutil
import subprocess
import sys
import threading
from base64 import b64decode
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx

PIXEL = b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
ABOUT = "---\ntitle: About\nlayout: post\n---\n\n## The team\n\nWe are a small shop.\n"
HUGO_PAGE = "<html><title>{{ .Title }}</title><h1>{{ .Title }}</h1>{{ .Content }}%s</html>"
SITES = {
    "hugo": {
        "config.toml": 'baseURL = "https://shop.test/"\nenableGitInfo = true\n'
        'disableKinds = ["taxonomy", "term"]\n',
        "layouts/_default/single.html": HUGO_PAGE % '<a href="/no-such-menu/">Menu</a>',
        "layouts/_default/list.html": HUGO_PAGE
        % "{{ range .RegularPages }}{{ .Content }}{{ end }}",
        "content/about.md": ABOUT,
        "content/_index.md": "---\ntitle: Home\n---\n\nMeet [the team](/about/#the-team).\n",
    },
    "jekyll": {
        "_config.yml": "baseurl: /blog\npermalink: /:year/:title/\n",
        "_layouts/post.html": "<html><title>{{ page.title }}</title>{{ content }}</html>",
        "_posts/2020-01-02-about.md": ABOUT,
        "index.md": "---\n---\n[About]({{site.baseurl}}{% post_url 2020-01-02-about %})\n",
    },
    "mkdocs": {
        "mkdocs.yml": "site_name: Shop\nnav:\n  - Home: index.md  # first\n"
        "  - More:\n    - about.md\nplugins: []\n",
        "docs/about.md": ABOUT,
        "docs/index.md": "# Home\n\nMeet [the team](about.md#the-team).\n",
    },
}
FOLDERS = {"hugo": "content", "jekyll": "_posts", "mkdocs": "docs"}
BUILDS = {
    "hugo": ["hugo", "--noBuildLock", "-d"],
    "jekyll": ["jekyll", "build", "--disable-disk-cache", "-d"],
    "mkdocs": [sys.executable, "-m", "mkdocs", "build", "--strict", "-d"],
}


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Host(ThreadingHTTPServer):
    def __init__(self, generator, source, folder, base=""):
        super().__init__(("127.0.0.1", 0), partial(Quiet, directory=folder))
        self.command, self.source, self.folder = BUILDS[generator], source, f"{folder}{base}"
        self.url = f"http://127.0.0.1:{self.server_port}{base}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def deploy(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        env = os.environ | {"JEKYLL_NO_BUNDLER_REQUIRE": "true"}
        command = [*self.command, self.folder]
        built = subprocess.run(command, cwd=self.source, env=env, capture_output=True, text=True)
        assert built.returncode == 0, built.stdout + built.stderr

    def get(self, address):
        return httpx.get(self.url + address, trust_env=False)
