"""The files that decide what a check says, and putting their old versions back."""

import json
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache, partial
from pathlib import PurePosixPath

from attrs import define, field

from loopx_core.loop.sections import restorer, with_new_tests
from loopx_core.loop.vault import Blob, Change, Vault
from loopx_core.state.settings import Settings
from loopx_core.system.git import GitError

_TESTS = (
    *("tests", "test", "__tests__", "spec", "testdata", "__snapshots__", "test_*", "*_test.*"),
    *("*_tests.*", "*.test.*", "*.spec.*", "*_spec.*", "test.*", "tests.*", "*.snap"),
    *("*Test.java", "*Tests.java", "*Test.kt", "*Tests.cs", "*Test.php", "*Tests.swift"),
    *("Tests", "__mocks__", "test-*.*", "*-test.*", "*.test-d.*", "*_unittest.*", "*.t"),
)
_CONFIGURATION = (
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini"),
    *("tox.toml", "noxfile.py", ".coveragerc", "sitecustomize.py", "usercustomize.py"),
    *("/pytest.py", "/pytest", "/unittest.py", "/unittest", "jest.config.*", "jest.setup.*"),
    *("vitest.config.*", "vitest.workspace.*", ".mocharc*", "karma.conf.*", "ava.config.*"),
    *("playwright.config.*", ".nycrc*", ".npmrc", ".rspec", "phpunit.xml*", ".cargo/config*"),
    *("vitest.setup.*", "setupTests.*", "mocha.opts", ".taprc", ".c8rc*", "nextest.toml"),
)
# A new test that takes over the run, so that the old ones are left out.
_TAKES_OVER = re.compile(
    r"(?m)\b(it|test|specify|describe|suite|context)\.only\b|^\s*f(it|describe)\(|^func TestMain\("
)
_CAN_TAKE_OVER = ("*.[jt]s", "*.[cm][jt]s", "*.[jt]sx", "*.go")
# What a program reads when the check names it.
_READ_BY = {
    "make": ("/Makefile", "/makefile", "/GNUmakefile"),
    "just": ("/justfile", "/Justfile"),
    "rake": ("/Rakefile",),
    "ruff": ("ruff.toml", ".ruff.toml"),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "eslint": ("eslint.config.*", ".eslintrc*", ".eslintignore"),
    "vitest": ("vite.config.*",),
    "tsc": ("tsconfig*.json",),
}
_INTERPRETER = r"(python|pypy)[\d.]*|(ba|z|da)?sh|node|tsx|deno|bun|ruby|perl|php|pytest|source|\."
_PREFIX = (
    r"\w+=.*|-.*|[\d.]+[smh]?|env|time|timeout|exec|nice|uv|poetry|pdm|pipenv|npx|run|if|then|!"
    r"|cross-env|nyc|c8|coverage"
)
_TAKES_A_VALUE = (
    r"-[WXr]|-[a-z]*o|--(with|extra|group|python|package|project|require|import|loader|env-file)"
)


@define
class Edits:
    """How some work touches the protected files of an earlier commit."""

    restore: dict[str, Blob | None] = field(factory=dict)
    """What to put in the work to undo its edits to them."""
    new_tests: list[str] = field(factory=list)
    tests: dict[str, Blob | None] = field(factory=dict)
    """What to put in the earlier commit to try the work's tests on it."""
    new_script: bool = False


class Protection:
    """`commit` has the `package.json` and the `Makefile` that the checks call into."""

    def __init__(
        self, vault: Vault, settings: Settings, checks: Sequence[str], commit: str
    ) -> None:
        self._vault, self._unprotected = vault, settings.unprotect
        checks = _with_called(checks, cache(partial(_read, vault, commit)))
        self._words = {word for check in checks for word in re.findall(r"[\w-]+", check)}
        self._scripts = [f"**/{path}" for check in checks for path in scripts(check)]
        self._scripts += [glob for word in self._words for glob in _READ_BY.get(word, ())]
        self._owners = (*settings.protect, *self._scripts)

    def edits(self, changes: Iterable[Change]) -> Edits:
        found = Edits()
        for change in changes:
            path = change.path
            if matches(path, self._unprotected):
                continue
            if not (change.old or matches(path, _CONFIGURATION)) and matches(path, self._scripts):
                found.new_script, found.tests[path] = True, change.new
            elif matches(path, _CONFIGURATION) or matches(path, (*_TESTS, *self._owners)):
                found.tests[path] = change.new
                if change.old or matches(path, _CONFIGURATION) or self._takes_over(change):
                    found.restore[path] = change.old
                else:
                    found.new_tests.append(path)
            elif restore := restorer(path):
                old, new = self._text(change.old), self._text(change.new)
                try:
                    if (text := restore(old, new, self._words)) != new:
                        found.restore[path] = self._blob(text) if change.new else change.old
                except ValueError:
                    found.restore[path] = change.old
                if change.old and (text := with_new_tests(path, old, new)) != old:
                    found.tests[path] = self._blob(text)
        return found

    def _takes_over(self, change: Change) -> bool:
        return matches(change.path, _CAN_TAKE_OVER) and bool(
            _TAKES_OVER.search(self._text(change.new))
        )

    def _text(self, blob: Blob | None) -> str:
        return self._vault.read(blob).decode("utf-8-sig", "replace")

    def _blob(self, text: str) -> Blob:
        return self._vault.write(text.encode())


