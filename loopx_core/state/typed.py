"""Strict reading of what people and agents write: a wrong type is named, never coerced."""

import math
from collections.abc import Callable, Mapping
from enum import Enum, StrEnum
from functools import cache
from typing import Any, TypeVar

import attrs
import cattrs
from cattrs.cols import list_structure_factory

from loopx_core.state.convert import JSON
from loopx_core.state.errors import Problem, Refused, did_you_mean
from loopx_core.state.units import Duration

T = TypeVar("T")

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def structure(data: JSON, cls: type[T], *, origin: str = "", typed_in: bool = False) -> T:
    """Build an attrs value from plain data, or raise `Refused` naming every bad field.

    With `typed_in`, text such as "5" or "yes" may stand for a number, a truth value or a list
    of one, as it must on a command line or in a form.
    """
    try:
        return _converter(typed_in).structure(data, cls)
    except (cattrs.BaseValidationError, ValueError, TypeError) as error:
        raise Refused(*(_problem(line, origin) for line in _explain(error))) from None


def _explain(error: Exception) -> list[str]:
    if isinstance(error, cattrs.BaseValidationError):
        return cattrs.transform_error(error, format_exception=_describe)
    return [f"{_describe(error, None)} @ $"]


def _problem(line: str, origin: str) -> Problem:
    message, _, path = line.rpartition(" @ $")
    return Problem(message, ": ".join(part for part in (origin, path.lstrip(".")) if part))


def _describe(error: BaseException, _type: type | None) -> str:
    if isinstance(error, cattrs.ForbiddenExtraKeysError):
        name = min(map(str, error.extra_fields))
        return f"there is no {name!r}.{did_you_mean(name, attrs.fields_dict(error.cl))}"
    return "is required." if isinstance(error, KeyError) else str(error)


def _expect(what: str, value: object) -> ValueError:
    return ValueError(f"must be {what}, not {value!r:.60}.")


def _scalar(kind: type, what: str, parse: Callable[[str], Any] | None) -> Callable[..., Any]:
    def read(value: Any, _type: type) -> Any:
        if parse and isinstance(value, str):
            try:
                value = parse(value.strip().lower())
            except (ValueError, KeyError):
                raise _expect(what, value) from None
        if kind is float and type(value) is int and abs(value) < 1e300:
            value = float(value)
        if kind is int and type(value) is float and value.is_integer():
            value = int(value)
        if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
            raise _expect(what, value)
        if isinstance(value, float) and not math.isfinite(value):
            raise _expect(what, value)
        return value

    return read


def _choice(value: Any, kind: type[Enum]) -> Enum:
    try:
        return kind(value.strip().lower() if isinstance(value, str) else value)
    except ValueError:
        raise _expect("one of " + ", ".join(str(m.value) for m in kind), value) from None


@cache
def _converter(typed_in: bool) -> cattrs.Converter:
    converter = cattrs.Converter(forbid_extra_keys=True)
    scalars: list[tuple[type, str, Callable[[str], Any] | None]] = [
        (str, "text", None),
        (int, "a whole number", int),
        (float, "a number", float),
        (bool, "true or false", _TRUTH.__getitem__),
    ]
    for kind, what, parse in scalars:
        converter.register_structure_hook(kind, _scalar(kind, what, parse if typed_in else None))
    converter.register_structure_hook(StrEnum, _choice)

    def sequence(kind: Any) -> Callable[..., Any]:
        items = list_structure_factory(list[kind.__args__[0]], converter)

        def read(value: Any, _type: type) -> Any:
            if typed_in and isinstance(value, str):
                value = [value] if value else []
            if not isinstance(value, list | tuple):
                raise _expect("a list", value)
            return kind.__origin__(items(value, kind))

        return read

    def record(kind: Any) -> Callable[..., Any]:
        if hasattr(kind, "parse"):
            return lambda value, _type: kind.parse(value)
        fields = converter.gen_structure_attrs_fromdict(kind)

        def read(value: Any, _type: type) -> Any:
            if not isinstance(value, Mapping):
                raise _expect("an object", value)
            return fields(value, kind)

        return read

    converter.register_structure_hook_factory(
        lambda t: getattr(t, "__origin__", None) in (list, tuple), sequence
    )
    converter.register_structure_hook_factory(attrs.has, record)
    converter.register_structure_hook(Duration, lambda value, _type: Duration.parse(value))
    return converter
