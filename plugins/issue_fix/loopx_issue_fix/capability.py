"""The five hooks, a sink and a task. Git and the network are imported only when needed."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from loopx_github import FEEDBACK, TOKEN_VARIABLES

from loopx_core import (
    Evidence,
    GateResolved,
    HealthPacket,
    Kernel,
    Manifest,
    MergeRequested,
    Observation,
    Operation,
    Refused,
    Role,
    Section,
    Source,
    State,
    Surface,
    TurnFinished,
    TurnStarting,
    WorkOffered,
    hookimpl,
    switch_on,
)

from . import approval, batches, views, work
from .events import FixEvent, IssueReported, Offered
from .fixes import FIXES, TRIALS, FixState, all_fixes, find_fix
from .memory import LINKS
from .reports import REPORTS
from .settings import NAME, FixSettings

_MANIFEST = Manifest(
    api_version=1,
    summary="Takes a bug report to a proven, approved pull request.",
    settings=FixSettings,
    records=(FIXES, REPORTS, TRIALS, FEEDBACK, batches.BATCHES, LINKS),
    secrets=TOKEN_VARIABLES,
)


class IssueFix:
    manifest = _MANIFEST

    @hookimpl
    def ingest(self, source: Source, state: State) -> Observation:
        if not isinstance(source.data, Path):
            raise Refused(f"{source.origin}: give the path of a bug report in Markdown.")
        from .intake import take_in
        from .reading import read_report

        return take_in(state, read_report(source.data), {})

    @hookimpl
    def validate(self, observation: Observation, state: State) -> Iterator[str]:
        match observation:
            # What follows from these is written in the capability's name, with its rights.
            case IssueReported() | FixEvent() if state.actor.role is Role.AGENT:
                yield "An agent cannot start, commit or publish a fix. Ask the owner."
            case IssueReported():
                yield from work.report_problems(state, observation)
            case FixEvent():
                yield from approval.problems(state, observation)
            case WorkOffered() if fix := find_fix(state, observation.goal):
                yield from work.work_problems(state, fix, observation)
            case MergeRequested() if fix := find_fix(state, observation.goal):
                yield from approval.merge_problems(state, fix)

    @hookimpl
    def transition(self, observation: Observation, state: State) -> Iterator[Operation]:
        if isinstance(observation, IssueReported | Offered):
            yield from switch_on(state, NAME)
        match observation:
            case IssueReported():
                yield from work.reported(state, observation)
            case FixEvent():
                yield from approval.operations(state, observation)
            case GateResolved(gate=gate) if (gate.capability, gate.kind) == (NAME, NAME):
                yield from approval.answered(state, gate)
            case TurnStarting(todo=str(todo)) if fix := find_fix(state, observation.goal):
                yield from work.turn_starting(state, fix, state.todo(todo))
                yield from batches.turn_starting(state, fix, todo)
            case WorkOffered() if fix := find_fix(state, observation.goal):
                yield from work.work_offered(state, fix, observation)
            case TurnFinished(turn=turn) if fix := find_fix(state, turn.goal):
                yield from work.turn_finished(state, fix, turn)

    @hookimpl
    def health(self, state: State) -> HealthPacket:
        return views.health(state)

    @hookimpl
    def project(self, surface: Surface, state: State) -> Section | list[Section] | None:
        if surface is not Surface.BRIEF:
            view = {Surface.REPORT: views.report, Surface.BOARD: views.board}
            return view.get(surface, views.metrics)(state)
        if not (fix := find_fix(state, state.goal_id)):
            return None
        from .brief import sections

        return list(sections(state, fix))


class OnApproval:
    """Opens a finished fix's gate, and commits an approved one. `loopx run` waits for a sink."""

    manifest = _MANIFEST
    grace = 120.0

    def deliver(self, kernel: Kernel, events: Sequence[Evidence]) -> None:
        done = {event.goal for event in events if event.kind == "goal.done"}
        if done or any(event.kind == "gate.approved" for event in events):
            fixes = all_fixes(kernel.state())
            if due := [fix for fix in fixes if fix.state is FixState.APPROVED or fix.goal in done]:
                from .driver import advance_all

                advance_all(kernel, due)


class Follower:
    """Moves every fix on as far as it goes with no agent. Failures show in `health`."""

    manifest = _MANIFEST
    interval = 60.0

    def run(self, kernel: Kernel) -> None:
        from .driver import advance_all

        advance_all(kernel, all_fixes(kernel.state()))
