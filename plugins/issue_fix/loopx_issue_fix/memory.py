"""The optional link to reward memory: past fixes for the brief, and each fix's outcome back."""

from contextlib import suppress
from importlib import import_module
from types import ModuleType

import attrs
from loopx_github.markup import one_line

from loopx_core import Kernel, LoopXError, NotFound, RecordKind, State, headline

from .fixes import Fix, FixState, all_fixes, find_fix
from .reports import REPORTS

_MEMORY = "reward_memory"
_SOURCE = "fix "
_RECALLED = 3
_RELEVANT = 0.3
"""A hit is left out below this share of the best one's score."""

_ACCEPTED, _FAILED = "accepted", "not accepted"
_OUTCOMES = {
    **dict.fromkeys((FixState.COMMITTED, FixState.MERGED), _ACCEPTED),
    **dict.fromkeys((FixState.REJECTED, FixState.CLOSED, FixState.ROLLED_BACK), _FAILED),
    FixState.NOT_REPRODUCED: FixState.NOT_REPRODUCED.label,
}


@attrs.frozen
class _Link:
    """The fixes that were `recalled` for this one, and the `memory` that holds its `outcome`."""

    recalled: tuple[str, ...] = ()
    outcome: str = ""
    memory: str = ""


LINKS = RecordKind("memory/", _Link)


def past_fixes(state: State, fix: Fix) -> list[Fix]:
    link = LINKS.get(state, fix.id)
    return [past for id in (link.recalled if link else ()) if (past := find_fix(state, id))]


def lesson(fix: Fix) -> str:
    """One line on what became of a fix."""
    parts = [f"{headline(fix.title, 120)} ({_outcome(fix) or fix.state.label})."]
    if candidate := fix.candidate:
        parts += [", ".join(candidate.impact.files[:5]) + ".", headline(candidate.summary, 200)]
    else:
        parts += fix.tried[:2]
    return one_line(" ".join(parts))


def _outcome(fix: Fix) -> str:
    """Empty while it is undecided. A pull request stands although a later change was refused."""
    return _ACCEPTED if fix.followed else _OUTCOMES.get(fix.state, "")


def catch_up(kernel: Kernel) -> None:
    """Feed back the outcomes that memory lacks, then recall for new fixes. Safe to repeat."""
    if _MEMORY not in kernel.plugins.names("capability"):
        return
    state = kernel.state()
    fixes = (fix for fix in all_fixes(state) if fix.goal)
    for fix in sorted(fixes, key=lambda fix: not _outcome(fix)):
        old = LINKS.get(state, fix.id)
        due = old is None or _outcome(fix) not in ("", old.outcome)
        if due and state.is_enabled(_MEMORY, fix.goal):
            # A fault of memory's must not hold a fix up. It is tried again, and `health` has it.
            with suppress(LoopXError):
                api = import_module("loopx_reward_memory")
                step = _feed_back if _outcome(fix) else _recall
                link = step(api, kernel, fix, old or _Link())
                kernel.apply_transition(LINKS.put(fix.id, link, goal=fix.goal))


def _recall(api: ModuleType, kernel: Kernel, fix: Fix, link: _Link) -> _Link:
    report = REPORTS.get(kernel.state(), fix.id)
    hits = api.recall(kernel, report.text if report else fix.title, kind="lesson", limit=50)
    ours = [
        h for h in hits if h.source.startswith(_SOURCE) and h.score >= _RELEVANT * hits[0].score
    ]
    return attrs.evolve(
        link, recalled=tuple(h.source.removeprefix(_SOURCE) for h in ours[:_RECALLED])
    )


def _feed_back(api: ModuleType, kernel: Kernel, fix: Fix, link: _Link) -> _Link:
    outcome = _outcome(fix)
    for past in link.recalled if outcome in (_ACCEPTED, _FAILED) else ():
        if used := LINKS.get(kernel.state(), past):
            with suppress(NotFound):  # The owner may have forgotten it.
                key = f"fix/{fix.id}/{past}/{outcome}"
                api.reward(kernel, used.memory, helped=outcome == _ACCEPTED, key=key)
    if link.memory:
        with suppress(NotFound):
            api.forget(kernel, link.memory)
    memory = api.remember(kernel, lesson(fix), source=_SOURCE + fix.id)
    return attrs.evolve(link, outcome=outcome, memory=memory)
