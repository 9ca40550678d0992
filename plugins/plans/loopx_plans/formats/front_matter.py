"""Fields from YAML as Backlog.md and its users write it, which is often not valid YAML.

Each top-level key is read on its own, and only when asked for, so `assignee: @bob` harms nothing.
Values stay text: `1.10`, `no` and `2026-01-05` are not converted.
"""

import re

import yaml

from loopx_core import LoopXError

from ..fields import field_name

_KEY = re.compile(r"""["']?([A-Za-z_][\w -]*)["']?:(.*)""")
_QUOTED = re.compile(
    r"""'(?:[^']|'')*'(\s+#.*)?$|"(?:[^"\\]|\\.)*"(\s+#.*)?$|[>|][-+\d]*\n""", re.S
)
_NULLS = ("", "~", "null")


class FrontMatter:
    def __init__(self, text: str, where: str, first_line: int = 1) -> None:
        self._where = where
        self._blocks: dict[str, list[tuple[int, list[str]]]] = {}
        lines: list[str] = []
        for number, line in enumerate(re.split(r"\r\n?|\n", text), first_line):
            if key := _KEY.match(line):
                lines = [key[2]]
                self._blocks.setdefault(field_name(key[1]), []).append((number, lines))
            elif not line.startswith("#"):
                lines.append(line)

    def __contains__(self, key: str) -> bool:
        return field_name(key) in self._blocks

    def text(self, key: str) -> str:
        """Free text. Unless it is quoted it is taken as typed, with any `: ` or `#` in it."""
        source = self._source(key)[1].strip()
        return " ".join((self.value(key) if _QUOTED.match(source) else source).split())

    def value(self, key: str) -> str:
        return " ".join(self.values(key))

    def values(self, key: str) -> list[str]:
        """A list of plain values, or a single one."""
        line, source = self._source(key)
        values, depth = [], 0
        try:
            for event in yaml.parse(f"value: {source}", yaml.BaseLoader):
                depth += isinstance(event, yaml.CollectionStartEvent)
                mapping = depth > 1 and isinstance(event, yaml.MappingStartEvent)
                if depth > 2 or mapping or isinstance(event, yaml.AliasEvent):
                    raise self._error(line, f"{key} must be a value or a list of values")
                if isinstance(event, yaml.ScalarEvent):
                    values.append(event.value.strip())
        except yaml.YAMLError as error:
            cause = getattr(error, "problem", None) or "it is not valid YAML"
            raise self._error(line, f"cannot read {key}: {cause}") from error
        return [value for value in values[1:] if value not in _NULLS]

    def _source(self, key: str) -> tuple[int, str]:
        first, *repeats = self._blocks.get(field_name(key), [(0, [])])
        if repeats:
            raise self._error(repeats[0][0], f"{key} is given twice")
        return first[0], "\n".join(first[1])

    def _error(self, line: int, cause: str) -> LoopXError:
        return LoopXError(f"{self._where}, line {line}: {cause}.")
