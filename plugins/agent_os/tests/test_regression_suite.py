"""The runtime's own eval suite: the real runtime, on a scripted model."""

import json
from importlib.metadata import entry_points
from pathlib import Path

import pytest
from click.testing import CliRunner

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
    command = entry_points(group="loopx.commands")["eval"].load()
    ran = CliRunner().invoke(
        command, ["run", "runtime.toml", *map(str, RUN[3:]), "--case", "compacts"]
    )
    changes = json.loads(ran.stdout)["comparison"]["changes"]
    assert (ran.exit_code, {change["movement"] for change in changes}) == (1, {"fell"})
