"""What the owner does to the team: add, change and remove members, assign and request work."""

import re
from collections.abc import Iterator, Mapping

from attrs import evolve

from loopx_core import (
    JSON,
    Configure,
    EditTodo,
    GateState,
    Kernel,
    LoopXError,
    NotFound,
    Operation,
    State,
    WithdrawGate,
    did_you_mean,
)
from loopx_team.duties import UNSTAFFED
from loopx_team.members import BUDGETS, MEMBERS, Member, Unavailable, handle, named, roster
from loopx_team.peers import Request, ask_from_outside
from loopx_team.review import UNREVIEWED
from loopx_team.settings import ANYONE, EVIDENCE, NAME, OWNER
from loopx_team.words import Ask

_OWN_SETTINGS = ("provider", "command", "turn_timeout", "instructions", *BUDGETS)


def save_member(
    kernel: Kernel, name: str, role: str | None, settings: Mapping[str, JSON], *, new: bool
) -> Member:
    """Add a member, or change what is given of one. An empty value removes a setting."""
    name, role = _word(name, "name"), role and _word(role, "role")
    for key in settings:
        table, dot, _ = key.partition(".")
        if table in ("plugins", NAME) or not (dot or key in _OWN_SETTINGS):
            raise LoopXError(f"A member cannot have the setting {key!r:.60}. Set it on the goal.")
    providers = [each.strip() for each in str(settings.get("provider") or "command").split(",")]
    if settings.get("command") and "command" not in providers:
        raise LoopXError("Give --provider or --command, not both.")
    kernel.plugins.check_settings({key: value for key, value in settings.items() if value != ""})

    def change(state: State) -> Iterator[Operation]:
        if new and any(member.name == name for member in roster(state)):
            raise LoopXError(f"{name} is on the team already. See: loopx team set --help")
        old = Member(name=name) if new else _present(state, name)
        member = _with(old if role is None else evolve(old, role=role), settings)
        if member.provider == "command" and "command" not in member.settings:
            raise LoopXError("The provider `command` needs something to run. Give --command.")
        if not state.is_enabled(NAME):
            yield Configure({f"plugins.{NAME}": True})
        yield MEMBERS.put(
            name, member, summary=f"{name} {'joins the team' if new else 'is changed'}"
        )
        for gate in state.gates(state=GateState.OPEN):
            if gate.kind in (UNSTAFFED, UNREVIEWED):
                yield WithdrawGate(gate.id, "The team has changed.")

    kernel.for_capability(NAME).apply_transition(change)
    return _present(kernel.state(), name)


def _word(text: str, what: str) -> str:
    word = handle(text)
    if word in (ANYONE, EVIDENCE, OWNER):
        raise LoopXError(f"{word!r} has a meaning of its own. Choose another {what}.")
    if not re.fullmatch(r"[^\W_][\w-]{0,39}", word):
        raise LoopXError(f"{text!r:.60} cannot be a {what}. Use up to 40 letters, digits and '-'.")
    return word


def _with(member: Member, changes: Mapping[str, JSON]) -> Member:
    merged = {"instructions": member.instructions, **member.settings, **member.budget, **changes}
    if "command" in changes and not changes.get("provider"):
        if changes["command"]:
            merged["provider"] = "command"
        elif member.provider == "command":
            merged["provider"] = ""
    kept = {key: value for key, value in merged.items() if value not in ("", None)}
    budget = {key: str(kept.pop(key)) for key in BUDGETS if key in kept}
    return evolve(member, instructions=kept.pop("instructions", ""), budget=budget, settings=kept)


def _present(state: State, name: str) -> Member:
    members = {member.name: member for member in roster(state)}
    if name not in members:
        near = did_you_mean(name, members) or " See: loopx team list"
        raise NotFound(f"There is no member {name!r:.60}.{near}")
    return members[name]


def remove_member(kernel: Kernel, name: str) -> Member:
    """The record stays, so that its work keeps its name and a request to it gets a reason."""
    gone = evolve(_present(kernel.state(), handle(name)), removed=True)
    kernel.for_capability(NAME).apply_transition(
        lambda _: [MEMBERS.put(gone.name, gone, summary=f"{gone.name} leaves")]
    )
    return gone


def assign(kernel: Kernel, todos: tuple[str, ...], who: str) -> None:
    def change(state: State) -> list[Operation]:
        if who and isinstance(found := named(state, who), Unavailable):
            raise NotFound(found.reason)
        return [EditTodo(todo, assignee=handle(who)) for todo in todos]

    kernel.for_capability(NAME).apply_transition(change)


def request(kernel: Kernel, goal: str | None, ask: Ask, check: str) -> Request:
    """Only the owner's request can carry a check, because a check is a command."""
    made: list[Request] = []

    def change(state: State) -> list[Operation]:
        request, operations = ask_from_outside(state, state.goal(goal).id, ask, OWNER)
        made.append(request)
        if check:
            operations.append(EditTodo(request.id, settings={"check": check}))
        return operations

    kernel.for_capability(NAME).apply_transition(change)
    return made[-1]
