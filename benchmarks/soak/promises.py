"""What must hold however often LoopX was killed. Each function raises `AssertionError` if not.

They compare LoopX with accounts that it does not keep: the agent's own, git's and GitHub's.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from loopx_github import FEEDBACK
from loopx_github.api import find_request
from loopx_github.testing import GitHubStandIn
from loopx_improve.records import STANDINGS, latest_attempts

from loopx_core import Kernel, TodoState, verify
from loopx_core.testing import TestProject


def _same(what: str, found: object, wanted: object) -> None:
    assert found == wanted, f"{what}: {found!r}, where it should be {wanted!r}"


def agents_notes(project: TestProject, name: str) -> list[str]:
    path = project.outside / name
    return path.read_text().splitlines() if path.exists() else []


def history_is_whole(kernel: Kernel, acknowledged: Mapping[int, str]) -> None:
    """The chain verifies, replays to the state, and has each head that was ever seen."""
    verify(kernel)
    state = kernel.state()
    found = {seq: state.evidence_by_id(f"e{seq}").signature for seq in acknowledged if seq}
    _same("Lost writes", [seq for seq in found if found[seq] != acknowledged[seq]], [])


def turns_are_charged_once(project: TestProject, kernel: Kernel) -> None:
    state, starts = kernel.state(), Counter(agents_notes(project, "started"))
    charged = {turn.id for turn in state.turns("g") if turn.charged}
    _same("Agents started twice", [turn for turn, count in starts.items() if count > 1], [])
    _same("Agents started and not charged", starts.keys() - charged, set())
    _same("Turns charged", state.goal("g").spent.turns, len(charged))
    _same("Turns left running", state.turns(running=True), [])


def work_is_there_once(
    project: TestProject, kernel: Kernel, revision: str, dropped: Collection[str]
) -> None:
    """The revision has each line that an agent wrote, unless the owner has dropped its todo."""
    todos = {todo.id: todo.state for todo in kernel.state().todos("g")}
    wanted = {id: TodoState.CANCELLED if id in dropped else TodoState.DONE for id in todos}
    _same("The todos", todos, wanted)
    lines = project.git("grep", "-h", "", revision, "--", "*.work").splitlines()
    kept = {line for line in agents_notes(project, "wrote") if line.split()[0] not in dropped}
    _same(f"Lines lost from {revision}", kept - set(lines), set())
    _same(f"Lines doubled in {revision}", len(lines), len(set(lines)))
    marks = re.findall(r"LoopX-Todo: (\S+)", project.git("log", "--format=%B", revision))
    done = sorted(todos.keys() - dropped)
    _same(f"Todos with work in {revision}", sorted({line.split()[0] for line in lines}), done)
    _same(f"Todos with a commit in {revision}", sorted(marks), done)


def branch_is_at_the_head(project: TestProject, kernel: Kernel) -> None:
    goal = kernel.state().goal("g")
    branches = project.git("for-each-ref", "--format=%(objectname)", "refs/heads/loopx")
    _same("LoopX's branches", branches, goal.head)
    _same("The goal", goal.state, "done")


def owners_files_are_untouched(project: TestProject, draft: str) -> None:
    """Its only change is the owner's own draft, so no merge has stopped half way."""
    _same("git status", project.git("status", "--porcelain"), " M README.md")
    _same("The owner's draft", (project.root / "README.md").read_text(), draft)
    _same("git's locks", list((project.root / ".git").rglob("*.lock")), [])


def calls_count_once(project: TestProject, kernel: Kernel) -> None:
    """A todo that an agent added is there once if the agent was told so, and never twice."""
    titles = Counter(todo.title for todo in kernel.state().todos("g"))
    _same("Todos added twice", [title for title, count in titles.items() if count > 1], [])
    _same("Todos lost", set(agents_notes(project, "added")) - titles.keys(), set())


def pull_request_is_current(
    project: TestProject, kernel: Kernel, github: GitHubStandIn, comments: Sequence[str]
) -> None:
    state = kernel.for_capability("github").state()
    request, [pull] = find_request(state, "g"), github.pulls.values()
    assert request is not None
    _same("The request", request.stage, "open")
    _same("Its branch", github.tip("loopx/g"), request.proposal.commit)
    _same("Its files", project.git("diff", "--stat", "loopx/g", request.proposal.commit), "")
    _same("Its body", pull["body"], request.proposal.body)
    heard = "\n".join(FEEDBACK.all(state).values())
    _same("Todos for each comment", [heard.count(text) for text in comments], [1] * len(comments))


def gains_count_once(project: TestProject, kernel: Kernel, start: int) -> None:
    state = kernel.for_capability("improve").state()
    standing, attempts = STANDINGS.get(state, "g"), latest_attempts(state, "g")
    assert standing is not None
    number = int(project.git("show", "loopx/g:number"))
    commits = int(project.git("rev-list", "--count", "main..loopx/g"))
    _same("The goals", [goal.id for goal in state.goals()], ["g"])
    _same("The best number", standing.best, number)
    _same("Gains", sum(attempt.gain for attempt in attempts), start - number)
    _same("Gains landed", sum(attempt.landed for attempt in attempts), commits)
    _same("Attempts", len({attempt.todo for attempt in attempts}), standing.attempts)
    _same("Turns paid for", sum(each.spent.turns for each in attempts), state.goal("g").spent.turns)
