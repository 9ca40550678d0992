"""The site that pages are published into: its files, and which generator builds it.

A *key* is a path from the content folder. It starts with `../` for a file elsewhere in the site,
such as Jekyll's `assets/`. Only a generator's habits make such keys, and never a draft.
"""

import posixpath
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath
from typing import Self

import attrs

from loopx_core import LoopXError

from .generators import Generator
from .trees import SiteTree, is_inside, is_page, text_of

_SCRIPT = ("js", "ts", "mjs", "mts", "cjs")
_HUGO = ("toml", "yaml", "yml", "json")
_CONFIGURATIONS = {
    **{f"mkdocs.{kind}": Generator.MKDOCS for kind in ("yml", "yaml")},
    **{f"hugo.{kind}": Generator.HUGO for kind in _HUGO},
    **{f"config/_default/{n}.{kind}": Generator.HUGO for n in ("hugo", "config") for kind in _HUGO},
    **{f"_config.{kind}": Generator.JEKYLL for kind in ("yml", "yaml", "toml")},
    **{f"docusaurus.config.{kind}": Generator.DOCUSAURUS for kind in _SCRIPT},
    **{f"astro.config.{kind}": Generator.ASTRO for kind in _SCRIPT},
}


@attrs.frozen
class Site:
    """Pages land in `folder` of `tree`. `root`, at or above it, holds the `configuration`."""

    tree: SiteTree
    folder: PurePosixPath
    root: PurePosixPath
    generator: Generator
    configuration: str = ""
    drafts: str = ""
    """A folder of the tree that is no part of the site."""

    @classmethod
    def around(
        cls, tree: SiteTree, folder: str, named: Generator | None = None, drafts: str = ""
    ) -> Self:
        """`named` is the generator that the owner has set, whatever the files suggest."""
        start = PurePosixPath(folder)
        for root in (start, *start.parents):
            known = _CONFIGURATIONS
            # Hugo's older name is too common to mean Hugo anywhere else.
            older = any(tree.is_file(str(root / f"config.{kind}")) for kind in _HUGO)
            in_content = str(start.relative_to(root)).startswith("content")
            if older and (in_content or (start == root and tree.files(f"{root / 'content'}/"))):
                known = known | {f"config.{kind}": Generator.HUGO for kind in _HUGO}
            for name, generator in known.items():
                if named in (None, generator) and tree.is_file(str(root / name)):
                    return cls(tree, start, root, generator, name, drafts)
        return cls(tree, start, start, named or Generator.ANY, "", drafts)

    def path(self, key: str) -> str:
        """A key's path in the tree. Raises `LoopXError` for one that leaves the site."""
        place = PurePosixPath(posixpath.normpath(f"{self.folder}/{key}"))
        inside = place.is_relative_to(self.root) and is_inside(str(place.relative_to(self.root)))
        if not inside:
            raise LoopXError(f"{key!r} would lead outside the site")
        return str(place)

    @property
    def workdir(self) -> PurePosixPath:
        """Where a build runs: beside the configuration, or else at the top of the tree."""
        return self.root if self.configuration else PurePosixPath()

    def key(self, from_root: str) -> str:
        return posixpath.relpath(f"/{self.root / from_root}", f"/{self.folder}")

    def from_root(self, key: str) -> str:
        return posixpath.relpath(f"/{self.folder}/{key}", f"/{self.root}")

    def is_file(self, path: str) -> bool:
        """With `read`, this makes a site a tree of its keys."""
        try:
            return self.tree.is_file(self.path(path))
        except LoopXError:
            return False

    def read(self, path: str) -> bytes:
        return self.tree.read(self.path(path))

    def text(self, key: str) -> str:
        """Empty if there is no such file."""
        return text_of(self.read(key)) if self.is_file(key) else ""

    @cached_property
    def keys(self) -> list[str]:
        """Every file of the site that is not hidden, and that git does not ignore."""
        top = "" if self.root == PurePosixPath() else f"{self.root}/"
        paths = (p for p in self.tree.files() if not p.startswith(f"{self.drafts}/"))
        own = (path.removeprefix(top) for path in paths if path.startswith(top))
        return [self.key(path) for path in own if is_inside(path)]

    def files(self, below: str = "") -> list[str]:
        return [key for key in self.keys if key.startswith(below)]

    def pages(self) -> list[str]:
        return [key for key in self.keys if is_page(key) and self.is_file(key)]

    def find(self, path: str) -> str | None:
        """The site's file for a path from `folder`, or for an address from the site's top."""
        return next((found for found in self._places(path) if self.tree.is_file(found)), None)

    def _places(self, path: str) -> Iterator[str]:
        bases = [self.folder]
        if path.startswith("/"):
            bases += [self.root / "static", self.root / "public", *self.folder.parents]
        for base in bases:
            place = PurePosixPath(posixpath.normpath(f"{base}/{path.lstrip('/')}"))
            if place.is_relative_to(self.root) and ".." not in place.parts:
                yield str(place)
