"""Says whether a test's failure is the one that a report describes."""

import re
from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from loopx_core import headline

from .reports import Report

_MAX_CHARS = 100_000
_ERROR = re.compile(
    r"\b((?:[A-Z][A-Za-z]{0,60})?(?:Error|Exception|Warning)|Invalid[A-Z]\w{1,40}|StopIteration"
    r"|panic(?:ked)?|Segmentation fault)\b(?::[ \t]*([^\n]{0,300}))?"
)
_VAGUE = ("Error", "Exception", "Warning", "AssertionError", "AssertionFailedError")
# What a test that cannot even be loaded or compiled says, with the name that it trips on.
_UNSOUND = re.compile(
    r"(?m)\b(?:(?:Syntax|Indentation|Tab|Import|ModuleNotFound|Name|UnboundLocal|Reference|Load)Error"
    r"|ClassNotFoundException|NoClassDefFoundError)\b: [^\n]*"
    r"|fixture '\w+' not found|Cannot find (?:module|package|name) '[^\n]*|\bundefined: \S+"
    r"|\[(?:build|setup) failed\]|^error\[E\d+\][^\n]*|cannot find symbol|COMPILATION ERROR"
    r"|error: could not compile|error TS\d+[^\n]*"
)
# What a misspelt method or argument raises.
_MISCALLED = re.compile(
    r"\b(?:AttributeError|NoMethodError): [^\n]*|\bTypeError: [^\n]*"
    r"(?:is not a (?:function|constructor)|argument|not callable)[^\n]*"
)
_FRAME = re.compile(r'(?m)File "([^"\n]+)", line \d+|^(?:\s+at (?:.*\()?)?(\S+\.\w+):\d+\b')
_ASSERTION = re.compile(
    r"(?im)\bassert|^\s*(?:E\s+)?Failed: |\bexpect|ComparisonFailure|Not equal|\b(?:got|want)\b"
)
_CRASH = re.compile(r"(?i)\b(?:crash|rais|throw|exception|error|fail|panic|br[eo]a?k|hang|blow)")
_COMMON = frozenset(
    """
    the and for with not are was has have this that from when then but test assert assertion error
    fail failed failure file line call last most recent traceback self none true false def return
    import module should expect expected actual bug issue python type name string lib src
    """.split()  # noqa: SIM905
)


class Fit(StrEnum):
    SAME = "same"
    UNCLEAR = "unclear"
    """It may be the reported bug. That is for a person to say."""
    UNSOUND = "unsound"
    """The test is at fault, so it shows nothing about the code."""


class Comparison(NamedTuple):
    """`why` explains a failure that is not the same. A `strong` likeness could hardly be chance."""

    fit: Fit
    why: str = ""
    strong: bool = False


def compare(
    report: Report, failure: str, test: str, files: Collection[str], *, loaded: bool = True
) -> Comparison:
    """`failure` is what the runner said of one test, and `test` its name and any new code of it.

    `files` are the test files that were added or changed. A test that was not `loaded` never ran.
    """
    text, failure = f"{report.title}\n{report.text}"[:_MAX_CHARS], failure[-_MAX_CHARS:]
    same_error = bool(_errors(text) & _errors(failure)) or _shares_a_message(text, failure)
    if fault := _own_fault(text, failure, files):
        return Comparison(Fit.UNSOUND, f"it fails by a fault of its own: {headline(fault, 160)}")
    if not (loaded or same_error):
        return Comparison(Fit.UNSOUND, "it cannot be loaded or compiled.")
    terms = _terms(f"{test}\n{failure}")
    if not terms & _terms(text):
        return Comparison(Fit.UNCLEAR, "it has nothing in common with the report")
    if same_error:
        return Comparison(Fit.SAME, strong=True)
    found = ", ".join(sorted(_errors(failure))[:3]) or "no such error"
    if shown := _errors(text, with_message=True):
        why = f"the report shows {', '.join(sorted(shown)[:3])}, and it fails with {found}"
        return Comparison(Fit.UNCLEAR, why)
    if _errors(failure) and not _is_assertion(failure) and not _CRASH.search(text):
        return Comparison(Fit.UNCLEAR, f"the report tells of no error, and it fails with {found}")
    title = _terms(report.title)
    return Comparison(Fit.SAME, strong=len(terms & title) >= max(2, len(title) * 0.6))


def symptom(title: str, report: str) -> str:
    """The few lines of a report to hold a failure against: its title, and the errors it shows."""
    lines = (
        line.strip("> \t")
        for line in report[:_MAX_CHARS].splitlines()
        if (found := _ERROR.search(line[:400])) and found[2]
    )
    return "\n".join([title, *(headline(line, 300) for line in list(dict.fromkeys(lines))[-3:])])


def _own_fault(report: str, failure: str, files: Collection[str]) -> str:
    """An import error can be the bug itself, but then the report has it, with the same name."""
    suspects = [] if _is_assertion(failure) else _UNSOUND.findall(failure)[-1:]
    if _is_raised_in(failure, files) and not _is_assertion(failure):
        suspects += _MISCALLED.findall(failure)[-1:]
    return next((fault for fault in suspects if not _is_reported(fault, report)), "")


def _is_reported(fault: str, report: str) -> bool:
    kind, _, message = re.sub(r"(?:\. Did you mean| \(/).*", "", fault).partition(": ")
    names = re.findall(r"['\"`]([\w.-]+)['\"`]", message) or re.findall(r"\w{3,}", message)[:6]
    return kind in report and all(re.search(rf"\b{re.escape(name)}\b", report) for name in names)


def _is_raised_in(failure: str, files: Collection[str]) -> bool:
    """Whether the innermost frame is a test's. A runner that names no file counts as that."""
    frames = [(quoted or plain) for quoted, plain in _FRAME.findall(failure)]
    innermost = frames[:1] if re.search(r"(?m)^\s+at ", failure) else frames[-1:]
    return all(path.startswith("<") or path.endswith(tuple(files)) for path in innermost)


def _is_assertion(failure: str) -> bool:
    """Whether the last error that is named, if any, is that of an assertion."""
    named = [found[1] for found in _ERROR.finditer(failure) if found[1] not in _VAGUE[:3]]
    if named:
        return named[-1].startswith("Assertion")
    return bool(_ASSERTION.search(failure)) and not _UNSOUND.search(failure)


def _errors(text: str, *, with_message: bool = False) -> set[str]:
    found = (each for each in _ERROR.finditer(text) if each[2] or not with_message)
    kinds = {each[1].removesuffix("ked") for each in found if each[1] not in _VAGUE}
    return {kind for kind in kinds if not kind.endswith("Warning") or not with_message}


def _shares_a_message(report: str, failure: str) -> bool:
    messages = (found[2].strip()[:60] for found in _ERROR.finditer(report) if found[2])
    return any(len(message) >= 15 and message in failure for message in messages)


def _terms(text: str) -> set[str]:
    """Words and parts of identifiers, cut short so that their endings do not count."""
    text = _ERROR.sub(lambda found: found[2] or "", text)
    found = (word.lower() for word in re.findall(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}", text))
    return {word.removesuffix("s")[:6] for word in found if word.removesuffix("s") not in _COMMON}
