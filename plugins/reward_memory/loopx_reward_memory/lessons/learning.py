"""What a settled turn teaches: a lesson from its failure, a remedy from its pass, rewards. Pure."""

from collections.abc import Iterator

import attrs

from loopx_core import Operation, Proof, State, Turn, some_of

from .. import cues
from ..capability import NAME
from ..cues import Cue
from ..memory import Basis, Kind, Memory, Origin, keep, load, note_id, one_line, said_again
from ..outcomes import Reward, reward_of, store
from ..search.terms import telling_terms
from .failure import Failure, failure_of

#: How far back a passing turn looks for the failures that it put right.
_EARLIER_TURNS = 16
#: A signature with fewer words, such as "assert", does not tell one mistake from another.
_TELLING_WORDS = 3


def after_turn(turn: Turn, state: State) -> Iterator[Operation]:
    """Only a checked outcome teaches: an outage or an unchecked claim says nothing of a memory."""
    if turn.proof in (Proof.PROVEN, Proof.CHECKED):
        yield from _rewards(state, turn, None)
        yield from _add_remedies(state, turn)
    elif (failure := failure_of(turn)) and failure.new:
        lesson = lesson_of(*_task(state, turn), turn, failure)
        yield from _rewards(state, turn, lesson)
        yield from _learn(state, lesson, turn)


def lesson_of(
    title: str, objective: str, turn: Turn, failure: Failure, mended_by: Turn | None = None
) -> Memory:
    """One mistake has one id, in whichever todo or goal it is made."""
    changed = [*cues.of_changes(turn), *(cues.of_changes(mended_by) if mended_by else ())]
    source = f"{turn.id} of goal {turn.goal}"
    return Memory(
        id=note_id("failure", *_identity(turn, failure)),
        kind=Kind.LESSON,
        text=_told(title, turn, failure, mended_by),
        metadata={} if title == objective else {"objective": one_line(objective, 120)},
        source=source,
        learned=True,
        basis=Basis.CHECK,
        cues=tuple(dict.fromkeys([*changed, *failure.cues, *_breadth(title, failure)])),
        origins=(Origin(source, f"turn/{turn.id}", turn.goal, turn.todo),),
    )


def _task(state: State, turn: Turn) -> tuple[str, str]:
    return state.todo(turn.todo).title, state.goal(turn.goal).objective


def _identity(turn: Turn, failure: Failure) -> list[str]:
    if failure.findings:
        return [failure.findings[0], failure.signature]
    if failure.tests:
        return [min(failure.tests), failure.signature]
    if len(telling_terms(failure.signature)) >= _TELLING_WORDS:
        return [failure.signature]
    return [failure.signature, failure.command, *sorted(file.path for file in turn.files)[:1]]


def _breadth(title: str, failure: Failure) -> list[str]:
    """A failure that has nothing to do with the task, as a linter's, may meet any other task."""
    if failure.findings:
        return [cues.ANY_WORK]
    if not failure.new:
        return []
    about = " ".join(failure.tests[:3]) or failure.signature
    specific = telling_terms(about).keys() & telling_terms(title).keys()
    return [] if specific else cues.of_check(failure.command)


def _told(title: str, turn: Turn, failure: Failure, mended_by: Turn | None) -> str:
    """What was checked comes first, because a brief may cut the end off."""
    failed = f" {one_line(failure.tests[0], 90)}" if failure.tests else ""
    if len(failure.tests) > 1:
        failed += f" and {len(failure.tests) - 1} more"
    verdict = "was sent back" if failure.findings else f"failed{failed}"
    paths = [file.path for file in turn.files]
    work = f"A change to {_listed(paths)}" if paths else "No change"
    parts = [f"{work} {verdict}: {_sentence(one_line(failure.cause, 140))}"]
    if mended_by:
        parts.append(_remedy(turn, mended_by))
    if said := (mended_by or turn).summary:
        did = "of the fix" if mended_by else "of the attempt"
        parts.append(f'The agent\'s claim {did}: "{one_line(said, 140)}".')
    return " ".join([*parts, f'On "{one_line(title, 80)}".'])


