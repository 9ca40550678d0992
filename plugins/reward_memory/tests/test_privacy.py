import pytest
from loopx_reward_memory import forget, recall, remember, reward

from loopx_core import NotFound, Surface, health, verify
from loopx_core.testing import TestProject

TOKEN = "ghp_" + "a1B2" * 9


SECRETS = [
    (TOKEN, {"content": f"Deploy the walrus with {TOKEN}"}),
    (TOKEN, {"metadata": {"notes": [TOKEN]}}),
    (TOKEN, {"metadata": {TOKEN: "a name"}}),
    ("correcthorse", {"metadata": {"password": "correcthorse"}}),
    ("c0rrecthorse", {"metadata": {"auth": {"token": "c0rrecthorse"}}}),
    ("shapelessvalue", {"content": "Deploy the walrus with shapelessvalue"}),
]


def test_a_credential_stays_in_private_evidence(kernel, ingest, brief, files_holding, monkeypatch):
    for secret, fields in SECRETS:
        monkeypatch.setenv("DEPLOY_TOKEN", "shapelessvalue")
        documents = [{"id": "a", "content": "Deploy the walrus"} | fields]
        written = ingest(documents).evidence
        assert ingest(documents).evidence == []
        monkeypatch.delenv("DEPLOY_TOKEN")
        assert [e.visibility for e in written if secret in str(e.data)] == ["private"], fields
        shown = [recall(kernel, "walrus"), brief("Deploy the walrus"), health(kernel)]
        shown += [kernel.project(surface) for surface in (Surface.BOARD, Surface.REPORT)]
        assert all(shown)
        assert secret not in str(shown)
        assert recall(kernel, secret) == []
        kernel.refresh_files()
        assert all(name.startswith("store.db") for name in files_holding(secret))
        forget(kernel, "a")
        assert files_holding(secret) == []


def test_a_credential_in_a_heading_does_not_become_an_id(project, kernel, ingest):
    project.write({"a.md": f"intro\n\n# Use {TOKEN}\n\nwalrus"})
    ingest(project.root / "a.md")
    (hit,) = recall(kernel, "walrus")
    assert TOKEN.casefold() not in str(hit).casefold()


@pytest.mark.parametrize(
    "text",
    [
        "-----BEGIN PRIVATE KEY-----\n" + "zqx0secret\n" * 300 + "-----END PRIVATE KEY-----",
        "word " * 397 + "password: zqx0secret and more",
    ],
    ids=["longer than a passage", "at a passage's end"],
)
def test_a_credential_is_not_cut_into_parts_that_escape(project, kernel, ingest, text):
    project.write({"a.md": text})
    ingest(project.root / "a.md")
    assert recall(kernel, "redacted")
    assert recall(kernel, "zqx0secret") == []


def test_memory_is_restored_from_the_projects_files_without_its_credentials(project, tmp_path):
    with project.kernel() as kernel:
        remember(kernel, f"walrus {TOKEN}")
    elsewhere = {"LOOPX_HOME": str(tmp_path / "new-home")}
    project.loopx("restore", env=elsewhere)
    hits = project.loopx("memory", "recall", "walrus", "--json", env=elsewhere).json
    assert [hit["text"] for hit in hits] == ["walrus [redacted]"]


def test_forget_leaves_no_version_of_the_text_and_the_chain_verifies(
    project, kernel, ingest, files_holding
):
    for text in ("intro\n\n# zqxold\n\ntext", "zqxfirst\n\n# zqxlast\n\nnarwhal"):
        project.write({"a.md": text})
        ingest(project.root / "a.md")
        assert recall(kernel, text)
    ingest({"kept": "narwhal"})
    reward(kernel, "a.md")
    kernel.refresh_files()
    assert len(files_holding("zqx")) >= 3
    assert forget(kernel, "a.md") == 2
    assert files_holding("zqx") == []
    assert [hit.id for hit in recall(kernel, "narwhal")] == ["kept"]
    verify(kernel)
    with pytest.raises(NotFound):
        forget(kernel, "a.md")


def test_forgetting_the_users_memory_clears_every_projects_index(kernel, files_holding, tmp_path):
    id = remember(kernel, "zqxhabit", scope="user")
    other = TestProject(tmp_path / "other")
    other.commit({"loopx.toml": 'project_id = "other"'})
    assert recall(other.kernel(), "zqxhabit")
    forget(kernel, id)
    assert files_holding("zqxhabit") == []


def test_expired_context_can_still_be_forgotten(kernel, files_holding):
    id = remember(kernel, "zqxbrief", kind="context", expires=1e-6)
    assert recall(kernel, "zqxbrief") == []
    forget(kernel, id)
    assert files_holding("zqxbrief") == []
