"""Finding a test in its file, and reading what it gives and what it expects."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby

from attrs import frozen

from loopx_core import TestResult
from loopx_core.builtin.verifiers.reading.source import (
    PYTHON,
    Kind,
    Source,
    Token,
    closing,
    is_constant,
    split,
    statement,
)

_DEFINES = ("def", "func", "fn", "void", "fun", "function", "sub")
_EQUALS = re.compile(
    r"assert(_eq|_equal|Equals?|(List|Dict|Tuple|Array|Sequence|MultiLine)Equals?)"
    r"|(deep|strict|deepStrict)?[eE]quals?|eql?|same|to(Be|Equal|StrictEqual)|isEqualTo"
    r"|assertSame|AreEqual|(ASSERT|EXPECT)_(STR)?EQ"
)
_ASSERTS = re.compile(
    r"(?i).*(assert|expect|should|raises|throws|reject|verify|check|equal|panic|require|must).*"
    r"|ok|notOk|is|same|fail\w*|Errorf?|Fatalf?|throw|raise|unwrap|warns|match|t"
)
_DENIES = ("not", "!", "not_to", "to_not", "should_not", "assertFalse", "False", "refute")
_LOOSE = ("or", "||", "not", "if", "for", "&&")


def function_of(name: str) -> str:
    """The name of the function that a test's name ends with, without any parameters."""
    words = re.findall(r"\w+", re.split(r"[\[(/ ]", name.partition("[")[0].rpartition("::")[2])[0])
    return words[-1] if words else ""


def family_of(name: str) -> str:
    """A test's name without its parameters, or that of the test that it is a subtest of."""
    top, separator, own = name.partition("::")
    if own and " " not in own.partition("[")[0]:
        return top + separator + re.split(r"[\[/]", own)[0]
    return name if own else name.partition("[")[0]


def title_of(name: str) -> str:
    """The string by which a test is declared, where that is how tests are named."""
    return (name.partition("::")[2] or name).rpartition(" > ")[2]


@frozen
class Example:
    """Some literal `inputs`, and the constant that a test expects of them.

    It is `asserted` if an assertion compares with it, and is otherwise a row of a table. It is
    `certain` to be asserted whenever the test passes.
    """

    inputs: Sequence[Token]
    expected: Sequence[Token]
    asserted: bool = False
    certain: bool = False

    @property
    def answers(self) -> list[Token]:
        return [token for token in self.expected if token.is_literal]