def _remedy(failed: Turn, passed: Turn) -> str:
    """Each turn lists all of the todo's work so far, so the two lists differ by the remedy."""
    before, after = ({file.path: file for file in turn.files} for turn in (failed, passed))
    steps = {
        "also changing": [path for path in after if path not in before],
        "putting back": [path for path in before if path not in after],
        "reworking": [path for path in after if before.get(path, after[path]) != after[path]],
    }
    done = [f"{verb} {_listed(paths)}" for verb, paths in steps.items() if paths]
    return f"It passed after {' and '.join(done) or 'reworking the same files'}."


def _learn(state: State, lesson: Memory, turn: Turn) -> Iterator[Operation]:
    if old := load(state, lesson.key):
        if any(origin.todo == turn.todo for origin in old.origins):
            return
        lesson = said_again(old, lesson)
        lesson = attrs.evolve(lesson, cues=tuple(dict.fromkeys([*lesson.cues, cues.ANY_WORK])))
        earned = reward_of(state, lesson.key)
        if lesson.key not in turn.used.get(NAME, ()) and earned != Reward(earned.credits):
            # It had faded, or might have, and the mistake came back.
            yield store(lesson.key, Reward(earned.credits), f"made again in {turn.id}")
    yield from _keep(state, lesson, turn)


def _add_remedies(state: State, turn: Turn) -> Iterator[Operation]:
    """A test that was red from the start teaches only now, if this work has turned it green."""
    fixed = {test.name.partition("[")[0] for test in turn.tests.fixed} if turn.tests else set()
    mended = {}
    for failed in reversed(state.turns(todo=turn.todo, limit=_EARLIER_TURNS)):
        if (failure := failure_of(failed)) is None:
            continue
        if not failure.new:
            # The failure's cause is that of its first test, which may have stayed red.
            if not fixed.intersection(failure.tests[:1]):
                continue
            failure = attrs.evolve(failure, tests=tuple(t for t in failure.tests if t in fixed))
        lesson = lesson_of(*_task(state, turn), failed, failure, mended_by=turn)
        mended[lesson.key] = lesson, failure.new
    for key, (lesson, was_stored) in mended.items():
        old = load(state, key)
        # What the owner has forgotten stays forgotten, and what they have reworded stays theirs.
        if old and old.basis is Basis.CHECK:
            known = tuple(dict.fromkeys([*old.cues, *lesson.cues]))
            yield from _keep(state, attrs.evolve(old, text=lesson.text, cues=known), turn)
        elif not (old or was_stored):
            yield from _keep(state, lesson, turn)


def _rewards(state: State, turn: Turn, mistake: Memory | None) -> Iterator[Operation]:
    """A general lesson helps by what does not happen, so it is never counted as of no use."""
    touched, by = {file.path for file in turn.files}, f"{turn.id} of goal {turn.goal}"
    for key in turn.used.get(NAME, ()):
        memory = None if key.startswith(f"{Kind.POLICY}/") else load(state, key)
        if memory is None:
            continue
        earned, files = reward_of(state, key), Cue.FILE.among(memory.cues)
        elsewhere = memory.kind is Kind.LESSON and files and touched.isdisjoint(files)
        if not elsewhere or (mistake and mistake.key == key):
            verdict = "debit" if mistake else "credit"
            yield store(key, earned.after(helped=not mistake), f"{verdict} from {by}")
        elif not cues.are_general(memory.cues):
            yield store(key, attrs.evolve(earned, idle=earned.idle + 1), f"of no use to {by}")


def _keep(state: State, lesson: Memory, turn: Turn) -> Iterator[Operation]:
    origin = state.evidence(subject=f"turn/{turn.id}", newest=True, limit=1)
    return keep(state, lesson, goal=turn.goal, lineage=tuple(evidence.id for evidence in origin))


def _listed(paths: list[str]) -> str:
    return some_of([one_line(path, 60) for path in paths], most=2)


def _sentence(text: str) -> str:
    return text if text.endswith((*".!?…。！？",)) else f"{text}."
