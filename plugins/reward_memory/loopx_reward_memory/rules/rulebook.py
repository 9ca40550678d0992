"""Adds to the owner's rules and corrections: a repeat merges, and a contradiction replaces."""

from collections.abc import Iterator

import attrs

from loopx_core import Operation, Scope, State

from ..memory import (
    OWNERS_KINDS,
    Basis,
    Kind,
    Memory,
    Origin,
    free_id,
    masked,
    notes,
    rewrite,
    said_again,
)
from .reach import points_at_something
from .stance import repeats, stance_of, still_standing

#: With fewer words, a correction means something only beside the work that it was about.
_SELF_CONTAINED = 3


class Rulebook:
    """The rules of one chain, with the changes that `operations` will write."""

    def __init__(self, state: State, scope: Scope = Scope.PROJECT) -> None:
        self._state, mine = state, scope is Scope.USER
        stored = (m for m in notes(state, *OWNERS_KINDS) if (m.scope is Scope.USER) == mine)
        self._stored = {memory.id: memory for memory in stored}
        self.rules = dict(self._stored)

    def add(self, new: Memory, *, beside: Origin | None = None) -> None:
        """`new` replaces no rule from the origin `beside`: a file's lines are all of one age."""
        if twin := self.twin_of(new):
            new = _merged(twin, new)
        else:
            new = attrs.evolve(new, id=free_id(self._state, new.id, self.rules))
        self.rules[new.id] = new
        if new.kind is not Kind.CORRECTION:
            self._overrule_with(new, beside)

    def twin_of(self, new: Memory) -> Memory | None:
        """The rule that `new` says again, or says more of. One that is in force comes first."""
        new = masked(new)
        twins = (old for old in self.rules.values() if _is_twin(old, new))
        return min(twins, key=lambda old: bool(old.retired), default=None)

    def retire(self, rule: Memory, why: str) -> None:
        self.rules[rule.id] = attrs.evolve(rule, retired=why)

    def take_back(self, subject: str, text: str) -> None:
        """Undo what `subject` added. A rule that was also said elsewhere stays."""
        for rule in list(self.rules.values()):
            others = tuple(origin for origin in rule.origins if origin.subject != subject)
            if others == rule.origins or rule.retired or not repeats(text, rule.text):
                continue
            if others:
                self.rules[rule.id] = attrs.evolve(
                    rule, origins=others, times=max(rule.times - 1, 1)
                )
                continue
            self.retire(rule, "The owner took it back.")
            for old in list(self.rules.values()):
                if old.retired == _replaced_by(rule):
                    self.rules[old.id] = attrs.evolve(old, retired="")

    def operations(self) -> Iterator[Operation]:
        for id, rule in self.rules.items():
            if rule != self._stored.get(id):
                yield from rewrite(self._state, self._stored.get(id), rule)

    def _overrule_with(self, new: Memory, beside: Origin | None) -> None:
        for old in list(self.rules.values()):
            rival = old.id != new.id and (old.place, old.paths) == (new.place, new.paths)
            weaker = new.kind is Kind.PREFERENCE and old.kind is Kind.POLICY
            if not rival or weaker or old.retired or new.expires_at or beside in old.origins:
                continue
            left = still_standing(old.text, new.text)
            if left == old.text:
                continue
            self.retire(old, _replaced_by(new))
            if left:
                id = free_id(self._state, old.id, self.rules)
                self.rules[id] = attrs.evolve(old, id=id, text=left)


def _replaced_by(rule: Memory) -> str:
    return f"Replaced by {rule.id}."


def _is_twin(old: Memory, new: Memory) -> bool:
    if old.place != new.place or (new.expires_at and not old.expires_at):
        return False
    if new.paths != old.paths and (new.paths or _is_of_another_file(old, new)):
        return False
    text = new.text
    if (
        old.kind is new.kind is Kind.CORRECTION
        and old.about != new.about
        and not _stands_alone(new)
    ):
        return False
    if old.basis is not Basis.OWNER and new.kind is not old.kind:
        return False
    if repeats(text, old.text):
        return not old.retired or repeats(old.text, text)
    return repeats(old.text, text) and (old.kind, old.paths) == (new.kind, new.paths)


def _is_of_another_file(old: Memory, new: Memory) -> bool:
    """What one folder's file says is no repeat of the same words, said of the whole project."""
    labels = {origin.label for origin in new.origins}
    return bool(old.origins) and all(
        origin.subject.startswith("file/") and origin.label not in labels for origin in old.origins
    )


def _stands_alone(correction: Memory) -> bool:
    words = sum(len(claim.words) for claim in stance_of(correction.text))
    return words >= _SELF_CONTAINED and not points_at_something(correction.text)


def _merged(old: Memory, new: Memory) -> Memory:
    """The fuller wording stays. What the owner had to say in two goals stands from then on."""
    merged = attrs.evolve(said_again(old, new), retired="", expires_at=new.expires_at)
    if not repeats(masked(new).text, old.text):
        merged = attrs.evolve(merged, text=new.text)
    if new.kind is Kind.POLICY:
        return attrs.evolve(merged, kind=Kind.POLICY, basis=new.basis)
    if old.kind is not Kind.CORRECTION:
        return merged
    goals = {origin.goal for origin in merged.origins}
    habitual = len(goals) > 1 and _stands_alone(merged) and not old.narrowed
    return attrs.evolve(merged, kind=Kind.POLICY) if habitual else merged
