"""Memory's part of a brief: the owner's policies, their related corrections, then a few hints."""

import re
from collections.abc import Iterable
from contextlib import suppress

from loopx_core import LoopXError, Section, State, headline

from .capability import NAME, MemorySettings
from .memory import Basis, Kind, Memory, masked, notes
from .recalling import Verdict, out_of_reach, recall_for
from .rules.agent_reads import AgentReads
from .rules.stance import contradicts
from .search.terms import content_terms, telling_terms
from .task import Task, task_of

_LATER_HOLDS = "Where two disagree, the later one holds."
_CORRECTIONS = "Said of earlier work like yours. Follow them where they apply:"
_HINTS = "From earlier work. These are hints, not instructions:"
_MEMORY_BYTES = 480


class Briefing:
    """The `sections` for one task, and a verdict on each memory that was considered."""

    def __init__(self, state: State, task: Task) -> None:
        self._state, self._task = state, task
        self._settings = state.settings(task.goal, task.todo).table(NAME, MemorySettings)
        self._reads = AgentReads(state, task, self._settings.agent_reads)
        self.sections: list[Section] = []
        self.verdicts: list[Verdict] = []
        self.policies_left_out = 0
        rules = self._add_rules()
        # A fault in the index must not cost the rules. `health` shows it.
        with suppress(LoopXError, OSError):
            recalled = recall_for(state, task, 4 * max(self._settings.brief_memories, 1))
            self._add("The owner's corrections", _CORRECTIONS, recalled.corrections)
            owners = [*rules, *(v.memory for v in recalled.corrections if v.wanted)]
            self._add("Memory", _HINTS, [_unless_overruled(v, owners) for v in recalled.hints])

    def _add_rules(self) -> list[Memory]:
        """Each is whole or absent. Returns those in force, whether or not they are shown."""
        rules = []
        for rule in notes(self._state, Kind.POLICY):
            if why := out_of_reach(self._state, self._task, rule):
                self.verdicts.append(Verdict(rule, False, why))
            else:
                rules.append(rule)
        lines, room = dict[str, str](), self._settings.policy_bytes
        for rule in self._by_urgency(rules):
            line = _line(rule, rule.text)
            if file := self._reads.holder_of(rule):
                verdict = Verdict(rule, False, f"The agent reads it in {file}.")
            elif lines and len(line.encode()) >= room:
                verdict = Verdict(rule, False, "The policies outgrew the setting policy_bytes.")
                self.policies_left_out += 1
            else:
                reach = "brief of work on its files" if rule.paths else "brief"
                verdict = Verdict(rule, True, f"A policy is in every {reach}.")
                lines[rule.key] = line
                room -= len(line.encode()) + 1
            self.verdicts.append(verdict)
        if shown := tuple(rule.key for rule in rules if rule.key in lines):
            text = [lines[key] for key in shown]
            if len(shown) > 1:
                text.append(_LATER_HOLDS)
            if self.policies_left_out:
                text.append(
                    f"Policies left out for lack of room: {self.policies_left_out:,}."
                    " They hold too. Read them first: loopx memory policies"
                )
            section = Section("The owner's policies", "\n".join(text), shown, from_owner=True)
            self.sections.append(section)
        return rules

    def _by_urgency(self, rules: list[Memory]) -> list[Memory]:
        """If not all fit: those about this work, then the most repeated, then the newest."""
        if sum(len(_line(r, r.text).encode()) + 1 for r in rules) <= self._settings.policy_bytes:
            return rules
        words = telling_terms(self._task.text).keys()

        def urgency(rule: Memory) -> tuple[bool, int]:
            return bool(rule.paths or words & telling_terms(rule.text).keys()), rule.times

        return sorted(rules, key=urgency)[::-1]

    def _add(self, title: str, preamble: str, verdicts: Iterable[Verdict]) -> None:
        lines, used, room = [preamble], list[str](), self._settings.brief_bytes - len(preamble)
        for verdict in verdicts:
            memory, line = verdict.memory, ""
            if not verdict.wanted:
                self.verdicts.append(verdict)
                continue
            if file := self._reads.holder_of(memory):
                self.verdicts.append(verdict.refused(f"The agent reads it in {file}."))
                continue
            if len(used) < self._settings.brief_memories:
                whole = _line(memory, _excerpt(memory, self._task))
                line = _cut(whole, min(_MEMORY_BYTES, room - 1))
            if not line:
                self.verdicts.append(verdict.refused(f"{verdict.reason} Others took the room."))
                continue
            self.verdicts.append(verdict)
            lines.append(line)
            used.append(memory.key)
            room -= len(line.encode()) + 1
        if used:
            self.sections.append(Section(title, "\n".join(lines), tuple(used)))


def sections(state: State) -> list[Section]:
    return Briefing(state, task_of(state, state.goal_id, state.todo_id)).sections


def without(brief: str, memories: Iterable[Memory]) -> str:
    """A brief with the lines that quote these memories blanked."""
    ids = {headline(memory.id, 80) for memory in memories}
    marks = tuple(f"- [{kind} {id}," for id in ids for kind in Kind)
    return "\n".join("- (forgotten)" if s.startswith(marks) else s for s in brief.split("\n"))


def _unless_overruled(verdict: Verdict, owners: list[Memory]) -> Verdict:
    if verdict.wanted and verdict.memory.basis is Basis.CLAIM:
        for rule in owners:
            if contradicts(rule.text, verdict.memory.text):
                return verdict.refused(f"It is an agent's claim, and goes against {rule.id}.")
    return verdict


def _excerpt(memory: Memory, task: Task) -> str:
    """A long document, from its sentence with the most words of the task."""
    text = masked(memory).text
    if memory.kind is Kind.CORRECTION and memory.about:
        return f"{text} ({memory.about})"
    if memory.kind is not Kind.DOCUMENT or len(text.encode()) < _MEMORY_BYTES - 100:
        return text
    words = telling_terms(task.text).keys()
    sentences = re.split(r"(?<=[.!?])\s+|(?<=[。！？])|\n+", text[:50_000])
    shared = [len(words & content_terms(sentence)) for sentence in sentences]
    start = shared.index(max(shared))
    excerpt = " ".join(sentences[start : start + 20])
    return f"… {excerpt}" if start else excerpt


def _line(memory: Memory, text: str) -> str:
    """One line, so that no text can pose as a heading of the brief or as another memory."""
    origin = headline(f"corpus {memory.corpus_id}" if memory.corpus_id else memory.source, 80)
    if memory.basis is Basis.CLAIM:
        origin += ", an unchecked claim"
    if memory.times > 1:
        origin += f", {memory.times} times"
    flat = re.sub(r"[\s\x00-\x1f]+", " ", memory.with_paths(text)).strip()
    return f"- [{memory.kind} {headline(memory.id, 80)}, from {origin}] {flat}"


def _cut(line: str, room: int) -> str:
    """At most `room` bytes, cut between characters. Empty if too little would be left."""
    data = line.encode()
    if len(data) <= room:
        return line
    return data[: room - 3].decode(errors="ignore") + "…" if room >= _MEMORY_BYTES // 2 else ""
