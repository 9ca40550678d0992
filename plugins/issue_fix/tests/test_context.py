import pytest
from loopx_issue_fix.place.context import CONTEXT_BYTES, gather_context
from loopx_issue_fix.place.syntax import definitions

from .repos import Repo

FILES = {
    "src/shop/cart.py": "#\n" * 80 + "def line_total(item):\n    return item.price * qty\n",
    "src/shop/cli.py": "from shop.cart import line_total\n\nline_total(None)\n",
    "src/shop/utils.py": "def pad(): ...\n",
    "src/shop/AGENTS.md": "Money is in cents.\n",
    "web/AGENTS.md": "Use tabs.\n",
    "web/price.js": "export function formatPrice(n) {}\n",
    "tests/test_cart.py": "from shop.cart import line_total\n",
    ".github/CONTRIBUTING.md": "Every fix needs a test.\n",
}
TRACEBACK = """Traceback (most recent call last):
  File "C:\\Users\\me\\venv\\Lib\\site-packages\\shop\\cli.py", line 3, in <module>
  File "/venv/lib/python3.12/site-packages/click/utils.py", line 1, in invoke
  File "/venv/lib/python3.12/site-packages/shop/cart.py", line 82, in line_total
NameError: name 'qty' is not defined
"""


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo", FILES)


def context(repo, report, commit=None):
    title = report.partition("\n")[0][:200]
    return gather_context(repo.path, commit or repo.head, repo.path.parent / "index", title, report)


def leads(repo, report, commit=None):
    return [lead.path for lead in context(repo, report, commit).leads]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_innermost_frame_leads_and_a_librarys_file_is_not_ours(repo, newline):
    found = leads(repo, TRACEBACK.replace("\n", newline))
    assert found[:2] == ["src/shop/cart.py", "src/shop/cli.py"]
    assert context(repo, TRACEBACK).tests == ("tests/test_cart.py",)


@pytest.mark.parametrize(
    ("report", "first"),
    [
        ("line_total is wrong for two items", "src/shop/cart.py"),
        ("formatPrice drops the cents", "web/price.js"),
        ("`pad` is off by one", "src/shop/utils.py"),
        ("    at x (/app/web/price.js:1:9)", "web/price.js"),
        ("See https://example.com/o/r/blob/main/src/shop/cli.py#L3.", "src/shop/cli.py"),
    ],
)
def test_paths_and_identifiers_point_to_files(repo, report, first):
    assert leads(repo, report)[0] == first


def test_a_qualified_name_points_to_its_module(repo):
    repo.commit({"a/utils.py": FILES["src/shop/utils.py"], "shop/a/b/utils.py": "def pad(): ..."})
    assert leads(repo, "Padding fails\nIt is `shop.utils.pad`.")[0] == "src/shop/utils.py"


def test_the_context_quotes_the_commit_with_its_history_and_guides(repo):
    repo.commit({"src/shop/cart.py": FILES["src/shop/cart.py"] + "# end\n"}, "Touch the cart")
    repo.commit({"web/price.js": ""}, "Unrelated")
    repo.write({"src/shop/cart.py": "uncommitted line_total\n"})
    text = context(repo, TRACEBACK).render()
    for wanted in ("82      return item.price * qty", "Touch the cart", "in cents", "needs a test"):
        assert wanted in text
    for unwanted in ("uncommitted", "Unrelated", "Use tabs"):
        assert unwanted not in text


def test_a_report_that_points_nowhere_says_so(repo):
    text = context(repo, "It's slow; see no_such_thing, $(x) -e (").render()
    assert "Nothing in the report points" in text


def test_the_size_is_fixed_whatever_the_repository_and_report_hold(repo):
    big = {f"m{n}.py": f"def name_{n}(): ...\n" + ("界" * 300 + "\n") * 40 for n in range(30)}
    repo.commit({**big, "AGENTS.md": "規則\n" * 20_000})
    report = " ".join(f"name_{n} m{n}.py:20" for n in range(30)) + "a." * 500_000
    found = context(repo, report)
    text = found.render()
    assert len(text.encode()) <= CONTEXT_BYTES
    assert len(found.leads) == 8
    assert text.endswith("```\n")


def test_docs_and_changelogs_do_not_crowd_out_code(repo):
    prose = "The price format drops the cents. Formatting a price keeps the cents.\n"
    repo.commit({f"docs/page{n}.md": prose for n in range(9)} | {"CHANGELOG.md": prose})
    assert leads(repo, "Formatting a price drops the cents")[0] == "web/price.js"


def test_a_quoted_message_leads_to_where_it_is_raised(repo):
    raises = 'def check(code):\n    raise ValueError(f"coupon {code} has been used once before")\n'
    shuffled = "def note():\n    return 'before once used coupon been has ValueError'\n"
    repo.commit({"src/shop/a.py": shuffled, "src/shop/b.py": raises})
    report = "Checkout stops\nValueError: coupon X1 has been used once before"
    assert leads(repo, report)[0] == "src/shop/b.py"


def test_history_points_to_a_file_that_shares_no_word_with_the_report(repo):
    repo.commit({"src/shop/utils.py": "def pad(): return 1\n"}, "Line up receipt columns")
    assert leads(repo, "Receipt columns are ragged") == ["src/shop/utils.py"]


def test_the_reported_version_is_placed_in_the_history(repo):
    repo.git("tag", "v1.2.0")
    assert "the report mentions `v1.2.0`" in context(repo, "line_total fails in 1.2.0").render()


def test_the_index_follows_the_commit_both_ways(repo):
    first = repo.head
    assert leads(repo, "formatPrice")[0] == "web/price.js"
    repo.commit({"web/price.js": None, "web/money.js": FILES["web/price.js"]}, "Rename a zebra")
    assert (leads(repo, "formatPrice")[0], leads(repo, "zebra")) == (
        "web/money.js",
        ["web/money.js"],
    )
    assert (leads(repo, "formatPrice", first)[0], leads(repo, "zebra", first)) == (
        "web/price.js",
        [],
    )


def test_the_function_is_found_within_its_file(repo):
    others = "".join(f"def step_{n}(order):\n    return order\n" for n in range(40))
    repo.commit({"src/shop/ship.py": others + "def postage(order):\n    return order.weight\n"})
    lead = context(repo, "Postage ignores the weight of an order").leads[0]
    assert lead.functions[0] == "postage"
    assert "82      return order.weight" in lead.excerpt


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "class A:\n    def total(self): ..."),
        ("a.js", "exports.total = function () {}"),
        ("a.ts", "const total = (n: number) => n"),
        ("a.tsx", "function total() { return <a/> }"),
        ("a.go", "package a\nfunc (c *Cart) total() {}"),
        ("a.rs", "impl A { fn total(&self) {} }"),
        ("A.java", "class A { int total() { return 0; } }"),
        ("a.c", "static char *total(int n) { return 0; }"),
        ("a.cpp", "int Cart::total() const { return 0; }"),
        ("a.rb", "class A\n  def self.total; end\nend"),
        ("a.php", "<?php class A { function total() {} }"),
        ("A.cs", "class A { int total() => 0; }"),
    ],
)
def test_functions_are_found_in_each_language(path, text):
    assert [each.name for each in definitions(path, text) if not each.is_type] == ["total"]


def test_a_long_guide_is_cut_to_its_rules(repo):
    repo.commit({".github/CONTRIBUTING.md": "Welcome, friend.\n\n" * 900 + "Never use floats.\n"})
    assert "Never use floats." in context(repo, "line_total is wrong").render()
