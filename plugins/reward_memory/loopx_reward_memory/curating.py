"""The owner's changes to a memory: reword it, narrow or widen it, retire it or bring it back."""

from collections.abc import Iterator

import attrs

from loopx_core import Operation, Refused, Role, Scope, State

from .capability import MemoryChange
from .changes import text_problems
from .memory import Basis, Kind, Memory, load, not_found, rewrite
from .outcomes import Reward, reward_of, store

_MOST_PATTERNS = 20


@attrs.frozen(kw_only=True)
class Revision(MemoryChange):
    """A change to the memory with this `key`."""

    key: str

    def revised(self, memory: Memory) -> Memory:
        raise NotImplementedError

    def faults(self, memory: Memory, state: State) -> Iterator[str]:
        return iter(())

    def problems(self, state: State) -> Iterator[str]:
        memory = self._memory(state)
        if state.actor.role is not Role.OWNER:
            yield "Only the owner can change a memory."
        elif memory.kind is Kind.DOCUMENT:
            yield "A document follows its source. Change that and ingest it again, or forget it."
        else:
            yield from self.faults(memory, state)

    def operations(self, state: State) -> Iterator[Operation]:
        old = self._memory(state)
        return rewrite(state, old, self.revised(old))

    def _memory(self, state: State) -> Memory:
        if memory := load(state, self.key):
            return memory
        raise not_found(self.key)


@attrs.frozen(kw_only=True)
class Reword(Revision):
    text: str

    def faults(self, memory: Memory, state: State) -> Iterator[str]:
        return text_problems(self.text, memory.kind)

    def revised(self, memory: Memory) -> Memory:
        return attrs.evolve(memory, text=self.text, basis=Basis.OWNER)


@attrs.frozen(kw_only=True)
class Narrow(Revision):
    """Sets the whole reach: with nothing given, a rule is in every brief of the project again."""

    paths: tuple[str, ...] = ()
    to_goal: str | None = None
    related: bool = False

    def faults(self, memory: Memory, state: State) -> Iterator[str]:
        if self.to_goal and memory.scope is Scope.USER:
            yield "This is yours in every project, so it cannot be kept to a goal of one."
        elif self.to_goal:
            state.goal(self.to_goal)
        if self.related and memory.kind not in (Kind.POLICY, Kind.CORRECTION):
            yield f"Only a policy can be kept to related work, and this is a {memory.kind}."
        yield from pattern_problems(self.paths)

    def revised(self, memory: Memory) -> Memory:
        kind, scope = memory.kind, memory.scope
        if kind in (Kind.POLICY, Kind.CORRECTION):
            kind = Kind.CORRECTION if self.related else Kind.POLICY
        if scope is not Scope.USER:
            scope = Scope.GOAL if self.to_goal else Scope.PROJECT
        return attrs.evolve(
            memory,
            kind=kind,
            scope=scope,
            goal=self.to_goal,
            paths=tuple(pattern.removeprefix("./") for pattern in self.paths),
            narrowed=self.related,
        )


@attrs.frozen(kw_only=True)
class Retire(Revision):
    def revised(self, memory: Memory) -> Memory:
        return attrs.evolve(memory, retired=memory.retired or "Retired by the owner.")


@attrs.frozen(kw_only=True)
class Restore(Revision):
    """Brings back a memory that was retired, was replaced or has faded."""

    def revised(self, memory: Memory) -> Memory:
        return attrs.evolve(memory, retired="")

    def operations(self, state: State) -> Iterator[Operation]:
        yield from super().operations(state)
        if self.scope is not Scope.USER and reward_of(state, self.key).faded:
            yield store(self.key, Reward(), "restored by the owner")


def pattern_problems(patterns: tuple[str, ...]) -> Iterator[str]:
    if len(patterns) > _MOST_PATTERNS:
        yield f"Give at most {_MOST_PATTERNS} patterns."
    for pattern in patterns:
        if not _is_pattern(pattern):
            yield f"{pattern!r:.80} is not a pattern as in .gitignore, such as src/api/."


def _is_pattern(pattern: str) -> bool:
    from loopx_core import matches

    if not 0 < len(pattern) <= 200 or not pattern.isprintable() or "`" in pattern:
        return False
    try:
        matches("any", [pattern])
    except Refused:
        return False
    return bool(pattern.strip(" /")) and not pattern.startswith("#")
