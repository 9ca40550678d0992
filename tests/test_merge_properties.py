"""Owners and LoopX take turns at random, and a merge must always bring just the reviewed work.

Every commit adds one file of its own, so the model of a branch is a set of names. The test uses
only commands, so that it can be run against any version.
"""

import random

import pytest

STEPS = 10


class World:
    def __init__(self, project, seed):
        self.project, self.random, self.count = project, random.Random(seed), 0
        self.mine = set()  # The owner's own files on main.
        self.waiting = []  # The goal's work that main lacks, oldest first.
        self.merged = set()  # The goal's work that main has.
        self.dropped = []  # Commits that must never be reachable from main again.
        self.log = []
        self.commit_on_main()
        project.loopx("goal", "add", "Go", "--id", "g", "--command", "touch $LOOPX_TODO")
        self.land_a_todo()

    def name(self, kind):
        self.count += 1
        return f"{kind}{self.count}"

    def files(self, revision="main"):
        return set(self.project.git("ls-tree", "--name-only", revision).split()) - {"README.md"}

    def commit_of(self, name, revision):
        return self.project.git("log", "-1", "--format=%H", revision, "--", name)

    def land_a_todo(self):
        self.waiting.append(name := self.name("todo"))
        self.project.loopx("todo", "add", name, "--id", name, "--goal", "g")
        self.project.loopx("run", "g")

    def commit_on_main(self):
        self.mine.add(name := self.name("mine"))
        self.project.commit({name: ""}, name)

    def amend_a_file_away(self):
        subject = self.project.git("log", "-1", "--format=%s")
        if subject not in self.mine:
            return
        self.dropped.append(self.project.git("rev-parse", "HEAD"))
        self.mine.remove(subject)
        self.project.git("rm", "-q", subject)
        self.project.git("commit", "-q", "--amend", "--allow-empty", "-m", "Amended")

    def cancel_a_todo(self):
        todos = [name for name in self.waiting if name.startswith("todo")]
        if not todos:
            return
        self.waiting.remove(name := self.random.choice(todos))
        self.dropped.append(self.commit_of(name, "loopx/g"))
        self.project.loopx("todo", "reopen", name)
        self.project.loopx("todo", "cancel", name)

    def commit_on_the_branch(self):
        self.waiting.append(name := self.name("fix"))
        self.project.git("switch", "-q", "loopx/g")
        self.project.commit({name: ""}, name)
        self.project.git("switch", "-q", "main")

    def drop_from_the_branch(self):
        if not self.waiting:
            return
        self.waiting.remove(name := self.random.choice(self.waiting))
        self.dropped.append(commit := self.commit_of(name, "loopx/g"))
        self.project.git("rebase", "-q", "--onto", f"{commit}~", commit, "loopx/g")
        self.project.git("switch", "-q", "main")

    def pick_by_hand(self):
        if not self.waiting:
            return
        self.waiting.remove(name := self.random.choice(self.waiting))
        self.merged.add(name)
        self.project.git("cherry-pick", self.commit_of(name, "loopx/g"))

    def squash_by_hand(self):
        if not self.waiting:
            return
        self.project.git("checkout", "loopx/g", "--", *self.waiting)
        self.project.git("commit", "-q", "-m", "In my words")
        self.merged.update(self.waiting)
        self.waiting = []

    def remove_merged_work(self):
        if not self.merged:
            return
        self.merged.remove(name := self.random.choice(sorted(self.merged)))
        self.project.git("rm", "-q", name)
        self.project.git("commit", "-q", "-m", "Not wanted")

    def merge(self):
        self.project.loopx("goal", "merge", "g")
        self.merged.update(self.waiting)
        self.waiting = []

    def check(self):
        """Merge into a copy of main, which leaves the world as it is."""
        project = self.project
        assert self.files() == self.mine | self.merged, self.log
        assert project.loopx("goal", "show", "g", "--json").json["unmerged"] == bool(self.waiting), self.log  # fmt: skip
        project.git("switch", "-q", "-c", trial := self.name("trial"))
        project.loopx("goal", "merge", "g")
        assert self.files(trial) == self.mine | self.merged | set(self.waiting), self.log
        assert not set(self.dropped) & set(project.git("rev-list", trial).split()), self.log
        project.git("switch", "-q", "main")


MOVES = [
    *[World.land_a_todo] * 3,
    *[World.commit_on_main, World.amend_a_file_away] * 2,
    *[World.cancel_a_todo, World.commit_on_the_branch, World.drop_from_the_branch],
    *[World.pick_by_hand, World.squash_by_hand, World.remove_merged_work, World.merge],
]


@pytest.mark.parametrize("seed", range(2))
def test_a_merge_brings_exactly_the_reviewed_work(project, seed):
    world = World(project, seed)

    for _ in range(STEPS):
        move = world.random.choice(MOVES)
        world.log.append(move.__name__)
        move(world)
        world.check()
