"""JavaScript and TypeScript, with npm, pnpm, Yarn or Bun."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from loopx_core import (
    Calls,
    Command,
    Conventions,
    Exit,
    Manifest,
    MixedFile,
    OldCode,
    Preparation,
    Results,
    Split,
    TestRun,
    Toolchain,
)
from loopx_core.builtin.toolchains.node import packages, results

_TEST_KEYS = ("scripts", "jest", "mocha", "ava", "vitest", "tap", "nyc", "c8", "eslintConfig")


class Node(Toolchain):
    manifest = Manifest(api_version=1, summary="JavaScript and TypeScript")
    conventions = Conventions(
        sources=("*.[jt]s", "*.[cm][jt]s", "*.[jt]sx"),
        tests=("__tests__", "__snapshots__", "__mocks__", "*.test-d.*"),
        configuration=(
            *("jest.config.*", "jest.setup.*", "vitest.config.*", "vitest.workspace.*"),
            *("vitest.setup.*", "setupTests.*", ".mocharc*", "mocha.opts", "karma.conf.*"),
            *("ava.config.*", "playwright.config.*", ".nycrc*", ".c8rc*", ".taprc", ".npmrc"),
        ),
        mixed=("package.json",),
        configured_by={
            "eslint": ("eslint.config.*", ".eslintrc*", ".eslintignore"),
            "biome": ("biome.json*",),
            "prettier": (".prettierrc*", ".prettierignore", "prettier.config.*"),
            "vitest": ("vite.config.*",),
            "tsc": ("tsconfig*.json",),
        },
        takes_over=r"(?m)\b(it|test|specify|describe|suite|context)\.only\b|^\s*f(it|describe)\(",
        packages=("node_modules",),
        caches=(".vite", ".vitest"),
        never_work=("node_modules/",),
        installed=("node_modules",),
        lock_files=packages.LOCK_FILES,
        search_paths=("NODE_PATH",),
        cannot_start=(
            r"(?m)^(npm (error|ERR!) (Missing script:|enoent Could not read package\.json)"
            r'|\W*ERR_PNPM_(NO_SCRIPT|NO_IMPORTER_MANIFEST_FOUND|\w+\W+Command "\S+" not found)).*$'
        ),
    )

    def calls(self, command: Command, project: OldCode) -> Calls:
        words = re.findall(r"[\w:.-]+", command.text)
        if {"npm", "pnpm", "yarn", "bun"}.isdisjoint(words):
            return Calls()
        scripts = _package_scripts(project.read("package.json"))
        names = (f"{hook}{word}" for word in words for hook in ("pre", "", "post"))
        return Calls(commands=tuple(Command(scripts[name]) for name in names if name in scripts))

    def split(self, file: MixedFile) -> Split:
        try:
            before, after = json.loads(file.old or "{}"), json.loads(file.new)
        except ValueError:
            return Split(None, file.old)
        if not (isinstance(before, dict) and isinstance(after, dict)):
            return Split(None, file.old)
        restored = {key: value for key, value in after.items() if key not in _TEST_KEYS}
        restored |= {key: before[key] for key in _TEST_KEYS if key in before}
        return Split(file.new if restored == after else json.dumps(restored, indent=2), file.old)

    def record(self, run: TestRun) -> Mapping[str, str]:
        return results.record(run)

    def results(self, run: TestRun, output: str) -> Results:
        return results.results(run)

    def prepare(self, workdir: Preparation) -> Iterable[str]:
        workdir.copy("node_modules")  # Even in a project that does not ignore it.
        return ()

    def watched(self, checkout: Path) -> Iterable[Path]:
        return [checkout / "node_modules", checkout / "node_modules" / ".package-lock.json"]

    def install(self, workdir: Preparation) -> Exit | None:
        return packages.follow_lock_file(workdir)

    def is_installed(self, path: str, workdir: Preparation) -> bool:
        """Another version of a package, or the patches that patch-package, pnpm and Yarn keep."""
        package = re.match(r"(.*/)?node_modules/(@[^/]+/)?[^/]+", path)
        if not package:
            return False
        manifest, folder = f"{package[0]}/package.json", workdir.folder
        if workdir.differs(manifest) or not (folder / manifest).exists():
            return True
        return any(folder.glob("patches/*.patch")) or (folder / ".yarn/patches").exists()


def _package_scripts(text: str) -> dict[str, str]:
    try:
        return {name: str(script) for name, script in json.loads(text)["scripts"].items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}
