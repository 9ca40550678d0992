"""The fields at the top of a note, in YAML, TOML or JSON."""

import json
import re
from contextlib import suppress

from loopx_core import LoopXError, parse_json

_FRONT_MATTER = re.compile(r"\s*^(---|\+\+\+)-*[ \t]*\n(.*?)^(?:\1-*|\.\.\.)[ \t]*$", re.S | re.M)
_JSON_FRONT_MATTER = re.compile(r"\s*+\{[ \t]*\n.*?^\}[ \t]*$", re.S | re.M)
_FIELD = re.compile(r"""["']?(\w[^:="']{0,99}?)["']? *(?::(?=\s|$)|=)(.*)""")
_QUOTED = re.compile(r"""'[^'\\]*'|"[^"\\]*\"""")


def split_front_matter(text: str) -> tuple[dict[str, str], str]:
    """The top-level fields, as typed, and the rest of the text.

    The values are only searched and shown. A YAML parser would refuse `title: Re: x`, and
    would cut `title: Fix #12` short.
    """
    if (block := _JSON_FRONT_MATTER.match(text)) and text[block.end() :].strip():
        with suppress(LoopXError):  # Otherwise it is text that happens to be in braces.
            given = parse_json(block[0]).items()
            typed = {
                k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in given
            }
            return typed, text[block.end() :]
    block = _FRONT_MATTER.match(text)
    if block is None:
        return {}, text
    fields: dict[str, list[str]] = {}
    lines = None
    for line in block[2].split("\n"):
        if field := _FIELD.match(line):
            lines = fields.setdefault(field[1], [])
            lines.append(field[2].strip())
        elif lines is not None:
            lines.append(line.rstrip())
        elif line.strip() and not line.startswith("#"):
            return {}, text  # Prose between two rules.
    if not fields and block[2].strip():
        return {}, text
    values = {name: "\n".join(parts).strip() for name, parts in fields.items()}
    unquoted = {name: v[1:-1] if _QUOTED.fullmatch(v) else v for name, v in values.items()}
    return unquoted, text[block.end() :] if text[block.end() :].strip() else block[2]
