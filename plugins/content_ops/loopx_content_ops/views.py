"""Items on each surface: the board, the report, metrics, and the agent's brief."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from loopx_core import Card, Column, Metric, Section, State, Surface, headline

from . import revisions, schedule
from .revisions import OUT, Action, ItemState, Revision
from .settings import NAME, settings_for

_TITLE = "Content"
_CARDS = 50


def counts(items: Sequence[Revision]) -> dict[str, int]:
    found = Counter(item.state for item in items)
    return {str(s): found[s] for s in _states(items) if s is not ItemState.SUPERSEDED}


def _states(items: Sequence[Revision]) -> list[ItemState]:
    """Few projects ever take a page down, so that state shows only where there is one."""
    some = any(item.state is ItemState.UNPUBLISHED for item in items)
    return [state for state in ItemState if some or state is not ItemState.UNPUBLISHED]


def detail(item: Revision, now: float) -> str:
    """What there is to say of an item, besides its state."""
    live, delivery = item.live, item.delivery
    if item.state is ItemState.SUPERSEDED:
        return ""
    if delivery.unsure:
        return f"may have gone out: {delivery.error or 'a try began and has not ended'}"
    if delivery.error and item.state is ItemState.APPROVED:
        return f"was not published: {delivery.error}"
    if live and item.state in OUT:
        if live.pull and not live.doubts:
            return f"waits to be merged: {live.location}"
        unserved = [f"not served yet: {', '.join(live.unserved)}"] if live.unserved else []
        return ", ".join([*live.doubts, *unserved]) or live.location
    parts = []
    if item.content.action is not Action.WRITE:
        parts.append(item.content.action.verb.lower())
    if item.state is ItemState.REVIEW_READY:
        parts.append(f"waits for gate {item.gate}")
    if item.state is ItemState.DRAFT and item.gate:
        parts.append(f"rejected: {headline(item.answer)}" if item.answer else "rejected")
    if item.state is ItemState.SKIPPED:
        parts.append(headline(item.answer))
    elif item.publish_at and item.publish_at > now:
        parts.append(f"due {schedule.shown(item.publish_at)}")
    if live and live.content.action is not Action.UNPUBLISH:
        parts.append(f"revision {live.number} is out")
        parts += live.doubts
    return "; ".join(filter(None, parts))


def card(item: Revision, now: float) -> Card:
    gate = item.gate if item.state is ItemState.REVIEW_READY else ""
    name = f"{item.id}@{item.number}"
    about = " · ".join(filter(None, (name, detail(item, now))))
    id = name if item.state is ItemState.SUPERSEDED else item.id
    return Card(id, headline(item.content.title, 120) or item.path, about, gate)


def _board(state: State) -> Section | None:
    goal = state.goal_id
    items = revisions.current(state, goal=goal) + revisions.superseded(state, goal=goal)
    items.sort(key=lambda item: -item.origin.at)
    columns = []
    for title in _states(items):
        own = [item for item in items if item.state is title]
        cards = tuple(card(item, state.now) for item in own[:_CARDS])
        columns.append(Column(title.replace("_", " ").capitalize(), cards, len(own) - len(cards)))
    return Section(_TITLE, columns=tuple(columns)) if items else None


def _report(state: State) -> Section | None:
    items = revisions.current(state, goal=state.goal_id)
    cards = ((item.state, card(item, state.now)) for item in items[:_CARDS])
    lines = [f"- {of}: {_literal(card.title)} ({_literal(card.detail)})" for of, card in cards]
    if len(items) > _CARDS:
        lines.append(f"- and {len(items) - _CARDS:,} more: `loopx content list --all`")
    return Section(_TITLE, "\n".join(lines)) if items else None


def _literal(text: str) -> str:
    """Escapes only what would make a link, an image or a tag: a terminal shows the backslashes."""
    return re.sub(r"(\\*+)(<(?=\S)|\](?=[(\[:]))", r"\1\1\\\2", " ".join(text.split()))


def _metrics(state: State) -> Section:
    found = counts(revisions.current(state, goal=state.goal_id)).items()
    metrics = (Metric("content_items", n, "Pages by state.", {"state": of}) for of, n in found)
    return Section(_TITLE, metrics=tuple(metrics))


def _brief(state: State) -> Section | None:
    """Only for goals that asked for content ops: most of a project's goals write no pages."""
    if not (state.goal_id and state.goal(state.goal_id).settings.get(f"plugins.{NAME}")):
        return None
    settings = settings_for(state, state.goal_id)
    keys = ", ".join(f"`{key}`" for key in settings.required if key not in settings.front_matter)
    lines = [
        f"Write each page as a Markdown file in `{settings.drafts}/`, with its images beside it "
        "and relative links. Give it a title. Leave no placeholder and no credential.",
        "To update a page of the site, write its whole new text there under the same name.",
        f"Its front matter needs {keys}." if keys else "",
        "`loopx content check` lists what is wrong. The owner then reviews the page and LoopX "
        "publishes it: do not edit the site, and a `status` that you type approves nothing.",
    ]
    return Section("Writing pages", " ".join(filter(None, lines)))


SURFACES: dict[Surface, Callable[[State], Section | None]] = {
    Surface.BOARD: _board,
    Surface.REPORT: _report,
    Surface.METRICS: _metrics,
    Surface.BRIEF: _brief,
}
