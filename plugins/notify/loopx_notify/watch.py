"""What no event announces: failing health, and the time of day. Both become evidence to deliver."""

from collections import Counter
from functools import cache, partial

from loopx_core import (
    GoalState,
    Health,
    Kernel,
    Note,
    Spend,
    State,
    enabled_in,
    headline,
    health,
)
from loopx_notify.notices import DIGEST, FAILING
from loopx_notify.settings import NAME, notify_settings

_QUIET = 3600
_LISTED = 5


def look(kernel: Kernel) -> None:
    # A note reaches the sink only if it belongs to a scope where the sink is on.
    scope = next(iter(enabled_in(kernel.state(), NAME)), None)
    _note_failures(kernel, scope)
    _note_digest(kernel, scope)


def _note_failures(kernel: Kernel, goal: str | None) -> None:
    """Tell of each plugin that has begun to fail; of one that keeps relapsing, once an hour."""
    marks, now = kernel.bookmarks(), kernel.state().now
    failing = {
        packet.name: packet
        for packet in health(kernel)
        if packet.status is Health.FAILING and packet.name != f"{NAME} (sink)"
    }
    before = marks.get("failing") or []
    told = [name for name in before if name in failing]
    for name in sorted(failing.keys() - told):
        last = marks.get(f"told/{name}") or 0
        if abs(now - last) >= _QUIET:
            packet = failing[name]
            text = (
                f"{name} is failing: {headline(packet.summary, 300)} {headline(packet.advice, 200)}"
            )
            note = Note(FAILING, text.strip(), goal=goal)
            kernel.record_evidence(note, key=f"failing/{name}/{last}/{now // _QUIET}")
            told.append(name)
            marks.update({f"told/{name}": now, "failing": told})
    if told != before:
        marks.set("failing", told)


def _note_digest(kernel: Kernel, goal: str | None) -> None:
    marks, state = kernel.bookmarks(), kernel.state(public=True)
    time, last = notify_settings(state, goal).digest, marks.get("digest")
    if time is None:
        if last:
            marks.set("digest", None)
        return
    if last and time.latest(state.now) <= last["at"]:
        return
    head = state.head()[0]
    # The first look only marks the start, so that turning the digest on replays nothing.
    if last and (text := _digest(state, last["seq"], head)):
        kernel.record_evidence(Note(DIGEST, text, goal=goal), key=f"digest/{last['at']}")
    marks.set("digest", {"at": state.now, "seq": head})


def _digest(state: State, since: int, until: int) -> str:
    """What happened and what waits, wherever notifications are on. Empty if there is neither."""
    wanted = cache(partial(state.is_enabled, NAME))

    def subjects(kind: str) -> list[str]:
        events = state.evidence(kind=kind, since=since, before=until + 1)
        return list(dict.fromkeys(e.subject.partition("/")[2] for e in events if wanted(e.goal)))

    lines = []
    if turns := subjects("turn.finished"):
        lines.append(f"Spent: {sum((state.turn(id).spend for id in turns), Spend())}")
    proofs = Counter(proof for id in subjects("todo.done") if (proof := state.todo(id).proof))
    if proofs:
        lines.append(f"Todos done: {', '.join(f'{n:,} {proof}' for proof, n in proofs.items())}")
    if done := subjects("goal.done"):
        lines.append(f"Goals done: {headline(', '.join(done), 200)}")
    if gates := [gate for gate in state.waiting_gates()[0] if wanted(gate.goal)]:
        lines.append(f"Gates that wait for you: {len(gates):,}")
        lines += [f"- {gate.id}: {headline(gate.question)}" for gate in gates[:_LISTED]]
    active = [goal for goal in state.goals(GoalState.ACTIVE, newest=True) if wanted(goal.id)]
    for goal in active[:_LISTED] if lines else ():
        tally = state.tally(goal.id)
        lines.append(f"Goal {goal.id}: {tally}")
    return "\n".join(lines)
