"""Task Master's tasks.json, in the legacy and the tagged layout."""

from collections.abc import Mapping

from loopx_core import LoopXError

from ..fields import Fields
from ..plan import Format, Item, Plan, paragraphs, standing_of

DEFAULT_TAG = "master"


def tags(document: Mapping[str, object]) -> dict[str, Fields]:
    """The plans in a document, by tag. A legacy file is the one plan `master`."""
    candidates = {**document, DEFAULT_TAG: document} if _has_tasks(document) else document
    return {tag: Fields(plan, f"tag {tag}") for tag, plan in candidates.items() if _has_tasks(plan)}


def read(plans: Mapping[str, Fields], tag: str | None) -> Plan:
    if tag is None:
        tag = next(iter(plans)) if len(plans) == 1 else DEFAULT_TAG
    if tag not in plans:
        raise LoopXError(f"it has no tag {tag!r}. Choose one with --tag: {', '.join(plans)}.")
    entries = plans[tag].entries("tasks")
    others = ", ".join(other for other in plans if other != tag)
    if others and not entries:
        raise LoopXError(f"the tag {tag!r} has no tasks. Choose another with --tag: {others}.")
    items: list[Item] = []
    _gather(entries, None, items)
    metadata = Fields(plans[tag].get("metadata", "meta") or {}, "metadata")
    name = metadata.text("projectName") if tag == DEFAULT_TAG else tag
    description = metadata.text("description")
    return Plan(
        Format.TASK_MASTER,
        tuple(items),
        name=name,
        # Task Master fills in "Tasks for master context" by itself.
        objective=name if description in ("", f"Tasks for {tag} context") else description,
        tag="" if tag == DEFAULT_TAG else tag,
        notes=(f"Read the tag {tag}. The others, for --tag: {others}.",) if others else (),
    )


def _has_tasks(value: object) -> bool:
    return isinstance(value, dict) and isinstance(Fields(value, "").get("tasks"), list)


def _gather(entries: list[object], parent: Item | None, items: list[Item]) -> None:
    """Add each task to `items`, followed by its subtasks."""
    place = f"{parent.where}, subtask" if parent else "task"
    for number, entry in enumerate(entries, 1):
        task = Fields(entry, f"{place} {number}")
        items.append(item := _item(task, parent))
        if subtasks := task.entries("subtasks"):
            _gather(subtasks, item, items)


def _item(task: Fields, parent: Item | None) -> Item:
    id, after, priority = task.required("id"), task.texts("dependencies"), task.priority()
    if parent:
        id, after = _in_full(id, parent), tuple(_in_full(other, parent) for other in after)
    for reference in task.entries("dependencies"):
        if isinstance(reference, float) and not reference.is_integer():
            raise task.wrong("dependencies", 'ids in quotes (4.1 may be "4.10")', reference)
    return Item(
        id,
        task.required("title"),
        task.where,
        *standing_of(task.text("status")),
        detail=paragraphs(task.text("description"), task.text("details")),
        criteria=task.texts("testStrategy") + task.texts("acceptanceCriteria"),
        priority=parent.priority if parent and priority is None else priority,
        after=tuple(dict.fromkeys(after)),
        parent=parent.id if parent else None,
    )


def _in_full(reference: str, parent: Item) -> str:
    """In a subtask a bare number is a sibling's."""
    return reference if "." in reference else f"{parent.id}.{reference}"
