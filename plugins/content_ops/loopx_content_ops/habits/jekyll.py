"""Jekyll reads a post only under a dated name, and serves no file from beside one."""

import posixpath
import re
import time
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path, PurePosixPath

from ..revisions import Naming
from ..schemas import ContentItem, front_matter_of
from ..trees import is_page
from .api import Habits, merged, pretty

_DATED = re.compile(r"(\d{2,4}-\d{1,2}-\d{1,2})-(.+)")
_DAY = re.compile(r"(\d{4})[-/](\d{1,2})[-/](\d{1,2})")
_MACHINERY = ("_layouts", "_includes", "_plugins", "_data", "_sass", "_site")
# Without its gems installed, a Gemfile would stop the Jekyll that the machine has.
_BUILD = """\
if [ -f Gemfile ] && bundle check >/dev/null 2>&1; then exec bundle exec jekyll build "$@"; fi
JEKYLL_NO_BUNDLER_REQUIRE=true exec jekyll build "$@"
"""


class Jekyll(Habits):
    addressed_by = ("slug", "permalink")

    def command(self, output: Path, *, future: bool) -> list[str]:
        options = ["--destination", str(output), *(["--future"] if future else [])]
        return ["env", "JEKYLL_ENV=production", "sh", "-c", _BUILD, "jekyll", *options]

    @property
    def base_url(self) -> str:
        return f"{self.setting('url').rstrip('/')}/{self.setting('baseurl').strip('/')}"

    def present(self, path: str) -> str:
        if found := super().present(path):
            return found
        folder, name = posixpath.split(path)
        if _DATED.match(name):
            return ""
        folder = folder if self._is_post(path) else posixpath.join(folder, "_posts")
        return self._posts.get(posixpath.join(folder, posixpath.splitext(name)[0]), "")

    def target(self, path: str, item: ContentItem, earlier: str) -> str:
        folder, name = posixpath.split(path)
        present = self.present(path)
        if not self._is_post(path):
            in_collection = self.site.from_root(path).startswith("_")
            meant = item.metadata.get("layout") == "post" or _DATED.match(name)
            if in_collection or present == path or not (meant or self._is_post(present)):
                return path
            folder = posixpath.join(folder, "_posts")
        if _DATED.match(name):
            return posixpath.join(folder, name)
        return posixpath.join(folder, f"{_day(item, present, earlier)}-{name}")

    def file_target(self, file: str, path: str, target: str) -> str:
        name = posixpath.splitext(posixpath.basename(path))[0]
        below = file.removeprefix(f"{posixpath.dirname(path)}/")
        served = "/".join(part.lstrip("_#~") or "file" for part in f"{name}/{below}".split("/"))
        return self.site.key(f"assets/{served}")

    def link_to(self, file: str, target: str) -> str | None:
        return "{{site.baseurl}}/" + self.site.from_root(file)

    def completed(self, item: ContentItem, target: str) -> ContentItem:
        """A page with no front matter is not rendered, and one with no layout has no frame."""
        live = self.site.text(target)
        if live and not live.startswith("---"):
            return item  # A plugin renders it, as on GitHub Pages.
        fields: dict[str, str] = {} if front_matter_of(item).format else {"title": item.title}
        if "layout" not in item.metadata and (layout := self._usual_layout(target)):
            fields["layout"] = layout
        return item.with_metadata(fields)

    def refusals(self, target: str, files: Mapping[str, bytes]) -> Iterator[str]:
        if (top := self.site.from_root(target).partition("/")[0]) in _MACHINERY:
            yield f"{top}/ is not one of Jekyll's content folders"
        for key, data in files.items():
            if data.startswith(b"---"):
                yield f"{key} starts as front matter does, so Jekyll would run it as a page"

    def warnings(self) -> Iterator[str]:
        site, excluded = self.site, self.settings.get("exclude")
        drafts = PurePosixPath(site.drafts)
        if not (site.drafts and drafts.is_relative_to(site.root)):
            return
        path = drafts.relative_to(site.root)
        patterns = excluded if isinstance(excluded, list) else [excluded]
        is_excluded = any(path.is_relative_to(str(each).strip("/*")) for each in patterns if each)
        if not (is_excluded or any(part.startswith("_") for part in path.parts)):
            advice = 'Set content_ops.drafts = "_drafts".'
            yield f"Jekyll would serve what you commit in {drafts}/. {advice}"

    def address(self, target: str, item: ContentItem) -> str:
        permalink, path = str(item.metadata.get("permalink") or ""), self.site.from_root(target)
        if permalink:
            return "" if ":" in permalink else f"/{permalink.lstrip('/')}"
        if "permalink" in self.configuration or path.startswith("_") or self._is_post(target):
            return ""
        return "/" if pretty(path) == "/" else f"/{posixpath.splitext(path)[0]}.html"

    def redirected(self, item: ContentItem, naming: Naming) -> ContentItem | None:
        has_plugin = re.search(r"(?m)^[^#\n]*jekyll-redirect-from", self.configuration)
        return merged(item, "redirect_from", naming) if has_plugin else None

    def following(self, text: str, page: str, old: str, new: str) -> str:
        before, after = self.site.from_root(old), self.site.from_root(new)
        post, moved = (posixpath.splitext(p.partition("_posts/")[2])[0] for p in (before, after))
        for tag, name, renamed in (("link", before, after), ("post_url", post, moved)):
            if name:
                pattern = rf"(\{{%-?\s*{tag}\s+/?){re.escape(name)}(?=\s*-?%\}})"
                text = re.sub(pattern, r"\g<1>" + renamed.replace("\\", r"\\"), text)
        return super().following(text, page, old, new)

    def _is_post(self, key: str) -> bool:
        return bool(key) and "_posts" in self.site.from_root(key).split("/")

    @cached_property
    def _posts(self) -> dict[str, str]:
        """The latest post of each name, by its path without the date and the suffix."""
        posts = {}
        for key in sorted(filter(self._is_post, filter(is_page, self.site.keys))):
            folder, name = posixpath.split(posixpath.splitext(key)[0])
            if dated := _DATED.match(name):
                posts[posixpath.join(folder, dated[2])] = key
        return posts

    def _usual_layout(self, target: str) -> str:
        """The layout that the page has now or, if it is new, that the latest one beside it has."""
        folder = posixpath.dirname(target)
        beside = (k for k in self.site.keys if is_page(k) and posixpath.dirname(k) == folder)
        others = [
            key
            for key in beside
            if not posixpath.basename(key).lower().startswith(("index.", "readme."))
        ]
        model = target if self.site.is_file(target) else max(others, default="")
        front = self.site.text(model).partition("\n---")[0] if model else ""
        found = re.search(r"""(?m)^layout:[ \t]*["']?([\w./-]+)""", front)
        return found[1] if found else ""


def _day(item: ContentItem, *names: str) -> str:
    """A post that is out keeps its name. Else its `date` decides, or the day it was first read."""
    present, earlier = (_DATED.match(posixpath.basename(name)) for name in names)
    if present:
        return present[1]
    for key in ("date", "publish_at"):
        if day := _DAY.match(str(item.metadata.get(key, ""))):
            return f"{day[1]}-{day[2]:0>2}-{day[3]:0>2}"
    # The earlier of the two, so that the post is not in the future where the site is built.
    today = min(time.strftime("%Y-%m-%d"), time.strftime("%Y-%m-%d", time.gmtime()))
    return earlier[1] if earlier else today
