"""Works out, from the checkout's remotes, which repository on GitHub a project belongs to."""

import re
from pathlib import Path
from urllib.parse import urlsplit

import attrs

from loopx_core import GitError, Kernel, LoopXError, git

from .client import GitHub
from .settings import REPOSITORY, GitHubSettings
from .values import Route

_ADDRESS = re.compile(
    rf"(?:\w+://(?:[^@/]+@)?([^/:]+)(?::\d+)?/|(?:[^@/]+@)?([^/:]+):/?)({REPOSITORY}?)(?:\.git)?/?"
)


@attrs.frozen
class Repository:
    full_name: str
    default_branch: str
    clone_url: str = ""
    has_issues: bool = True
    parent: "Repository | None" = None


attrs.resolve_types(Repository)


def checkout_of(kernel: Kernel) -> Path:
    if kernel.root is None or not (kernel.root / ".git").exists():
        raise LoopXError("A pull request needs a git repository. Run this in the checkout.")
    return kernel.root


def web_host(settings: GitHubSettings) -> str:
    """The host in the addresses of issues and remotes."""
    return (urlsplit(settings.api_url).hostname or "").removeprefix("api.")


def find_route(kernel: Kernel, settings: GitHubSettings) -> Route:
    """Where this checkout's pull requests go, under the names that GitHub has for them now.

    Unless `repository` is set, that is the remote's own. A fork with no issues of its own, which
    is how GitHub makes one, stands for its parent.
    """
    addresses = _remotes(checkout_of(kernel))
    fetched = addresses.get(f"{settings.remote}.url", "")
    named = settings.repository or _repository_at(fetched, web_host(settings))
    if not named:
        raise LoopXError(
            f"The remote {settings.remote} is not a repository on {web_host(settings)}. "
            "Set github.repository to OWNER/NAME, or github.remote."
        )

    def look_up(name: str) -> Repository:
        return GitHub(kernel, settings.api_url, name).get(Repository, "")

    # The host may be an alias from the owner's SSH configuration.
    pushed = _repository_at(addresses.get(f"{settings.remote}.pushurl", fetched)) or named
    home = look_up(named)
    source = home if pushed.lower() == named.lower() else look_up(pushed)
    if home.parent and not (settings.repository or home.has_issues):
        home = home.parent
    return Route(
        repository=home.full_name,
        target=settings.target or home.default_branch,
        source=source.full_name,
        remote=settings.remote,
    )


def target_remote(repo: Path, github: GitHub, route: Route) -> str:
    """Where git can read the target branch: by a remote if there is one, for its credentials."""
    if route.source == route.repository:
        return route.remote
    for key, address in _remotes(repo).items():
        if key.endswith(".url") and _repository_at(address).lower() == route.repository.lower():
            return key.removesuffix(".url")
    return github.get(Repository, "").clone_url


def _remotes(repo: Path) -> dict[str, str]:
    """Addresses as the owner wrote them, by keys such as `origin.url` and `origin.pushurl`."""
    try:
        listing = git("config", "-z", "--get-regexp", r"^remote\..*\.(push)?url$", cwd=repo)
    except GitError as error:
        if error.exit_code != 1:
            raise
        return {}
    entries = (entry.partition("\n") for entry in reversed(listing.split("\0")) if entry)
    return {key.removeprefix("remote."): address for key, _, address in entries}


def _repository_at(address: str, host: str = "") -> str:
    """The `OWNER/NAME` in a remote's address, if it is on `host` or no host is asked for."""
    if not (found := _ADDRESS.fullmatch(address)):
        return ""
    there = re.sub(r"^(ssh|www)\.", "", (found[1] or found[2]).lower())
    return found[3] if host in ("", there) else ""
