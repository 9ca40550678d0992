import os
import subprocess
import sys

import pytest
from loopx_reward_memory import forget, recall, remember

from loopx_core import Configure, Health, LoopXError, health

MODEL = "Xenova/all-MiniLM-L6-v2"
TEXTS = {"car": "The automobile would not start", "cake": "Bake the sponge for an hour"}


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """A Hugging Face home into which the model was fetched by name."""
    pytest.importorskip("onnxruntime", reason="needs the semantic extra")
    home = tmp_path_factory.mktemp("hub")
    script = f"from loopx_reward_memory.search.model import Model; Model({MODEL!r})"
    env = os.environ | {"HF_HOME": str(home), "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}
    fetch = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    if fetch.returncode and not list(home.rglob("model.onnx")):
        pytest.skip(f"needs the model {MODEL}: {fetch.stderr[-300:]}")
    return home


def test_a_model_named_in_the_settings_finds_other_words(project, kernel, ingest, hub):
    ingest(TEXTS)
    assert recall(kernel, "broken car") == []
    project.write({"loopx.toml": f'[reward_memory]\nmodel = "{MODEL}"'})
    ran = project.loopx("memory", "recall", "broken car", "--json", env={"HF_HOME": str(hub)})
    assert [hit["id"] for hit in ran.json] == ["car"]


def test_meaning_relates_a_lesson_and_is_forgotten_with_it(kernel, brief, files_holding, hub):
    (folder,) = hub.glob("hub/*/snapshots/*")
    kernel.apply_transition(Configure({"reward_memory.model": str(folder)}))
    id = remember(kernel, "Automobile engines stall in freezing weather")
    assert id in brief("Car motor dies when cold")
    assert brief("Restyle the login page") == ""
    forget(kernel, id)
    assert files_holding("automobil") == []


def test_a_model_that_cannot_load_is_named_and_briefs_go_by_words(kernel, brief, tmp_path):
    id = remember(kernel, "Invoice dates are tricky")
    kernel.apply_transition(Configure({"reward_memory.model": str(tmp_path / "absent")}))
    with pytest.raises(LoopXError, match="absent cannot be loaded"):
        recall(kernel, "invoice")
    assert id in brief("Parse invoice dates")
    assert [p.status for p in health(kernel) if p.name == "reward_memory"] == [Health.FAILING]