def matches(path: str, globs: Iterable[str]) -> bool:
    """As in `.gitignore`: a name matches at any depth, and a folder covers all that is in it."""
    parts = path.split("/")
    for glob in globs:
        pattern = glob.removeprefix("./").rstrip("/")
        if "/" not in pattern:
            if any(fnmatchcase(part, pattern) for part in parts):
                return True
            continue
        forms = {pattern.lstrip("/"), pattern.lstrip("/").replace("**/", "")}
        if any(fnmatchcase(path, form) or fnmatchcase(path, f"{form}/*") for form in forms):
            return True
    return False


def _read(vault: Vault, commit: str, path: str) -> str:
    try:
        return vault.git("cat-file", "blob", f"{commit}:{path}").lstrip("\ufeff")
    except GitError:
        return ""


def _with_called(checks: Sequence[str], read: Callable[[str], str]) -> list[str]:
    """The checks, and the package scripts and make recipes that they call, directly or not."""
    commands = list(checks)
    for command in commands:  # It grows.
        words, called = re.findall(r"[\w:.-]+", command), []
        if {"npm", "pnpm", "yarn", "bun"} & {*words}:
            known = _package_scripts(read("package.json"))
            called += [known.get(f"{hook}{w}", "") for w in words for hook in ("pre", "", "post")]
        if "make" in words:
            known = _recipes(read("GNUmakefile") or read("makefile") or read("Makefile"))
            called += [known[word] for word in words if word in known] or [*known.values()][:1]
        commands += set(called) - set(commands)
    return commands


def _package_scripts(text: str) -> dict[str, str]:
    try:
        return {name: str(script) for name, script in json.loads(text)["scripts"].items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}


def _recipes(text: str) -> dict[str, str]:
    """The commands of each target that is a plain word, and so names a task and not a product."""
    text = text.replace("\r", "").replace("\\\n", " ")
    values = dict(re.findall(r"(?m)^(\w+) *[:?]?= *([^$#\n]*)$", text))
    # The likely value of an unknown $(PYTHON) or $(MAKE) is its name.
    text = re.sub(r"\$[({](\w+)[)}]", lambda name: values.get(name[1], name[1].lower()), text)
    text = re.sub(r"(?m)^\t[ @+-]*", "\t", re.sub(r"\$\(.*\)", "_", text))
    rules = re.findall(r"(?m)^([\w-]+) *::?(?![:=])([^\n#]*).*((?:\n+[\t#].*)*)", text)
    return {name: f"make {name} {needs}{recipe}" for name, needs, recipe in rules}


def scripts(check: str) -> Iterator[str]:
    """The files that a shell command runs, as opposed to those that it only looks at."""
    for before, word in _programs(check):
        path = PurePosixPath(word.partition("::")[0])
        is_script = (
            path.suffix or before.endswith("sh") or ("/" in word and not before.strip(";&|()"))
        )
        if re.fullmatch(r"-[a-z]*c", before):
            yield from scripts(word)
        elif before == "-m":
            yield f"{word.replace('.', '/')}.py"
        elif is_script and not path.is_absolute():
            yield str(path)


def _programs(check: str) -> Iterator[tuple[str, str]]:
    """Each command's first word that is no wrapper or interpreter, with the word before it."""
    lexer = shlex.shlex(check.replace("\n", "\n ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        words = check.split()
    looking = True
    for before, word in zip(["", *words], words, strict=False):
        skipped = re.fullmatch(_PREFIX, word) or re.fullmatch(_INTERPRETER, word.rpartition("/")[2])
        skipped = skipped or re.fullmatch(_TAKES_A_VALUE, before)
        if not word.strip(";&|()"):
            looking = True
        elif looking and not skipped:
            looking = False
            yield before, word
