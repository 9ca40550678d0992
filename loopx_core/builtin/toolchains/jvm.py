"""Java and Kotlin, with Maven or Gradle."""

import re
from collections.abc import Mapping

from attrs import evolve

from loopx_core import Conventions, Manifest, Results, TestOutcome, TestResult, TestRun, Toolchain
from loopx_core.builtin.toolchains.reports.events import combined
from loopx_core.builtin.toolchains.reports.files import joined, written
from loopx_core.builtin.toolchains.reports.junit import read_junit

_MAVEN = ("pom.xml", ".mvn", "checkstyle*.xml")
_GRADLE = ("*.gradle", "*.gradle.kts", "gradle.properties", "checkstyle*.xml")
_BUILD_FILES = ("pom.xml", "*.gradle", "*.gradle.kts")
_REPORTS = {"surefire-reports", "failsafe-reports", "test-results"}
_NOT_COMPILED = re.compile(r"COMPILATION ERROR|Compilation (failed|error)")
_WHERE = re.compile(r"(?m)^.*\.(?:java|kt):(?:\[\d+,\d+\]|\d+:).*")


class JVM(Toolchain):
    manifest = Manifest(api_version=1, summary="Java and Kotlin, with Maven or Gradle")
    conventions = Conventions(
        sources=("*.java", "*.kt"),
        tests=("*Test.java", "*Tests.java", "*Test.kt"),
        read_by={"mvn": _MAVEN, "mvnw": _MAVEN, "gradle": _GRADLE, "gradlew": _GRADLE},
        caches=("target", ".gradle"),
        # Their compilers go by times, and would run the classes of tests that are gone.
        stale=("**/target/test-classes/",),
    )

    def record(self, run: TestRun) -> Mapping[str, str]:
        """Maven can be told which classes to run. Gradle runs them all."""
        options = ["-Dmaven.test.failure.ignore=true"] if run.goes_on else []
        classes = sorted({_class_of(test) for test in run.only})
        if classes and all(classes) and len(classes) < 200:
            names = ",".join(name.rpartition(".")[2] for name in classes)
            options.append(f"-Dtest={names}")
            options.append("-DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false")
        return joined(run, "MAVEN_OPTS", " ".join(options)) if options and _is_ours(run) else {}

    def results(self, run: TestRun, output: str) -> Results:
        if not _is_ours(run):
            return Results()
        paths = [path for path in written(run, ".xml") if path.name.startswith("TEST-")]
        found = combined(read_junit(path) for path in paths if _REPORTS.intersection(path.parts))
        files = {path.stem: str(path) for path in run.folder.glob("**/src/test/**/*.*")}
        tests = [
            evolve(test, file=files.get(_class_of(test).rpartition(".")[2], ""))
            for test in found.tests
        ]
        if _NOT_COMPILED.search(output) and (errors := _WHERE.findall(output)[:10]):
            texts = {"message": errors[0], "output": "\n".join(errors)}
            tests.append(TestResult("the compiler", TestOutcome.ERROR, **texts))
        return Results(tests, found.flaw)


def _is_ours(run: TestRun) -> bool:
    return any(any(run.folder.glob(pattern)) for pattern in _BUILD_FILES)


def _class_of(test: TestResult) -> str:
    """The outermost class, with its package."""
    found = re.match(r"(?:[a-z_]\w*\.)*[A-Z]\w*", test.name)
    return found[0] if found else ""
