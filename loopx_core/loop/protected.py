"""The files that decide what a check says, and putting their old versions back."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache, cached_property, partial

from attrs import define, field

from loopx_core.loop import doctests
from loopx_core.loop.called import called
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
_EXECUTABLE = "100755"
_CAN_TAKE_OVER = ("*.[jt]s", "*.[cm][jt]s", "*.[jt]sx", "*.go")
# What a program reads when the check names it.
_READ_BY: dict[str, tuple[str, ...]] = {
    "make": ("/Makefile", "/makefile", "/GNUmakefile"),
    "just": ("/justfile", "/Justfile"),
    "rake": ("/Rakefile",),
    **dict.fromkeys(("mvn", "mvnw"), ("pom.xml", ".mvn")),
    **dict.fromkeys(("gradle", "gradlew"), ("*.gradle", "*.gradle.kts", "gradle.properties")),
    "ruff": ("ruff.toml", ".ruff.toml"),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "eslint": ("eslint.config.*", ".eslintrc*", ".eslintignore"),
    "vitest": ("vite.config.*",),
    "tsc": ("tsconfig*.json",),
}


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
    """`commit` has the scripts and recipes that the checks call into."""

    def __init__(
        self, vault: Vault, settings: Settings, checks: Sequence[str], commit: str
    ) -> None:
        self._vault, self._commit, self._unprotected = vault, commit, settings.unprotect
        self._words, scripts = called(checks, cache(partial(_read, vault, commit)))
        self._scripts = [f"**/{path}" for path in scripts]
        self._scripts += [glob for word in self._words for glob in _READ_BY.get(word, ())]
        self._owners = (*settings.protect, *self._scripts)

    def edits(self, changes: Iterable[Change]) -> Edits:
        found, may_take_over, in_part = Edits(), [], []
        for change in changes:
            path = change.path
            if matches(path, self._unprotected):
                continue
            if not (change.old or matches(path, _CONFIGURATION)) and matches(path, self._scripts):
                found.new_script, found.tests[path] = True, change.new
            elif matches(path, _CONFIGURATION) or matches(path, (*_TESTS, *self._owners)):
                found.tests[path] = change.new
                if change.old or matches(path, _CONFIGURATION):
                    found.restore[path] = change.old
                elif matches(path, _CAN_TAKE_OVER):
                    may_take_over.append(change)
                else:
                    found.new_tests.append(path)
            elif restorer(path) or (
                change.old and path.endswith(doctests.SUFFIXES) and self._runs_doctests
            ):
                in_part.append(change)
        for change, _, new in self._with_texts(may_take_over):
            if _TAKES_OVER.search(new):
                found.restore[change.path] = None
            else:
                found.new_tests.append(change.path)
        self._add_test_parts(found, in_part)
        found.restore = dict(sorted(found.restore.items()))
        found.new_tests.sort()
        return found

    def _add_test_parts(self, found: Edits, changes: Sequence[Change]) -> None:
        """For files that are only in part the tests' own."""
        restored: dict[Change, str] = {}
        tested: dict[Change, str] = {}
        for change, old, new in self._with_texts(changes):
            path = change.path
            if restore := restorer(path):
                try:
                    if (text := restore(old, new, self._words)) != new:
                        if change.new:
                            restored[change] = text
                        else:
                            found.restore[path] = change.old
                except ValueError:
                    found.restore[path] = change.old
                if change.old and (text := with_new_tests(path, old, new)) != old:
                    tested[change] = text
            else:
                if (text := doctests.carried(path, old, into=new)) != new:
                    restored[change] = text
                if (text := doctests.carried(path, new, into=old)) != old:
                    tested[change] = text
        found.restore.update(self._blobs(restored))
        found.tests.update(self._blobs(tested))

    @cached_property
    def _runs_doctests(self) -> bool:
        """Whether the check, a runner's configuration or a test speaks of them."""
        if any("doctest" in word for word in self._words):
            return True
        places = ("*.toml", "*.cfg", "*.ini", "*test*.py", "*noxfile.py")
        try:
            self._vault.git("grep", "-qiF", "doctest", self._commit, "--", *places)
        except GitError:
            return False
        return True

    def _with_texts(self, changes: Sequence[Change]) -> Iterator[tuple[Change, str, str]]:
        """Each change, with the file's old text and its new."""
        contents = self._vault.read([side for c in changes for side in (c.old, c.new)])
        texts = (content.decode("utf-8-sig", "replace") for content in contents)
        return ((change, next(texts), next(texts)) for change in changes)

    def _blobs(self, texts: dict[Change, str]) -> Iterator[tuple[str, Blob]]:
        """Other texts for some files. Each stays executable, if it is."""
        blobs = self._vault.write([text.encode() for text in texts.values()])
        for change, blob in zip(texts, blobs, strict=True):
            executable = any(side and side.mode == _EXECUTABLE for side in (change.old, change.new))
            yield change.path, blob._replace(mode=_EXECUTABLE) if executable else blob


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