class Case:
    """The code of one test function, and the `tests` that run it. `body` leaves out its head."""

    def __init__(self, source: Source, tokens: Sequence[Token], body: Sequence[Token]) -> None:
        self.source, self.tokens, self.body = source, tokens, body
        self.tests: list[TestResult] = []

    @property
    def line(self) -> int:
        return self.tokens[0].line

    @property
    def asserts(self) -> bool:
        """Whether it has anything that looks like an assertion, or a call to a helper's."""
        return any(t.kind is Kind.WORD and _ASSERTS.fullmatch(t.text) for t in self.body)

    def is_certain(self, token: Token) -> bool:
        """Whether a token is in no branch, loop or callback, with no way out before it."""
        is_level = self.source.indent(token.line) == self.source.indent(self.body[0].line)
        return is_level and token.start <= self._first_branch

    @cached_property
    def _first_branch(self) -> int:
        branches = (t.start for t in self.body if t.text in ("return", "if", "=>", "lambda"))
        return next(branches, self.body[-1].end)

    @cached_property
    def examples(self) -> list[Example]:
        found = list(self._comparisons())
        used = {token.line for example in found for token in example.expected}
        for line, tokens in groupby(self.tokens, lambda token: token.line):
            literals = [token for token in tokens if token.is_literal]
            if line not in used and len(literals) > 1:
                found.append(Example(literals[:-1], literals[-1:]))
        return found

    def _comparisons(self) -> Iterator[Example]:
        body, last = self.body, 0
        for index, token in enumerate(body):
            expected, end = self._expected(index)
            if expected:
                near = body[max(last, index - 60) : end + 1]
                inputs = [each for each in near if each.is_literal and each not in expected]
                yield Example(inputs, expected, asserted=True, certain=self.is_certain(token))
                last = end + 1

    def _expected(self, index: int) -> tuple[list[Token], int]:
        """The constant side of an equality that starts here, and the index at which that ends."""
        body, word = self.body, self.body[index].text
        sides: list[list[Token]] = []
        end = index
        if word in ("assert", "if") and not _next_is(body, index, "."):
            whole = statement(body, index + 1)
            if word == "if":  # As in Go: the test fails if they differ.
                whole = split(whole, "{")[0] if _fails_within(whole) else []
            elif whole and whole[0].text == "!":
                whole = whole[1:]
            end = index + len(whole)
            if whole and whole[0].text == "(" and closing(whole, 0) == len(whole) - 1:
                whole = whole[1:-1]
            whole = split(whole, ",")[0] if word == "assert" else whole
            sides = split(whole, *(("!=", "!==") if word == "if" else ("==", "===", "is")))
            if len(sides) != 2 or any(token.text in _LOOSE for token in whole):
                sides = []
            if _is_strcmp(sides):
                sides, end = split(sides[0][2:-1], ","), body.index(sides[0][-1], index)
            if word == "if" and not whole:
                sides, end = _after_assignment(body, index)
        elif _EQUALS.fullmatch(word) and not _is_denied(body, index):
            opening = index + 1 + _next_is(body, index, "!")
            if opening < len(body) and body[opening].text == "(":
                end = closing(body, opening)
                sides = split(body[opening + 1 : end], ",")
                sides = sides[1:3] if [t.text for t in sides[0]] == ["t"] else sides[:2]
            elif self.source.suffix == ".rb" and _has_bare_arguments(body, index):
                arguments = statement(body, index + 1)
                sides, end = split(arguments, ",")[:2], index + len(arguments)
        constants = [side for side in sides if is_constant(side)]
        return (constants[-1] if constants else []), end


def _next_is(tokens: Sequence[Token], index: int, text: str) -> bool:
    return index + 1 < len(tokens) and tokens[index + 1].text == text


def _is_denied(tokens: Sequence[Token], index: int) -> bool:
    """Whether an equality is one that must not hold, as in `assertFalse(name.equals("x"))`."""
    earlier = [t for t in tokens[max(0, index - 60) : index] if t.line == tokens[index].line]
    return any(t.text in _DENIES for t in earlier) or any(
        t.text == "not" for t in tokens[max(0, index - 4) : index]
    )


def _has_bare_arguments(tokens: Sequence[Token], index: int) -> bool:
    """As Ruby's `assert_equal 4, twice(2)` has."""
    following = tokens[index + 1 : index + 2]
    return any(t.line == tokens[index].line and t.kind is not Kind.MARK for t in following)


def _is_strcmp(sides: Sequence[Sequence[Token]]) -> bool:
    """C says that `a` equals `b` by `strcmp(a, b) == 0`."""
    return [[token.text for token in side[:2]] for side in sides] == [["strcmp", "("], ["0"]]


def _fails_within(tokens: Sequence[Token]) -> bool:
    return any(re.fullmatch(r"Errorf?|Fatalf?|Fail\w*|throw", token.text) for token in tokens)


def _after_assignment(body: Sequence[Token], index: int) -> tuple[list[list[Token]], int]:
    """For Go's `if got := f(); got != 1 {`."""
    second = index + len(statement(body, index + 1)) + 2
    if second >= len(body) or body[second - 1].text != ";":
        return [], index
    rest = statement(body, second)
    condition = split(rest, "{")[0]
    sides = split(condition, "!=")
    if len(sides) != 2 or not _fails_within(rest) or any(t.text in _LOOSE for t in condition):
        return [], index
    return sides, second + len(condition)


