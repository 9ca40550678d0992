import pytest

from .shop import FILES
from .standin import TOKEN, GitHubStandIn


@pytest.fixture
def shop(project):
    """A small repository with a real bug, as the current folder."""
    project.commit(FILES, "Add the cart")
    return project


@pytest.fixture
def github(shop, monkeypatch):
    """A stand-in for GitHub that `shop` is set to use, with a bare repository as `origin`."""
    bare = shop.outside / "origin.git"
    standin = GitHubStandIn(bare)
    settings = f'[issue_fix]\napi_url = "{standin.url}"\nrepository = "acme/shop"\n'
    shop.commit({"loopx.toml": settings}, "Set LoopX up")
    shop.git("clone", "-q", "--bare", ".", str(bare))
    shop.git("remote", "add", "origin", str(bare))
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield standin
    standin.close()
