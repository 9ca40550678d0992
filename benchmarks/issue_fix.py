"""Reviewing a large patch, gathering context in a large repository, and finding real bugs.

`python -m benchmarks.issue_fix CLONES TASKS...` does the last. Each of TASKS is a JSON list of
SWE-bench's tasks, with their `instance_id`, `repo`, `base_commit` and `problem_statement`. A task
counts if the folder CLONES has a clone named like its repository, whose history has the merge of
its pull request. Nothing in a clone is run or changed.
"""

import json
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

import tantivy
from loopx_github.markup import plain
from loopx_issue_fix.acceptance_loop import AcceptanceLoop
from loopx_issue_fix.forms import title_of
from loopx_issue_fix.place.context import gather_context
from loopx_issue_fix.place.kinds import looks_like_test
from loopx_issue_fix.repository import read_files
from loopx_issue_fix.tidying import tidy

from benchmarks.harness import command, figure, medians, scratch_project, timed
from loopx_core import git, git_bytes

INDEXED = 10_000
SOURCE = re.compile(r"\.(py|go|js|ts|rs|rb|java|c|h|php)$")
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
            {**modules(INDEXED), "src/coupons.py": coupons, "AGENTS.md": "Test.\n"}
        )
        subprocess.run(["git", "repack", "-adq"], check=True)
        index, title = project.outside / "index", title_of("", REPORT)

        def gather() -> None:
            found = gather_context(project.root, head, index, title, REPORT)
            assert "src/coupons.py" in found.render()

        first = timed(gather)
        ours, gits = medians(gather, command("git", "grep", "apply_coupon"))
        name = f"Gather context in {INDEXED:,} indexed files / one git grep"
        figure(name, ours / gits, at_most=3, note=f"{ours * 1000:.0f} ms; {first:.0f} s to index")


class Bug(NamedTuple):
    """A real report, the commit before its fix, and the source files that the fix changed."""

    report: str
    commit: str
    changed: set[str]


def is_source(path: str) -> bool:
    return bool(SOURCE.search(path)) and not looks_like_test(path)


def bugs_of(clone: Path, tasks: list[dict[str, str]]) -> Iterator[Bug]:
    """The oldest first, so that an index moves only forward."""
    merges, age = {}, {}
    for row in git("log", "--all", "-z", "--format=%H %s", cwd=clone).split("\0"):
        age[row[:40]] = len(age)
        if found := re.search(r"^\w+ Merge pull request #(\d+)|\(#(\d+)\)$", row):
            merges[found[1] or found[2]] = row[:40]
    known = (task for task in tasks if task["base_commit"] in age)
    for task in sorted(known, key=lambda task: -age[task["base_commit"]]):
        if fix := merges.get(task["instance_id"].rpartition("-")[2]):
            options = ("-r", "-z", "--name-only", "--diff-filter=MD")
            paths = git("diff-tree", *options, f"{fix}^", fix, cwd=clone).split("\0")
            if changed := set(filter(is_source, paths)):
                yield Bug(plain(task["problem_statement"]), task["base_commit"], changed)


class PlainBM25:
    """Every text file of a commit as one document, and the whole report as the query."""

    def __init__(self, clone: Path) -> None:
        fields = tantivy.SchemaBuilder().add_text_field("text", index_option="freq")
        self.schema = fields.add_text_field("path", stored=True, tokenizer_name="raw").build()
        self.index, self.clone = tantivy.Index(self.schema), clone
        self.commit = git("hash-object", "-t", "tree", "--stdin", cwd=clone)

    def rank(self, bug: Bug) -> list[str]:
        listing = git(
            "diff-tree", "-r", "-z", "--name-only", self.commit, bug.commit, cwd=self.clone
        )
        paths = [path for path in listing.split("\0") if path and path.isprintable()]
        writer, self.commit = self.index.writer(num_threads=1), bug.commit
        for path in paths:
            writer.delete_documents_by_term("path", path)
        for path, text in read_files(self.clone, bug.commit, paths).items():
            writer.add_document(tantivy.Document(path=path, text=f"{path}\n{text or ''}"))
        writer.commit()
        writer.wait_merging_threads()
        self.index.reload()
        query = tantivy.Query.boolean_query(
            [
                (tantivy.Occur.Should, tantivy.Query.term_query(self.schema, "text", word, "freq"))
                for word in re.findall(r"[^\W_]+", bug.report.lower())
            ]
        )
        searcher = self.index.searcher()
        return [searcher.doc(hit)["path"][0] for _, hit in searcher.search(query, 500).hits]


def places(clones: Path, files: list[Path]) -> None:
    tasks = [task for file in files for task in json.loads(file.read_bytes())]
    total = Counter[str]()
    for clone in sorted(clones.iterdir()):
        ours = [task for task in tasks if task["repo"].partition("/")[2] == clone.name]
        baseline, hits = PlainBM25(clone), Counter[str]()
        with tempfile.TemporaryDirectory() as folder:
            for bug in bugs_of(clone, ours):
                title, _, body = bug.report.partition("\n")
                text, index = tidy(body), Path(folder, "index")
                leads = gather_context(clone, bug.commit, index, title_of(title, text), text).leads
                plainly = baseline.rank(bug)
                rankings = {
                    "LoopX": [lead.path for lead in leads],
                    "BM25": plainly,
                    "BM25 of source files": list(filter(is_source, plainly)),
                }
                hits["bugs"] += 1
                hits.update(
                    {name: int(bool(bug.changed & {*r[:5]})) for name, r in rankings.items()}
                )
        print(f"{clone.name}: {', '.join(f'{name} {n}' for name, n in hits.items())}", flush=True)
        total.update(hits)
    if not total["bugs"]:
        sys.exit(f"{clones} has no clone that the tasks are about.")
    share = {name: 100 * n / total["bugs"] for name, n in total.items()}
    name = "A changed source file is in the first five"
    figure(name, share["LoopX"], at_least=85, unit="%", note=f"{total['bugs']} bugs")
    for rival in ("BM25", "BM25 of source files"):
        lead, note = share["LoopX"] - share[rival], f"{share[rival]:.1f}%"
        figure(f"Points more than {rival}", lead, at_least=10, unit="", note=note)


if __name__ == "__main__":
    if len(sys.argv) > 2:
        places(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
    else:
        review()
        context()
