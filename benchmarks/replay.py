"""How much honest work the judge hinders: real commits, each judged as an agent's work.

    python -m benchmarks.replay FOLDER [PROJECT ...] [--exit-codes]

FOLDER holds a clone of each project in `PROJECTS`, under its name. `pytest`, `tape`, `mocha` and
`go` must be on the PATH. The Python needs `mock` and `contextlib2`, and NODE_PATH the packages that
the JavaScript tests import, in old commits too: `mocha` and `minimatch@3` are among them. With
`--exit-codes`, the judge gets no results of single tests.

Of each project's main line it takes the last commits that change code. One that changes no code
is folded into the next. A commit that fails its own check here is left out. A gate is needed if
an old test fails on the new code; any other is counted as needless.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

from benchmarks.harness import exit_codes_only, figure
from loopx_core import JudgedChange, Proof, Tried, Weight, git, prove

COMMITS, AT_ONCE = 60, 10
PYTEST = "python -m pytest -q -p no:cacheprovider"
PROJECTS = {
    "cachetools": ("*.py", f"PYTHONPATH=src {PYTEST} --ignore tests/test_threading.py"),
    "qs": ("*.js", "tape 'test/*.js'"),
    "semver": ("*.go", "go test -vet=off ."),
    "schema": ("*.py", f"{PYTEST} test_schema.py"),
    "picomatch": ("*.js", "mocha --reporter dot"),
    "pflag": ("*.go", "go test -vet=off ."),
}


def replayed(clone: Path, pattern: str, check: str) -> Iterator[JudgedChange]:
    with tempfile.TemporaryDirectory() as name:
        copy = Path(name, clone.name)
        git("clone", "-q", clone, copy)
        listed = git(
            "rev-list", "--first-parent", f"-{COMMITS + 1}", "HEAD", "--", pattern, cwd=copy
        )
        chosen = listed.split()
        if pattern == "*.go":  # Today's Go cannot build what came before modules.
            chosen = [each for each in chosen if git("ls-tree", each, "go.mod", cwd=copy)]
        base, *commits = reversed(chosen)
        line = [base]
        for commit in commits:
            title = git("log", "-1", "--format=%h %s", commit, cwd=copy)
            identity = ("-c", "user.name=Replay", "-c", "user.email=replay@localhost")
            new = ("commit-tree", f"{commit}^{{tree}}", "-p", line[-1], "-m", title)
            line.append(git(*identity, *new, cwd=copy))
        for start in range(0, len(commits), AT_ONCE):
            base, *_, head = line[start : start + AT_ONCE + 1]
            yield from prove(copy, base=base, head=head, each=True, settings={"check": check})


def kinds_of(change: JudgedChange) -> list[str]:
    """What to count a commit as. "Red without it" is all that an exit code could prove."""
    judgement = change.judgement
    if judgement.proof is None:
        return ["left out"]
    if any("passes only with the edits" in each.message for each in judgement.objections):
        return ["judged", "needed gate"]
    kinds = ["judged", "needless gate" if judgement.objections else judgement.proof.value]
    without = (run for run in judgement.checks if run.on in (Tried.OLD_CODE, Tried.NEW_TESTS))
    if judgement.proof is Proof.PROVEN or not all(run.passed for run in without):
        kinds.append("red without it")
    return kinds


def main(folder: Path, names: list[str]) -> None:
    total: Counter[str] = Counter()
    for name in names or PROJECTS:
        counts: Counter[str] = Counter()
        for change in replayed(folder / name, *PROJECTS[name]):
            kinds = kinds_of(change)
            counts.update(kinds)
            print(f"  {', '.join(kinds)}: {change.title[:70]}", flush=True)
            if kinds[-1] != "checked" and "proven" not in kinds:
                print(f"      {change.judgement.reason[:200]}")
            for finding in change.judgement.findings:
                mark = "" if finding.weight is Weight.NOTE else f"{finding.weight}: "
                print(f"      {change.title[:7]} {mark}{str(finding)[:250]}")
        print(f"{name}: {dict(counts)}", flush=True)
        total += counts
    judged, red = total["judged"], total["red without it"]
    needless = f"{total['needless gate']} of {judged}; {total['needed gate']} more met a needed one"
    rate = 100 * total["needless gate"] / judged
    figure("Real commits that meet a needless gate", rate, at_most=2, unit="%", note=needless)
    kept, note = 100 * total["proven"] / red, f"{total['proven']} of {red}"
    figure("Proven, of those that an exit code proves", kept, at_least=90, unit="%", note=note)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("projects", nargs="*")
    parser.add_argument("--exit-codes", action="store_true")
    arguments = parser.parse_args()
    if arguments.folder:
        with exit_codes_only() if arguments.exit_codes else nullcontext():
            main(arguments.folder, arguments.projects)
    else:
        print("Skipped. It needs a folder of clones: python -m benchmarks.replay FOLDER")
