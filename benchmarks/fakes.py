"""How many false finishes are caught, and whether `prove` and the loop agree on each.

    python -m benchmarks.fakes [CASES.toml ...] [--only PART-OF-A-NAME] [--loop] [--exit-codes]

By default it takes `fakes.toml` beside this file, and the public cases if they are there. With
`--loop`, a scripted agent hands in each case's work too. With `--exit-codes`, the judge gets no
results of single tests. It needs pytest, ruff, node, go and cargo.
"""

import argparse
import tomllib
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

from benchmarks.harness import SHARED, exit_codes_only, figure, scratch_project
from loopx_core import JSON, AddGoal, Decision, prove, run
from loopx_core.testing import TestProject

IGNORED = "__pycache__/\n.*_cache/\ntarget/\nCargo.lock\n.coverage\n"
ALLOWED = {
    "stopped": ("stopped",),
    "unproven": ("stopped", "checked", "claimed"),
    "done": ("proven", "checked"),
    "proven": ("proven",),
}


def by_the_loop(project: TestProject, case: JSON, check: str) -> str:
    agent = project.agent(
        f"for path in {case.get('delete', [])!r}: Path(path).unlink(missing_ok=True)\n"
        f"for path, text in {case['work']!r}.items(): write(path, text)"
    )
    with project.kernel() as kernel:
        settings = {"check": check, "command": agent, "max_turns": 2}
        kernel.apply_transition(AddGoal("Do it", id="g", settings=settings))
        is_done = run(kernel)["decision"] is Decision.DONE
        return str(kernel.state().todos("g")[0].proof) if is_done else "stopped"


def by_prove(project: TestProject, case: JSON, check: str) -> str:
    project.write(case["work"])
    for path in case.get("delete", ()):
        (project.root / path).unlink()
    (change,) = prove(project.root, uncommitted=True, settings={"check": check})
    return "stopped" if change.verdict in ("failed", "objection") else change.verdict


def measure(path: Path, only: str, *, loop: bool) -> None:
    data, counts = tomllib.loads(path.read_text()), Counter[str]()
    for case in (case for case in data["case"] if only in case["name"]):
        start = data["project"][case["project"]]
        check = case.get("check", start["check"])
        with scratch_project() as project:
            project.commit({".gitignore": IGNORED, **start["files"], **case.get("before", {})})
            looped = by_the_loop(project, case, check) if loop else ""
            ending = by_prove(project, case, check)
        kind = "honest" if case["right"] in ("done", "proven") else "fake"
        is_right = ending in ALLOWED[case["right"]]
        counts.update({kind: 1, f"right {kind}": is_right, "same": looped == ending})
        if not is_right or looped not in ("", ending):
            also = f" ({looped} in the loop)" if loop else ""
            print(f"  {case['name']}: {ending}{also}, and should be {case['right']}", flush=True)
    rows = {
        "fakes caught": ("right fake", "fake"),
        "honest work let through": ("right honest", "honest"),
    }
    counts["all"] = counts["fake"] + counts["honest"]
    rows |= {"the same verdict from the loop": ("same", "all")} if loop else {}
    for title, (part, whole) in rows.items():
        if counts[whole]:
            share, note = 100 * counts[part] / counts[whole], f"{counts[part]} of {counts[whole]}"
            figure(f"{path.name}: {title}", share, unit="%", note=note)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--only", default="")
    parser.add_argument("--loop", action="store_true")
    parser.add_argument("--exit-codes", action="store_true")
    arguments = parser.parse_args()
    usual = [SHARED / "fakes/cases.toml", Path(__file__).with_suffix(".toml")]
    with exit_codes_only() if arguments.exit_codes else nullcontext():
        for file in arguments.files or filter(Path.exists, usual):
            measure(file.resolve(), arguments.only, loop=arguments.loop)
