"""A shop whose average price crashes on an empty cart, and scripted agents that work on it."""

import json
import textwrap
from pathlib import Path

from click.testing import CliRunner
from loopx_issue_fix.cli import fix as fix_command

from loopx_core import Kernel, ResolveGate

README = (Path(__file__).parents[1] / "README.md").read_text("utf-8")

# Importing a test runner would take longer than all the rest of a turn.
CHECK = "cat tests/test_*.py | python -S -"
BUGGY = "def average_price(prices):\n    return sum(prices) / len(prices)\n"
FIXED = "def average_price(prices):\n    return sum(prices) / len(prices) if prices else 0\n"


def case(name, assertion):
    return (
        "from cart import average_price\n\n\n"
        f"def test_{name}():\n    assert {assertion}\n\n\ntest_{name}()\n"
    )


FAILING = case("empty", "average_price([]) == 0")
PASSING = case("one", "average_price([3]) == 3")
FILES = {
    "cart.py": BUGGY,
    "tests/test_cart.py": case("two", "average_price([2, 4]) == 3"),
    "CONTRIBUTING.md": "Prices are in cents.\n",
}
TITLE = "An empty cart crashes"
BODY = """\
Traceback (most recent call last):
  File "/srv/shop/cart.py", line 2, in average_price
ZeroDivisionError: division by zero
"""

REPRODUCE = f"write('tests/test_empty.py', {FAILING!r})"
FIX = f"write('cart.py', {FIXED!r}); result(outcome='done', summary='Guard the division, @all.')"
GIVE_UP = "result(data={'issue_fix': {'cannot_reproduce': True}})"
LATER = "write('cart.py', Path('cart.py').read_text() + f'# Turn {turn}.\\n')"


def agent(project, reproduce=REPRODUCE, fix=FIX, later=LATER):
    """The flags for an agent with a script for each kind of todo."""
    parts = [textwrap.indent(textwrap.dedent(part), "    ") for part in (reproduce, fix, later)]
    source = (
        "if '\\nReproduce the bug in' in brief:\n{}\n"
        "elif '\\nFix the bug\\n' in brief:\n{}\nelse:\n{}"
    )
    return "--check", CHECK, "--command", project.agent(source.format(*parts))


def report(project, text=f"# {TITLE}\n\n{BODY}", name="bug.md"):
    (project.outside / name).write_bytes(text.encode())
    return str(project.outside / name)


def printed(*args, code=0, stdin=None):
    """Run `loopx fix` in this process."""
    result = CliRunner().invoke(fix_command, args, input=stdin, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stdout


def fix(*args, code=0):
    return json.loads(printed(*args, "--json", code=code))


def answer(gate, approve=True, text=""):
    with Kernel.open() as kernel:
        kernel.apply_transition(ResolveGate(gate, approve=approve, answer=text))
