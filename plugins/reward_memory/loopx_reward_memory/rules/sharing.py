"""Imports rules from a file such as AGENTS.md, and exports the project's rules to one."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import attrs

from loopx_core import (
    Kernel,
    LoopXError,
    Operation,
    Role,
    Scope,
    State,
    read_bytes,
    read_text,
    write_atomically,
)

from ..capability import MemoryChange
from ..changes import is_unicode
from ..curating import pattern_problems
from ..memory import LONGEST_NOTE, Basis, Kind, Memory, Origin, masked, note_id, notes
from .agent_files import AgentFile
from .items import paths_of
from .rulebook import Rulebook

_MOST_RULES = 500


@attrs.frozen
class Imported:
    """`others` counts the paragraphs and items that state no rule."""

    added: list[Memory]
    known: int
    retired: list[Memory]
    others: int


@attrs.frozen
class Exported:
    """`private` counts the rules that were kept out."""

    policies: int
    private: int
    changed: bool


@attrs.frozen(kw_only=True)
class Import(MemoryChange):
    file: str
    texts: tuple[str, ...]
    paths: tuple[str, ...]
    """Patterns that all of the file's rules are kept to."""

    def problems(self, state: State) -> Iterator[str]:
        if state.actor.role is not Role.OWNER:
            yield "Only the owner can import rules."
        yield from (f"{self.file}: {problem}" for problem in pattern_problems(self.paths))

    def operations(self, state: State) -> Iterator[Operation]:
        """A rule that only this file ever stated goes when the file no longer does."""
        book, origin = Rulebook(state, self.scope), Origin(self.file, f"file/{self.file}")
        given = [_rule(text, origin, self.scope, self.paths) for text in self.texts]
        twins = [book.twin_of(rule) for rule in given]
        present = {twin.id for twin in twins if twin}
        gone = f"It is no longer in {self.file}."
        for rule in list(book.rules.values()):
            if rule.origins == (origin,) and rule.id not in present and not rule.retired:
                book.retire(rule, gone)
        for rule, twin in zip(given, twins, strict=True):
            if twin is None or twin.retired == gone:
                book.add(rule, beside=origin)
        return book.operations()


def import_rules(kernel: Kernel, path: Path, scope: Scope | None = None) -> Imported:
    """Everything in the marked section, and what reads as a rule in the rest of the file."""
    name = _shown(kernel, path)
    if scope is None and (".local." in path.name or Path(name).is_absolute()):
        raise LoopXError(
            f"{name} may be private, and a project's memory is not. Say whose its rules are:"
            " --scope user (yours, in every project) or --scope project."
        )
    text = read_text(path)
    if "\0" in text or not is_unicode(name):
        raise LoopXError(f"{name!a}: this is not UTF-8 text. Save it as UTF-8.")
    file = AgentFile.parse(text, name)
    own = file.own_items
    texts = [item.text for item in own if item.is_rule]
    others = len(own) - len(texts)
    texts += [item.text for item in file.marked_items]
    if len(texts) > _MOST_RULES:
        raise LoopXError(f"{name} has over {_MOST_RULES} rules. Use `loopx memory ingest` for it.")
    if long := next((text for text in texts if len(text) > LONGEST_NOTE), None):
        raise LoopXError(f"{name}: {long[:40]!r}… is over {LONGEST_NOTE:,} characters. Split it.")
    scope = scope or Scope.PROJECT
    before = _in_force(kernel.state())
    paths = paths_of(text) or _folder_of(name)
    kernel.apply_transition(Import(file=name, texts=tuple(texts), paths=paths, scope=scope))
    after = _in_force(kernel.state())
    added = [rule for id, rule in after.items() if id not in before]
    retired = [rule for id, rule in before.items() if id not in after]
    return Imported(added, max(len(texts) - len(added), 0), retired, others)


def export_rules(kernel: Kernel, path: Path) -> Exported:
    """Writes the marked section. What is the user's, one goal's or passing stays out."""
    state, name = kernel.state(), _shown(kernel, path)
    if state.actor.role is not Role.OWNER:
        raise LoopXError("Only the owner can export rules.")
    old = read_text(path) if path.exists() else ""
    if "\0" in old:
        raise LoopXError(f"{name}: this is not UTF-8 text. Save it as UTF-8.")
    if path.exists() and read_bytes(path).startswith("\ufeff".encode()):
        old = f"\ufeff{old}"
    file, book = AgentFile.parse(old, name), Rulebook(state)
    origin = Origin(name)
    for item in file.marked_items if file.edited_by_hand else ():
        if not book.twin_of(_rule(item.text, origin, Scope.PROJECT)):
            raise LoopXError(
                f"The marked section of {name} was edited, and {item.text[:60]!r} would be lost."
                f" Take it in first: loopx memory import {name}"
            )
    twins = (book.twin_of(_rule(item.text, origin, Scope.PROJECT)) for item in file.own_items)
    stated = {twin.id for twin in twins if twin}
    rules = [r for r in _in_force(state).values() if r.kind is not Kind.CORRECTION]
    public = [rule for rule in rules if _is_public(state, rule)]
    lines = [" ".join(r.with_paths(r.text).split()) for r in public if r.id not in stated]
    new = file.with_rules(lines) if lines or file.section is not None else old
    if new != old:
        try:
            write_atomically(path, new)
        except OSError as error:
            raise LoopXError(f"Cannot write {name}: {error.strerror}.") from None
    return Exported(len(lines), len(rules) - len(public), new != old)


def _is_public(state: State, rule: Memory) -> bool:
    held_a_credential = state.record(f"original/{rule.key}") or masked(rule) is not rule
    lasting = rule.scope is Scope.PROJECT and rule.expires_at is None
    return lasting and rule.basis is Basis.OWNER and not held_a_credential


def _in_force(state: State) -> dict[str, Memory]:
    rules = notes(state, Kind.POLICY, Kind.CORRECTION, Kind.PREFERENCE)
    return {rule.id: rule for rule in rules if not (rule.retired or rule.expired(state.now))}


def _folder_of(name: str) -> tuple[str, ...]:
    """Agents apply an AGENTS.md or a CLAUDE.md in a folder to that folder alone."""
    file = PurePosixPath(name)
    is_nested = len(file.parts) > 1 and not name.startswith(("/", "."))
    is_agents = file.name.partition(".")[0].upper() in ("AGENTS", "CLAUDE", "GEMINI")
    return (f"{file.parent}/",) if is_nested and is_agents else ()


def _rule(text: str, origin: Origin, scope: Scope, paths: tuple[str, ...] = ()) -> Memory:
    text, own_paths = Memory.split_paths(text)
    return Memory(
        id=note_id("file", scope, text),
        kind=Kind.POLICY,
        text=text,
        source=origin.label,
        scope=scope,
        basis=Basis.OWNER,
        origins=(origin,),
        paths=own_paths or paths,
    )


def _shown(kernel: Kernel, path: Path) -> str:
    return str(path.parent.resolve() / path.name).removeprefix(f"{kernel.root}/")
