"""spec-kit's tasks.md: `- [ ] T014 [P] [US1] Do this (depends on T012, T013)` under phases."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

import attrs

from loopx_core import LoopXError

from ..outline import Box, Outline, Section
from ..plan import Format, Item, Plan, paragraphs

MAX_RANGED = 1_000_000

_ID = r"T\d{1,9}(?:\.\d{1,9})*[a-z]{0,2}(?![a-z0-9])"
_TASK = re.compile(
    rf"[*`\[]{{0,2}}({_ID}(?:-[a-z0-9]{{1,2}}\b)?)[.:]?[*`\]]{{0,2}}[.:]?"
    r"((?:\s*\[(?:P|US[\d, +/US]{1,20})\])*)\s*(?:[:—–-]\s+)?",
    re.IGNORECASE,
)
_STORY = re.compile(r"US\d+", re.IGNORECASE)
_PHASE = re.compile(r"\W*phase\b", re.IGNORECASE)
_DEPENDS = re.compile(
    r"(?<!no longer )(?<!nothing )\bdepends\s+(?:up)?on\b[\s:*]*(?:tasks?\s+)?", re.IGNORECASE
)
_REFERENCE = re.compile(
    rf"[*`]*({_ID})[*`]*(?:\s*(?:[–—-]|\.\.\.?|…|to|through)\s*[*`]*({_ID})[*`]*)?"
    r"(?:[\s,&+/]|\band\b)*",
    re.IGNORECASE,
)
_AIM = re.compile(r"\W*(goal|purpose|independent test|checkpoint)\**:\**\s*(.*)", re.IGNORECASE)

_Rank = tuple[tuple[int, ...], str]


@attrs.frozen
class _Phase:
    detail: str = ""
    criteria: tuple[str, ...] = ()


def recognises(outline: Outline) -> bool:
    """Whether task ids lead most items, or any item under a phase."""
    top = [box for box in outline.boxes if box.parent is None]
    tasks = [box for box in top if _TASK.match(box.text)]
    return 2 * len(tasks) > len(top) or any(
        _phase_of(box.section) and re.match(r"T\d{3}", box.text) for box in tasks
    )


def read(outline: Outline) -> Plan:
    pairs = located(outline)
    tasks = {box for _, box in pairs}
    loose = [box for box in outline.boxes if box not in tasks and box.nearest_of(tasks) is None]
    notes = []
    if loose:
        lines = ", ".join(str(box.line) for box in loose[:10]) + (", …" if loose[10:] else "")
        notes.append(f"Checkboxes with no task id were not imported: line {lines}.")
    title = re.sub(r"(?i)^tasks\s*:\s*", "", outline.title)
    items = tuple(item for item, _ in pairs)
    return Plan(Format.SPEC_KIT, items, name=title, objective=title, notes=tuple(notes))


def located(outline: Outline) -> list[tuple[Item, Box]]:
    """Each task with its checkbox. Boxes with no id under a task are its criteria."""
    heads = {box: head for box in outline.boxes if (head := _TASK.match(box.sentence()))}
    ids = {box: "T" + head[1][1:] for box, head in heads.items()}
    tasks, index, phases = set(ids), _Index(list(ids.values())), _phases(outline)
    criteria = defaultdict(list)
    for box in outline.boxes:
        if box not in tasks and (task := box.nearest_of(tasks)):
            criteria[task].append(box.sentence())
    pairs = []
    for (box, head), stage in zip(heads.items(), _stages(heads), strict=True):
        phase, above = phases[box.section], box.nearest_of(tasks)
        title, detail = head.string[head.end() :], box.detail(skip=box.wrapped)
        stories = ", ".join(_STORY.findall(head[2]))
        item = Item(
            ids[box],
            title or ids[box],
            f"line {box.line}",
            *box.standing(),
            detail=paragraphs(detail, stories and f"User story: {stories}", phase.detail),
            criteria=(*criteria.get(box, ()), *phase.criteria),
            after=tuple(dict.fromkeys(index.dependencies(ids[box], f"{title}\n{detail}"))),
            parent=ids[above] if above else None,
            stage=None if above else stage,
        )
        pairs.append((item, box))
    return pairs


def _stages(heads: dict[Box, re.Match[str]]) -> Iterator[int]:
    """Neighbours marked [P] under one heading share a stage; any other task has its own."""
    stage, together = 0, None
    for box, head in heads.items():
        if box.parent not in heads:
            parallel = "[P]" in head[2].upper()
            if not (parallel and together is box.section):
                stage += 1
            together = box.section if parallel else None
        yield stage


def _phase_of(section: Section) -> Section | None:
    return next((outer for outer in section.lineage() if _PHASE.match(outer.title)), None)


def _phases(outline: Outline) -> dict[Section, _Phase]:
    """For each section, what its phase is for and how the phase is judged."""
    prose: dict[Section | None, list[str]] = defaultdict(list)
    for section in outline.sections:
        prose[_phase_of(section)] += [*section.prose, ""]
    phases = {
        phase: _describe(phase, lines) if phase else _Phase() for phase, lines in prose.items()
    }
    return {section: phases[_phase_of(section)] for section in outline.sections}


def _describe(phase: Section, prose: list[str]) -> _Phase:
    aims = {}
    for paragraph in re.split(r"\n\n+|\n(?=\*\*)", "\n".join(prose)):
        if aim := _AIM.match(" ".join(paragraph.split())):
            # Every task of the phase repeats this text, so it is kept short.
            aims[aim[1].lower()] = aim[2] if len(aim[2]) <= 1000 else aim[2][:999] + "…"
    goal = aims.get("goal") or aims.get("purpose")
    return _Phase(
        detail=phase.title[:200] + (f"\nIts goal: {goal}" if goal else ""),
        criteria=tuple(
            f"Once the whole phase is done: {aims[label]}"
            for label in ("independent test", "checkpoint")
            if aims.get(label)
        ),
    )


class _Index:
    """The plan's task ids in numeric order, so that `T8` finds `T008` and ranges expand."""

    def __init__(self, ids: list[str]) -> None:
        self._written = dict.fromkeys(ids)
        self._ranged = 0

    @cached_property
    def _ids(self) -> dict[_Rank, str]:
        return {_rank(task): task for task in self._written}

    @cached_property
    def _ranks(self) -> list[_Rank]:
        return sorted(self._ids)

    def dependencies(self, task: str, text: str) -> Iterator[str]:
        """The ids that directly follow "depends on". Other mentions are prose."""
        for phrase in _DEPENDS.finditer(text):
            position = phrase.end()
            while reference := _REFERENCE.match(text, position):
                position = reference.end()
                first, last = reference.groups()
                if last is None:
                    yield self._find(first)
                else:
                    yield from (other for other in self._range(first, last) if other != task)

    def _find(self, task: str) -> str:
        return task if task in self._written else self._ids.get(_rank(task), task)

    def _range(self, first: str, last: str) -> list[str]:
        low, high = sorted([_rank(first), _rank(last)])
        between = self._ranks[bisect_right(self._ranks, low) : bisect_left(self._ranks, high)]
        self._ranged += len(between)
        if self._ranged > MAX_RANGED:
            raise LoopXError(f"its ranges expand past the limit of {MAX_RANGED:,} dependencies.")
        return [self._find(first), *(self._ids[rank] for rank in between), self._find(last)]


def _rank(task: str) -> _Rank:
    suffix = task[1:].lstrip("0123456789.")
    numbers = task[1 : len(task) - len(suffix)]
    return tuple(map(int, numbers.split("."))), suffix.lower()
