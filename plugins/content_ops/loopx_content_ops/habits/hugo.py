"""Hugo serves `post.md` as `post/`, so a page with files must be a bundle: `post/index.md`."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..revisions import Naming
from ..schemas import ContentItem
from .api import Habits, is_index, merged, pretty

_REF = re.compile(r"""(\{\{[<%]\s*(?:rel)?ref\s+(?:path=)?["`]?)([^"`#\s>%]+)""")


class Hugo(Habits):
    static = "static"
    addressed_by = ("slug", "url")

    def command(self, output: Path, *, future: bool) -> list[str]:
        return ["hugo", "--destination", str(output), *(["--buildFuture"] if future else [])]

    @property
    def base_url(self) -> str:
        return self.setting("baseURL")

    def present(self, path: str) -> str:
        folder, suffix = posixpath.dirname(path), posixpath.splitext(path)[1]
        other = (
            f"{folder}{suffix}" if posixpath.basename(path).startswith("index.") else _bundle(path)
        )
        return super().present(path) or super().present(other)

    def target(self, path: str, item: ContentItem, earlier: str) -> str:
        if _is_bundle(path):
            return path
        return _bundle(path) if item.files or self.site.is_file(_bundle(path)) else path

    def file_target(self, file: str, path: str, target: str) -> str:
        folder = posixpath.dirname(path)
        if folder == posixpath.dirname(target) and not _is_leaf(target):
            return file
        below = file.removeprefix(f"{posixpath.splitext(path)[0]}/")
        if below == file:
            below = file.removeprefix(f"{folder}/")
        return posixpath.join(posixpath.dirname(target), below)

    def link_to(self, file: str, target: str) -> str | None:
        return posixpath.relpath(f"/{file}", posixpath.dirname(f"/{target}"))

    def refusals(self, target: str, files: Mapping[str, bytes]) -> Iterator[str]:
        for key in (target, *files):
            if key.endswith(".gotmpl"):
                yield f"Hugo would run {key} as a template"
            elif self.site.folder == self.site.root and not key.startswith("content"):
                yield f"{key} is outside Hugo's content folder"

    def address(self, target: str, item: ContentItem) -> str:
        fields = {name.lower(): value for name, value in item.metadata.items()}
        if url := fields.get("url"):
            return f"/{str(url).lstrip('/')}"
        if re.search("(?i)permalinks|languages|contentDir|uglyURLs", self.configuration):
            return ""
        address = pretty(self.site.from_root(target).partition("/")[2])
        if slug := fields.get("slug"):
            address = posixpath.join(posixpath.dirname(address.rstrip("/")), f"{slug}/")
        return address.lower().replace(" ", "-")

    def redirected(self, item: ContentItem, naming: Naming) -> ContentItem | None:
        if self.flag("disableAliases", default=False):
            return None
        return merged(item, "aliases", naming)

    def following(self, text: str, page: str, old: str, new: str) -> str:
        """`ref` takes a path from the content folder or from the page, or only a name."""
        here, before, after = (self.site.from_root(key) for key in (page, old, new))
        before = pretty(before)

        def follow(found: re.Match[str]) -> str:
            named = pretty(
                found[2].strip("/") if "." in found[2][-9:] else f"{found[2].strip('/')}.md"
            )
            nearby = posixpath.normpath(posixpath.dirname(f"/{here}") + named) + "/"
            if named == "/" or not (nearby == before or before.endswith(named)):
                return found[0]
            # Whatever lies above the name that was given is the content folder, of any language.
            if found[2].startswith("/"):
                return found[1] + "/" + after.removeprefix(before.removesuffix(named)[1:] + "/")
            return found[1] + posixpath.relpath(after, posixpath.dirname(here))

        return _REF.sub(follow, super().following(text, page, old, new))


def _is_leaf(path: str) -> bool:
    return posixpath.basename(path).startswith("index.")


def _is_bundle(path: str) -> bool:
    return is_index(path) and not posixpath.basename(path).lower().startswith("readme")


def _bundle(path: str) -> str:
    """A language stays with the file: `post.fr.md` becomes `post/index.fr.md`."""
    return re.sub(r"(?:\.[a-z]{2}(?:-\w{2,4})?)?\.\w+$", r"/index\g<0>", path)
