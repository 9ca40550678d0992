"""What most ecosystems share: the names of tests, and reports in JUnit XML or TAP."""

from loopx_core import Conventions, LoopXError, Manifest, Preparation, Results, TestRun, Toolchain
from loopx_core.builtin.toolchains.reports.events import combined
from loopx_core.builtin.toolchains.reports.files import written
from loopx_core.builtin.toolchains.reports.junit import is_junit, read_junit
from loopx_core.builtin.toolchains.reports.tap import read_tap, read_tap_file

_LOCK_FILES = ("composer.lock", "Gemfile.lock", "mix.lock")


class Common(Toolchain):
    manifest = Manifest(api_version=1, summary="The usual names of tests, JUnit XML and TAP")
    conventions = Conventions(
        sources=("*.rb", "*.php", "*.pl", "*.pm", "*.sh", "*.cs", "*.swift", "*.ex", "*.lua"),
        tests=(
            *("tests", "test", "Tests", "spec", "test.*", "tests.*", "test_*", "test-*.*"),
            *("*_test.*", "*_tests.*", "*-test.*", "*_unittest.*", "*.test.*", "*.spec.*"),
            *("*_spec.*", "*.snap", "*.t", "*Tests.cs", "*Test.php", "*Tests.swift"),
            *("*.golden", "*.expected", "*.approved.*", "__fixtures__", "*.bats"),
            "!/.github/workflows/*",
        ),
        configuration=(".rspec", "phpunit.xml*"),
        packages=("vendor", ".bundle", "deps"),
        caches=("_build", ".cache"),
        lock_files=_LOCK_FILES,
        search_paths=("PATH",),
        last_resort=True,
        cannot_start=r"(?m)^direnv: error (.* is blocked|\.envrc( or \.env)? file not found).*$",
    )

    def results(self, run: TestRun, output: str) -> Results:
        """Reports that the run wrote in the project, or else TAP that it printed."""
        try:
            reports = [
                read_tap_file(path) if path.suffix.lower() == ".tap" else read_junit(path)
                for path in written(run, ".xml", ".tap")
                if path.suffix.lower() == ".tap" or is_junit(path)
            ]
        except (LoopXError, OSError) as error:
            return Results(flaw=str(error))
        return combined(reports) if reports else read_tap(output)

    def is_installed(self, path: str, workdir: Preparation) -> bool:
        is_package = path.partition("/")[0] in self.conventions.packages
        return is_package and any(map(workdir.differs, (*_LOCK_FILES, "go.sum")))
