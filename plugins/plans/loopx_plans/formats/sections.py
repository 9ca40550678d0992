"""Plans in sections: `### Task 3: Add the cache`, with checkboxes for its steps."""

import re
from bisect import bisect_left
from collections.abc import Iterator

import attrs

from ..outline import Box, Outline, Section
from ..plan import Format, Item, Plan, Standing, distinct, left_out
from .checklist import group_of

_HEADING = re.compile(
    r"(?i)[^\w\[]{0,8}(?:\[[ x]\]\s*)?task\s*#?(?P<number>\d{1,9}(?:\.\d{1,9})*[a-z]?)\b"
    r"[\s*:.)—–-]*(?P<title>.*)"
)
_DONE = re.compile(r"(?i)✅|\[x\]|[(\[](done|completed?)[)\]]")
_OPTIONAL = re.compile(r"(?i)[(\[]optional[)\]]")
_LATER_STEP = re.compile(r"(?i)\W*step (?!1\b)\d")
_LINE_END = re.compile(r"\r\n?|\n")


@attrs.frozen
class _Task:
    """Its text runs from its heading to just before the line `end`."""

    section: Section
    number: str
    title: str
    end: int
    steps: list[Box]


def _tasks(outline: Outline) -> Iterator[_Task]:
    heads = {s: head for s in outline.sections if (head := _HEADING.match(s.title))}
    if not heads:
        return
    ends: dict[Section, int] = {}
    # Fences inside fences let a sample's headings out. A later step shows that a task goes on.
    with_steps = {box.section for box in outline.boxes if _LATER_STEP.match(box.text)}
    current = None
    for section in outline.sections:
        is_outside = current and section.level <= current.level and not section.is_bold_line
        if current and (section in heads or is_outside):
            ends.setdefault(current, section.line)
        if section in heads:
            current = section
        elif current and section in with_steps:
            ends.pop(current, None)
    lines = [box.line for box in outline.boxes]
    for section, head in heads.items():
        end = ends.get(section, len(outline.text) + 2)
        steps = outline.boxes[bisect_left(lines, section.line) : bisect_left(lines, end)]
        title = head["title"].removesuffix("**") if "**" in head[0][:8] else head["title"]
        yield _Task(section, head["number"], title.strip(), end, steps)


def _in_scope(outline: Outline) -> list[_Task]:
    return [task for task in _tasks(outline) if not task.section.is_out_of_scope]


def _outside(outline: Outline, tasks: list[_Task]) -> list[Box]:
    steps = {box for task in tasks for box in task.steps}
    return [box for box in outline.boxes if box not in steps]


def recognises(outline: Outline) -> bool:
    """A file whose title is one task's is that task's checklist."""
    tasks = _in_scope(outline)
    return len(tasks) > 1 or any(task.section.level > 1 for task in tasks)


def doubt(outline: Outline) -> str:
    """Why reading only the tasks might lose most of the work."""
    tasks = _in_scope(outline)
    others = [box for box in _outside(outline, tasks) if not box.section.is_commentary]
    if len(others) <= sum(len(task.steps) for task in tasks):
        return ""
    return f"it has task headings, but most checkboxes are outside them, from line {others[0].line}"


def read(outline: Outline) -> Plan:
    tasks = _in_scope(outline)
    outside = [box.line for box in _outside(outline, tasks)]
    ruled_out = [task.section.line for task in _tasks(outline) if task.section.is_out_of_scope]
    notes = left_out("checkboxes", outside, "which are in no task's section")
    notes += left_out("tasks", ruled_out, "which are out of scope")
    items = tuple(item for item, _ in _items(outline, tasks))
    return Plan(Format.SECTIONS, items, outline.title, outline.title, notes=notes)


def located(outline: Outline) -> list[tuple[Item, Box]]:
    """Each task with each of its steps that has yet to be ticked."""
    return [
        (item, step)
        for item, task in _items(outline, _in_scope(outline))
        for step in task.steps
        if step.standing()[0] in (Standing.OPEN, Standing.HELD)
    ]


def _items(outline: Outline, tasks: list[_Task]) -> list[tuple[Item, _Task]]:
    lines = _LINE_END.split(outline.text)
    made = distinct(f"task-{task.number.lower()}" for task in tasks)
    ids = dict(zip((task.section for task in tasks), made, strict=True))
    unfinished_within: dict[str | None, bool] = {}
    pairs = []
    for task in reversed(tasks):  # A task of subtasks stands as they do.
        section, id = task.section, ids[task.section]
        parent = next((ids[s] for s in section.lineage() if s is not section and s in ids), None)
        group = group_of(section.parent or section)
        item = Item(
            id,
            task.title or section.title,
            f"line {section.line}",
            *group.apply_to(*_standing(task, unfinished_within.get(id))),
            detail=_without_rules(lines[section.line : task.end - 1]),
            priority=group.priority,
            parent=parent,
            named=False,  # People renumber tasks when they add one, so each is known by its text.
        )
        unfinished_within[parent] = unfinished_within.get(parent, False) or item.pending
        pairs.append((item, task))
    return pairs[::-1]


def _without_rules(lines: list[str]) -> str:
    """A section's text, less the rules that underline its heading or part it from the next."""
    kept = [number for number, line in enumerate(lines) if line.strip("-=*_ \t")]
    return "\n".join(lines[kept[0] : kept[-1] + 1]) if kept else ""


def _standing(task: _Task, unfinished_subtasks: bool | None) -> tuple[Standing, str]:
    """`unfinished_subtasks` is None if it has no subtasks."""
    standings = {step.standing()[0] for step in task.steps}
    if standings == {Standing.CANCELLED}:
        return Standing.CANCELLED, "has only steps that are marked [-]"
    has_parts = bool(standings) or unfinished_subtasks is not None
    has_work = bool(standings & {Standing.OPEN, Standing.HELD}) or unfinished_subtasks
    if not has_work and (has_parts or _DONE.search(task.section.title)):
        return Standing.DONE, ""
    if _OPTIONAL.search(task.section.title):
        return Standing.DEFERRED, "is marked optional"
    for step in task.steps:
        if (found := step.standing())[0] is Standing.HELD:
            return Standing.HELD, f"has a step, on line {step.line}, that {found[1]}"
    return Standing.OPEN, ""
