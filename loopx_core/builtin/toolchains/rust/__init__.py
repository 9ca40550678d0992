"""Rust and Cargo. Unit tests share their files with the code that they test."""

import re
from collections.abc import Mapping

from loopx_core import Conventions, Manifest, MixedFile, Results, Split, TestRun, Toolchain
from loopx_core.builtin.toolchains.rust import cargo
from loopx_core.builtin.toolchains.statements import undo_test_edits

# All the attributes of a top-level item, and one that makes it an item that only tests compile.
_RUST_ATTRIBUTES = re.compile(r"(?m)^((#\[|///).*\n?)+")
_RUST_TEST = re.compile(r"(?m)^#\[(cfg\((all\()?test\b|(\w+::)*test\b)")
_RUST_TOKEN = re.compile(
    r"""(?sx) //[^\n]* | /\*.*?\*/ | \bb?r(\#*)".*?"\1 | "(?:\\.|[^"\\])*" | '\\?.' | [][{};]"""
)


class Rust(Toolchain):
    manifest = Manifest(api_version=1, summary="Rust and Cargo")
    conventions = Conventions(
        sources=("*.rs",),
        configuration=("/.cargo/config*", "nextest.toml"),
        mixed=("*.rs", "Cargo.toml"),
        configured_by={"clippy": ("clippy.toml", ".clippy.toml"), "fmt": ("*rustfmt.toml",)},
        caches=("target",),
        installed=("Cargo.lock",),
        lock_files=("Cargo.lock",),
        in_home=("~/.rustup", "~/.cargo/registry", "~/.cargo/git", "~/.cargo/config.toml"),
        cannot_start=r"(?m)^error: no such command: .*$",
    )

    def record(self, run: TestRun) -> Mapping[str, str]:
        return cargo.record(run)

    def results(self, run: TestRun, output: str) -> Results:
        return cargo.results(output)

    def split(self, file: MixedFile) -> Split:
        if not file.path.endswith(".rs"):
            return Split(undo_test_edits(file.old, file.new, r"(?m)^(?=\[|autotests\b)"), file.old)
        (old_code, old_tests), (new_code, new_tests) = _split_rust(file.old), _split_rust(file.new)
        return Split(
            file.new if old_tests in ([], new_tests) else "\n".join([new_code, *old_tests]),
            file.old if new_tests in ([], old_tests) else "\n".join([old_code, *new_tests]),
        )


def _split_rust(text: str) -> tuple[str, list[str]]:
    """A file's code, and its test items."""
    code, tests, position = "", [], 0
    while item := _next_rust_test(text, position):
        code += text[position : item.start()]
        position, depth = len(text), 0
        for token in _RUST_TOKEN.finditer(text, item.start()):
            depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
            if not depth and token[0] in ("}", ";"):
                position = token.end() + text.startswith("};", token.start())
                break
        tests.append(text[item.start() : position])
    return code + text[position:], tests


def _next_rust_test(text: str, position: int) -> re.Match[str] | None:
    items = _RUST_ATTRIBUTES.finditer(text, position)
    return next((item for item in items if _RUST_TEST.search(item[0])), None)
