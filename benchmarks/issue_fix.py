"""Reviewing a large patch, and gathering context in a large repository, against git alone."""

import random
import subprocess
from itertools import count

from loopx_issue_fix.acceptance_loop import AcceptanceLoop
from loopx_issue_fix.context import gather_context

from benchmarks.harness import command, figure, medians, scratch_project
from loopx_core import git_bytes

WORDS = ("cart", "price", "order", "item", "total", "user", "stock", "tax", "refund", "coupon")
REPORT = """\
# Checkout crashes when a coupon is used twice

`apply_coupon` raises in CartService after refresh_totals() has run. See docs/coupons.md.

Traceback (most recent call last):
  File "/srv/app/src/part3/module_303.py", line 12, in handle_request
  File "/srv/app/src/part7/module_707.py", line 30, in price_order_707_5
KeyError: 'coupon_code'
"""


def module(number: int) -> str:
    """About 60 lines of code, the same on every run."""
    choose = random.Random(number).choice
    return "".join(
        f"def {choose(WORDS)}_{choose(WORDS)}_{number}_{n}({(name := choose(WORDS))}):\n"
        f'    """Work out the {choose(WORDS)} of one {name}."""\n'
        f"    return {name}.{choose(WORDS)} * {n}\n\n\n"
        for n in range(12)
    )


def modules(number: int) -> dict[str, str]:
    return {f"src/part{n % 100}/module_{n}.py": module(n) for n in range(number)}


def review() -> None:
    with scratch_project() as project:
        files = modules(1000)
        owners = "* @acme/all\n/src/part1/ @acme/one\n*.md @acme/docs\n/src/part2/*.py @acme/two\n"
        project.commit({**files, ".github/CODEOWNERS": owners})
        project.write({path: text.replace("* 5\n", "* 50\n") for path, text in files.items()})
        diff, file = git_bytes("diff"), project.outside / "change.diff"
        project.git("checkout", "-q", ".")
        file.write_bytes(diff)
        loop, rounds = AcceptanceLoop(), count()

        def validate_and_assess() -> None:
            # Another first line each round, so that both stages write their evidence.
            preflight = loop.validate_patch(b"Round %d\n" % next(rounds) + diff)
            assert len(loop.analyze_impact(preflight.normalized_patch).assessment.files) == 1000

        ours, gits = medians(
            validate_and_assess, command("git", "apply", "--check", file), rounds=15
        )
        name = "Validate and assess a 1,000-file patch / git apply --check"
        figure(name, ours / gits, at_most=5, note=f"{ours * 1000:.0f} ms")


def context() -> None:
    with scratch_project() as project:
        coupons = "def apply_coupon(cart):\n    return cart['coupon_code']\n"
        head = project.commit(
            {**modules(20_000), "src/coupons.py": coupons, "AGENTS.md": "Test.\n"}
        )
        subprocess.run(["git", "repack", "-adq"], check=True)

        def gather() -> None:
            assert "src/coupons.py" in gather_context(project.root, head, REPORT).render()

        ours, gits = medians(gather, command("git", "grep", "apply_coupon"))
        name = "Gather context in 20,000 files / one git grep"
        figure(name, ours / gits, at_most=5, note=f"{ours * 1000:.0f} ms")


if __name__ == "__main__":
    review()
    context()
