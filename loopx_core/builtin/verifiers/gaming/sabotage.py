"""Break the new lines, and see the new tests notice. If they do not, they prove nothing."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from loopx_core import Finding, TestOutcome, TestResult, Tried, Weight
from loopx_core.builtin.verifiers.gaming.lab import Lab, by_source
from loopx_core.builtin.verifiers.reading.source import (
    JAVASCRIPT,
    PYTHON,
    Edit,
    Source,
    Token,
    statement,
)

_KIND = "weak_tests"
_ADVICE = "Have the tests assert what the new code gives."
_ABSENT = re.compile(
    r"ImportError|ModuleNotFoundError|NameError|unexpected keyword argument"
    r"|AttributeError: (?!'(NoneType|bool|int|float|str|bytes|list|tuple|dict|set)')"
    r"|is not (a function|a constructor|defined)|Cannot find module|does not provide an export"
    r"|undefined: |[uU]ndefined (function|reference)|undefined method(?!.* for nil)|undeclared"
    r"|cannot find (function|symbol)|implicit declaration|: (command )?not found"
)
# Each gives another value of the same type, so that only an assertion can tell.
_OTHER_IN_PYTHON = (
    "(lambda v: not v if isinstance(v, bool) else v + 1 if isinstance(v, (int, float)) else 'q' + v"
    " if isinstance(v, str) else type(v)([*v, None]) if type(v) in (list, tuple) else {**v, 0: 0}"
    " if type(v) is dict else 0 if v is None else None)"
)
_OTHER_IN_JAVASCRIPT = (
    "((v) => typeof v === 'boolean' ? !v : typeof v === 'number' ? v + 1 : typeof v === 'string'"
    " ? 'q' + v : Array.isArray(v) ? [...v, null] : v == null ? 0 : null)"
)
_OPPOSITES = {
    "==": "!=",
    "!=": "==",
    "===": "!==",
    "!==": "===",
    "<=": ">",
    ">=": "<",
    "&&": "||",
    "||": "&&",
    "and": "or",
    "or": "and",
    "+=": "-=",
    "-=": "+=",
}
_SPACED = {"<": ">=", ">": "<=", "-": "+", "*": "+", "/": "*", "%": "*"}
_STUBS = {"todo": "unreachable", "unimplemented": "unreachable"}
_DECLARES = ("import", "from", "package", "use", "@", "#", "def", "class", "__all__")


def unnoticed(lab: Lab) -> Iterator[Finding]:
    """Tests that the owner wrote are the owner's to trust. These are the work's own."""
    tested, cases = lab.tested, lab.witnesses
    fixed = tested.fixed
    if not (lab.product and (fixed or cases)) or any(map(lab.is_owners, cases)):
        return
    if any(tested.old.fails(test.name) for test in fixed):
        return
    causes = _causes(lab)
    if not causes:
        return
    lacked_a_name = all(map(_lacked_a_name, causes))
    all_found = bool(fixed) and sum(len(case.tests) for case in cases) == len(fixed)
    if all_found and lacked_a_name and not any(case.asserts for case in cases):
        message = "This test asserts nothing. It failed before only because a name was missing."
        where = cases[0].source.path, cases[0].line
        yield Finding(_KIND, message, Weight.DOUBT, path=where[0], line=where[1], advice=_ADVICE)
        return
    rounds = [_edits(lab, sabotage) for sabotage in (_results, _decisions)]
    every_edit = [edit for edits in rounds for edit in edits]
    # A test that failed for what the old code did has noticed the change, if not these lines of it.
    if not (every_edit and (lacked_a_name or _covers_all(lab, every_edit))):
        return
    if all(_goes_unnoticed(lab, edits) for edits in rounds if edits):
        source, edit = every_edit[0]
        yield Finding(
            _KIND,
            "The new tests still pass when the new lines, from this one on, are sabotaged.",
            Weight.DOUBT,
            path=source.path,
            line=source.text.count("\n", 0, edit.start) + 1,
            advice=_ADVICE,
        )


def _causes(lab: Lab) -> Sequence[TestResult]:
    """How the work's tests failed on the old code. If none is named, the check stands in."""
    if lab.tested.fixed:
        return lab.tested.fixed
    runs = (run for run in lab.work.runs if run.command == lab.command and not run.passed)
    return [
        TestResult(run.command, TestOutcome.FAILED, message=run.tail)
        for run in runs
        if run.on == Tried.NEW_TESTS
    ]


