"""The conformance suites for verifiers and toolchains fail for plugins that are broken on purpose."""

import os
import subprocess
import sys

import pytest

from loopx_core.cli.scaffold import write_plugin
from loopx_core.kernel.plugins import PluginKind

# kind: {what is broken: (old text, new text, the test that must fail)}
BREAKS = {
    "verifier": {
        "blind": ('"DO NOT MERGE" in line', "False", "finds_what_is_wrong"),
        "wolf": ('"DO NOT MERGE" in line', "True", "lets_right_work_through"),
        "lost": ("line=number", "line=number + 9", "finds_what_is_wrong"),
        "grudging": ("work.added_lines(change.path).items()", "enumerate(work.file(work.commit, change.path).decode().splitlines(), 1)", "old_lines"),
        "fickle": ('"sound",\n', "work.commit + str(__import__('os').urandom(4)),\n", "says_the_same_twice"),
        "brittle": ("            for number", "            next(work.read([change.new])).decode()\n            for number", "bears_files"),
    },
    "toolchain": {
        "rosy": ("TestOutcome(word.lower())", "TestOutcome.PASSED", "breaks_is_named"),
        "fickle": ("TestResult(name,", "TestResult(name + run.scratch.name,", "fix_is_proven"),
        "deaf": ('" ".join(test.name for test in run.only)', '"none"', "asked_for_runs"),
        "lax": ('tests=("*.check",)', "", "are_protected"),
        "nosy": ("tests and ", "", "another_project"),
    },
}  # fmt: skip


@pytest.mark.parametrize("kind", BREAKS)
def test_the_scaffold_passes_and_each_fault_fails_its_test(tmp_path, monkeypatch, kind):
    monkeypatch.chdir(tmp_path)
    wanted, faults = [], BREAKS[kind]
    folder = write_plugin("sound", PluginKind(kind))
    code = (folder / "loopx_sound/__init__.py").read_text()
    tests = (folder / "tests/test_plugin.py").read_text()
    for name, (old, new, test) in faults.items():
        assert old in code
        (folder / f"loopx_{name}.py").write_text(code.replace(old, new))
        (folder / f"tests/test_{name}.py").write_text(tests.replace("loopx_sound", f"loopx_{name}"))
        wanted.append(f"(test_{name}.py and {test})")
    env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    chosen = " or ".join(["test_plugin.py", *wanted])

    ran = subprocess.run(
        [sys.executable, "-m", "pytest", "-qrf", "-k", chosen],
        cwd=folder,
        env=env,
        capture_output=True,
        text=True,
    )

    failed = [
        line.split("::")[0] for line in ran.stdout.splitlines() if line.startswith("FAILED tests/")
    ]
    assert failed == [f"FAILED tests/test_{name}.py" for name in sorted(faults)], ran.stdout
    assert f"{len(faults)} failed, {7 if kind == 'verifier' else 5} passed" in ran.stdout
