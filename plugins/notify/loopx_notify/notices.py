"""What is worth telling the owner, and how several things become one message."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple
from urllib.parse import quote

from loopx_core import Evidence, GateState, GoalState, State, headline, is_unmerged
from loopx_notify.settings import NAME, notify_settings
from loopx_notify.targets import Message

FAILING, DIGEST = "notify.failing", "notify.digest"
# What needs the owner comes first.
_KINDS = ("gate.opened", "quota.spent", FAILING, "goal.done", DIGEST)
_SHOWN = 6


class Notice(NamedTuple):
    """`topic` is in our own words, for a title. `text` may quote an agent."""

    topic: str
    kind: str
    text: str
    action: str = ""


def notices(state: State, since: int, until: int) -> Iterator[Notice]:
    """Those for the evidence after `since`, up to and with `until`."""
    wanted = cache(partial(state.is_enabled, NAME))
    for kind in _KINDS:
        for event in state.evidence(kind=kind, since=since, before=until + 1):
            if wanted(event.goal) and (notice := _notice(state, event)):
                yield notice


def _notice(state: State, event: Evidence) -> Notice | None:
    goal = event.goal
    if event.kind == "gate.opened":
        return _gate(state, event)
    if event.kind == "quota.spent" and goal:
        action = f"Look: loopx quota show {goal}{link(state, goal, 'goals', goal)}"
        text = f"Goal {goal} stopped. {headline(event.summary, 300)}"
        return Notice("budget spent", "warning", text, action)
    if event.kind == "goal.done" and goal:
        action = f"Read: loopx report {goal}"
        if is_unmerged(state, state.goal(goal)):
            action += f"\nTake it: loopx goal merge {goal}"
        text = f"Goal {goal} is done: {headline(event.summary, 200)}"
        return Notice("goal done", "success", text, action + link(state, goal, "goals", goal))
    if event.capability != NAME or event.erased:
        return None
    if event.kind == FAILING:
        return Notice("plugin failing", "failure", event.summary, "Look: loopx health")
    return Notice("daily digest", "info", event.summary, "Read: loopx report")


def _gate(state: State, event: Evidence) -> Notice | None:
    gate = state.gate(event.subject.partition("/")[2])
    archived = gate.goal and state.goal(gate.goal).state is GoalState.ARCHIVED
    if archived or gate.state is not GateState.OPEN:
        return None
    question = headline(" ".join(gate.question[:2000].split()), 300)
    text = f"Gate {gate.id}{f' of goal {gate.goal}' if gate.goal else ''}: {question}"
    action = f"Look: loopx gate show {gate.id}\nAnswer: loopx gate approve|reject {gate.id}"
    topic = "work stalled" if gate.kind in ("stall", "setup") else "gate open"
    return Notice(topic, "warning", text, action + link(state, gate.goal, "gates", gate.id))


def link(state: State, goal: str | None = None, *page: str) -> str:
    """A line with the address of a page in the workspace, if `notify.link` is set."""
    base = notify_settings(state, goal).link.rstrip("/")
    return f"\n{base}/p/{quote('/'.join([state.project.id, *page]))}" if base else ""


def title(state: State, about: str) -> str:
    name = re.sub(r"[^\w .-]", "", state.project.name)[:40]
    return f"LoopX {name}: {about}"


def grouped(state: State, found: Sequence[Notice]) -> Message:
    """One message. Its title counts everything, and no topic is crowded out of its body."""
    topics, paragraphs = Counter[str](), list[str]()
    for notice in found:
        topics[notice.topic] += 1
        if topics[notice.topic] == 1 or len(paragraphs) < _SHOWN:
            paragraphs.append(f"{_inert(notice.text)}\n{notice.action}")
    if more := len(found) - len(paragraphs):
        paragraphs.append(f"… and {more:,} more. See: loopx status")
    about = ", ".join(f"{topic} ({n:,})" if n > 1 else topic for topic, n in topics.items())
    return Message(title(state, about), "\n\n".join(paragraphs), found[0].kind)


def _inert(text: str) -> str:
    """Break `@everyone`, `<!channel>` and `<at …>` with a space of no width. Apprise does not."""
    return re.sub(r"[@<]", "\\g<0>\u200b", text)