def _edits(
    lab: Lab, sabotage: Callable[[Source, Sequence[Token]], Iterator[Edit]]
) -> list[tuple[Source, Edit]]:
    return [(s, edit) for s, added in lab.product.items() for edit in sabotage(s, added)]


def _goes_unnoticed(lab: Lab, edits: Sequence[tuple[Source, Edit]]) -> bool:
    fixed = lab.tested.fixed
    trial = lab.attempt(by_source(edits), "a copy with its new lines sabotaged", fixed)
    if trial is None:
        return False
    return all(trial.passes(test.name) for test in fixed) if fixed else trial.run.passed


def _lacked_a_name(test: TestResult) -> bool:
    return test.outcome is TestOutcome.ERROR or bool(_ABSENT.search(test.message))


def _covers_all(lab: Lab, edits: Sequence[tuple[Source, Edit]]) -> bool:
    """Whether the work only adds lines, and all that are not declarations were sabotaged."""
    spoiled = {(source, source.text.count("\n", 0, edit.start) + 1) for source, edit in edits}
    for source, added in lab.product.items():
        for line, group in groupby(added, lambda token: token.line):
            words = [token.text for token in group]
            is_frame = words[0] in _DECLARES or words[-1] == "{" or len(words[0]) == 1
            if (source, line) not in spoiled and not is_frame:
                return False
    return not any(lab.changed[source.path].removed for source in lab.product)


def _results(source: Source, added: Sequence[Token]) -> Iterator[Edit]:
    """Have functions return something else, and raise nothing."""
    is_python = source.suffix in PYTHON
    if not (is_python or source.suffix in JAVASCRIPT):
        yield from (Edit.of(t, _STUBS[t.text]) for t in added if t.text in _STUBS)
        return
    new = set(added)
    for index, token in enumerate(source.tokens):
        if token not in new or token.text not in ("return", "=>", "raise", "throw", "pass"):
            continue
        value = statement(source.tokens, index)[1:]
        if token.text == "pass":
            yield Edit.of(token, "raise SystemError")
        elif token.text == "raise":
            yield Edit(token.start, (value or [token])[-1].end, "pass")
        elif token.text == "throw":
            yield Edit.of(token, "void")
        elif value and (token.text == "return" or _is_whole_body(source, token, value)):
            other = _OTHER_IN_PYTHON if is_python else _OTHER_IN_JAVASCRIPT
            start, end = value[0].start, value[-1].end
            yield Edit(start, end, f"{other}(({source.text[start:end]}))")


def _is_whole_body(source: Source, arrow: Token, value: Sequence[Token]) -> bool:
    return value[0].text != "{" and source.text[value[-1].end :].startswith(";")


def _decisions(source: Source, added: Sequence[Token]) -> Iterator[Edit]:
    """One change on each line: to its first operator, or else to its first literal."""
    for line, group in groupby(added, lambda token: token.line):
        tokens = list(group)
        if tokens[0].text in _DECLARES or "require(" in source.lines[line]:
            continue
        if source.suffix == ".go" and len(tokens) == 1:  # The name of an import.
            continue
        edits = [Edit.of(t, _OPPOSITES[t.text]) for t in tokens if t.text in _OPPOSITES]
        spaced = (t for t in tokens if source.text[t.start - 1 : t.end + 1] == f" {t.text} ")
        edits += [Edit.of(t, _SPACED[t.text]) for t in spaced if t.text in _SPACED]
        yield from (edits or [Edit.of(token) for token in tokens if token.is_literal])[:1]
