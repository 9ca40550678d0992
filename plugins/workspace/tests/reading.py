"""Ways to read the routes, a page and the README."""

import re
from html import unescape
from html.parser import HTMLParser
from pathlib import Path

from loopx_workspace import views

ENDPOINTS = [endpoint for pages in views.ALL for endpoint in pages._endpoints]
README, PAGES = (
    (Path(__file__).parents[1] / name).read_text() for name in ("README.md", "PAGES.md")
)


def example(language, having):
    blocks = re.findall(rf"```{language}\n(.*?)```", README + PAGES, re.S)
    return next(block for block in blocks if having in block)


def paths(kernel, method, evidence="e2"):
    """A real address for every route."""
    ids = {"project": kernel.project_id, "goal": "ship", "todo": "t1", "gate": "g1"}
    ids |= {"turn": "turn-1", "id": evidence, "action": "cancel", "number": "1", "steer": "0"}
    return {
        re.sub(r"\{(\w+)\S*?\}", lambda found: ids[found[1]], endpoint.path): endpoint.access
        for endpoint in ENDPOINTS
        if endpoint.method == method
    }


class Elements(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


def words(response):
    main = response.text.partition("<main")[2]
    return " ".join(unescape(re.sub("<[^>]*>", " ", main)).split())
