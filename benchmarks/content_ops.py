"""Adding a folder of pages, against only parsing them.

Parsing is `ContentItem.from_file` on each page. Adding is the whole `loopx content add` command,
its start and the refresh of `.loopx/` included. Each page has front matter, six sections, links
and a code block; one in ten has an image.
"""

import random
from pathlib import Path

from loopx_content_ops.schemas import ContentItem

from benchmarks.harness import LOOPX, command, figure, scratch_project, timed

PAGES = 5000
WORDS = "release goal check gate turn agent page site owner quota evidence brief".split()  # noqa: SIM905


def page(number: int) -> str:
    dice = random.Random(number)
    sections = (
        f"## Part {part}\n\n{' '.join(dice.choices(WORDS, k=40))}, *see* [next]({number + 1}.md)."
        for part in range(6)
    )
    front = f"---\ntitle: Page {number}\nauthor: bot\ndate: 2026-01-05\ntags: [news, docs]\n---"
    image = [f"![Chart]({number}.png)"] if number % 10 == 0 else []
    return "\n\n".join([front, *sections, *image, "```sh\nloopx run\n```\n"])


def measure(count: int) -> tuple[float, float, float]:
    """Seconds to parse, to add, and to add again."""
    with scratch_project() as project:
        project.write({f"drafts/{number}.md": page(number) for number in range(count)})
        for number in range(0, count, 10):
            Path(f"drafts/{number}.png").write_bytes(random.Random(number).randbytes(8000))

        def parse() -> None:
            for file in Path("drafts").glob("*.md"):
                ContentItem.from_file(file)

        add = command(LOOPX, "content", "add")
        return timed(parse), timed(add), timed(add)


def main() -> None:
    _, fifth, _ = measure(PAGES // 5)
    parse, add, again = measure(PAGES)
    note = f"{add:.1f} s against {parse:.1f} s"
    figure(f"content add, {PAGES:,} pages / parsing them", add / parse, at_most=3, note=note)
    figure(f"content add, time per page at {PAGES:,} / at 1,000", add / fifth / 5, at_most=1.25)
    figure("content add, nothing changed / first run", again / add, at_most=0.2)


if __name__ == "__main__":
    main()
