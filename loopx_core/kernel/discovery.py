"""Finding installed plugins without importing them."""

import os
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple


class EntryPoint(NamedTuple):
    """An entry point in a group whose name starts with `loopx.`."""

    group: str
    name: str
    target: str
    metadata: str

    def load(self) -> Any:
        module, _, attributes = self.target.partition("[")[0].strip().partition(":")
        loaded = import_module(module.strip())
        for attribute in filter(None, attributes.strip().split(".")):
            loaded = getattr(loaded, attribute)
        return loaded

    def distribution(self) -> tuple[str, str]:
        """The name and version of the distribution that has it."""
        path = Path(self.metadata, "PKG-INFO" if self.metadata.endswith("egg-info") else "METADATA")
        head = path.read_text("utf-8", "replace").partition("\n\n")[0] if self.metadata else ""
        fields = dict(line.partition(": ")[::2] for line in head.splitlines())
        return fields.get("Name", ""), fields.get("Version", "")


def entry_points() -> list[EntryPoint]:
    """Every installed entry point of LoopX's, sorted.

    This reads `entry_points.txt` itself. Importing importlib.metadata and letting it parse every
    distribution would add about a third to the time of each command.
    """
    found: dict[tuple[str, str], EntryPoint] = {}
    for folder in sys.path:
        try:
            names = os.listdir(folder or ".")  # noqa: PTH208
        except OSError:
            continue
        for name in sorted(name for name in names if name.endswith((".dist-info", ".egg-info"))):
            for point in _declared(f"{folder or '.'}/{name}"):
                found.setdefault(point[:2], point)
    return sorted(found.values())


def _declared(metadata: str) -> Iterator[EntryPoint]:
    try:
        with open(f"{metadata}/entry_points.txt", "rb") as file:  # noqa: PTH123
            content = file.read()
    except OSError:
        return
    if b"[loopx." not in content:
        return
    group = ""
    for line in map(str.strip, content.decode().splitlines()):
        if line.startswith("["):
            group = line.strip("[]")
        elif "=" in line and group.startswith("loopx.") and not line.startswith("#"):
            name, _, target = line.partition("=")
            yield EntryPoint(group, name.strip(), target.strip(), metadata)
