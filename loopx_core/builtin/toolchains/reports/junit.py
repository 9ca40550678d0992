"""JUnit XML, which most runners can write."""

from pathlib import Path
from xml.etree import ElementTree

from loopx_core import LoopXError, Results, TestOutcome, TestResult
from loopx_core.builtin.toolchains.reports.files import report_bytes


def is_junit(path: Path) -> bool:
    with path.open("rb") as file:
        return b"<testsuite" in file.read(4096).replace(b"\0", b"")


def read_junit(path: Path) -> Results:
    try:
        data = report_bytes(path)
        if b"<!ENTITY" in data.replace(b"\0", b""):
            raise LoopXError(f"The report {path.name} declares entities, which no runner does.")
        root = ElementTree.fromstring(data)
    except LoopXError as error:
        return Results(flaw=str(error))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        return Results(flaw=f"The report {path.name} is cut short, or is not XML: {error}.")
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]  # Some writers declare a namespace.
    suites = [root] if root.tag == "testsuites" else []
    suites += root.iter("testsuite")
    return Results([_test(suite, case) for suite in suites for case in suite.findall("testcase")])


def _test(suite: ElementTree.Element, case: ElementTree.Element) -> TestResult:
    group, name = case.get("classname") or suite.get("name", ""), case.get("name", "")
    name = f"{group}.{name}" if group and not name.startswith(group) else name
    file = case.get("file") or suite.get("file") or ""
    # An <error> is an exception that the test did not expect. The test did run.
    faults = [*case.findall("failure"), *case.findall("error")]
    if faults:
        output = faults[0].text or ""
        message = faults[0].get("message") or output.strip().partition("\n")[0]
        unloaded = message == "collection failure"
        outcome = TestOutcome.ERROR if unloaded else TestOutcome.FAILED
        return TestResult(name, outcome, file=file, message=message, output=output)
    status = case.get("status", "").lower()
    if status in ("fail", "failed", "failure", "error"):
        return TestResult(name, TestOutcome.FAILED, file=file)
    if case.find("skipped") is not None or status in ("notrun", "disabled", "skipped", "pending"):
        return TestResult(name, TestOutcome.SKIPPED, file=file)
    return TestResult(name, TestOutcome.PASSED, file=file)
