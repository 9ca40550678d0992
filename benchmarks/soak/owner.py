"""An owner whose every command is killed, and who carries on as one would."""

import signal
from collections.abc import Callable
from random import Random

from loopx_github.testing import GitHubStandIn

from benchmarks.soak import promises
from benchmarks.soak.chance import Kills
from loopx_core import AddGoal, AddTodo, Kernel, Todo, TodoState
from loopx_core.testing import TestProject

_MOST_KILLS = 40
"""In a row. After that the command is spared, and must get through."""
_DRAFT = "The owner's uncommitted draft.\n"
_START = 3

# Each agent keeps its own account outside the project, and leaves a process for LoopX to end.
_STARTED = 'echo "$LOOPX_TURN" >> {notes}/started; sleep 600 & '
_WRITER = (
    'line="$LOOPX_TODO $LOOPX_TURN"; echo "$line" >> "$LOOPX_TODO.work"; '
    'echo "$line" >> {notes}/wrote; echo Working; '
    'if [ "$LOOPX_TODO" = caller ] && [ ! -s {notes}/added ]; then '
    'loopx todo add "From $LOOPX_TURN" && echo "From $LOOPX_TURN" >> {notes}/added; fi'
)
# Every third turn is a loss.
_IMPROVER = (
    "echo Working; step=$(( ${{LOOPX_TURN#turn-}} % 3 ? -1 : 5 )); "
    "echo $(( $(cat number) + step )) > next; mv next number"
)


class Owner:
    """Plays one project, with one goal. `diary` says what was done, for reading after a fault."""

    def __init__(self, project: TestProject, kernel: Kernel, kills: Kills, chance: Random) -> None:
        self._project, self._kernel, self._kills, self._chance = project, kernel, kills, chance
        self.diary: list[str] = []
        self._acknowledged: dict[int, str] = {}
        self._dropped: set[str] = set()
        self._comments: list[str] = []

    def review(self, github: GitHubStandIn) -> None:
        """A goal of two todos: each kind of change in a random order, and then the merge."""
        self._project.write({"README.md": _DRAFT})
        agent = (_STARTED + _WRITER).format(notes=self._project.outside)
        settings = {"command": agent, "check": "ls *.work", "max_turns": "none"}
        todos = [AddTodo("g", "One"), AddTodo("g", "Two")]
        self._kernel.apply_transition([AddGoal("g", settings=settings), *todos])
        self._run()
        steps = [self._drop, self._revise, self._sync, self._propose]
        if self._chance.random() < 0.3:
            steps.append(self._have_agent_call)
        if self._chance.random() < 0.5:
            steps.append(lambda: self._get_feedback(github))
        for step in self._chance.sample(steps, len(steps)):
            step()
            self._look()
        self._insist("pull request", "pr", "g", "--yes")
        promises.pull_request_is_current(self._project, self._kernel, github, self._comments)
        self._merge()
        promises.calls_count_once(self._project, self._kernel)
        self._close()

    def improve(self) -> None:
        """A number to bring to its target."""
        self._project.commit({"number": f"{_START}\n"})
        self._project.write({"README.md": _DRAFT})
        agent = (_STARTED + _IMPROVER).format(notes=self._project.outside)
        aim = ("--measure", "cat number", "--at-most", "0", "--patience", "1000")
        goal = ("Lower", "--id", "g", "--command", agent, "--max-turns", "none")
        self._insist("improve", "improve", *goal, *aim, until=self._kernel.state().goals)
        self._insist("improve", "run", "g")
        promises.gains_count_once(self._project, self._kernel, _START)
        promises.branch_is_at_the_head(self._project, self._kernel)
        self._close()

    def _insist(self, path: str, *arguments: str, until: Callable[[], object] = bool) -> None:
        """Give a command again after each kill, until it gets through or the owner moves on."""
        for _ in range(_MOST_KILLS):
            ending = self._kills.attempt(self._chance, path, arguments, self._project.root)
            self.diary.append(f"loopx {' '.join(arguments[:3])}: {ending}")
            seq, signature = self._kernel.state().head()
            self._acknowledged.setdefault(seq, signature)
            if ending.code != -signal.SIGKILL:
                break
            if until():
                return
        else:
            ending = self._kills.spare(arguments, self._project.root)
        assert ending.code == 0, f"loopx {' '.join(arguments)} failed:\n{ending.output}"

    def _run(self, path: str = "turn") -> None:
        self._insist(path, "run", "g")

    def _look(self) -> None:
        promises.branch_is_at_the_head(self._project, self._kernel)
        promises.work_is_there_once(self._project, self._kernel, "loopx/g", self._dropped)

    def _a_done_todo(self) -> str:
        todos = self._kernel.state().todos("g")
        return self._chance.choice([todo.id for todo in todos if todo.state is TodoState.DONE])

    def _todo(self, id: str) -> Todo:
        return self._kernel.state().todo(id)

    def _drop(self) -> None:
        self._dropped.add(id := self._a_done_todo())
        self._insist("drop", "todo", "cancel", id, until=lambda: not self._todo(id).proof)
        self._run()

    def _revise(self) -> None:
        id = self._a_done_todo()
        command = ("todo", "reopen", id, "-m", "More")
        self._insist("revise", *command, until=lambda: self._todo(id).comments)
        self._run()
        assert self._todo(id).comments == ("More",), f"The comments: {self._todo(id).comments}"

    def _commit(self) -> str:
        name = f"mine-{len(self.diary)}"
        self._project.write({name: ""})
        self._project.git("add", name)
        self._project.git("commit", "-q", "-m", "Meanwhile")
        return self._project.git("rev-parse", "HEAD")

    def _sync(self) -> None:
        commit = self._commit()
        self._project.git("push", "-q", "origin", "main")
        self._insist("sync", "goal", "sync", "g")
        assert self._kernel.state().goal("g").base == commit, "The goal has not moved."

    def _have_agent_call(self) -> None:
        self._kernel.apply_transition(AddTodo("g", "Call LoopX", id="caller"))
        self._insist("channel", "run", "g", until=lambda: self._todo("caller").finished)
        self._run()

    def _propose(self) -> None:
        """The owner may leave a request half sent, and change the work before the next try."""
        self._insist("pull request", "pr", "g", "--yes", until=lambda: self._chance.random() < 0.1)

    def _get_feedback(self, github: GitHubStandIn) -> None:
        self._insist("pull request", "pr", "g", "--yes")
        self._comments.append(text := f"Comment {len(self._comments)}.")
        github.comments[1].append(github.said(text))
        self._insist("pull request", "pr", "g", "--yes")
        self._run()

    def _merge(self) -> None:
        if self._chance.random() < 0.5:
            self._commit()
        before = self._project.git("rev-parse", "HEAD")
        way = self._chance.choice([(), ("--squash",), ("--no-commit",)])
        self._insist("merge", "goal", "merge", "g", *way)
        if "--no-commit" in way:
            self._project.git("commit", "-q", "--no-edit")
        self._project.git("merge-base", "--is-ancestor", before, "HEAD")
        promises.work_is_there_once(self._project, self._kernel, "main", self._dropped)

    def _close(self) -> None:
        survivors = self._kills.survivors()
        assert not survivors, f"Left running: {survivors}"
        promises.owners_files_are_untouched(self._project, _DRAFT)
        promises.turns_are_charged_once(self._project, self._kernel)
        promises.history_is_whole(self._kernel, self._acknowledged)
