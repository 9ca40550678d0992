"""Git directories of LoopX's own making, in which git behaves as it does for the owner."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path

from loopx_core.system.checkout import Checkout
from loopx_core.system.files import write_atomically

# What decides how files are stored, checked out, compared and merged, and who commits them.
_CONTENT = re.compile(
    r"(filter|diff|merge|apply|i18n)\..*|user\.(name|email)|core\.(autocrlf|eol|whitespace"
    r"|attributesfile|excludesfile|checkroundtripencoding|ignorecase|precomposeunicode)"
    r"|lfs\.(fetchinclude|fetchexclude|skipdownloaderrors|extension\..*)|[\w-]*crypt\..*"
)
# What it takes to reach the owner's remotes. It can hold credentials, so no agent gets it.
_NETWORK = re.compile(
    r"(remote|url|http|credential|protocol|ssh)\..*|lfs\.(?!storage$).*|core\.(sshcommand|gitproxy)"
)
_FILTER = re.compile(r"filter\..*\.(clean|smudge|process)")
# These run no file of the work tree, and look at the one that they are called in.
_SELF_CONTAINED = re.compile(r'"?(/[^"]*/)?git[- ](lfs|crypt)"? [\w %=-]*')
_PATHS = ("core.attributesfile", "core.excludesfile")
_FIXED = {
    "core.bare": "false",
    "core.safecrlf": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "commit.gpgsign": "false",
    "tag.gpgsign": "false",
}
# Any other folder in `.git` is a tool's, such as git-crypt's keys, and its filter looks there.
_GITS_OWN = re.compile(
    r"objects|refs|reftable|logs|hooks|info|branches|remotes|worktrees|modules|lfs|rr-cache"
    r"|rebase-.*|sequencer|fsmonitor.*|loopx.*|.*_WORKTREE"
)


def lay_out(
    folder: Path,
    owner: Checkout,
    *,
    for_agent: bool = False,
    config: Mapping[str, str] | None = None,
    excludes: Iterable[str] = (),
) -> None:
    """Make `folder` a git directory, or bring it up to date. The caller gives it its objects.

    `config` and `excludes` add to the owner's settings and ignore rules.
    """
    settings = [
        (name, _value(owner, name, v)) for name, v in owner.config if _CONTENT.fullmatch(name)
    ]
    if for_agent:
        settings += promisor_settings(owner)
    else:
        settings = [(name, _in_checkout(owner, name, value)) for name, value in settings]
        settings += [(name, value) for name, value in owner.config if _NETWORK.fullmatch(name)]
    if objects := owner.setting("extensions.objectformat"):
        settings += [("core.repositoryformatversion", "1"), ("extensions.objectformat", objects)]
    settings += [*_FIXED.items(), *(config or {}).items()]
    (folder / "refs" / "heads").mkdir(parents=True, exist_ok=True)
    write_if_changed(folder / "HEAD", b"ref: refs/heads/work\n")
    write_if_changed(folder / "config", config_text(settings))
    write_if_changed(folder / "info" / "attributes", owner.info("attributes"))
    own_rules = os.fsencode("\n".join(["", *excludes, ""]))
    write_if_changed(folder / "info" / "exclude", owner.info("exclude") + own_rules)
    for source in (owner.common_dir, owner.git_dir) if owner.has_git else ():
        for tool in source.iterdir():
            if not _GITS_OWN.fullmatch(tool.name) and tool.is_dir():
                point(folder / tool.name, tool)


def promisor_settings(owner: Checkout) -> list[tuple[str, str]]:
    """What lets a repository fetch the objects that a partial clone lacks, and push nothing."""
    settings = []
    for remote in owner.promisors:
        section = f"remote.promisor-{remote}"
        settings += [(f"{section}.url", owner.remote_url(remote)), (f"{section}.promisor", "true")]
        settings += [(f"{section}.pushurl", os.devnull)]
        settings += [(f"{section}.partialclonefilter", "blob:none")]
    return settings


def config_text(settings: Iterable[tuple[str, str]]) -> bytes:
    lines = []
    for name, value in settings:
        section, _, rest = name.partition(".")
        subsection, dot, key = rest.rpartition(".")
        lines.append(f"[{section} {_quoted(subsection)}]" if dot else f"[{section}]")
        lines.append(f"\t{key} = {_quoted(value)}")
    return os.fsencode("\n".join([*lines, ""]))


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _value(owner: Checkout, name: str, value: str) -> str:
    return str(owner.root / Path(value).expanduser()) if name in _PATHS and value else value


def _in_checkout(owner: Checkout, name: str, command: str) -> str:
    """A filter starts in the owner's folder. In a workdir it could run a script of the agent's."""
    if not (command and _FILTER.fullmatch(name)) or _SELF_CONTAINED.fullmatch(command):
        return command
    folder = shlex.quote(str(owner.root))
    if not name.endswith(".process"):  # There git replaces %f, and takes %% for %.
        folder = folder.replace("%", "%%")
    return f"cd {folder} || exit; {command}"


def write_if_changed(path: Path, content: bytes) -> None:
    if not path.exists() or path.read_bytes() != content:
        write_atomically(path, content, durable=False)


def point(link: Path, target: Path) -> None:
    """Make a symbolic link, in place of one that leads elsewhere."""
    if link.is_symlink() and link.readlink() == target:
        return
    link.parent.mkdir(parents=True, exist_ok=True)
    draft = link.with_name(f".{link.name}-{os.urandom(4).hex()}")
    draft.symlink_to(target)
    draft.replace(link)
