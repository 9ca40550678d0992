"""Reads the top-level settings of a generator's configuration file."""

import json
import re
import tomllib
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from loopx_core import LoopXError

if TYPE_CHECKING:
    from ruamel.yaml.nodes import Node

_PROPERTY = re.compile(r"""(?:^|[{,])([ \t]*)["']?(\w+)["']?\s*:\s*["'`]([^"'`\n]*)""", re.M)


@lru_cache(maxsize=4)
def settings_in(name: str, text: str) -> Mapping[str, object]:
    """The values by key, in lower case. Raises `LoopXError` if the file cannot be parsed."""
    read = _READERS.get(name.rpartition(".")[2], _script)
    try:
        values = read(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise LoopXError(f"{name} cannot be read: {' '.join(str(error).split())[:200]}") from None
    return {key.lower(): value for key, value in values.items()} if isinstance(values, dict) else {}


def _yaml(text: str) -> dict[str, object]:
    """From the parser's nodes, since the file may hold tags that only its generator can load."""
    from ruamel.yaml import YAML  # Slow to import.
    from ruamel.yaml.error import YAMLError

    yaml = YAML(typ="safe", pure=True)
    yaml.composer.warn_double_anchors = False
    try:
        root = next(yaml.compose_all(text), None)
    except YAMLError as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        raise ValueError(f"{cause} (at line {mark.line + 1})" if mark else cause) from None
    pairs = root.value if root and root.id == "mapping" else ()
    return {str(key.value): _value(node) for key, node in pairs}


def _value(node: "Node") -> object:
    """Text, or a list of texts. What lies deeper is not needed."""
    if isinstance(node.value, str):
        return None if str(node.tag).endswith(":null") or node.tag == "!ENV" else node.value
    texts = [child.value for child in node.value if getattr(child, "id", "") == "scalar"]
    if node.tag == "!ENV":  # MkDocs' variables, and then the value for when none is set.
        return texts[-1] if len(texts) > 1 else None
    return texts


def _script(text: str) -> dict[str, str]:
    """A program is not run. Of the properties that are plain text, the outermost of a name wins."""
    innermost_first = sorted(_PROPERTY.findall(text), key=lambda found: len(found[0]))[::-1]
    return {key: value for _, key, value in innermost_first}


_READERS: Mapping[str, Callable[[str], object]] = {
    "toml": tomllib.loads,
    "json": json.loads,
    "yml": _yaml,
    "yaml": _yaml,
}