def case_at(source: Source, line: int) -> Case | None:
    """The test that holds a line, if it has a title or is named as tests are."""
    tokens = [token for token in source.tokens if token.line <= line]
    for index in range(len(tokens) - 1, 0, -1):
        token, before = tokens[index], [each.text for each in tokens[max(0, index - 2) : index]]
        is_defined = before[-1] in _DEFINES and "test" in token.text.lower()
        if is_defined or (token.kind is Kind.STRING and before in (["it", "("], ["test", "("])):
            case = find_case(source, token.value)
            return case if case and case.line <= line <= case.tokens[-1].line else None
    return None


def find_case(source: Source, name: str) -> Case | None:
    """None if the test is not written out in this file, as one that is inherited is not."""
    title, function = title_of(name), function_of(name)
    if title not in source.text and not (function and function in source.text):
        return None
    tokens = source.tokens
    titled, defined = [], []
    for at in sorted({*source.places.get(title, ()), *source.places.get(function, ())}):
        before, token = tokens[at - 1].text, tokens[at]
        if token.kind is Kind.STRING and token.value == title and before == "(":
            titled += [at] if tokens[at + 1].text == "," else []
        elif token.text == function and before in _DEFINES:
            defined.append(at)
    index = _in_its_group(tokens, titled or defined, name)
    if index is None:
        return None
    if titled:
        end = closing(tokens, index - 1)
        inside = tokens[index + 1 : end]
        arrow = next((n for n, t in enumerate(inside) if t.text in ("=>", "function")), -1)
        brace = next((n for n, t in enumerate(inside) if t.text == "{" and n > arrow), arrow)
        is_block = inside[arrow].text == "function" or brace == arrow + 1
        body = inside[(brace if is_block else arrow) + 1 :]
        return Case(source, inside, body) if body else None
    return _indented(source, index) if source.suffix in (*PYTHON, ".rb") else _braced(source, index)


def _in_its_group(tokens: Sequence[Token], found: Sequence[int], name: str) -> int | None:
    """Of several tests of one name, the first after the class or the title that encloses it."""
    if len(found) < 2:
        return found[0] if found else None
    parts = re.split(r"::| > " if " > " in name else r"::|\.", name.partition("[")[0])
    position = 0
    for group in parts[:-1]:
        later = (n for n in range(position, len(tokens)) if tokens[n].value == group)
        position = next((n for n in later if tokens[n - 1].text in ("class", "mod", "(")), position)
    return next((index for index in found if index > position), None) if position else None


def _indented(source: Source, index: int) -> Case | None:
    tokens, indent = source.tokens, source.indent(source.tokens[index].line)
    start = closing(tokens, index + 1) + 1
    if source.suffix in PYTHON:
        start = next((n + 1 for n in range(start, len(tokens)) if tokens[n].text == ":"), start)
    end = start
    while end < len(tokens) and (end == start or source.indent(tokens[end].line) > indent):
        end += len(statement(tokens, end)) or 1
    line = tokens[index].line
    while line > 1 and source.lines[line - 1].strip():  # Its decorators hold its parameters.
        line -= 1
    above = [n for n in range(index) if tokens[n].line >= line]
    heads = [n for n in above if tokens[n].text == "def"][:-1]
    marks = [n for n in above if tokens[n].text == "@" and n > max(heads, default=-1)]
    return (
        Case(source, tokens[min([*marks, index]) : end], tokens[start:end]) if end > start else None
    )


def _braced(source: Source, index: int) -> Case | None:
    tokens = source.tokens
    after = closing(tokens, index + 1)
    brace = next((n for n in range(after, len(tokens)) if tokens[n].text == "{"), None)
    if brace is None:
        return None
    end = closing(tokens, brace)
    return Case(source, tokens[index : end + 1], tokens[brace + 1 : end + 1])
