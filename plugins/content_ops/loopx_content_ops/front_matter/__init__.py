"""Find, read and edit the front matter at the top of a page."""

import re
from enum import StrEnum

import attrs

from loopx_core import LoopXError, parse_json

from ..problems import UnreadableError
from . import toml_format
from .values import Field, Fields, FormatError, Value

MAX_CHARACTERS = 256 * 1024


class Format(StrEnum):
    YAML = "yaml"
    TOML = "toml"
    JSON = "json"


_FENCES = {Format.YAML: "---\n", Format.TOML: "+++\n", Format.JSON: ""}
_OPENING = re.compile(
    r"(?:[ \t]*+\n)*+(?:(?P<yaml>-{3,}[ \t]*\n)|(?P<toml>\+{3,}[ \t]*\n)|(?P<json>(?=\{\s*\")))"
)
_CLOSING = {
    Format.YAML: re.compile(r"^(?:-{3,}|\.{3})[ \t]*$\n?", re.MULTILINE),
    Format.TOML: re.compile(r"^\+{3,}[ \t]*$\n?", re.MULTILINE),
    Format.JSON: re.compile(r"(?:(?<=\n\})|\A\{.*\})[ \t]*$\n?", re.MULTILINE),
}
# Text that is copied from a web page has these, and a parser's own error does not name them.
_NO_BREAK_SPACE = re.compile(r"""(?m)^ *[\w"-]* ?(?:[:=] ?)?\xa0""")


@attrs.frozen
class FrontMatter:
    """`page[start:end]` is its `text`, from line `line`; the body begins at `body_start`."""

    format: Format | None = None
    text: str = ""
    fields: Fields = attrs.field(factory=dict)
    line: int = 1
    start: int = 0
    end: int = 0
    body_start: int = 0

    def get(self, name: str) -> Field | None:
        """The field of that name, in any letter case, as Hugo finds it."""
        return self.fields.get(self.spelling(name))

    def spelling(self, name: str) -> str:
        if name in self.fields:
            return name
        return next((key for key in self.fields if key.casefold() == name.casefold()), name)

    def line_of(self, field: Field) -> int:
        return self.line + field.line

    def fenced(self) -> str:
        """The text between the plain fences that every site generator recognises."""
        fence = _FENCES[self.format] if self.format else ""
        return fence + self.text + fence

    def set(self, page: str, name: str, value: Value, origin: str) -> str:
        """`page` with one key changed or added, and every other character as it was."""
        from . import yaml_format

        writer = toml_format.write if self.format is Format.TOML else yaml_format.write
        try:
            text = writer(self.text, self.spelling(name), value)
        except FormatError as error:
            raise UnreadableError(origin, self.line + error.line, error.cause) from None
        if self.format is None:
            return f"---\n{text}---\n\n{page}"
        return page[: self.start] + text + page[self.end :]


def read(page: str, origin: str) -> FrontMatter:
    """The front matter of `page`, whose lines end in LF. A page may have none."""
    opening = _OPENING.match(page)
    if opening is None:
        return FrontMatter()
    format_, start = Format(str(opening.lastgroup)), opening.end()
    line = page.count("\n", 0, start) + 1
    closing = _CLOSING[format_].search(page[start:])
    if closing is None:
        fence = _FENCES[format_].strip()
        cause = f"the front matter that opens here is never closed by a line `{fence or '}'}`"
        raise UnreadableError(origin, line - 1 if fence else line, cause)
    end = start + (closing.end() if format_ is Format.JSON else closing.start())
    text = page[start:end]
    try:
        fields = _fields(format_, text)
    except FormatError as error:
        at, cause = error.line, error.cause
        if pasted := _NO_BREAK_SPACE.search(text):
            at, cause = text.count("\n", 0, pasted.start()), "a no-break space; type a plain one"
        raise UnreadableError(origin, line + at, f"{format_.name} front matter: {cause}") from None
    return FrontMatter(format_, text, fields, line, start, end, start + closing.end())


def _fields(format_: Format, text: str) -> Fields:
    if len(text) > MAX_CHARACTERS:
        raise FormatError(0, f"longer than the limit of {MAX_CHARACTERS // 1024} KiB")
    if format_ is Format.TOML:
        return toml_format.read(text)
    from . import yaml_format  # Slow to import.

    fields = yaml_format.read(text)
    if format_ is Format.JSON:
        # YAML forgives what JSON does not, such as a trailing comma.
        try:
            parse_json(text, "it")
        except LoopXError as error:
            raise FormatError(0, str(error)) from None
    return fields
