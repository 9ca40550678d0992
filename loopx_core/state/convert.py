"""Values to JSON and back."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import cattrs

from loopx_core.state.errors import Refused

JSON: TypeAlias = Any
"""Whatever `json.loads` returns. Give it a type with `structure` before relying on it."""

# Stored values leave out their defaults, so a default is part of the format: never change one.
stored = cattrs.Converter(omit_if_default=True, detailed_validation=False)
_whole = cattrs.Converter()
_encoder = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False)


def unstructure(value: object) -> JSON:
    """Turn attrs values, at any depth, into plain data with every field present."""
    if isinstance(value, Mapping):
        return {key: unstructure(item) for key, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [unstructure(item) for item in value]
    return _whole.unstructure(value)


def shown_with(cls: type, *properties: str) -> None:
    """Have `unstructure` give some properties of a class, after its fields."""

    @_whole.register_unstructure_hook_factory(lambda kind: kind is cls)
    def hook(_kind: type) -> Callable[[object], JSON]:
        fields: Callable[[object], JSON] = _whole.gen_unstructure_attrs_fromdict(cls)
        return lambda value: fields(value) | {name: getattr(value, name) for name in properties}


def encode(data: JSON) -> str:
    """The stored form: ASCII, so that NUL and lone surrogates survive in every store."""
    try:
        return _encoder.encode(data)
    except (TypeError, ValueError, RecursionError) as error:
        raise Refused(f"This cannot be stored as JSON: {error}.") from None
