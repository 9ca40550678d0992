"""The `[content_ops]` settings, and the manifest that all of this package's plugins share."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import attrs

from loopx_core import JSON, Duration, Manifest, State

from . import NAME as NAME
from .generators import Generator
from .overruling import OVERRULINGS
from .revisions import ITEMS, PAST
from .trees import is_inside

NO_BUILD = "none"
SECRET = "LOOPX_CONTENT_SECRET"

_PLACEHOLDERS = (
    r"\b(?:TODO|TBD|FIXME|XXX|PLACEHOLDER)\b",
    r"(?i)\blorem ipsum\b",
    r"(?i)\[(?:insert|your|add) [^\[\]\n]{1,80}\](?![(\[:])",
    r"\{\{ *[A-Z][A-Z_]{1,40} *\}\}",
)


def plain_folder(folder: str) -> str:
    """`./docs/` as `docs`, and `.` as nothing."""
    return "" if folder == "." else folder.removeprefix("./").rstrip("/")


def _require_apart(site: PurePosixPath, drafts: PurePosixPath) -> None:
    if site.is_relative_to(drafts):
        raise ValueError("folder must be outside drafts, or what is published would be a draft.")
    # Jekyll's site is often the whole repository, and leaves out what starts with `_`.
    if drafts.is_relative_to(site) and not str(drafts.relative_to(site)).startswith("_"):
        raise ValueError(
            "drafts must be outside folder, or the site would show them unapproved. "
            'With Jekyll, set drafts = "_drafts".'
        )


@attrs.frozen(kw_only=True)
class ContentSettings:
    """The README describes each."""

    drafts: str = attrs.field(default="drafts", converter=plain_folder)
    required: tuple[str, ...] = ()
    placeholders: tuple[str, ...] = _PLACEHOLDERS
    allow: tuple[str, ...] = ()
    front_matter: Mapping[str, JSON] = attrs.field(factory=dict)
    generator: Generator | None = None
    build: str = ""
    output: str = ""
    build_network: bool = False
    build_timeout: Duration = Duration(600)
    navigation: bool = True
    site_url: str = ""
    pull_request: bool = False
    folder: str = ""
    branch: str = ""
    remote: str = ""
    repository: str = ""
    command: str = ""
    read_command: str = ""
    webhook: str = ""
    read_url: str = ""
    idempotent: bool = False
    timeout: Duration = Duration(120)
    auto_publish: bool = False
    verify_every: Duration = Duration(86400)

    def __attrs_post_init__(self) -> None:
        if not is_inside(self.drafts):
            raise ValueError(f"drafts must be a folder inside the project, not {self.drafts!r}.")
        if sum(map(bool, (self.folder or self.branch, self.command, self.webhook))) > 1:
            raise ValueError("set only one of folder (or branch), command and webhook.")
        if (self.remote or self.repository) and not self.branch:
            raise ValueError("remote and repository need a branch.")
        if self.pull_request and (self.branch or self.command or self.webhook):
            raise ValueError("pull_request goes with folder alone. Its branch is github.target.")
        if self.output and not all(
            part not in ("", ".", "..") for part in plain_folder(self.output).split("/")
        ):
            raise ValueError(f"output must be a folder inside the site, not {self.output!r}.")
        if (self.branch or self.pull_request) and not is_inside(plain_folder(self.folder) or "top"):
            raise ValueError(f"folder must be inside the branch, not {self.folder!r}.")
        if self.folder and not self.branch:
            _require_apart(PurePosixPath(self.folder), PurePosixPath(self.drafts))
        for name in ("webhook", "read_url", "site_url"):
            if not re.match("https?://|$", getattr(self, name), re.IGNORECASE):
                raise ValueError(f"{name} must start with https:// or http://.")
        for pattern in self.placeholders:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression: {error}.") from None

    @property
    def target(self) -> str:
        """Where pages go, in words for the owner. Empty if nothing is set."""
        if self.pull_request:
            return f"the folder {self.folder or '.'} by a pull request"
        if self.branch:
            return f"the branch {self.branch}" + (f" of {self.remote}" if self.remote else "")
        if self.folder:
            return f"the folder {self.folder}"
        return "your command" if self.command else "your webhook" if self.webhook else ""


MANIFEST = Manifest(
    api_version=1,
    summary="Take an agent's draft to an approved, published and verified page.",
    settings=ContentSettings,
    presets={
        "content": {
            f"plugins.{NAME}": True,
            f"{NAME}.auto_publish": True,
            "check": "loopx content check",
        }
    },
    secrets=(SECRET,),
    records=(ITEMS, PAST, OVERRULINGS),
)


def settings_for(state: State, goal: str | None = None) -> ContentSettings:
    settings = state.settings(goal)
    own = settings.table(NAME, ContentSettings)
    if "drafts" in settings.tables.get(NAME, {}) or not (state.root and _is_jekyll(state.root)):
        return own
    # Jekyll serves every other folder of the project, and so would show unapproved pages.
    return attrs.evolve(own, drafts="_drafts")


def _is_jekyll(project: Path) -> bool:
    return any((project / f"_config.{kind}").is_file() for kind in ("yml", "yaml", "toml"))
