"""The names that most ecosystems share, and those of some that have no toolchain of their own."""

from loopx_core import Conventions, Manifest, Preparation, Toolchain

_LOCK_FILES = ("composer.lock", "Gemfile.lock", "mix.lock")


class Common(Toolchain):
    manifest = Manifest(api_version=1, summary="The usual names of tests, in any language")
    conventions = Conventions(
        tests=(
            *("tests", "test", "Tests", "spec", "test.*", "tests.*", "test_*", "test-*.*"),
            *("*_test.*", "*_tests.*", "*-test.*", "*_unittest.*", "*.test.*", "*.spec.*"),
            *("*_spec.*", "*.snap", "*.t", "*Tests.cs", "*Test.php", "*Tests.swift"),
        ),
        configuration=(".rspec", "phpunit.xml*"),
        packages=("vendor", ".bundle", "deps"),
        caches=("_build", ".cache"),
        lock_files=_LOCK_FILES,
        search_paths=("PATH",),
    )

    def is_installed(self, path: str, workdir: Preparation) -> bool:
        is_package = path.partition("/")[0] in self.conventions.packages
        return is_package and any(map(workdir.differs, (*_LOCK_FILES, "go.sum")))
