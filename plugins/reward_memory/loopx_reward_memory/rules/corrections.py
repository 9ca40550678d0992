"""Turns what the owner says about work into guidance for the project. Pure.

Only the owner's own words can become a rule. What they were about, such as an agent's question or
the title of a todo from an issue, is kept apart in `about`, and a rule is shown without it.
"""

import re
from collections.abc import Iterator

import attrs

from loopx_core import (
    CancelTodo,
    ChangeRequested,
    Gate,
    GateState,
    Operation,
    ReopenTodo,
    Role,
    Scope,
    State,
    SteerGoal,
    WithdrawSteer,
)

from .. import cues
from ..memory import LONGEST_NOTE, Basis, Kind, Memory, Origin, note_id, one_line
from .reach import Reach, is_for_good, reach_of, states_a_norm
from .rulebook import Rulebook

#: As the review page writes it, or as people do: `At src/a.py:12:` or `src/a.py:12:`.
_PLACE = re.compile(r"(?m)^(?:At |- )?([^\s:,]*\w)(?::|, (?:removed )?line )\d+:")
_QUOTED = re.compile(r"(?m)^[ \t]*>.*")
_DROPPED = "Not wanted."


@attrs.frozen(kw_only=True)
class Remark:
    """With `on_the_spot`, it answers one thing, and stands only if it is worded as a norm."""

    text: str
    origin: Origin
    about: str = ""
    cues: tuple[str, ...] = ()
    on_the_spot: bool = False


def after_answer(gate: Gate, state: State) -> Iterator[Operation]:
    """The reason for a rejection counts, and of an approval only "…, but never again"."""
    by_owner = gate.resolved_by.partition(":")[0] == Role.OWNER
    rejected = gate.state is GateState.REJECTED
    if gate.withdrawn or not by_owner or not (rejected or is_for_good(gate.answer)):
        return
    about = f'{gate.state.capitalize()}: "{one_line(gate.question, 160)}"'
    if gate.todo:
        about += f' on "{one_line(state.todo(gate.todo).title, 80)}"'
    remark = Remark(
        text=gate.answer,
        origin=Origin(
            f"the owner's answer to gate {gate.id}", f"gate/{gate.id}", gate.goal, gate.todo
        ),
        about=about,
        cues=(*_worked_on(state, gate.todo), *cues.named_in(gate.question)),
        on_the_spot=gate.kind == "setup",
    )
    book = Rulebook(state)
    _take(book, remark)
    yield from book.operations()


def after_request(request: ChangeRequested, state: State) -> Iterator[Operation]:
    """A plugin that steers or cancels in the owner's name may be passing on anybody's words."""
    if state.actor.role is not Role.OWNER or request.capability:
        return
    book = Rulebook(state)
    for operation in request.operations:
        if isinstance(operation, SteerGoal):
            _take(book, _steer(operation, state))
        elif isinstance(operation, CancelTodo):
            book.add(_dropped(operation, state))
        elif isinstance(operation, WithdrawSteer):
            book.take_back(f"goal/{operation.id}", one_line(operation.text, LONGEST_NOTE))
        elif isinstance(operation, ReopenTodo):
            book.take_back(f"todo/{operation.id}", _DROPPED)
            for remark in _comments(operation, state):
                _take(book, remark)
    yield from book.operations()


def _steer(steer: SteerGoal, state: State) -> Remark:
    goal = state.goal(steer.id)
    return Remark(
        text=steer.text,
        origin=Origin(f"the owner's steer of goal {goal.id}", f"goal/{goal.id}", goal.id),
        about=f'On "{one_line(goal.objective, 100)}"',
    )


def _comments(reopen: ReopenTodo, state: State) -> Iterator[Remark]:
    """A review may hold several, each under the place that it is about."""
    todo = state.todo(reopen.id)
    origin = Origin(f"the owner's review of todo {todo.id}", f"todo/{todo.id}", todo.goal, todo.id)
    about = f'On "{one_line(todo.title, 100)}"'
    general, *placed = _PLACE.split(reopen.comment)
    yield Remark(text=general, origin=origin, about=about, cues=_worked_on(state, todo.id))
    for path, text in zip(placed[::2], placed[1::2], strict=True):
        file = (cues.Cue.FILE.of(path),)
        yield Remark(
            text=text, origin=origin, about=f"{about}, in {path}", cues=file, on_the_spot=True
        )


def _dropped(cancel: CancelTodo, state: State) -> Memory:
    todo = state.todo(cancel.id)
    origin = Origin(f"the owner's drop of todo {todo.id}", f"todo/{todo.id}", todo.goal, todo.id)
    about = f'Dropped: "{one_line(todo.title, 160)}"'
    remark = Remark(text=_DROPPED, origin=origin, about=about, cues=_worked_on(state, todo.id))
    return _memory(remark, Reach.RELATED_WORK)


def _take(book: Rulebook, remark: Remark) -> None:
    """What the owner quotes is somebody else's text."""
    remark = attrs.evolve(remark, text=_QUOTED.sub("", remark.text))
    reach = reach_of(remark.text[:LONGEST_NOTE])
    if reach is Reach.EVERYWHERE and remark.on_the_spot and not states_a_norm(remark.text):
        reach = Reach.RELATED_WORK
    if reach is not Reach.NOWHERE:
        book.add(_memory(remark, reach))


def _memory(remark: Remark, reach: Reach) -> Memory:
    text = one_line(remark.text, LONGEST_NOTE)
    goal = remark.origin.goal if reach is Reach.ITS_GOAL else None
    return Memory(
        id=note_id("remark", goal, text),
        kind=Kind.POLICY if reach is Reach.EVERYWHERE else Kind.CORRECTION,
        text=text,
        source=remark.origin.label,
        scope=Scope.GOAL if goal else Scope.PROJECT,
        goal=goal,
        learned=True,
        basis=Basis.OWNER,
        about=remark.about,
        cues=tuple(dict.fromkeys((*remark.cues, *cues.named_in(text)))),
        origins=(remark.origin,),
    )


def _worked_on(state: State, todo: str | None) -> tuple[str, ...]:
    turns = state.turns(todo=todo, running=False, limit=1) if todo else []
    return tuple(cue for turn in turns for cue in cues.of_changes(turn))
