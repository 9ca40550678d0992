import pytest
from loopx_reward_memory import forget, recall, remember

from loopx_core import Configure, Health, LoopXError, health

MODEL = "Xenova/all-MiniLM-L6-v2"
TEXTS = {"car": "The automobile would not start", "cake": "Bake the sponge for an hour"}


pytest.importorskip("onnxruntime", reason="needs the semantic extra")


def test_a_model_by_name_or_folder_finds_other_words_and_forgets_them(
    project, kernel, ingest, brief, files_holding
):
    ingest(TEXTS)
    assert recall(kernel, "broken car") == []
    kernel.apply_transition(Configure({"reward_memory.model": MODEL}))
    hub = project.outside / "hub"
    env = {"HF_HOME": str(hub), "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}
    ran = project.loopx("memory", "recall", "broken car", "--json", env=env, code=None)
    if ran.code and not list(hub.rglob("model.onnx")):
        pytest.skip(f"needs the model {MODEL}: {ran.stderr[-300:]}")
    assert [hit["id"] for hit in ran.json] == ["car"]
    forget(kernel, "car")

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
