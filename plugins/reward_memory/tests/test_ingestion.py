import json
from datetime import datetime

import pytest
from loopx_reward_memory import forget, recall
from loopx_reward_memory.health import health_report
from loopx_reward_memory.ingestion import ingest_memory

from loopx_core import AddGoal, Refused, Source

DOCUMENTS = [
    {"id": "a", "content": "Kestrel nests", "metadata": {"v": 2}},
    {"id": 7, "content": "Kestrel\u2028wings"},
]
CORPUS = {"corpus_id": "c", "documents": DOCUMENTS}
LINES = [json.dumps(document, ensure_ascii=False) for document in DOCUMENTS]


def ids(kernel, query, **options):
    return sorted(hit.id for hit in recall(kernel, query, **options))


def errors(data):
    return [str(problem) for problem in ingest_memory(data).validation_errors]


def test_nothing_is_stored_until_the_transition_is_applied(kernel):
    result = ingest_memory(CORPUS)
    assert health_report(result)["pipeline"] == {
        "corpus_present": False,
        "index_present": False,
        "document_count": 0,
        "last_ingestion_at": None,
    }
    at = kernel.apply_transition(result.transition).evidence[0].at
    pipeline = health_report(result)["pipeline"]
    stamp = datetime.fromisoformat(pipeline.pop("last_ingestion_at")).timestamp()
    assert stamp == pytest.approx(at, abs=0.01)
    assert pipeline == {"corpus_present": True, "index_present": True, "document_count": 2}


SAVED = [
    ("d.json", json.dumps(CORPUS)),
    ("D.JSON", "\ufeff" + json.dumps(DOCUMENTS, indent=2).replace("\n", "\r\n")),
    ("d.jsonl", "\n".join(LINES)),
    ("d.ndjson", "\ufeff\r\n" + "\r\n \r\n".join(LINES) + "\r\n"),
    ("d.jsonl", json.dumps(CORPUS)),
]


def test_every_way_to_save_the_documents_reads_alike(project, kernel, ingest):
    for number, (name, text) in enumerate(SAVED):
        project.write({name: text})
        ingest(project.root / name, corpus := f"c{number}")
        hits = recall(kernel, "kestrel", corpus_id=corpus)
        found = sorted((hit.id, hit.text, hit.metadata) for hit in hits)
        assert found == [("7", "Kestrel\u2028wings", {}), ("a", "Kestrel nests", {"v": 2})], text


def test_a_records_other_keys_become_its_metadata(kernel):
    record = {"id": "a", "content": "Kestrel", "tags": ["falcon"], "metadata": {"v": 2}}
    result = ingest_memory({"corpus_id": "c", "exported_at": 1, "documents": [record]})
    kernel.apply_transition(result.transition)
    (hit,) = recall(kernel, "falcon")
    assert hit.metadata == {"tags": ["falcon"], "v": 2}


def test_a_folder_gives_its_rst_and_mdx_notes(project, kernel, ingest):
    project.write({"docs/a.rst": "Birds\n=====\n\nheron\n", "docs/b.mdx": "heron"})
    ingest(project.root / "docs")
    assert ids(kernel, "heron") == ["docs/a.rst", "docs/b.mdx"]


def test_the_ingest_hook_takes_a_file_for_a_goal(project, kernel):
    project.write({"d.json": json.dumps(CORPUS)})
    kernel.apply_transition(AddGoal("Birds", id="g"))
    ingested = kernel.ingest("reward_memory", Source(project.root / "d.json", goal="g"))
    kernel.apply_transition(ingested.transition)
    assert (ids(kernel, "kestrel"), ids(kernel, "kestrel", goal="g")) == ([], ["7", "a"])


def test_ingesting_again_changes_only_what_changed(kernel, ingest):
    ingest({"a": "alpha", "b": "beta", "c": "gamma"})
    assert ingest({"c": "gamma", "a": "alpha"}).evidence == []
    written = ingest({"a": "alpha", "b": "delta"}).evidence
    assert [evidence.summary for evidence in written] == ["document b", "corpus c"]
    assert (ids(kernel, "beta"), ids(kernel, "delta gamma")) == ([], ["b", "c"])


def test_a_folder_is_mirrored(project, kernel, ingest):
    project.write(
        {
            "docs/a.md": "# One\n\nheron\n\n# Two\n\nheron",
            "docs/sub/b.MD": "heron",
            "docs/.drafts/c.md": "heron",
            "docs/node_modules/d.md": "heron",
            "docs2/e.md": "heron",
        }
    )
    ingest(project.root / "docs")
    ingest(project.root / "docs2")
    ingest({"plain": "heron"})
    assert ids(kernel, "heron") == [
        *("docs/a.md", "docs/a.md#two", "docs/sub/b.MD", "docs2/e.md", "plain")
    ]
    assert ingest(project.root / "docs/sub/../a.md").evidence == []
    project.write({"docs/a.md": "# One\n\nheron"})
    (project.root / "docs/sub/b.MD").unlink()
    ingest(project.root / "docs")
    assert ids(kernel, "heron") == ["docs/a.md", "docs2/e.md", "plain"]


