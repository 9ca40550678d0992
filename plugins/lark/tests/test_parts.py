import json

from hypothesis import given, strategies as st
from loopx_lark.parts import clip, size, split

TEXTS = st.lists(st.sampled_from(["word ", "好", "😀", '"', "\\", "\n", "\n\n", "\x01", "x" * 90]))


def test_size_is_what_the_request_grows_by():
    def request(text):
        content = json.dumps({"text": text}, ensure_ascii=False)
        return json.dumps({"content": content}, ensure_ascii=False).encode()

    text = 'a "b"\\\n好😀\x01'
    assert size(text) == len(request(text)) - len(request(""))


def test_parts_end_between_paragraphs_and_keep_code_whole():
    code = "```python\ndef f():\n\n    return 1\n```"
    text = f"{'a' * 30}\n\n{'b' * 20}\n{code}\r\nlast"
    assert split(text, 60) == [f"{'a' * 30}\n\n{'b' * 20}", f"{code}\n\nlast"]


def test_long_code_is_cut_between_lines_and_fenced_again():
    lines = [f"line {n}" for n in range(40)] + ["```", ""]
    parts = split("\n".join(["````diff", *lines, "````"]), 100)
    assert len(parts) > 3
    assert all(part.startswith("````diff\n") and part.endswith("\n````") for part in parts)
    assert [line for part in parts for line in part.split("\n")[1:-1]] == lines


@given(TEXTS.map("".join), st.integers(20, 200))
def test_every_part_fits_and_no_word_is_lost(text, limit):
    parts = split(text, limit)
    assert all(size(part) <= limit for part in parts)
    assert "".join("".join(parts).split()) == "".join(text.split())


@given(TEXTS.map("".join), st.integers(0, 200))
def test_a_clip_is_the_longest_start_that_fits(text, limit):
    start = clip(text, limit)
    assert text.startswith(start)
    assert size(start) <= limit
    assert start == text or size(text[: len(start) + 1]) > limit
