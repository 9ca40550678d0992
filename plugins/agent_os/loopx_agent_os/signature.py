"""An action's Python signature, as a check on its arguments and as help for the model."""

import enum
import inspect
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from loopx_core import LoopXError, structure, unstructure


class Signature:
    """The parameters of a function after its first, which receives the `Call`."""

    def __init__(self, name: str, function: Callable[..., object]) -> None:
        whole = inspect.signature(function, eval_str=True)
        self._name = name
        self._signature = whole.replace(parameters=list(whole.parameters.values())[1:])
        for parameter in self._signature.parameters.values():
            named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            if parameter.annotation is parameter.empty or not named:
                raise TypeError(f"{name}: `{parameter}` must be a named parameter with a type.")

    def __str__(self) -> str:
        parameters = ", ".join(map(_parameter_text, self._signature.parameters.values()))
        result = self._signature.return_annotation
        arrow = "" if result in (None, self._signature.empty) else f" -> {_type_text(result)}"
        return f"loop.{self._name}({parameters}){arrow}"

    def bind(self, args: Sequence[object], kwargs: Mapping[str, object]) -> dict[str, object]:
        """Each argument under its name, as given. Raises `LoopXError` unless they fit."""
        try:
            return self._signature.bind(*args, **kwargs).arguments
        except TypeError as problem:
            raise LoopXError(f"The call is wrong: {problem}. Call {self}.") from None

    def convert(self, arguments: Mapping[str, object]) -> dict[str, object]:
        """Each argument as its parameter's type. Raises `LoopXError` rather than coerce."""
        parameters = self._signature.parameters
        return {
            name: structure(value, parameters[name].annotation, origin=name)
            for name, value in self.bind((), arguments).items()
        }


def _parameter_text(parameter: inspect.Parameter) -> str:
    text = f"{parameter.name}: {_type_text(parameter.annotation)}"
    if parameter.default is parameter.empty:
        return text
    return f"{text} = {unstructure(parameter.default)!r}"


def _type_text(kind: Any, within: tuple[type, ...] = ()) -> str:
    """A type as the model meets it: in JSON, where a record is a dict and a tuple is a list."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return " | ".join(_type_text(each, within) for each in arguments)
    if origin is typing.Literal:
        return " | ".join(map(repr, arguments))
    if origin is not None:
        inner = ", ".join(_type_text(each, within) for each in arguments if each is not ...)
        return f"{'dict' if issubclass(origin, Mapping) else 'list'}[{inner}]"
    if isinstance(kind, enum.EnumType):
        return " | ".join(repr(member.value) for member in list[enum.Enum](kind))
    if (attrs.has(kind) or typing.is_typeddict(kind)) and kind not in within:
        fields = typing.get_type_hints(kind).items()
        return "{" + ", ".join(f"{k!r}: {_type_text(v, (*within, kind))}" for k, v in fields) + "}"
    return "None" if kind is type(None) else str(getattr(kind, "__name__", kind))
