"""Recognise a plan's format by its content, and read it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loopx_core import LoopXError, parse_json, read_text

from .fields import Fields
from .formats import beads, github, prd, task_master
from .plan import MAX_ITEMS, TOO_MANY, Format, Plan

_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:\{|\]\s*\Z))')
# A line that is a whole object, followed by another or holding what only an issue holds.
_FIRST_LINE = re.compile(r"\s*(\{[^\r\n]*)(\s*\{)?")
# Before the first word of a line, a colour code would hide an item or a heading.
_COLOUR = re.compile(r"(?m)^[-*+#>.)\d \t]*\x1b\[")
_EXPECTED = (
    "Expected a Markdown checklist (`- [ ] Do this`), task headings or a numbered list; "
    "prd.json, Task Master's tasks.json, beads' issues.jsonl, a Backlog.md folder, "
    "or `gh issue list --json number,title`."
)


def read_plan(path: Path, tag: str | None = None, format: Format | None = None) -> Plan:
    """The plan in a file or a Backlog.md folder. `format` says how to read Markdown."""
    text = "" if path.is_dir() else read_text(path)
    if not (path.is_dir() or _is_backlog_task(text)):
        return parse_plan(text, str(path), tag, format)
    from .formats import backlog  # The only format that needs YAML.

    with _naming(str(path)):
        return _whole(backlog.read(path), tag, format)


def parse_plan(
    text: str, origin: str, tag: str | None = None, format: Format | None = None
) -> Plan:
    """The plan in `text`. Errors start with `origin`."""
    is_json = _JSON.match(text) or (text.strip() and origin.lower().endswith((".json", ".jsonl")))
    with _naming(origin):
        plan = _from_json(text, origin, tag) if is_json else _from_markdown(text, format)
        return _whole(plan, tag, format)


def _from_markdown(text: str, format: Format | None) -> Plan:
    from . import markdown  # Its patterns are slow to compile.

    if "\x1b" in text and (colour := _COLOUR.search(text)):
        line = text.count("\n", 0, colour.start()) + 1
        raise LoopXError(f"line {line} has a terminal's colour codes. Save it without them.")
    return markdown.read(text, format)


def _from_json(text: str, origin: str, tag: str | None) -> Plan:
    first = _FIRST_LINE.match(text)
    if first and first[2] and first[1].rstrip().endswith("}"):
        return beads.read(text)
    document = parse_json(text, origin, unique_keys=True)
    if isinstance(document, list):
        first_entry = Fields(document[0] if document else {}, "entry 1")
        is_bead = first_entry.get("number") is None and first_entry.get("issue_type") is not None
        return beads.read_array(document) if is_bead else github.read(document)
    if isinstance(document, dict):
        fields = Fields(document, "the top level")
        if fields.get(*prd.STORIES) is not None:
            return prd.read(fields)
        if plans := task_master.tags(document):
            return task_master.read(plans, tag)
        if fields.get("issue_type", "status", "_type") is not None:
            return beads.read(text)
    raise LoopXError(f"this JSON is no plan that LoopX knows.\n{_EXPECTED}")


def _is_backlog_task(text: str) -> bool:
    if not text.lstrip().startswith("---"):
        return False
    from .outline import front_matter

    header = front_matter(text)
    keys = re.findall(r"(?i)[\r\n](id|title|status):", header[1]) if header else ()
    return len(set(keys)) == 3 and bool(re.search(r"(?i)[\r\n]#+ acceptance criteria", text))


def _whole(plan: Plan, tag: str | None, format: Format | None) -> Plan:
    if format not in (None, plan.format):
        raise LoopXError(f"--format is for Markdown, and this was read as {plan.format.label}.")
    if tag is not None and plan.format is not Format.TASK_MASTER:
        raise LoopXError(f"--tag is for Task Master, and this was read as {plan.format.label}.")
    if len(plan.items) > MAX_ITEMS:
        raise LoopXError(TOO_MANY)
    if not plan.items:
        raise LoopXError(f"found nothing to import.\n{_EXPECTED}")
    return plan


@contextmanager
def _naming(origin: str) -> Iterator[None]:
    try:
        yield
    except LoopXError as error:
        if str(error).startswith(origin):
            raise
        raise LoopXError(f"{origin}: {error}") from error
