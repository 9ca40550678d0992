import pytest
from loopx_issue_fix.context import CONTEXT_BYTES, gather_context

from .repos import Repo

FILES = {
    "src/shop/cart.py": "# filler\n" * 80 + "def line_total(item):\n    return item.price * qty\n",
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


def leads(repo, report):
    return [lead.path for lead in gather_context(repo.path, repo.head, report).leads]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_innermost_frame_leads_and_a_librarys_file_is_not_ours(repo, newline):
    found = leads(repo, TRACEBACK.replace("\n", newline))
    assert found == ["src/shop/cart.py", "src/shop/cli.py", "tests/test_cart.py"]


@pytest.mark.parametrize(
    ("report", "first"),
    [
        ("line_total is wrong for two items", "src/shop/cart.py"),
        ("formatPrice drops the cents", "web/price.js"),
        ("`pad` is off by one", "src/shop/utils.py"),
        ("    at x (/app/web/price.js:1:9)", "web/price.js"),
        ("See https://example.com/o/r/blob/main/src/shop/cli.py#L3.", "src/shop/cli.py"),
        ("Importing shop.utils.nothing fails", "src/shop/utils.py"),
    ],
)
def test_paths_and_identifiers_point_to_files(repo, report, first):
    assert leads(repo, report)[0] == first


def test_the_context_quotes_the_commit_with_its_history_and_guides(repo):
    repo.commit({"src/shop/cart.py": FILES["src/shop/cart.py"] + "# end\n"}, "Touch the cart")
    repo.commit({"web/price.js": ""}, "Unrelated")
    repo.write({"src/shop/cart.py": "uncommitted line_total\n"})
    text = gather_context(repo.path, repo.head, TRACEBACK).render()
    for wanted in ("82      return item.price * qty", "Touch the cart", "in cents", "needs a test"):
        assert wanted in text
    for unwanted in ("uncommitted", "Unrelated", "Use tabs"):
        assert unwanted not in text


def test_a_report_that_points_nowhere_says_so(repo):
    text = gather_context(repo.path, repo.head, "It's slow; see no_such_name, $(x) -e (").render()
    assert "names no file or identifier" in text


def test_the_size_is_fixed_whatever_the_repository_and_report_hold(repo):
    big = {f"m{n}.py": f"def name_{n}(): ...\n" + ("界" * 300 + "\n") * 40 for n in range(30)}
    repo.commit({**big, "AGENTS.md": "規則\n" * 20_000})
    report = " ".join(f"name_{n} m{n}.py:20" for n in range(30)) + "a." * 500_000
    context = gather_context(repo.path, repo.head, report)
    text = context.render()
    assert len(text.encode()) <= CONTEXT_BYTES
    assert len(context.leads) == 8
    assert text.endswith("```\n")
