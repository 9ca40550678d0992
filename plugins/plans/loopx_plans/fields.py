"""Typed access to one JSON object of a plan, with errors that name the place and the field."""

from functools import lru_cache

from loopx_core import LoopXError

from .plan import priority_named

_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}


@lru_cache(maxsize=512)
def field_name(key: str) -> str:
    """One spelling for `acceptanceCriteria`, `acceptance_criteria` and `Acceptance Criteria`."""
    return key.lower().replace("_", "").replace("-", "").replace(" ", "")


class Fields:
    """An object's values by name. Of several names the first present counts; null is absent."""

    __slots__ = ("_values", "where")

    def __init__(self, value: object, where: str) -> None:
        if not isinstance(value, dict):
            raise LoopXError(f"{where}: expected an object, found {_shown(value)}.")
        self.where = where
        self._values: dict[str, object] = {field_name(key): value[key] for key in value}

    def get(self, name: str, *others: str) -> object:
        value = self._values.get(field_name(name))
        return self.get(*others) if others and value is None else value

    def wrong(self, name: str, expected: str, found: object) -> LoopXError:
        if found is None or found == "":
            return LoopXError(f'{self.where}: "{name}" is missing.')
        return LoopXError(f'{self.where}: "{name}" must be {expected}, not {_shown(found)}.')

    def text(self, name: str) -> str:
        """Text; a list of texts becomes lines."""
        value = self._values.get(field_name(name))
        if value is None:
            return ""
        if isinstance(value, list):
            return "\n".join(self._scalar(name, line) for line in value)
        return self._scalar(name, value)

    def required(self, name: str) -> str:
        """One line of text that must be there."""
        value = self._values.get(field_name(name))
        text = "" if value is None else " ".join(self._scalar(name, value).split())
        if not text:
            raise self.wrong(name, "text", "")
        return text

    def texts(self, name: str) -> tuple[str, ...]:
        """A list of texts; a single one may stand without the brackets."""
        value = self._values.get(field_name(name))
        if value is None:
            return ()
        values = value if isinstance(value, list) else [value]
        return tuple(filter(None, [self._scalar(name, item) for item in values]))

    def entries(self, *names: str) -> list[object]:
        value = self.get(*names)
        if value is not None and not isinstance(value, list):
            raise self.wrong(names[0], "a list", value)
        return value or []

    def flag(self, name: str) -> bool:
        value = self.get(name)
        flag = False if value is None else _FLAGS.get(str(value).strip().lower())
        if flag is None:
            raise self.wrong(name, "true or false", value)
        return flag

    def priority(self) -> int | None:
        text = self.text("priority")
        priority = priority_named(text) if text else None
        if text and (priority is None or text.startswith("-")):
            raise self.wrong("priority", "0 to 4, critical, high, medium or low", text)
        return priority

    def _scalar(self, name: str, value: object) -> str:
        if isinstance(value, str):
            return value.replace("\r\n", "\n").strip()
        if type(value) in (int, float):
            return str(value).removesuffix(".0")
        raise self.wrong(name, "text", "null" if value is None else value)


def _shown(value: object) -> str:
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    return "null" if value is None else repr(value)[:60]
