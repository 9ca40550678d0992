"""The brief: all that an agent is told. Apart from the owner's own text it stays under 4 KB."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.packets import Section, Surface
from loopx_core.kernel.view import State
from loopx_core.state.redaction import redact
from loopx_core.state.rules.todos import PROPOSED
from loopx_core.state.settings import Expectation
from loopx_core.state.values import (
    PLAN,
    CheckRun,
    Goal,
    Handoff,
    Todo,
    Tried,
    Wait,
    fenced,
    headline,
)
from loopx_core.system.files import remove, write_atomically

LIMIT = 4000
MORE = "more.md"
_ANSWERS = 6
_SPARE = 24  # For the blank line after a part, and for closing a code fence that was cut.

REPORTING = """\
Edit the files here, then exit. LoopX runs the check itself; what you print decides nothing. \
Do not weaken the tests or their configuration. New tests are welcome.
To report, write JSON to the file $LOOPX_RESULT ({path}). Every field is optional:
- "outcome": "done", "progress", "blocked" (with a "question" for the owner), "wait" (with \
"wait_seconds", or a command "wait_for") or "replan" (with "todos" to do first, each \
{{"title", "id", "after", "check"}})
- "summary" and "next" (text), "tried" and "decisions" (lists), for whoever comes after you
- "commit_message", in the style of `git log`
- "test_edits": why, if an old test or snapshot has to change
Exit 0 with a change and no result means done."""


def cut(text: str, size: int, *, keep_end: bool = False) -> str:
    """At most `size` bytes of `text`, cut between characters. An end is cut between lines."""
    data = text.encode(errors="replace")
    if len(data) <= size:
        return text
    if keep_end:
        end = data[len(data) - max(size - 4, 0) :].decode(errors="ignore")
        lines = end.partition("\n")[2]
        return f"…\n{lines}" if lines.strip() else f"…{end}"
    return data[: max(size - 3, 0)].decode(errors="ignore") + "…"


class Brief:
    """Writes one turn's brief. What does not fit goes into a file in `folder`."""

    def __init__(self, kernel: Kernel, todo: Todo, folder: Path, how_to_report: str) -> None:
        self._kernel, self._state, self._todo = kernel, kernel.state(), todo
        self._more = folder / MORE
        self._parts: list[str] = []
        self._diff = ""
        self._overflow: list[str] = []
        self._pointer = f"More is in {self._more}"
        self._ending = how_to_report and f"## How to report\n{how_to_report}"
        self._room = LIMIT - len(f"{self._pointer}\n\n{self._ending}\n\n".encode())
        self.used: dict[str, tuple[str, ...]] = {}

    def write(
        self,
        *,
        wait: Wait | None = None,
        first_check: CheckRun | None = None,
        saved: Sequence[str] = (),
        diff: str = "",
    ) -> str:
        """`saved` names the stash and the branches that earlier turns left in git.

        `diff` is the todo's work so far, which a review of it comes with.
        """
        self._diff = diff and fenced(diff, "diff")
        state, todo = self._state, self._todo
        goal = state.goal(todo.goal)
        self._task(goal)
        self._answers(goal)
        self._last_turn(wait, first_check)
        self._add("Saved in git by earlier turns", ", ".join(saved), 200)
        self._add("Handoff", _handoff(state, todo), 700)
        self._sections(self._kernel.project(Surface.BRIEF, goal.id, todo.id))
        if self._overflow:
            write_atomically(self._more, "\n\n".join(self._overflow) + "\n", durable=False)
            self._parts.append(self._pointer)
        return "\n\n".join(filter(None, [*self._parts, self._ending])) + "\n"

    def move_overflow(self, folder: Path) -> None:
        """Keep what did not fit with the turn's logs, once the agent has no more need of it."""
        if self._overflow:
            write_atomically(folder / MORE, "\n\n".join(self._overflow) + "\n", durable=False)
            remove(self._more)

    def _owners(self, title: str, text: str) -> None:
        if text:
            self._parts.append(f"## {title}\n{text}")
            self._room -= len(title.encode(errors="replace")) + 6

    def _add(self, title: str, text: str, size: int, *, keep_end: bool = False) -> None:
        if not (text := redact(text.strip())):
            return
        heading = f"## {cut(title, 100)}\n"
        size = min(size, self._room - len(heading.encode(errors="replace")) - _SPARE)
        shown = cut(text, size, keep_end=keep_end) if size >= 60 else ""
        if shown != text:
            self._overflow.append(heading + text)
            fences = re.findall(r"(?m)^ {0,3}(`{3,20}|~{3,20})", shown)
            if fences and fences.count(fences[0]) % 2:
                shown += f"\n{fences[0]}"
        if shown:
            self._parts.append(heading + shown)
            self._room -= len(self._parts[-1].encode(errors="replace")) + 2

    def _task(self, goal: Goal) -> None:
        todo, settings = self._todo, self._state.settings(goal.id, self._todo.id)
        self._owners("Objective", goal.objective)
        text = "\n".join(
            filter(None, [todo.title, todo.detail, *(f"- {c}" for c in todo.criteria)])
        )
        if PROPOSED in todo.tags:
            self._add(f"Your todo: {todo.id}", text, 700)
        else:
            self._owners(f"Your todo: {todo.id}", text)
        self._review()
        self._owners("Instructions", settings.instructions)
        self._owners("The owner says", "\n".join(f"- {text}" for text in goal.steering))
        must = "fail, to show the fault" if settings.expect is Expectation.FAIL else "pass"
        self._owners(f"This check must {must}", todo.check)
        if (settings.lands or PLAN in todo.tags) and (
            check := self._state.settings(goal.id).check
        ) != todo.check:
            self._owners("The goal's check", check)
        if settings.hidden_check:
            self._add("Hidden check", "Tests that you cannot see must pass too.", 100)
        self._add("Protected", ", ".join(settings.protect), 200)

    def _review(self) -> None:
        comments = self._todo.comments
        if comments:
            self._owners("The owner's review of your work", "\n\n".join(comments))
            self._add("Your work so far, which is in the files here", self._diff, 900)

    def _answers(self, goal: Goal) -> None:
        state, lines = self._state, []
        ours = state.gates(todo=self._todo.id, limit=_ANSWERS, newest=True)
        others = [
            g for g in state.gates(goal.id, limit=50, newest=True) if g.answer and g not in ours
        ]
        answered = [gate for gate in ours + others if gate.resolved_by and not gate.withdrawn]
        for gate in sorted(answered[:_ANSWERS], key=lambda gate: gate.position):
            question = cut(redact(headline(gate.question, 90)), 90)
            asked = f"- Asked: {question}\n  {gate.state.capitalize()}. "
            self._room -= len(asked.encode(errors="replace")) + 1
            lines.append(f"{asked}{gate.answer}".rstrip())
        self._owners("The owner's answers", "\n".join(lines))

    def _last_turn(self, wait: Wait | None, first_check: CheckRun | None) -> None:
        progress, notes = self._todo.progress, []
        runs: Sequence[CheckRun] = [first_check] if first_check else []
        if progress.last_turn:
            turn = self._state.turn(progress.last_turn)
            notes.append(turn.reason)
            runs = [run for run in turn.checks if run.on.startswith(Tried.WORK)] or runs
        if wait:
            notes.append(
                f"`{cut(wait.command, 80)}` did not succeed in time."
                if wait.command
                else wait.reason
            )
        if progress.conflicts:
            paths = ", ".join(progress.conflicts[:8])
            notes.append(
                f"Other work landed, and conflicts with yours in {paths}. "
                "Each conflict shows the landed side first, then yours. Keep what both meant."
            )
        self._add("Last turn", "\n".join(notes), 600)
        self._hooks_output()
        if failed := [run for run in runs if not run.passed]:
            self._add(
                f"The check's output on {failed[-1].on}", failed[-1].tail, 1100, keep_end=True
            )

    def _hooks_output(self) -> None:
        last = self._todo.progress.last_turn
        for finding in self._state.turn(last).findings if last else ():
            if finding.kind == "git_hook":
                self._add(finding.message, finding.detail, 1100, keep_end=True)

    def _sections(self, sections: Sequence[Section]) -> None:
        for section in (section for section in sections if section.text):
            name = section.capability
            self.used[name] = (*self.used.get(name, ()), *section.used)
            if section.from_owner:
                self._owners(cut(section.title, 100), section.text)
            else:
                self._add(section.title, section.text, LIMIT)
        self.used = {name: keys for name, keys in self.used.items() if keys}


def _handoff(state: State, todo: Todo) -> str:
    """This todo's own or, on its first turn, that of the todo that was last worked on."""
    if todo.progress.handoff != Handoff():
        return "\n".join(_lines(todo.progress.handoff))
    for turn in state.turns(todo.goal, running=False, limit=3):
        if lines := list(_lines(state.todo(turn.todo).progress.handoff)):
            return "\n".join([f"From todo {turn.todo}:", *lines])
    return ""


def _lines(handoff: Handoff) -> Iterator[str]:
    if handoff.next:
        yield f"Next: {handoff.next}"
    if handoff.summary:
        yield f"Summary: {handoff.summary}"
    yield from (f"Decided: {text}" for text in reversed(handoff.decisions))
    yield from (f"Tried: {text}" for text in reversed(handoff.tried))
