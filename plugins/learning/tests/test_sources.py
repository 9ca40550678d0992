import io

import pypdf
import pytest
from hypothesis import given, strategies as st
from loopx_learning.study import reading, search, sources

from loopx_core import Actor, DeleteRecord, NotFound, Refused, Role, verify

from .material import OPTICS, QUOTE, pdf


def add(kernel, name="optics.md", text=OPTICS):
    return sources.add_all(kernel, [(name, text.encode() if isinstance(text, str) else text)])[0]


def found(kernel, query):
    return [passage.where for passage in search.search(kernel.state(), query, 5)]


def locked(password):
    file, writer = io.BytesIO(), pypdf.PdfWriter(io.BytesIO(pdf("Lenses focus light.")))
    writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(file)
    return file.getvalue()


def test_search_finds_the_passage_and_takes_no_operators(learning):
    add(learning)
    add(learning, "光.txt", "光在水中会发生折射。")
    assert found(learning, "bending boundaries") == ["Refraction, line 5"]
    assert found(learning, '"reflection" NOT (id:* NEAR') == ["Mirrors, line 10"]
    add(learning, "hindi.md", "# 1\nप्रकाश मुड़ता है\n# 2\nशिक्षक पर")
    assert found(learning, "प्रकाश") == ["1, line 1"]
    assert (found(learning, "什么是折射"), found(learning, "?!")) == (["line 1"], [])


def test_a_pdf_is_cited_by_page_and_its_blank_pages_are_counted(learning):
    added = add(learning, "Book.PDF", pdf("Rays are straight.", "", "Lenses focus light."))
    assert (found(learning, "lens focus"), added.blank_pages) == (["page 3"], 1)
    assert reading.read("restricted.pdf", locked("")).excerpts[0].text == "Lenses focus light."


@pytest.mark.parametrize(
    "saved", ["\ufeff" + OPTICS, *(OPTICS.replace("\n", e) for e in ("\r\n", "\r"))]
)
def test_a_file_reads_alike_however_it_was_saved(saved):
    assert reading.read("a.md", saved.encode()) == reading.read("a.md", OPTICS.encode())


def test_a_heading_keeps_its_words_and_code_has_none():
    text = "# C#\n~~~\n```\n# a comment\n~~~\n```x``` is code.\n## F# ##\nMore."
    wheres = [each.where for each in reading.read("a.md", text.encode()).excerpts]
    assert wheres == ["C#, line 1", "F#, line 7"]


@given(
    st.lists(st.sampled_from(["word ", "x" * 700, ". ", "\n", "\n\n", "\n# Title\n", "\n```\n"]))
)
def test_passages_lose_nothing_and_name_their_line(pieces):
    text = "".join(pieces) + "end"
    excerpts = reading.read("a.md", text.encode()).excerpts
    assert "".join("".join(e.text for e in excerpts).split()) == "".join(text.split())
    for each in excerpts:
        line = text.split("\n")[int(each.where.rpartition(" ")[2]) - 1]
        assert each.text.partition("\n")[0] in line


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("big.txt", lambda: b"x" * (reading.MAX_BYTES + 1), "limit of 20 MiB"),
        ("long.txt", lambda: b"x" * (reading.MAX_CHARS + 1), "4,000,000 characters"),
        ("headings.md", lambda: b"# a\n" * 30_000, "20,000 passages"),
        ("latin.txt", lambda: "a\ncafé".encode("latin-1"), "line 2 is not UTF-8"),
        ("wide.txt", lambda: "text".encode("utf-16-le"), "not UTF-8"),
        ("empty.md", lambda: b" \n", "no text"),
        ("essay.docx", lambda: b"PK", "Markdown, text or PDF"),
        ("cut.pdf", lambda: pdf("Rays.")[:300], "not a readable PDF"),
        ("scan.pdf", lambda: pdf(""), "OCR"),
        ("locked.pdf", lambda: locked("secret"), "password"),
    ],
)
def test_a_bad_source_is_refused_by_name_and_nothing_is_added(learning, name, data, cause):
    with pytest.raises(Refused, match=f"{name} was refused: .*{cause}"):
        sources.add_all(learning, [("good.md", b"Fine."), (name, data())])
    assert sources.SOURCES.all(learning.state()) == []


def test_a_citation_must_quote_its_passage(learning):
    source, state = add(learning).id, learning.state()
    assert sources.cite(state, f"{source}.2", QUOTE.upper().replace(" ", "\n")).quote == QUOTE
    for passage, quote in [(3, QUOTE), (2, "Light"), (2, QUOTE.replace("speed", "mass"))]:
        with pytest.raises(Refused):
            sources.cite(state, f"{source}.{passage}", quote)
    assert sources.locate("it's fine", "So it’s ﬁne.") == slice(3, 11)


def test_a_removed_source_is_gone_and_can_be_added_again(learning):
    source = add(learning)
    assert add(learning, "copy.md") == source
    assert found(learning, "mirrors")
    sources.remove(learning, source.id)
    assert found(learning, "mirrors") == []
    assert "boundary" not in str(learning.state().evidence())
    with pytest.raises(NotFound, match="removed"):
        sources.passage(learning.state(), f"{source.id}.1")
    add(learning)
    assert found(learning, "mirrors")
    verify(learning)


def test_a_changed_file_is_pointed_out_and_an_agent_can_add_none(learning):
    assert sources.receipt(learning.state(), [add(learning)]) == "optics.md: 3 passages."
    assert "Another source has" in sources.receipt(learning.state(), [add(learning, text="New.")])
    with pytest.raises(Refused, match="Only the learner"):
        add(learning.acting_as(Actor(Role.AGENT, "sage")), text="I am right.")


def test_a_damaged_index_is_made_again(learning):
    source = add(learning)
    before = found(learning, "mirrors")
    (index,) = learning.state().data_dir.rglob("*.sqlite")
    index.write_bytes(b"rubbish" * 100)
    assert found(learning, "mirrors") == before
    learning.apply_transition(DeleteRecord(sources.PASSAGES.key(source.id, 3), erase=True))
    assert found(learning, "mirrors") == []
