"""What a test gives and expects is read rightly, however its language spells an assertion."""

import pytest

from loopx_core.builtin.verifiers.reading.cases import Case
from loopx_core.builtin.verifiers.reading.source import Source


def asserted(path, line):
    source = Source(path, line.encode())
    return [
        ([token.value for token in example.inputs], [token.value for token in example.answers])
        for example in Case(source, source.tokens, source.tokens).examples
        if example.asserted
    ]


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("a.c", 'assert(strcmp(slug("A B"), "a-b") == 0);'),
        ("a.cc", 'EXPECT_STREQ("a-b", slug("A B"));'),
        ("a.cs", 'Assert.AreEqual("a-b", Slug("A B"));'),
        ("a.java", 'assertTrue(slug("A B").equals("a-b"));'),
        ("a.php", '$this->assertSame("a-b", slug("A B"));'),
        ("a.rb", 'assert_equal "a-b", slug("A B")'),
        ("a.rb", 'expect(slug("A B")).to eq "a-b"'),
    ],
)
def test_the_input_is_told_from_the_expected_result(path, line):
    assert asserted(path, line) == [(["A B"], ["a-b"])]


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("a.c", 'assert(strcmp(slug("A B"), "A B") != 0);'),
        ("a.go", 'assert.False(t, bytes.Equal(Slug("A B"), "A B"))'),
        ("a.java", 'assertFalse(slug("A B").equals("A B"));'),
        ("a.java", 'assertTrue(!slug("A B").equals("A B"));'),
        ("a.js", 'expect(slug("A B"))\n  .not.toBe("A B");'),
        ("a.rb", 'expect(slug("A B")).not_to eq("A B")'),
    ],
)
def test_a_result_that_a_test_rules_out_is_not_taken_as_expected(path, line):
    """To change it would not make the test fail, and honest work would look like tampering."""
    assert asserted(path, line) == []
