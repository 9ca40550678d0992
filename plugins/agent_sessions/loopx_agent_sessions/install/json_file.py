"""A JSON settings file that is edited as values and written back in its own layout."""

import json
import re
from pathlib import Path
from typing import TypeVar

from loopx_core import LoopXError, parse_json

from .change import Change, current

_Container = TypeVar("_Container", dict[str, object], list[object])


class JSONFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._before = current(path)
        text = self._before or ""
        self._root = self._checked(parse_json(text, str(path)) if text.strip() else {}, {}, ())
        self._summary: list[str] = []

    def table(self, *keys: str) -> dict[str, object]:
        """The object at `keys`. A missing one is an empty object that is not in the file."""
        table = self._root
        for depth, key in enumerate(keys, 1):
            table = self._checked(table.get(key), {}, keys[:depth])
        return table

    def entries(self, *keys: str) -> list[object]:
        empty: list[object] = []
        return self._checked(self.table(*keys[:-1]).get(keys[-1]), empty, keys)

    def put(self, keys: tuple[str, ...], value: object, summary: str) -> None:
        """Set the value at `keys`. An empty one goes, with each object that this leaves empty."""
        if (self.table(*keys[:-1]).get(keys[-1]) or None) == (value or None):
            return
        self._summary.append(summary)
        for depth in reversed(range(len(keys))):
            table = self.table(*keys[:depth])
            if value:
                table[keys[depth]] = value
            else:
                table.pop(keys[depth], None)
            value = table

    def changes(self) -> list[Change]:
        if not self._summary:
            return []
        after = self._text() if self._root or self.path.is_symlink() else None
        return [Change(self.path, self._before, after, tuple(self._summary))]

    def _text(self) -> str:
        before = self._before or "\n"
        indent = re.search(r"\n([ \t]+)", before)
        text = json.dumps(self._root, indent=indent[1] if indent else 2, ensure_ascii=False)
        text = text.replace("\n", "\r\n") if "\r\n" in before else text
        return text + before[len(before.rstrip()) :]

    def _checked(self, value: object, empty: _Container, keys: tuple[str, ...]) -> _Container:
        if value is None:
            return empty
        if isinstance(value, type(empty)):
            return value
        kind = "an object" if isinstance(empty, dict) else "a list"
        raise LoopXError(
            f"{self.path}: {'.'.join(keys) or 'the file'} must be {kind}. Mend it first."
        )
