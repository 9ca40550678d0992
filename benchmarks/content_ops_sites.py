"""Content checks on real sites: `python -m benchmarks.content_ops_sites FOLDER_OF_CLONES`.

Each site's published pages are put in `drafts/` and checked as one batch, three times:

- as updates, with a sentence added. A flag here is wrong. This run is also timed, in CPU seconds,
  against two of the generator's own builds, since a check builds without the drafts and with them.
- as new pages, taken off the site first, so that nothing is excused for having been there before.
  A published page can have a real fault, so each flag is printed, to be read.
- as updates with one fault planted in each. It counts as found only on its own line.

A clone that is missing is left out. One with no command is checked by its source alone.
"""

import json
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from loopx_content_ops.trees import is_page

from benchmarks.harness import LOOPX, figure

#: By the clone's name: its content folder, where the generator runs, and its command.
SITES = {
    "website": ("content", ".", "hugo -d"),  # letsencrypt/website, as of March 2023
    # alex-shpak/hugo-book at v9, without mermaid.md and katex.md, which Hugo 0.111 cannot render
    "hugo-book": ("exampleSite/content", "exampleSite", "hugo --themesDir ../.. -d"),
    # jekyll/jekyll, without the plugin jemoji. Debian has its other plugins, as ruby-jekyll-*.
    "jekyll": ("docs", "docs", "jekyll build -d"),
    "mkdocs": ("docs", ".", "mkdocs build -d"),  # mkdocs/mkdocs at 1.1.2, without mdx_gh_links
    "starlight": ("docs/src/content/docs", "docs", ""),  # withastro/starlight
}
FAULTS = [
    ("link", "See [the notes](no-such-page.md)."),
    ("link", "See [the notes](/no-such-page/)."),
    ("link", "See [below](#no-such-heading)."),
    ("image", "![A chart](no-such-image.png)"),
    ("image", '<img src="/no-such-image.png" alt="A chart">'),
    ("placeholder", "Lorem ipsum dolor."),
    ("credential", "Use ghp_" + "a1B2" * 9),
]


def cpu_seconds(command: list[str], cwd: Path, env: dict[str, str]) -> tuple[float, str]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode and not done.stdout.startswith("["):
        sys.exit(f"{command} failed: {done.stdout[-1000:]}{done.stderr[-1000:]}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout


def measure(clone: Path, scratch: Path, totals: Counter[str]) -> None:
    folder, top, command = SITES[clone.name]
    root = scratch / clone.name
    shutil.copytree(clone, root, symlinks=True)
    build = "none" if not command else ""
    if "--themesDir" in command:
        build = f"{command} $LOOPX_CONTENT_OUTPUT"
    settings = f'[content_ops]\ndrafts = "drafts"\nfolder = "{folder}"\nbuild = "{build}"\n'
    # The system does not count the CPU time of what runs in a sandbox.
    (root / "loopx.toml").write_text(f'project_id = "{clone.name}"\nunconfined = true\n{settings}')
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"LOOPX_HOME": str(scratch / "home"), "PATH": path}
    files = sorted(file for file in (root / folder).rglob("*") if is_page(file.name))
    pages = {str(file.relative_to(root / folder)): file.read_text().rstrip() for file in files}
    if clone.name == "jekyll":  # Jekyll renders no other file, so no other is a published page.
        pages = {name: text for name, text in pages.items() if text.startswith("---")}

    def check(additions: dict[str, str]) -> tuple[float, list[dict[str, object]]]:
        for name, text in pages.items():
            (root / "drafts" / name).parent.mkdir(parents=True, exist_ok=True)
            (root / "drafts" / name).write_text(f"{text}\n\n{additions.get(name, '')}\n")
        seconds, printed = cpu_seconds([LOOPX, "content", "check", "--json"], root, env)
        return seconds, json.loads(printed)

    def flagged(how: str, problems: list[dict[str, object]]) -> None:
        totals[how] += len({problem["file"] for problem in problems})
        for problem in problems:
            print(f"    {how}: {problem['file']}:{problem['line']}: {problem['message']:.160}")

    print(f"  {clone.name}: {len(pages)} pages", flush=True)
    totals["pages"] += len(pages)
    seconds, problems = check(dict.fromkeys(pages, "One more sentence."))
    flagged("update", problems)
    if command:
        own, _ = cpu_seconds([*command.split(), str(scratch / "output")], root / top, env)
        name = f"Checking {clone.name} / two of its own builds (CPU)"
        figure(name, seconds / own / 2, at_most=1.3, note=f"{seconds:.1f} s; a build {own:.1f} s")

    dice = random.Random(0)
    planted = {name: dice.choice(FAULTS) for name in pages}
    _, problems = check({name: text for name, (_, text) in planted.items()})
    found = {(problem["file"], problem["line"], problem["rule"]) for problem in problems}
    missed = Counter(
        text
        for name, (rule, text) in planted.items()
        if (f"drafts/{name}", pages[name].count("\n") + 3, rule) not in found
    )
    totals["found"] += len(pages) - missed.total()
    print(f"    missed: {dict(missed)}", flush=True)

    for name in pages:
        (root / folder / name).unlink()
    flagged("new", check({})[1])


def main(clones: Path) -> None:
    totals = Counter[str]()
    for clone in filter(Path.is_dir, (clones / name for name in SITES)):
        with tempfile.TemporaryDirectory() as scratch:
            measure(clone, Path(scratch), totals)
    pages, note = totals["pages"], f"of {totals['pages']:,} pages"
    figure("Flagged as updates", 100 * totals["update"] / pages, at_most=1, unit="%", note=note)
    figure("Flagged as new pages, rightly or not", 100 * totals["new"] / pages, unit="%")
    figure("Planted faults found", 100 * totals["found"] / pages, at_least=95, unit="%")


if __name__ == "__main__":
    if len(sys.argv) == 2:
        main(Path(sys.argv[1]).resolve())
    else:
        print("Left out: this needs a folder of clones. Its file says which.")
