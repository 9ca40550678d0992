"""The runtime's own eval suite: the real runtime, on a scripted model."""

from pathlib import Path

import pytest

pytest.importorskip("loopx_evals", reason="needs plugins/evals")

FOLDER = Path(__file__).parents[1] / "evals"
RUN = "eval", "run", FOLDER / "runtime.toml", "--baseline", FOLDER / "baseline.json", "--json"


def test_the_runtime_holds_its_baseline(project):
    run = project.loopx(*RUN).json
    assert (run["overall"], run["comparison"]["changes"]) == (1, [])
    assert "the runtime, not a model" in run["measures"]


def test_a_runtime_that_never_compacts_falls_below_it(project):
    suite = (FOLDER / "runtime.toml").read_text().replace("= 4000", "= 400000")
    project.write({"runtime.toml": suite})
    ran = project.loopx(*RUN[:2], "runtime.toml", *RUN[3:], "--case", "compacts", code=1)
    assert {change["movement"] for change in ran.json["comparison"]["changes"]} == {"fell"}
