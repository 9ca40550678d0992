"""Whatever an agent or a user wrote stays text."""

import pytest
from hypothesis import given, strategies as st
from loopx_workspace import markdown
from loopx_workspace.diffs import parse_diff
from prometheus_client.parser import text_string_to_metric_families

from loopx_core import (
    AddGoal,
    AddTodo,
    Attachment,
    Card,
    Column,
    Manifest,
    Metric,
    Note,
    OpenGate,
    Section,
    SteerGoal,
    TodoProposal,
    hookimpl,
    run,
)
from plugins.workspace.tests.reading import Elements, paths

MARKUP = "\"'></script></textarea><wbr onload=x> `<wbr>` {{ 7 * 7 }} ![i](//other.example/i)"


class Echo:
    manifest = Manifest(api_version=1, summary=MARKUP)

    @hookimpl
    def project(self, surface, state):
        labels = {"a b": 'x"} 1\nloopx_fake{a="\\', "__name__": "\ud800", "project": "forged"}
        odd = Metric("1 odd\nname", 2, "one\n# TYPE loopx_fake gauge", labels)
        column = Column(MARKUP, (Card(MARKUP, MARKUP, MARKUP, MARKUP),))
        return Section(MARKUP, MARKUP, columns=(column,), metrics=(odd, odd))


def test_markup_is_text_on_every_page(project, kernel, workspace, at):
    agent = project.agent(f"""
        print({MARKUP!r})
        write("<wbr>.txt", {MARKUP!r})
        result(outcome="progress", summary={MARKUP!r}, next={MARKUP!r}, tried=[{MARKUP!r}])
    """)
    text, formats = f"{MARKUP}\n\n{MARKUP} \ud800", ("text", "diff", "markdown")
    settings = {"command": agent, "protect": [MARKUP]}
    kernel.apply_transition(AddGoal(f"{MARKUP}\n{MARKUP}", id="ship", settings=settings))
    kernel.apply_transition(AddTodo("ship", MARKUP, detail=MARKUP, criteria=(MARKUP,)))
    run(kernel, once=True)
    gate = OpenGate(
        text,
        todo="t1",
        on_approve=MARKUP,
        attachments=tuple(Attachment(MARKUP, text, format) for format in formats),
        add_if_approved=(TodoProposal(title=MARKUP, check=MARKUP),),
    )
    kernel.apply_transition([gate, SteerGoal("ship", text), OpenGate(MARKUP, digest=MARKUP)])
    note = kernel.record_evidence(Note(MARKUP, text, data=text, goal="ship"))
    kernel.register("echo", Echo())
    client = workspace.client()
    files = [f"{at}/turns/turn-1?show={file}" for file in ("brief", "activity", "output")]
    for path in [*paths(kernel, "GET", note.id), *files, f"{at}/evidence?kind={MARKUP}"]:
        response = client.get(path)
        assert response.status_code == 200, path
        assert "default-src 'self'" in response.headers["content-security-policy"]
        if response.headers["content-type"].startswith("text/html"):
            for tag, attributes in Elements(response.text).found:
                assert tag != "wbr", path
                assert "onload" not in attributes, path
                assert "other.example" not in attributes.get("src", ""), path
    assert "&lt;wbr onload=x&gt;" in client.get(f"{at}/gates/g1").text
    assert "{{ 7 * 7 }}" in client.get(f"{at}/todos/t1").text


def test_metric_names_and_labels_cannot_forge_a_series(kernel, workspace, goal):
    kernel.register("echo", Echo())
    scrape = workspace.client().get("/metrics").text
    families = {family.name: family for family in text_string_to_metric_families(scrape)}
    assert "loopx_fake" not in families
    (sample,) = families["loopx_x1_odd_name"].samples
    assert sample.labels["a_b"] == 'x"} 1\nloopx_fake{a="\\'
    assert sample.labels["project"] == "project"


PIECES = ["<b>", "<script>", "[a](", "![a](", "javascript:x", "data:text/html,x", ")", "`", "```"]
PIECES += ["\n", "html", " ", '"', "<", ">", "&#106;avascript:x", "|", "-", "#", "http://a"]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_markdown_makes_only_harmless_elements(text):
    for tag, attributes in Elements(markdown(text)).found:
        assert tag not in ("script", "b", "img")
        assert not attributes.get("href", "").startswith(("javascript:", "data:"))
        assert set(attributes) <= {"href", "title", "tabindex", "class", "style"}


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("# Title", "<h3>Title</h3>"),
        ("[a](javascript:alert(1))", "[a](javascript:alert(1))"),
        ("![a plot](http://a/b.png)", '<a href="http://a/b.png">Image: a plot</a>'),
        ("```python\nif '<b>': 0\n```", '<span class="hl-k">if</span>'),
        ("```nonsense\n<b>\n```", "<code>&lt;b&gt;\n</code>"),
        ("*a* " * 30_000, '<pre tabindex="0">*a* *a*'),
    ],
    ids=range(6),
)
def test_markdown(text, html):
    assert html in markdown(text)


def test_a_real_diff_is_split_into_files_and_numbered(project):
    project.commit({"a b.sql": "-- one\nsame\n", "gone": "x\n", "old": "kept\n" * 9})
    project.git("rm", "-q", "gone")
    project.git("mv", "old", "new")
    project.commit({"a b.sql": "++ two\nsame\nhid\u202eden\x0c-x"})
    changed, gone, moved = parse_diff(project.git("show", "--format=")).files
    assert (changed.name, changed.added, changed.removed) == ("a b.sql", 2, 1)
    assert [tuple(line) for line in changed.lines[1:]] == [
        ("removed", "--- one", 1, None),
        ("added", "+++ two", None, 1),
        ("same", " same", 2, 2),
        ("added", "+hid<U+202E>den<U+000C>-x", None, 3),
        ("note", "\\ No newline at end of file", None, None),
    ]
    assert (gone.name, gone.removed) == ("gone", 1)
    assert (moved.name, moved.lines[-1].text) == ("new", "rename to new")


def test_a_diff_reads_the_same_with_crlf_and_says_what_it_left_out():
    patch = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n--- a/y\n+++ b/y\n@@ -0,0 +1 @@\n+c\n"
    assert [file.name for file in parse_diff(patch).files] == ["x", "y"]
    assert parse_diff(patch.replace("\n", "\r\n")) == parse_diff(patch)
    assert parse_diff(patch, limit=4).more == 5
