"""Several machines on one: each has its own home and clone, and all share one bare remote."""

import os
import signal
from contextlib import suppress

import psutil

from loopx_core import AddGoal, AddTodo, Kernel, git
from loopx_core.testing import TestProject


class Machine(TestProject):
    def __init__(self, folder, remote):
        super().__init__(folder / "clone")
        self.git("remote", "add", "origin", str(remote))
        self.git("fetch", "-q", "origin")
        self.git("reset", "-q", "--hard", "origin/main")
        self.home = folder / "home"
        self.env = {"LOOPX_HOME": str(self.home)}

    def kernel(self):
        return Kernel.open(self.root, home=self.home)

    def work(self, *args, **env):
        self.worker = self.start("run", *args, env=self.env | env)
        return self.worker

    def lose_power(self):
        """Kill the worker and all that it started, with no warning."""
        self.worker.send_signal(signal.SIGSTOP)
        family = psutil.Process(self.worker.pid).children(recursive=True)
        self.worker.kill()
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.worker.wait()


class Fleet:
    """`project` is the owner's checkout, which need not run a worker."""

    def __init__(self, project, kernel):
        self.project, self.kernel, self.machines = project, kernel, []
        self.remote = project.outside / "remote.git"

    def goal(self, agent, todos=1, **settings):
        git("init", "-q", "--bare", "-b", "main", self.remote)
        git("--git-dir", self.remote, "config", "receive.autogc", "false")
        self.project.git("remote", "add", "origin", str(self.remote))
        self.project.git("push", "-q", "origin", "main")
        settings["command"] = self.project.agent(agent)
        additions = [AddTodo("g", f"Part {n}") for n in range(1, todos + 1)]
        self.kernel.apply_transition([AddGoal("Parts", id="g", settings=settings), *additions])

    def machine(self):
        # Not in `outside`, where agents write. Under Landlock, a clone's parents take no new file.
        made = Machine(self.project.root.with_name(f"machine{len(self.machines)}"), self.remote)
        self.machines.append(made)
        return made

    def landed(self):
        """The todo of each commit between the goal's base and its head, read from the remote."""
        goal = self.kernel.state().goal("g")
        trailers = "--format=%(trailers:key=LoopX-Todo,valueonly)"
        return git("--git-dir", self.remote, "log", trailers, f"{goal.base}..{goal.head}").split()

    def file(self, name):
        return git("--git-dir", self.remote, "show", f"{self.kernel.state().goal('g').head}:{name}")

    def close(self):
        for machine in self.machines:
            if hasattr(machine, "worker") and machine.worker.poll() is None:
                os.kill(machine.worker.pid, signal.SIGCONT)
            machine.close()
