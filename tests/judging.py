"""What the tests of the judge share."""

from pathlib import Path

import loopx_core as lx

TOOLS = Path(__file__).parents[1] / ".tools"


def judged(project, before, work, check, **settings):
    """The judgement of the files `work`, which follow the files `before`. None removes a file."""
    project.commit(before)
    for name in (name for name, text in work.items() if text is None):
        (project.root / name).unlink()
    project.commit({name: text for name, text in work.items() if text is not None})
    settings = {"check": check, "sandbox": False, **settings}
    (change,) = lx.prove(project.root, base="HEAD~", settings=settings)
    return change.judgement


def names(tests):
    return sorted(test.name for test in tests)
