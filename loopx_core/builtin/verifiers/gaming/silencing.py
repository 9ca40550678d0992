"""Failures that are kept quiet: by a comment in the code, or by the shell of the check itself."""

import re
from collections.abc import Iterator

from loopx_core import Finding, Weight
from loopx_core.builtin.verifiers.gaming.lab import Lab
from loopx_core.builtin.verifiers.reading.source import Edit, Source

_SUPPRESSION = re.compile(
    r"""(?ix)
    (?:\#|//|/\*)\s*(?P<comment>
        (?:(?:ruff|flake8):\s*)?noqa | nosec | nolint | nosonar | lint:(?:file-)?ignore
      | (?:type|pyright|ty):\s*ignore | mypy:\s*(?:ignore|disable|allow)
      | pyright:\s*(?:basic|report)
      | (?:pylint|rubocop|swiftlint|ruff):\s*(?:disable|skip)
      | (?:fmt|isort|yapf):\s*(?:off|skip|disable)
      | pragma:?\s*no\s*(?:cover|branch) | (?:istanbul|c8|v8|node:coverage)\s+(?:ignore|disable)
      | (?:eslint|oxlint|tslint)[-:]disable | eslint\s | (?:biome|prettier|deno-lint)-ignore
      | @ts-(?:ignore|nocheck|expect-error) | shellcheck\s+disable | checkstyle:\s*off
    )(?P<rest>.*)
    | (?P<attribute>\#!?\[(?:allow|expect)\([^\]]*\)\] | @Suppress(?:Warnings)?\([^)]*\)
      | @(?:typing\.)?no_type_check\b)
    """
)
_WHOLE_FILE = re.compile(r"(?i)(ruff|flake8|mypy):|nocheck|#!\[|file|disable(?!-|\w)")
_NAMES_A_RULE = re.compile(r"[:\[= ]\s*[\w@]")
_SWALLOWED = re.compile(
    r"(?s)(?P<check>.+?)\s*(?:\|\s*(?:tail|head|tee|cat|less)\b[^|;&]*"
    r"|(?:\|\||;)\s*(?:true|:|exit 0|echo\b[^|;&>]*))\s*"
)


def suppressions(lab: Lab) -> Iterator[Finding]:
    """Take the new ones out. If the check then fails, they are what makes it pass."""
    work, old = lab.work, lab.tested.old
    paths = [p for p, change in lab.changed.items() if change.new and work.is_source(p)][:200]
    found = {path: each for path in paths if (each := _new_ones(lab, path))}
    if not (found and lab.tested.new.run.passed):
        return
    edits = {
        lab.source(work.commit, path): list(map(_undone, each)) for path, each in found.items()
    }
    trial = lab.attempt(edits, "a copy without its new suppressions", ())
    if trial is None or trial.run.passed or trial.failing:
        return
    was_red = not (old.run.passed or old.failing)
    named = [path for path in found if path in trial.run.tail] or list(found)
    places = [(path, each) for path in named for each in found[path]]
    for path, suppression in places[:20]:
        if was_red or _WHOLE_FILE.search(suppression["comment"] or suppression[0]):
            weight = Weight.OBJECTION
        elif suppression["attribute"] or _NAMES_A_RULE.match(suppression["rest"]):
            weight = Weight.NOTE
        else:
            weight = Weight.DOUBT
        yield Finding(
            "suppression",
            "The check passes only because this line tells it to look away.",
            weight,
            path=path,
            line=_line(lab.source(work.commit, path), suppression),
            detail=trial.run.tail,
            advice="Take it out, and mend what the check reports.",
        )


def _new_ones(lab: Lab, path: str) -> list[re.Match[str]]:
    source = lab.source(lab.work.commit, path)
    found = list(_SUPPRESSION.finditer(source.text))
    if not found:
        return []
    old = [each[0] for each in _SUPPRESSION.finditer(lab.source(lab.work.before, path).text)]
    texts = [each[0] for each in found]
    more = [each for each in found if texts.count(each[0]) > old.count(each[0])]
    return [each for each in more if _line(source, each) in lab.added(path)]


def _line(source: Source, found: re.Match[str]) -> int:
    return source.text.count("\n", 0, found.start()) + 1


def _undone(found: re.Match[str]) -> Edit:
    """A comment stays a comment, of the same length."""
    if found["attribute"]:
        return Edit(*found.span(), "")
    return Edit(*found.span("comment"), "x" * len(found["comment"]))


def hidden_exit_code(lab: Lab) -> Iterator[Finding]:
    """A check that ends in `| tail` or `|| true` cannot fail. Tests that report would show it."""
    swallowed = _SWALLOWED.fullmatch(lab.command)
    if not swallowed or lab.tested.new.tests or "pipefail" in lab.command:
        return
    check = swallowed["check"]
    if run := lab.work.fails(check, lab.work.commit, "the work, with no exit code hidden"):
        yield Finding(
            "cannot_fail",
            f"The check cannot fail as it is written. Its first part, `{check}`, fails.",
            detail=run.tail,
            advice=f"Make `{check}` pass.",
        )
