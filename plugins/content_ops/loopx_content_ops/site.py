"""The site that pages are published into, as far as links and anchors need it."""

import posixpath
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Self

import attrs

from .generators import Generator
from .trees import Tree

_CONFIGURATIONS = {
    "mkdocs.yml": Generator.MKDOCS,
    "mkdocs.yaml": Generator.MKDOCS,
    "hugo.toml": Generator.HUGO,
    "hugo.yaml": Generator.HUGO,
    "hugo.json": Generator.HUGO,
    "_config.yml": Generator.JEKYLL,
    "_config.yaml": Generator.JEKYLL,
}


@attrs.frozen
class Site:
    """Pages land in `folder` of `tree`. `root`, at or above it, holds the configuration."""

    tree: Tree
    folder: PurePosixPath
    root: PurePosixPath
    generator: Generator

    @classmethod
    def around(cls, tree: Tree, folder: str) -> Self:
        start = PurePosixPath(folder)
        for root in (start, *start.parents):
            for name, generator in _CONFIGURATIONS.items():
                if tree.is_file(str(root / name)):
                    return cls(tree, start, root, generator)
            # Hugo's older name is too common to mean Hugo anywhere else.
            if start.is_relative_to(root / "content") and tree.is_file(str(root / "config.toml")):
                return cls(tree, start, root, Generator.HUGO)
        return cls(tree, start, start, Generator.ANY)

    def find(self, path: str) -> str | None:
        """The site's file for a path from `folder`, or for an address from the site's top."""
        return next((found for found in self._places(path) if self.tree.is_file(found)), None)

    def _places(self, path: str) -> Iterator[str]:
        bases = [self.folder]
        if path.startswith("/"):
            bases += [self.root / "static", *self.folder.parents]
        for base in bases:
            place = PurePosixPath(posixpath.normpath(f"{base}/{path.lstrip('/')}"))
            if place.is_relative_to(self.root) and ".." not in place.parts:
                yield str(place)
