import pytest
from loopx_github.testing import TOKEN, GitHubStandIn

from .shop import FILES


@pytest.fixture
def shop(project):
    """A small repository with a real bug, as the current folder."""
    project.commit(FILES, "Add the cart")
    return project


@pytest.fixture
def github(shop, monkeypatch):
    """A stand-in for GitHub that `shop` is set to use, with a bare repository as `origin`."""
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with GitHubStandIn(shop) as standin:
        yield standin
