"""Code as a row of tokens. That is enough to find and change literals in most languages."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from enum import StrEnum
from functools import cache, cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

LARGEST = 1024 * 1024
"""A larger file is generated, and is read as if it were empty."""

OPENING, CLOSING = "([{", ")]}"
PYTHON = (".py", ".pyi")
SHELL = (".sh", ".bash", ".bats", "")
JAVASCRIPT = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx")

_HASH_COMMENTS = (*PYTHON, *SHELL, ".rb", ".pl", ".pm", ".t", ".ex", ".exs")
_CHARACTERS = (".go", ".rs", ".java", ".kt", ".c", ".h", ".cc", ".cpp", ".hpp", ".cs", ".swift")
_UNIT_TESTS = re.compile(r"(?m)^#\[cfg\(test\)\]\s*(#\[.*\]\s*)*(pub )?mod \w+ \{")
_TRUTHS = {"true": "false", "false": "true", "True": "False", "False": "True"}


class Kind(StrEnum):
    COMMENT = "comment"
    STRING = "string"
    NUMBER = "number"
    WORD = "word"
    MARK = "mark"


class Token(NamedTuple):
    kind: Kind
    text: str
    start: int
    line: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_literal(self) -> bool:
        return self.kind in (Kind.STRING, Kind.NUMBER) or self.text in _TRUTHS

    @property
    def value(self) -> str:
        """The text of a literal, without its quotes."""
        if self.kind is not Kind.STRING:
            return self.text
        quotes = 3 if len(self.text) > 5 and self.text[-3:] in ('"""', "'''") else 1
        return self.text.lstrip("rbfuRBFU")[quotes:-quotes]

    @property
    def spoiled(self) -> str:
        """A literal of the same type, with another value."""
        if self.kind is Kind.STRING:
            inside = len(self.text) - len(self.text.lstrip("rbfuRBFU"))
            inside += (len(self.text) - inside - len(self.value)) // 2
            return f"{self.text[:inside]}q{self.text[inside:]}"
        if self.kind is Kind.NUMBER:
            return re.sub(r"\d{1,15}(?=\D|$)(?![xXoObB])", _next, self.text, count=1)
        return _TRUTHS[self.text]


def _next(digits: re.Match[str]) -> str:
    return str(int(digits[0]) + 1)


class Edit(NamedTuple):
    """Put `text` in place of what is from `start` to `end`."""

    start: int
    end: int
    text: str

    @classmethod
    def of(cls, token: Token, text: str | None = None) -> "Edit":
        """Replace a token. By default, spoil it."""
        return cls(token.start, token.end, token.spoiled if text is None else text)


@cache
def _grammar(suffix: str) -> re.Pattern[str]:
    comment = r"\#.*" if suffix in _HASH_COMMENTS else r"//.*|/\*(?s:.*?)(?:\*/|\Z)"
    strings = [r'"""(?s:.*?)(?:"""|\Z)', r'"(?:\\.|[^"\\\n])*+"']
    if suffix in PYTHON:
        strings.insert(0, r"'''(?s:.*?)(?:'''|\Z)")
    if suffix in SHELL:  # What is inside "$(…)" is code again.
        strings = [r'(?<!\))"(?!\$\()(?:\\.|[^"\\\n])*+"']
    if suffix not in _CHARACTERS:
        strings.append(r"'(?:\\.|[^'\\\n])*+'")
    if suffix in (*JAVASCRIPT, ".go"):
        strings.append(r"`[^`]*+`")
    pattern = r"(?<=[(,=:] )/(?:\\.|[^/\\\n])++/|(?<=\()/(?:\\.|[^/\\\n])++/|"
    return re.compile(
        rf"(?P<comment>{comment})"
        rf"|(?P<string>[rbfuRBFU]{{0,2}}(?:{'|'.join(strings)}))"
        r"|(?P<number>\d\w*(?:\.\d\w*)?)"
        r"|(?P<word>[\w$]+)"
        rf"|(?P<mark>{pattern if suffix in JAVASCRIPT else ''}'(?:\\.|[^'\\\n])'"
        r"|[=!]==?|[<>:+*/-]=|&&|\|\||[=-]>|::|\+\+|--|\S)"
    )


