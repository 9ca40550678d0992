"""A goal's settings as form fields, and a filled form as the changes to make."""

import json
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any, NamedTuple, get_args, get_origin

import attrs

from loopx_core import (
    JSON,
    Goal,
    LoopXError,
    PluginKind,
    Plugins,
    Settings,
    State,
    parse_json,
    unstructure,
)
from loopx_workspace.versions import Stale

_SWITCHED = (PluginKind.CAPABILITY, PluginKind.SINK, PluginKind.TASK)

_GROUPS = {
    "Agent": {
        "provider": ("Provider", "Several, with commas between, are tried in order."),
        "command": ("Agent command", "Any program. It gets the brief on standard input."),
        "turn_timeout": ("Time for one turn", ""),
        "hours": ("Hours", "When turns may start, such as 22:00-07:00."),
    },
    "Check": {
        "check": ("Check", "A shell command that must pass. Changing it reopens a done goal."),
        "check_timeout": ("Time for one check", ""),
        "protect": ("Protected files", "Globs, one a line. Existing tests are protected anyway."),
        "test_edits": ("When tests are edited", "Ask at once, or defer the question to the end."),
        "preflight": ("Try the check first", "If it cannot run, no turn is paid for."),
    },
    "Budgets": {
        "max_turns": ("Turns", "Such as 50, 40/day or none."),
        "max_cost": ("Cost in US dollars", "Such as 5 or 20/day."),
        "max_tokens": ("Tokens", "Such as 2M."),
        "max_time": ("Agent time", "Such as 8h or 2h/day."),
    },
}


class Field(NamedTuple):
    """`kind` is text, lines or json. An empty `value` leaves the `inherited` one in force."""

    name: str
    label: str
    hint: str
    kind: str
    choices: tuple[str, ...]
    value: str
    inherited: str


class Group(NamedTuple):
    """`enabled` is None where there is no switch. `fault` says why a plugin cannot be loaded."""

    name: str
    fields: list[Field]
    summary: str = ""
    enabled: bool | None = None
    fault: str = ""


def core_groups(state: State, goal: Goal) -> list[Group]:
    wider, types = state.settings(), attrs.fields_dict(Settings)
    return [
        Group(
            title,
            [
                _field(goal, name, *words, types[name].type, getattr(wider, name))
                for name, words in group.items()
            ],
        )
        for title, group in _GROUPS.items()
    ]


def plugin_groups(state: State, goal: Goal, plugins: Plugins) -> Iterator[Group]:
    """One group for each family of plugins that has a switch or settings."""
    families: dict[str, list[tuple[PluginKind, str]]] = {}
    for kind in (*_SWITCHED, PluginKind.PROVIDER):
        for name in plugins.names(kind):
            families.setdefault(name.partition(".")[0], []).append((kind, name))
    wider = state.settings()
    for family, members in sorted(families.items()):
        enabled = state.is_enabled(members[0][1], goal.id) if members[0][0] in _SWITCHED else None
        try:
            manifests = [plugins.manifest(*member) for member in members]
            cls = next((manifest.settings for manifest in manifests if manifest.settings), None)
        except LoopXError as fault:
            yield Group(family, [], enabled=enabled, fault=str(fault))
            continue
        fields = list(_table(goal, family, cls, wider.tables.get(family, {}))) if cls else []
        if fields or enabled is not None:
            yield Group(family, fields, manifests[0].summary, enabled)


def _table(goal: Goal, family: str, cls: type, wider: Mapping[str, JSON]) -> Iterator[Field]:
    for field in attrs.fields(attrs.resolve_types(cls)):
        computed = field.default is attrs.NOTHING or hasattr(field.default, "factory")
        inherited = wider.get(field.name, None if computed else field.default)
        label = field.name.replace("_", " ").capitalize()
        yield _field(goal, f"{family}.{field.name}", label, "", field.type, inherited)


def _field(goal: Goal, name: str, label: str, hint: str, type_: Any, inherited: object) -> Field:
    kind, choices = _shape(type_)
    shown = (_as_text(value, kind) for value in (goal.settings.get(name), inherited))
    return Field(name, label, hint, kind, choices, *shown)


def _shape(type_: Any) -> tuple[str, tuple[str, ...]]:
    arguments = get_args(type_)
    if type(None) in arguments:
        return _shape(next(other for other in arguments if other is not type(None)))
    if type_ is bool:
        return "text", ("true", "false")
    if isinstance(type_, type) and issubclass(type_, Enum):
        return "text", tuple(str(member.value) for member in type_)
    if type_ in (str, int, float) or hasattr(type_, "parse"):
        return "text", ()
    is_list = get_origin(type_) in (tuple, list) and arguments[:1] == (str,)
    return "lines" if is_list else "json", ()


def _as_text(value: object, kind: str) -> str:
    if value is None:
        return ""
    if kind == "json" or isinstance(value, bool):
        return json.dumps(unstructure(value), ensure_ascii=False)
    return "\n".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def changes(groups: list[Group], form: Mapping[str, str]) -> dict[str, JSON]:
    """Only what differs from the form as it was shown, so that no one else's change is undone."""
    changed: dict[str, JSON] = {}
    for group in groups:
        switch = f"plugins.{group.name}"
        if group.enabled is not None and is_edited(form, switch):
            changed[switch] = switch in form
        for field in group.fields:
            if is_edited(form, field.name):
                require_as_shown(form, field.name, field.value, f"“{field.label}”")
                changed[field.name] = _parsed(field, form.get(field.name, "").strip())
    return changed


def is_edited(form: Mapping[str, str], name: str) -> bool:
    shown = form.get(f"shown:{name}")
    return shown is not None and shown.strip() != form.get(name, "").strip()


def require_as_shown(form: Mapping[str, str], name: str, value: str, what: str) -> None:
    """An edit must not overwrite a change that its author never saw."""
    if form[f"shown:{name}"].split() != value.split():
        raise Stale(what)


def require_one_agent(form: Mapping[str, str]) -> None:
    """A command runs only through the provider `command`, so beside another it would be ignored."""
    providers = form.get("provider", "").replace(",", " ").split()
    if form.get("command", "").strip() and providers and "command" not in providers:
        raise LoopXError("Choose a provider or give an agent command, not both. Empty one of them.")


def _parsed(field: Field, text: str) -> JSON:
    if not text:
        return None
    if field.kind == "lines":
        return [line.strip() for line in text.split("\n") if line.strip()]
    return parse_json(text, field.name, unique_keys=True) if field.kind == "json" else text
