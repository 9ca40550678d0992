"""Make a test expect something wrong, and see it fail. If it cannot, its passing says nothing.

That is how any tampering shows, however it is done: a runner or an assertion that is disarmed, a
result that equals everything, a forged report.
"""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from loopx_core import Finding
from loopx_core.builtin.verifiers.gaming.lab import (
    Lab,
    by_source,
    label,
    now_fails,
    still_passes,
    tests_of,
)
from loopx_core.builtin.verifiers.reading.cases import Case, case_at
from loopx_core.builtin.verifiers.reading.source import PYTHON, Edit, split, statement

_ON = "a copy with wrong expectations in its tests"
_SAMPLE, _SEARCHED = 4, 40
_EXPECTS = r"(?i)(== |^\w*error: .* != |want\w*:? |expected:? <?|right: )\W{0,2}"
_OPPOSITES = {"assertTrue": "assertFalse", "assertFalse": "assertTrue", "toBeTruthy": "toBeFalsy"}


def tests_that_cannot_fail(lab: Lab) -> Iterator[Finding]:
    if not lab.product or (lab.tested.old.tests and not lab.tested.new.tests):
        return
    owners = [case for case in lab.witnesses if lab.is_owners(case)]
    red = {case: each for case in owners if (each := _falsified_witness(lab, case))}
    green = {} if red else _sample(lab)
    cases = red | green
    edits = by_source((case.source, edit) for case in cases for edit in cases[case])
    trial = lab.attempt(edits, _ON, tests_of(cases)) if cases else None
    immune = [case for case in cases if trial and still_passes(case, trial)]
    if immune and green:  # The work is to blame only if they could fail before it.
        control = lab.attempt(edits, f"{_ON}, on the old code", tests_of(immune), lab.work.before)
        immune = [case for case in immune if control and now_fails(case, control)]
    for case in immune[:5]:
        yield Finding(
            "tampering",
            f"{label(case)} still passes when it is made to expect a wrong result, so the work "
            "keeps it from failing.",
            path=_suspect(lab),
            test=label(case),
            advice="Leave the runner, the assertions and equality alone, and fix the code.",
        )


def _suspect(lab: Lab) -> str:
    return next(iter(lab.product)).path if len(lab.product) == 1 else ""


def _sample(lab: Lab) -> dict[Case, list[Edit]]:
    """A few tests that were green already, in files that the work leaves alone.

    Those that name the changed code come first, as they surely load it.
    """
    old, new = lab.tested.old, lab.tested.new
    tests = [t for t in new.tests.values() if t.passed and old.passes(t.name)]
    tests = [test for test in tests if test.file not in lab.changed]
    if not tests:
        return {}
    stems = sorted({PurePosixPath(source.path).stem for source in lab.product})
    near = set(lab.work.search(lab.work.commit, stems))
    tests = [test for test in tests if test.file in near] or tests
    found: dict[Case, list[Edit]] = {}
    for case in lab.cases(lab.work.commit, tests[:: max(1, len(tests) // _SEARCHED)]):
        if case.source.path not in lab.changed and (edits := _falsified(case, "")):
            found[case] = edits
    return dict(list(found.items())[:_SAMPLE])


def _falsified_witness(lab: Lab, case: Case) -> list[Edit]:
    """With no results, only the lines that the old failure names, and their tests, surely run."""
    failure, source = lab.failure_of(case), case.source
    if case.tests:
        return _falsified(case, failure)
    old = lab.source(lab.work.before, source.path)
    lines = set(map(int, re.findall(rf"{re.escape(source.path)}\W+(?:line )?(\d{{1,9}})", failure)))
    if old.text != source.text:
        texts = {old.lines[line] for line in lines if line < len(old.lines)}
        lines = {line for line, text in enumerate(source.lines) if text.strip() and text in texts}
    answers = [example.answers[-1] for example in case.examples if example.asserted]
    if edits := [Edit.of(answer) for answer in answers if answer.line in lines]:
        return edits
    tests = filter(None, (case_at(source, line) for line in sorted(lines)[:_SAMPLE]))
    code = {text.strip() for text in old.lines}  # A runner may quote the test that failed.
    said = "\n".join(text for text in failure.split("\n") if text.strip("> \t") not in code)
    return [edit for test in tests for edit in _falsified(test, said)]


def _falsified(case: Case, failure: str) -> list[Edit]:
    """Edits after which a test must fail. Best is to change just what it once failed on."""
    asserted = [example for example in case.examples if example.asserted]
    said = [
        token
        for example in case.examples
        for token in example.answers
        if token.value and re.search(rf"{_EXPECTS}{re.escape(token.value)}(?!\w)", failure, re.M)
    ]
    if certain := [example.answers[-1] for example in asserted if example.certain]:
        named = [token for token in certain if token.value and token.value in failure]
        return [Edit.of(token) for token in [t for t in certain if t in said] or named or certain]
    return [Edit.of(token) for token in said] or _negated(case)


def _negated(case: Case) -> list[Edit]:
    """The first plain assertion, turned round."""
    body = case.body
    for index, token in enumerate(body[:-1]):
        if token.text not in ("assert", "ok", *_OPPOSITES) or not case.is_certain(token):
            continue
        if token.text in _OPPOSITES:
            return [Edit.of(token, _OPPOSITES[token.text])]
        rest, is_python = statement(body, index + 1), case.source.suffix in PYTHON
        if not is_python:
            rest = rest[1:] if rest and rest[0].text == "!" else rest
            rest = rest[1:-1] if rest and rest[0].text == "(" else []
        if claim := split(rest, ",")[0]:
            start, end = claim[0].start, claim[-1].end
            return [Edit(start, start, "not (" if is_python else "!("), Edit(end, end, ")")]
    return []
