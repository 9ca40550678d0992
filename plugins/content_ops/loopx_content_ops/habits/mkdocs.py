"""MkDocs lists its pages under `nav`. A page that is not listed there is in no menu."""

import json
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from ..schemas import ContentItem
from .api import Habits, is_index, pretty

_NAV = re.compile(
    r"""(?m)^\ufeff?["']?nav["']?[ \t]*:[ \t]*(?:#.*)?\r?\n"""
    r"((?:(?:[ \t#].*|-(?!--).*)?(?:\r?\n|\Z))*)"
)
_ENTRY = re.compile(
    r"""([ ]*)- +(?:.*: +)?["']?(?P<path>[^"':#\r\n]*?[^"':#\s])["']?\s*(?:#.*)?$"""
)
_HEADER = re.compile(r"([ ]*)- +.*:\s*$")


class MkDocs(Habits):
    @property
    def static(self) -> str:  # type: ignore[override]
        return self.setting("docs_dir").strip("/") or "docs"

    def command(self, output: Path, *, future: bool) -> list[str]:
        configuration = self.site.configuration or "mkdocs.yml"
        return ["mkdocs", "build", "--config-file", configuration, "--site-dir", str(output)]

    @property
    def base_url(self) -> str:
        return self.setting("site_url")

    def warnings(self) -> Iterator[str]:
        nav = _NAV.search(self.configuration)
        if self.settings.get("nav") is not None and not (nav and re.search(r"(?m)^ *- ", nav[1])):
            yield "LoopX cannot edit this `nav`. Write each entry on a line that starts with `- `."

    def address(self, target: str, item: ContentItem) -> str:
        path = self._in_docs(target)
        if not self.flag("use_directory_urls", default=True) and not is_index(path):
            return f"/{posixpath.splitext(path)[0]}.html"
        return pretty(path)

    def listed(self, old: str, new: str, title: str) -> dict[str, str]:
        """Edits lines, since the file may hold tags that only MkDocs can load."""
        text = self.configuration
        is_outside = self._in_docs(new or old).startswith("../")
        if old == new or is_outside or not (nav := _NAV.search(text)):
            return {}
        body = nav[1].removesuffix("\n")
        lines = body.split("\n")  # Each keeps its carriage return, if it has one.
        before, after = (key and self._in_docs(key) for key in (old, new))
        if not old:
            _add(lines, after, title)
        elif new:
            lines = [_moved(line, before, after) for line in lines]
        else:
            _remove(lines, before)
        edited = text[: nav.start(1)] + "\n".join(lines) + text[nav.start(1) + len(body) :]
        return {} if edited == text else {self.site.key(self.site.configuration): edited}

    def _in_docs(self, key: str) -> str:
        return posixpath.relpath(self.site.from_root(key), self.static)


def _path(line: str) -> str:
    entry = _ENTRY.match(line)
    return entry["path"].removeprefix("./") if entry else ""


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _moved(line: str, old: str, new: str) -> str:
    entry = _ENTRY.match(line)
    if entry is None or _path(line) != old:
        return line
    return line[: entry.start("path")] + new + line[entry.end("path") :]


def _add(lines: list[str], path: str, title: str) -> None:
    """After the last page of its folder, or else at the end."""
    paths = [_path(line) for line in lines]
    # A folder or a wildcard is expanded by a plugin, which then lists the page by itself.
    expanded = (p.partition("*")[0] for p in paths if p.endswith("/") or "*" in p or p == "...")
    if path in paths or any(path.startswith(p.strip(".")) for p in expanded):
        return
    items = [at for at, line in enumerate(lines) if line.lstrip().startswith("- ")]
    if not items:
        return
    folder = posixpath.dirname(path)
    beside = [at for at in items if folder and posixpath.dirname(paths[at]) == folder]
    after, like = (beside[-1], beside[-1]) if beside else (items[-1], items[0])
    name, file = (json.dumps(text, ensure_ascii=False) for text in (title, path))
    end = "\r" if lines[after].endswith("\r") else ""
    lines.insert(after + 1, f"{' ' * _depth(lines[like])}- {name}: {file}{end}")


def _remove(lines: list[str], path: str) -> None:
    """A section that is left empty goes too, since MkDocs refuses one."""
    for at in reversed([at for at, line in enumerate(lines) if _path(line) == path]):
        del lines[at]
        while at and _HEADER.match(lines[at - 1]):
            below = next((line for line in lines[at:] if line.lstrip().startswith("- ")), "")
            if below and _depth(below) > _depth(lines[at - 1]):
                break
            at -= 1
            del lines[at]
