"""Suites: versioned TOML files of cases."""

import hashlib
import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Self, TypeVar

import attrs

from loopx_core import JSON, LoopXError, did_you_mean, read_text, structure, unstructure

from .stages import Expect
from .trace import Trace

FORMAT = 1
_T = TypeVar("_T")
_ID = re.compile(r"[^\W_][\w.-]{0,99}")
_MAX_DEPTH = 100


@attrs.frozen
class GateAnswer:
    """What the owner says at the next gate."""

    approve: bool
    answer: str = ""


@attrs.frozen(kw_only=True)
class Case:
    """One task. `input` is for the suite's subject to read."""

    id: str
    prompt: str
    check: str = ""
    files: Mapping[str, str] = attrs.Factory(dict)
    settings: Mapping[str, JSON] = attrs.Factory(dict)
    owner: tuple[GateAnswer, ...] = ()
    input: Mapping[str, JSON] = attrs.Factory(dict)

    def read_input(self, cls: type[_T]) -> _T:
        """`input` as an instance of an attrs class. Raises `LoopXError` naming a bad field."""
        return structure(self.input, cls, origin="input")


@attrs.frozen(kw_only=True)
class ScoredCase(Case):
    """A case with what is expected of it, which is no business of its subject's."""

    expect: Expect = Expect()

    @property
    def digest(self) -> str:
        """Changes with the task. A changed expectation shows in the names of its checks."""
        parts = unstructure(
            [self.prompt, self.check, self.files, self.settings, self.owner, self.input]
        )
        task = json.dumps(parts, sort_keys=True, default=str)
        return hashlib.sha256(task.encode()).hexdigest()[:16]


@attrs.frozen(kw_only=True)
class Suite:
    name: str
    version: int
    about: str = ""
    """What the suite covers and who wrote its cases. It is shown with every score."""
    subject: str = ""
    """What runs the cases. By default each is a goal, for the provider that the owner names."""
    cases: tuple[ScoredCase, ...] = ()

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a suite, or raise `LoopXError` naming the case and the field at fault."""
        data = _parse(path)
        found = data.pop("format", FORMAT)
        if found != FORMAT:
            raise LoopXError(f"{path} has format {found!r}, and this LoopX reads format {FORMAT}.")
        tables = data.pop("case", None)
        if not isinstance(tables, list) or not tables or "cases" in data:
            raise LoopXError(f"{path} needs at least one case, each under the heading [[case]].")
        cases = tuple(_case(table, number, path) for number, table in enumerate(tables, 1))
        if repeated := [id for id, count in Counter(c.id for c in cases).items() if count > 1]:
            raise LoopXError(f"{path}: more than one case has the id {repeated[0]!r}.")
        suite = structure(data, cls, origin=str(path))
        if not suite.name.strip():
            raise LoopXError(f"{path}: name: cannot be empty.")
        return attrs.evolve(suite, cases=cases)

    def only(self, ids: Sequence[str]) -> Self:
        """The suite with just these cases."""
        known = [case.id for case in self.cases]
        for id in ids:
            if id not in known:
                raise LoopXError(f"{self.name} has no case {id!r}.{did_you_mean(id, known)}")
        return attrs.evolve(self, cases=tuple(case for case in self.cases if case.id in ids))


def _parse(path: str | Path) -> dict[str, JSON]:
    too_deep = LoopXError(f"{path} is nested deeper than the limit of {_MAX_DEPTH}.")
    text = read_text(path)
    try:
        data = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as problem:
        raise LoopXError(f"{path}: not valid TOML: {problem}.") from None
    level: list[JSON] = [data]
    for _ in range(_MAX_DEPTH + 1):
        level = [inner for each in level for inner in _inside(each)]
    if level:
        raise too_deep
    return data


def _inside(value: JSON) -> list[JSON]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []


def _case(table: JSON, number: int, path: str | Path) -> ScoredCase:
    name = table.get("id", number) if isinstance(table, dict) else number
    origin = f"{path}: case {name}"
    for field in ("files", "settings") if isinstance(table, dict) else ():
        values = table.get(field, {})
        if not isinstance(values, dict):
            raise LoopXError(f"{origin}: {field}: must be a table.")
        if any(isinstance(each, dict) for each in values.values()):
            raise LoopXError(f'{origin}: {field}: put quotes around a name with a dot: "a.b".')
    case = structure(table, ScoredCase, origin=origin)
    for problem in _problems(case):
        raise LoopXError(f"{origin}: {problem}.")
    return case


def _problems(case: ScoredCase) -> Iterator[str]:
    if not _ID.fullmatch(case.id):
        yield "id: use letters, digits, '-', '_' and '.'"
    if not case.prompt.strip():
        yield "the prompt is empty"
    for name in case.files:
        parts = PurePosixPath(name.lower()).parts
        if not parts or not name.isprintable() or name[0] == "/" or {"..", ".git"} & set(parts):
            yield f"files: {name!r} is not a path inside the case's folder"
    checks = case.expect.checks(Trace(), case.files)
    if not checks:
        yield "it expects nothing, so it cannot fail. Add a table such as [case.expect.answer]"
    for stage, each in checks.items():
        if not each:
            yield f"expect.{stage} checks nothing. Fill it in or leave it out"
        if _has_blank(unstructure(getattr(case.expect, stage))):
            yield f"expect.{stage} holds an empty text, which matches anything"


def _has_blank(value: JSON) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return any(map(_has_blank, value if isinstance(value, tuple) else _inside(value)))