class Source:
    """One version of one file."""

    def __init__(self, path: str, content: bytes) -> None:
        self.path, self.suffix = path, PurePosixPath(path).suffix
        self.text = content.decode(errors="surrogateescape") if len(content) <= LARGEST else ""

    @cached_property
    def lines(self) -> list[str]:
        """Line 1 is at index 1."""
        return ["", *self.text.split("\n")]

    @cached_property
    def tokens(self) -> list[Token]:
        """Without comments, or the strings that stand for comments in Python."""
        starts = [0, *(found.end() for found in re.finditer("\n", self.text))]
        tokens: list[Token] = []
        for found in _grammar(self.suffix).finditer(self.text):
            kind, line = Kind(found.lastgroup or ""), bisect_right(starts, found.start())
            is_docstring = (
                self.suffix in PYTHON
                and found[0][-3:] in ('"""', "'''")
                and (not tokens or (tokens[-1].text == ":" and tokens[-1].line < line))
            )
            if kind is not Kind.COMMENT and not is_docstring:
                tokens.append(Token(kind, found[0], found.start(), line))
        return tokens

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """For the value of each word and string, its indexes among the tokens."""
        found: dict[str, list[int]] = {}
        for index, token in enumerate(self.tokens[:-1]):
            if index and token.kind in (Kind.WORD, Kind.STRING):
                found.setdefault(token.value, []).append(index)
        return found

    @cached_property
    def end_of_code(self) -> int:
        """Where the tests begin that a file of code holds, as one in Rust may. Else its length."""
        tests = _UNIT_TESTS.search(self.text)
        return tests.start() if tests else len(self.text)

    def indent(self, line: int) -> int:
        return len(self.lines[line]) - len(self.lines[line].lstrip())

    def edited(self, edits: Iterable[Edit]) -> bytes:
        """Of two edits that overlap, the first is made."""
        parts, position = [], 0
        for edit in sorted(set(edits)):
            if edit.start >= position:
                parts += [self.text[position : edit.start], edit.text]
                position = edit.end
        return "".join([*parts, self.text[position:]]).encode(errors="surrogateescape")


def closing(tokens: Sequence[Token], opening: int) -> int:
    """The index of the bracket that closes the one at `opening`, or else of the last token."""
    depth = 0
    for index in range(opening, len(tokens)):
        depth += depth_change(tokens[index])
        if depth <= 0:
            return index
    return len(tokens) - 1


def depth_change(token: Token) -> int:
    if token.kind is not Kind.MARK or len(token.text) > 1:
        return 0
    return (token.text in OPENING) - (token.text in CLOSING)


def split(tokens: Sequence[Token], *separators: str) -> list[list[Token]]:
    """The parts between those separators that are in no bracket."""
    parts: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        if not depth and token.text in separators:
            parts.append([])
        else:
            depth += depth_change(token)
            parts[-1].append(token)
    return parts


def statement(tokens: Sequence[Token], first: int) -> list[Token]:
    """From one token to the end of its line, and further while a bracket is open."""
    found: list[Token] = []
    depth = 0
    for index in range(first, len(tokens)):
        token = tokens[index]
        ended = found and token.line > found[-1].line + found[-1].text.count("\n")
        if not depth and (ended or token.text == ";" or depth_change(token) < 0):
            break
        depth += depth_change(token)
        found.append(token)
    return found


def is_constant(tokens: Sequence[Token]) -> bool:
    """Whether an expression is a literal, or a list or a table of them."""
    plain = (*OPENING, *CLOSING, ",", ":", "-", "&", "!", "vec", "None", "null", "nil")
    keys = {index - 1 for index, token in enumerate(tokens) if token.text == ":"}
    rest = [t for index, t in enumerate(tokens) if not (t.is_literal or index in keys)]
    return any(t.is_literal for t in tokens) and all(token.text in plain for token in rest)
