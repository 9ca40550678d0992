from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "evals"


def test_the_runtime_holds_its_baseline(project):
    pytest.importorskip("loopx_evals", reason="needs plugins/evals")
    flags = "--baseline", FOLDER / "baseline.json", "--json"
    run = project.loopx("eval", "run", FOLDER / "runtime.toml", *flags).json
    assert (run["overall"], run["comparison"]["changes"]) == (1, [])
    assert "the runtime, not a model" in run["measures"]
