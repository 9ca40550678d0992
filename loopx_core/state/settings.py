"""Settings. A layer maps names to values; a plugin's are dotted, as in `chat.url`."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import TypeAlias, TypeVar

import attrs
from attrs import field, frozen

from loopx_core.state.convert import JSON
from loopx_core.state.errors import Refused, did_you_mean
from loopx_core.state.typed import structure
from loopx_core.state.units import Budget, Duration, Hours, TimeBudget

T = TypeVar("T")
Layer: TypeAlias = Mapping[str, JSON]

# A narrower scope adds to these lists. It cannot drop what a wider one protects or hides.
_ADDITIVE = ("protect", "unprotect", "hide_env", "hidden_files", "must_pass")


class EditPolicy(StrEnum):
    """What happens when only the agent's version of the tests passes."""

    ASK = "ask"
    DEFER = "defer"
    ACCEPT = "accept"


class Expectation(StrEnum):
    PASS = "pass"
    FAIL = "fail"


@frozen(kw_only=True)
class Settings:
    """The settings in force for one scope. docs/settings.md describes each."""

    check: str = ""
    hidden_check: str = ""
    hidden_files: tuple[str, ...] = ()
    allow_failing: bool = False
    must_pass: tuple[str, ...] = ()
    experiment_time: Duration = Duration(120)
    provider: str = ""
    command: str = ""
    instructions: str = ""
    max_turns: Budget = Budget(50)
    max_tokens: Budget = Budget()
    max_cost: Budget = Budget()
    max_time: TimeBudget = TimeBudget()
    turn_timeout: Duration = Duration(1800)
    check_timeout: Duration = Duration(1200)
    plugin_timeout: Duration = Duration(120)
    stall_turns: int = 3
    todo_turns: int = 8
    protect: tuple[str, ...] = ()
    unprotect: tuple[str, ...] = ()
    guard: bool = True
    test_edits: EditPolicy = EditPolicy.ASK
    preflight: bool = True
    expect: Expectation = Expectation.PASS
    lands: bool = True
    start_from: str = ""
    commit_template: str = ""
    setup: str = ""
    copy: tuple[str, ...] = ()
    work_dir: str = ""
    in_place: bool = False
    sandbox: bool = False
    sandbox_network: bool = True
    sandbox_read: tuple[str, ...] = ()
    sandbox_write: tuple[str, ...] = ()
    unconfined: bool = False
    hide_env: tuple[str, ...] = ()
    hours: Hours | None = None
    every: Duration | None = None
    lease: Duration = Duration(180)
    poll: Duration = Duration(30)
    wait_timeout: Duration = Duration(86400)
    backoff: Duration = Duration(15)
    keep_logs: Duration = Duration(30 * 86400)
    remote: str = ""
    project_id: str = ""
    tables: Mapping[str, Layer] = field(factory=dict)

    @property
    def providers(self) -> tuple[str, ...]:
        """The providers to try, in order. Empty when the owner named none."""
        named = tuple(name for part in self.provider.split(",") if (name := part.strip()))
        return named or (("command",) if self.command else ())

    def pause_after(self, setbacks: int) -> float:
        """How long to leave a provider alone: `backoff`, doubling up to 15 minutes."""
        return min(self.backoff * 2.0 ** min(setbacks, 20), max(self.backoff, 900))

    def table(self, name: str, cls: type[T]) -> T:
        """A plugin's own settings, as an instance of its attrs class."""
        return structure(self.tables.get(name, {}), cls, origin=f"[{name}]", typed_in=True)


NAMES = tuple(name for name in attrs.fields_dict(Settings) if name != "tables")
_DEFAULTS = Settings()


def resolve(layers: Iterable[Layer], origin: str = "") -> Settings:
    """Merge layers, widest first. Raises `Refused` for an unknown name or a bad value."""
    own: dict[str, JSON] = {}
    tables: dict[str, dict[str, JSON]] = {}
    for layer in layers:
        if "command" in layer and "provider" not in layer:
            own.pop("provider", None)
        for name, value in layer.items():
            table, dot, key = name.partition(".")
            if dot:
                tables.setdefault(table, {})[key] = value
                continue
            parsed = _parse(name, value, origin)
            own[name] = own.get(name, ()) + parsed if name in _ADDITIVE else parsed
    return Settings(**own, tables=tables) if own or tables else _DEFAULTS


def _parse(name: str, value: JSON, origin: str) -> JSON:
    where = f"{origin}: {name}" if origin else name
    if name not in NAMES:
        raise Refused(f"{where}: there is no such setting.{did_you_mean(name, NAMES)}")
    kind = getattr(attrs.fields(Settings), name).type
    if "\0" in "".join(map(str, value if isinstance(value, list | tuple) else [value])):
        raise Refused(f"{where}: must not hold a NUL character.")
    if kind is str and isinstance(value, str):
        return value
    parsed = structure(value, kind, origin=where, typed_in=True)
    if kind is int and parsed < 1:
        raise Refused(f"{where}: must be 1 or more.")
    if name == "hide_env":  # No variable's name has a comma or a space, so those part two names.
        return tuple(word for each in parsed for word in each.replace(",", " ").split())
    return parsed


def patched(layer: Layer, changes: Layer) -> Layer:
    """The layer with `changes` made. A value of None removes the setting."""
    merged = {**layer, **changes}
    if changes.get("command") and "provider" not in changes:
        merged.pop("provider", None)
    return {name: value for name, value in merged.items() if value is not None}
