"""How often a steady measure runs, and how often noise passes for a gain."""

from benchmarks.harness import figure, scratch_project
from loopx_core.testing import TestProject

TURNS = 100


def attempts(project: TestProject, measure: str, agent: str, turns: int) -> list[dict]:
    flags = ("--measure", measure, "--lower", "--check", "true", "--command", agent)
    limits = ("--max-turns", str(turns), "--set", f"improve.patience={turns}")
    return project.loopx("improve", "Less", *flags, *limits, "--json", code=4).json["attempts"]


def steady() -> None:
    """The runs that find out whether it is steady are the same for any number of turns."""
    counts = []
    for turns in (5, 15):
        with scratch_project() as project:
            runs = project.outside / "runs"
            project.commit({"faults": "x\n" * 20})
            attempts(project, f"echo >> {runs}; wc -l < faults", "sed -i 1d faults", turns)
            counts.append(len(runs.read_text()))
    figure("runs of a steady measure in a turn", (counts[1] - counts[0]) / 10, at_most=1, unit="")


def noisy() -> None:
    with scratch_project() as project:
        made = attempts(project, "shuf -i 1000-1100 -n 1", "echo $LOOPX_TURN > notes", TURNS)
    landed = 100 * sum(attempt["landed"] for attempt in made) / len(made)
    name = f"of {len(made)} turns that change nothing under a noisy measure, those that land"
    figure(name, landed, at_most=4, unit="%")


if __name__ == "__main__":
    steady()
    noisy()
