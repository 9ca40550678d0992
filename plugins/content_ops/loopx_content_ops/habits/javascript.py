"""Docusaurus and Astro. Both read MDX, and the owner names the command that builds them."""

import posixpath
import re
from collections.abc import Iterator, Mapping

from ..schemas import ContentItem
from .api import Habits, pretty

_CODE = (".js", ".jsx", ".mjs", ".ts", ".tsx", ".astro")


class _Bundled(Habits):
    addressed_by = ("slug",)

    def refusals(self, target: str, files: Mapping[str, bytes]) -> Iterator[str]:
        for key in files:
            if key.endswith(_CODE) and self.site.from_root(key).startswith("src/"):
                yield f"{key} would become part of the site's own code"


class Docusaurus(_Bundled):
    static = "static"

    @property
    def base_url(self) -> str:
        return f"{self.setting('url').rstrip('/')}/{self.setting('baseUrl').strip('/')}"

    def address(self, target: str, item: ContentItem) -> str:
        top, _, path = self.site.from_root(target).partition("/")
        slug = str(item.metadata.get("slug") or item.metadata.get("id") or "")
        if "routeBasePath" in self.configuration or top not in ("docs", "blog"):
            return ""
        if top == "blog":
            dated = re.sub(r"(\d{4})-(\d\d)-(\d\d)-", r"\1/\2/\3/", pretty(path))
            return f"/blog/{slug.strip('/')}/" if slug else f"/blog{dated}"
        address = re.sub(r"/\d+[-_.](?=\D)", "/", pretty(path))  # A number only gives the order.
        if slug:
            address = posixpath.join(posixpath.dirname(address.rstrip("/")), f"{slug.rstrip('/')}/")
        return f"/docs{address}"


class Astro(_Bundled):
    static = "public"

    @property
    def base_url(self) -> str:
        return f"{self.setting('site').rstrip('/')}/{self.setting('base').strip('/')}"

    def address(self, target: str, item: ContentItem) -> str:
        """Any collection but Starlight's is routed by the site's own code."""
        path, slug = self.site.from_root(target), str(item.metadata.get("slug") or "").strip("/")
        if path.startswith("src/pages/"):
            return pretty(path.removeprefix("src/pages/"))
        if path.startswith("src/content/docs/") and "starlight" in self.configuration:
            return f"/{slug}/" if slug else pretty(path.removeprefix("src/content/docs/")).lower()
        return ""
