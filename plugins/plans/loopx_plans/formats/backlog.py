"""Backlog.md: a folder with one Markdown file per task."""

import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import attrs

from loopx_core import LoopXError, read_text

from ..fields import Fields
from ..outline import Outline, front_matter, outline
from ..plan import STANDINGS, Format, Item, Plan, Standing, paragraphs, plain, standing_of
from .front_matter import FrontMatter

_NOT_TASKS = {"archive", "decisions", "docs", "drafts", "milestones"}
_NUMBERED = re.compile(r"(?:[^\W\d][\w-]*?-)?(\d{1,18}(?:\.\d{1,18})*)$")
_TASK_FILE = re.compile(r"[^\W\d]+-\d[\d.]* - ")
_DETAIL = ("description", "implementation plan", "implementation notes")


def read(path: Path) -> Plan:
    """Read a task file, a folder of them, or the `backlog` folder of the project at `path`."""
    path = next(
        (inner for name in ("backlog", ".backlog") if (inner := path / name).is_dir()), path
    )
    config = _config(path)
    statuses = _statuses(config)
    tasks = sorted(_tasks(path, statuses), key=lambda task: (task[0], _number(task[1].id)))
    items = [item for _, item in tasks]
    # Tidying moves finished tasks to a folder beside `tasks`. They hold nothing up.
    tidied = _tasks(path.parent / "completed", statuses) if path.name == "tasks" else ()
    name = config.text("project_name")
    linked = _link(items, finished=[item for _, item in tidied])
    return Plan(Format.BACKLOG, linked, name=name or "backlog")


def _config(path: Path) -> FrontMatter:
    for folder in (path, path.parent, path.parent.parent):
        for name in ("config.yml", "backlog.config.yml"):
            if (folder / name).is_file() and (name != "config.yml" or (folder / "tasks").is_dir()):
                return FrontMatter(read_text(folder / name), name)
    return FrontMatter("", "")


def _statuses(config: FrontMatter) -> dict[str, Standing]:
    """A project's columns are open work up to the one called Done, or else up to the last."""
    columns = [plain(status) for status in config.values("statuses")] or ["done"]
    done = next((name for name in columns if STANDINGS.get(name) is Standing.DONE), columns[-1])
    own = dict.fromkeys(columns[: columns.index(done)], Standing.OPEN)
    return own | {done: Standing.DONE} | STANDINGS


def _files(path: Path) -> Iterator[tuple[Path, str]]:
    if path.is_file():
        yield path, path.name
    for file in sorted(path.rglob("*.[mM][dD]")) if path.is_dir() else ():
        parts = file.relative_to(path).parts
        if file.is_file() and not any(p.lower() in _NOT_TASKS or p[0] == "." for p in parts):
            yield file, "/".join(parts)


def _tasks(path: Path, statuses: Mapping[str, Standing]) -> Iterator[tuple[float, Item]]:
    """Each task with its ordinal. A file that looks like a task but cannot be read is an error."""
    for file, where in _files(path):
        text = read_text(file)
        header = front_matter(text)
        first_line = text.count("\n", 0, header.start(1)) + 1 if header else 1
        fields = FrontMatter(header[1] if header else "", where, first_line)
        if "id" in fields or "status" in fields:
            try:
                body = outline(text)
            except LoopXError as error:
                raise LoopXError(f"{where}, {error}") from error
            yield _ordinal(fields, where), _item(fields, body, where, statuses)
        elif _TASK_FILE.match(file.name):
            raise LoopXError(f"{where}: it must start with front matter between two --- lines.")


def _ordinal(fields: FrontMatter, where: str) -> float:
    try:
        return float(fields.value("ordinal") or math.inf)
    except ValueError:
        raise LoopXError(f"{where}: ordinal must be a number.") from None


def _item(header: FrontMatter, body: Outline, where: str, statuses: Mapping[str, Standing]) -> Item:
    values = {key: header.value(key) for key in ("id", "priority")}
    fields = Fields({**values, "title": header.text("title")}, where)
    dependencies = ",".join(header.values("dependencies")).replace(",", " ").split()
    return Item(
        fields.required("id"),
        fields.required("title"),
        where,
        *standing_of(header.value("status"), statuses),
        detail=_detail(body),
        criteria=tuple(
            re.sub(r"^#\d+\s+", "", box.sentence())
            for box in body.boxes
            if any(plain(s.title) == "acceptance criteria" for s in box.section.lineage())
        ),
        priority=fields.priority(),
        after=tuple(dependencies),
        parent=header.value("parent_task_id") or None,
    )


def _detail(body: Outline) -> str:
    """The text before any heading, then the description, plan and notes with their subsections."""
    boxes: dict[object, list[str]] = {}
    for box in body.boxes:
        boxes.setdefault(box.section, []).append(f"- [{box.mark}] {box.sentence()}")
    parts = []
    for section in body.sections:
        titles = [plain(outer.title) for outer in section.lineage()]
        if section.level == 0 or any(title in _DETAIL for title in titles):
            parts.append("" if titles[0] == "description" else section.title)
            parts.append("\n".join([*section.prose, *boxes.get(section, ())]).strip())
    return paragraphs(*parts)


def _number(task: str) -> tuple[int, ...]:
    match = _NUMBERED.match(task)
    return tuple(map(int, match[1].split("."))) if match else ()


def _link(items: list[Item], finished: list[Item]) -> tuple[Item, ...]:
    """Resolve references by number, since prefixes differ: `task-3` is `BACK-3`."""
    exact = {item.id.lower(): item.id for item in (*finished, *items)}
    by_number = {number: item.id for item in (*finished, *items) if (number := _number(item.id))}
    gone = {item.id for item in finished} - {item.id for item in items}

    def find(reference: str) -> str:
        return exact.get(reference.lower()) or by_number.get(_number(reference), reference)

    return tuple(
        attrs.evolve(
            item,
            after=tuple(task for task in dict.fromkeys(map(find, item.after)) if task not in gone),
            parent=item.parent and find(item.parent),
        )
        for item in items
    )
