"""The fields of each command's `--json` reply. Every reply that any test gets is held to them.

`make test ARGS=--pin-replies` adds the fields that all of a command's replies had in that run.
"""

import json
from collections import defaultdict
from functools import cache
from pathlib import Path

LISTING = Path(__file__).with_name("replies.txt")
_SEEN = LISTING.with_suffix(".seen")

# The keys of these objects are data, such as the names of settings.
_MAPS = {
    "budget",
    "data",
    "figures",
    "labels",
    "metadata",
    "scores",
    "settings",
    "usage_limits",
    "used",
}


@cache
def pinned():
    """Each command's fields, such as `spent.turns`, or `[].id` in a list."""
    lines = (line.partition(": ") for line in LISTING.read_text().splitlines())
    return {command.rstrip(":"): set(fields.split()) for command, _, fields in lines}


def check(args, output, *, record):
    names = (" ".join(map(str, args[:2])), args[0])
    try:
        command, reply = next(name for name in names if name in pinned()), json.loads(output)
    except (StopIteration, json.JSONDecodeError):
        return  # Another plugin's command, or a refusal.
    assert not (lacks := missing(command, reply)), f"The reply of {command} lacks {lacks}"
    if record:
        with _SEEN.open("a") as file:
            file.write(json.dumps([command, reply]) + "\n")


def objects(value, path=""):
    """Every object in a reply: the prefix of its fields, and its fields."""
    if isinstance(value, list):
        for item in value:
            yield from objects(item, f"{path}[]")
    elif isinstance(value, dict):
        prefix = path and f"{path}."
        yield prefix, {prefix + key for key in value}
        for key in value.keys() - _MAPS:
            yield from objects(value[key], prefix + key)


def missing(command, reply):
    """The pinned fields that a reply lacks."""
    wanted = defaultdict(set)
    for field in pinned()[command]:
        wanted[field[: field.rfind(".") + 1]].add(field)
    return sorted({field for prefix, has in objects(reply) for field in wanted[prefix] - has})


def pin():
    always = {}
    for command, reply in map(json.loads, _SEEN.read_text().splitlines()):
        for prefix, has in objects(reply):
            always[command, prefix] = always.get((command, prefix), has) & has
    listing = {command: set(fields) for command, fields in pinned().items()}
    for (command, _), fields in always.items():
        listing[command] |= fields
    write(listing)
    _SEEN.unlink()


def write(listing):
    lines = (" ".join([f"{command}:", *sorted(listing[command])]) for command in sorted(listing))
    LISTING.write_text("\n".join(lines) + "\n")