def test_mirroring_and_forgetting_a_file_spare_what_was_ingested_apart(project, kernel, ingest):
    project.write({".github/guide.md": "heron"})
    ingest(project.root / ".github/guide.md")
    ingest({"owner": "heron", "owner-notes": "heron"})
    ingest(project.root)
    assert forget(kernel, "owner") == 1
    assert ids(kernel, "heron") == [".github/guide.md", "owner-notes"]


def test_public_front_matter_files_keep_their_fields_and_body(kernel, ingest, shared):
    results = sorted(shared("data/frontmatter").rglob("*.result.json"))
    assert results
    for result in results:
        name = result.name.removesuffix(".result.json")
        (path,) = set(result.parent.glob(f"{name}.*")) - {result}
        expected = json.loads(result.read_text("utf-8"))
        body = expected.pop("content")
        ingest(path, name)
        (first,) = (h for h in recall(kernel, body, corpus_id=name, limit=50) if "#" not in h.id)
        assert body.startswith(first.text), name
        assert first.metadata.keys() - {"headings"} == expected.keys(), name


def test_utf_16_with_no_byte_order_mark_is_refused(kernel, project):
    path = project.root / "notes.txt"
    path.write_bytes("Kestrel nests".encode("utf-16-le"))
    assert errors(path) == [f"{path}: this is not UTF-8 text. Save it as UTF-8."]


def test_every_fault_is_named_and_nothing_is_half_ingested(kernel):
    documents = [
        {"id": "good", "content": "plover"},
        {"content": 5},
        {"id": "good", "contents": "x", "metadata": []},
        "text",
        {"id": "a\nb", "content": " ", "metadata": {"n": float("nan")}},
        {"id": True, "content": "\ud800"},
    ]
    result = ingest_memory({"corpus_id": "c", "documents": documents})
    assert [
        problem.where.removeprefix("input: documents") for problem in result.validation_errors
    ] == [
        *("[1].id", "[1].content", "[2].contents", "[2].id", "[2].content", "[2].metadata", "[3]"),
        *("[4].id", "[4].content", "[4].metadata", "[5].id", "[5].content"),
    ]
    assert "Did you mean 'content'?" in result.validation_errors[2].message
    assert kernel.record_evidence(result.validation_errors).kind == "change.refused"
    with pytest.raises(Refused, match=r"documents\[3\]: must be an object"):
        kernel.apply_transition(result.transition)
    assert ids(kernel, "plover") == []


def nested(depth):
    value = {}
    for _ in range(depth):
        value = {"in": value}
    return value


def test_bad_input_is_a_validation_error(kernel):
    cases = [
        (None, "must be an object with corpus_id and documents, not null"),
        ({"documents": DOCUMENTS}, "corpus_id: is required"),
        ({"corpus_id": "", "documents": DOCUMENTS}, "corpus_id: must be 1 to 500"),
        ({"corpus_id": "c", "documents": {}}, "documents: must be a list, not an object"),
        ({"corpus_id": "c", "documents": []}, "no documents"),
        ([{"id": "a", "content": "x", "metadata": nested(150)}], "limit of 100"),
        ([{"id": "a", "content": "x", "metadata": nested(5000)}], "cannot be stored"),
        ([{"id": "a", "content": "x" * (32 * 2**20 + 1)}], "limit of 32 MiB"),
        ([{"id": "ghp_" + "a1" * 18, "content": "x"}], "holds a credential"),
    ]
    for data, message in cases:
        (error,) = ingest_memory(data, kernel=kernel).validation_errors
        assert message in str(error)


def test_bad_files_are_named_with_their_lines(project):
    project.write({"d.jsonl": f'{LINES[0]}\n{{"id": \n\n{{"id": "b"}}', "d.csv": "a,b"})
    project.write({"d.json": '{"id": "a", "content": "x", "content": "y"}'})
    (project.root / "d.md").write_bytes("ok\ncafé".encode("latin-1"))
    found = [
        error.removeprefix(f"{project.root}/")
        for name in ("d.jsonl", "d.json", "d.md", "d.csv", "absent")
        for error in errors(project.root / name)
    ]
    assert found == [
        "d.jsonl:2:8: not valid JSON: Expecting value.",
        "d.jsonl:4: content: is required.",
        "d.json: not valid JSON: the key 'content' comes twice in one object.",
        "d.md:2: this is not UTF-8 text. Save it as UTF-8.",
        "d.csv: must be .json, .jsonl, Markdown, .rst, .txt or a folder.",
        "absent: there is no such file or folder.",
    ]
